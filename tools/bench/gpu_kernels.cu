#include "gpu_kernels.h"

enum { G = BLOCK_GHOST, THREADS = 256 };

#define BLOCK const __grid_constant__ gpu_block

/* A thread for each point; the second axis of the grid counts the fields. */
static dim3 grid_for(const gpu_block *block, int points) {
  return dim3((points + THREADS - 1) / THREADS, block->nfields);
}

static __host__ __device__ int volume(gpu_box box) {
  return box.size[0] * box.size[1] * box.size[2];
}

static __host__ __device__ int stored(int n) { return (n + 2 * G) * (n + 2 * G) * (n + 2 * G); }
static __device__ unsigned my_point() { return blockIdx.x * THREADS + threadIdx.x; }
static __device__ int at(int n, int x, int y, int z) {
  return x + (n + 2 * G) * (y + (n + 2 * G) * z);
}

static __device__ int wrapped(int n, int x) { return x < G ? x + n : x >= n + G ? x - n : x; }
static __device__ int image(int n, int x, int y, int z) {
  return at(n, wrapped(n, x), wrapped(n, y), wrapped(n, z));
}

template <bool packs> static __global__ void move_box(BLOCK block, gpu_box box, double *packed) {
  unsigned i = my_point(), row = i / box.size[0];
  if (i >= volume(box)) return;
  double *point =
      block.u[blockIdx.y] + at(block.n, box.lo[0] + i % box.size[0], box.lo[1] + row % box.size[1],
                               box.lo[2] + row / box.size[1]);
  if (packs) packed[blockIdx.y * volume(box) + i] = *point;
  else *point = packed[blockIdx.y * volume(box) + i];
}

void gpu_pack(const gpu_block *block, gpu_box box, double *packed, cudaStream_t stream) {
  move_box<true><<<grid_for(block, volume(box)), THREADS, 0, stream>>>(*block, box, packed);
}

void gpu_unpack(const gpu_block *block, gpu_box box, const double *packed, cudaStream_t stream) {
  move_box<false>
      <<<grid_for(block, volume(box)), THREADS, 0, stream>>>(*block, box, (double *)packed);
}

/* The ghosts are counted as whole planes, then whole rows, then the ends of rows. */
static __global__ void wrap(BLOCK block) {
  unsigned n = block.n, m = n + 2 * G, i = my_point(), x, y, z;
  unsigned in_planes = 2 * G * m * m, in_rows = 2 * G * m * n, in_ends = 2 * G * n * n;
  auto ghost = [n](unsigned k) { return k < G ? k : k + n; };
  if (i < in_planes) x = i % m, y = i / m % m, z = ghost(i / (m * m));
  else if ((i -= in_planes) < in_rows)
    x = i % m, y = ghost(i / m % (2 * G)), z = G + i / m / (2 * G);
  else if ((i -= in_rows) < in_ends)
    x = ghost(i % (2 * G)), y = G + i / (2 * G) % n, z = G + i / (2 * G) / n;
  else return;
  double *u = block.u[blockIdx.y];
  u[at(n, x, y, z)] = u[image(n, x, y, z)];
}

void gpu_wrap(const gpu_block *block, cudaStream_t stream) {
  int n = block->n;
  wrap<<<grid_for(block, stored(n) - n * n * n), THREADS, 0, stream>>>(*block);
}

/* Resets if there is nowhere to report. */
static __global__ void reset_or_check(BLOCK block, int *wrong) {
  int n = block.n, m = n + 2 * G, i = my_point();
  if (i >= stored(n)) return;
  int owner = image(n, i % m, i / m % m, i / m / m);
  double value = (double)owner * BLOCK_MOST_FIELDS + blockIdx.y, *u = block.u[blockIdx.y];
  if (!wrong) u[i] = owner == i ? value : -1;
  else if (u[i] != value) *wrong = 1;
}

void gpu_reset(const gpu_block *block, cudaStream_t stream) { gpu_check(block, NULL, stream); }

void gpu_check(const gpu_block *block, int *wrong, cudaStream_t stream) {
  reset_or_check<<<grid_for(block, stored(block->n)), THREADS, 0, stream>>>(*block, wrong);
}
