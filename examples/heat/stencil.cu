#include "stencil.h"

#include <stdio.h>
#include <stdlib.h>

static __global__ void diffuse(const double *now, double *next, int64_t row, int nx, int ny) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < nx && j < ny) next[i + j * row] = diffused(&now[i + j * row], row);
}

void diffuse_on_gpu(const double *now, double *next, int64_t row, int nx, int ny) {
  if (nx == 0 || ny == 0) return;
  dim3 block(32, 8), grid((nx + block.x - 1) / block.x, (ny + block.y - 1) / block.y);
  diffuse<<<grid, block>>>(now, next, row, nx, ny);
  cudaError_t error = cudaGetLastError();
  if (error == cudaSuccess) return;
  fprintf(stderr, "halocline-heat: cannot launch the kernel: %s\n", cudaGetErrorString(error));
  exit(EXIT_FAILURE);
}
