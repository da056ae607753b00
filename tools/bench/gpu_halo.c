#include "gpu_block.h"

static void run(bench *b) {
  block_compare(b, (bench_method){"26 directions", block_by_directions, .baseline = true},
                (bench_method){"6 faces", block_by_axes, .baseline = true});
}

const bench_group gpu_halo_group = {
    "A periodic block, beside pack kernels, NCCL messages and unpack kernels.", run,
    .on_device = true};
