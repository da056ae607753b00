/* What every use of the CUDA runtime needs: statuses, and the right GPU. */
#pragma once

#include "base/status.h"

#include <cuda_runtime_api.h>

/* Sets the message "cannot <doing>: ...". It also takes the error off CUDA's record, where the
 * program's own next check would find it. */
__attribute__((cold)) hc_status hc_cuda_fail(cudaError_t error, const char *doing);

static inline hc_status hc_cuda_status(cudaError_t error, const char *doing) {
  return error == cudaSuccess ? HC_OK : hc_cuda_fail(error, doing);
}

/* What a thread had set before it turned to a GPU. */
typedef struct {
  int previous; /* GPU, or -1 if it was this one */
  bool relaxed;
  enum cudaStreamCaptureMode mode;
} hc_visit;

/* Makes a GPU current. If that fails, so does the call that follows, and it says why. */
static inline hc_visit hc_cuda_enter(int gpu) {
  int current = gpu;
  if (cudaGetDevice(&current) != cudaSuccess || current == gpu) return (hc_visit){-1};
  cudaSetDevice(gpu);
  return (hc_visit){current};
}

/* For calls that queue nothing on the program's streams. While any thread captures a graph, CUDA
 * refuses those and ruins the capture, unless the caller's mode is relaxed. */
static inline hc_visit hc_cuda_enter_aside(int gpu) {
  hc_visit visit = hc_cuda_enter(gpu);
  visit.mode = cudaStreamCaptureModeRelaxed;
  visit.relaxed = cudaThreadExchangeStreamCaptureMode(&visit.mode) == cudaSuccess;
  return visit;
}

/* Returns status. */
static inline hc_status hc_cuda_leave(hc_visit visit, hc_status status) {
  if (visit.relaxed) cudaThreadExchangeStreamCaptureMode(&visit.mode);
  if (visit.previous >= 0) cudaSetDevice(visit.previous);
  return status;
}

/* For a call whose failure nobody can act on. */
static inline void hc_cuda_ignore(cudaError_t error) {
  if (error != cudaSuccess) cudaGetLastError();
}

/* hc_cuda_device_count, without its name in the message. */
hc_status hc_count_gpus(int *count);
