/* What the groups on a GPU share. Any failure ends the program. */
#pragma once

#include "frame.h"

#include <halocline/cuda.h>
#include <nccl.h>

#define CUDA_CHECK(call) HC_CHECK(gpu_cuda_status((call), #call))
#define NCCL_CHECK(call) HC_CHECK(gpu_nccl_status((call), #call))
hc_status gpu_cuda_status(cudaError_t error, const char *call);
hc_status gpu_nccl_status(ncclResult_t result, const char *call);

/* The same ranks and GPUs, through Halocline and through NCCL alone. It is the first member of the
 * state of every row. */
typedef struct {
  hc_comm *comm;
  ncclComm_t nccl;
  cudaStream_t stream;
} gpu_ranks;

/* Collective over host. gpu is as hc_comm_with_nccl takes it. */
gpu_ranks gpu_ranks_new(hc_comm *host, int gpu);
void gpu_ranks_free(gpu_ranks *ranks);
/* For cudaFree. */
void *gpu_alloc(int64_t count, size_t size);

/* bench_time, for methods that queue their work on the stream. It counts their launches too. */
void gpu_time(bench *b, bench_row row);
