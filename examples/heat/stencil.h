/* The update of a cell, which the host and a GPU share so that both give the same bits. */
#pragma once

#include <halocline/base.h>

#ifdef __CUDACC__
#define ON_HOST_OR_GPU __host__ __device__
#else
#define ON_HOST_OR_GPU
#endif

HC_BEGIN_API

ON_HOST_OR_GPU static inline double diffused(const double *u, int64_t row) {
  const double rate = 0.2; /* diffusivity times the time step over a cell's area; stable to 1/4 */
  return u[0] + rate * (u[-1] + u[1] + u[-row] + u[row] - 4 * u[0]);
}

/* Queues the update of nx x ny cells on the default stream. It needs the CUDA add-on. */
void diffuse_on_gpu(const double *now, double *next, int64_t row, int nx, int ny);

HC_END_API
