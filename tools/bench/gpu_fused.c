#include "gpu_block.h"

static void run(bench *b) {
  block_compare(b, (bench_method){"fused kernel", block_by_fused_kernel, .baseline = true},
                (bench_method){0});
}

const bench_group gpu_fused_group = {"A periodic block, beside one kernel written for it alone.",
                                     run, .on_device = true};
