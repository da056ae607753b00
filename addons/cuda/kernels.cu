/* Maps the GPU's threads to the functions of memory/device_kernels.h and memory/device_tally.h. */
#include "kernels.h"

#include <cooperative_groups.h>

/* A grid constant is read where it arrives, and not copied by each thread that takes its address.
 */
#define ARGUMENT const __grid_constant__
#define KERNEL static __global__ void __launch_bounds__(HC_BLOCK_THREADS)

#define FOR_EACH_THREAD(i, count)                                                                  \
  for (int64_t i = (int64_t)blockIdx.x * HC_BLOCK_THREADS + threadIdx.x; i < (count);              \
       i += (int64_t)gridDim.x * HC_BLOCK_THREADS)

typedef struct {
  void *const *on_device;
  void *values[HC_FEW_POINTERS];
} few_pointers;

/* A block takes a tile at a time, so the work is even whatever the sizes of the copies. */
template <typename Pointers> KERNEL hc_copy(ARGUMENT hc_device_table table, ARGUMENT Pointers p) {
  void *const *slots = p.on_device ? p.on_device : p.values;
  int64_t start = table.first_tile;
  for (int phase = 1; phase <= table.nphases; phase++) {
    bool last = phase == table.nphases;
    int64_t end = last ? table.first_tile + table.ntiles : table.phase_start[phase];
    for (int64_t tile = start + blockIdx.x; tile < end; tile += gridDim.x)
      hc_device_run_tile(hc_device_copy_of(&table, tile), table.op, slots, tile, (int)threadIdx.x,
                         HC_BLOCK_THREADS);
    if (!last) cooperative_groups::this_grid().sync();
    start = end;
  }
}

KERNEL hc_store(void **to, int count, ARGUMENT hc_pointers p) {
  FOR_EACH_THREAD(i, count) to[i] = p.values[i];
}

KERNEL hc_combine(ARGUMENT hc_device_combination c) {
  FOR_EACH_THREAD(i, c.count) hc_device_combine_at(&c, i);
}

KERNEL hc_sweep(ARGUMENT hc_device_sweep s) {
  FOR_EACH_THREAD(i, s.nthreads) hc_device_run_strand(&s, i);
}

const void *const hc_kernels[HC_KERNEL_COUNT] = {
    (const void *)hc_copy<few_pointers>, (const void *)hc_copy<hc_pointers>, (const void *)hc_store,
    (const void *)hc_combine, (const void *)hc_sweep};
