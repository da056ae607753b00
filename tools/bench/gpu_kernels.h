/* The kernels of the groups on a GPU: baselines, and what sets and checks values. */
#pragma once

#include <halocline/base.h>

#include <cuda_runtime_api.h>

HC_BEGIN_API

enum { BLOCK_GHOST = 3, BLOCK_MOST_FIELDS = 8 };

/* Fields of n^3 doubles and their ghosts, each a packed array. */
typedef struct {
  int n, nfields;
  double *u[BLOCK_MOST_FIELDS];
} gpu_block;

/* Points of the arrays, counted from their first ghost. */
typedef struct {
  int lo[3], size[3];
} gpu_box;

/* Each is one launch, for all the fields. */
void gpu_pack(const gpu_block *block, gpu_box box, double *packed, cudaStream_t stream);
void gpu_unpack(const gpu_block *block, gpu_box box, const double *packed, cudaStream_t stream);
/* Fills every ghost from its periodic image. */
void gpu_wrap(const gpu_block *block, cudaStream_t stream);
/* Gives each cell a value of its own, and each ghost -1. */
void gpu_reset(const gpu_block *block, cudaStream_t stream);
/* Sets *wrong, in device memory, if a point does not hold the value of its periodic image. */
void gpu_check(const gpu_block *block, int *wrong, cudaStream_t stream);

HC_END_API
