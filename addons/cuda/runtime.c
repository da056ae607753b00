#include "runtime.h"

#include <halocline/cuda.h>

static hc_status status_of(cudaError_t error) {
  switch (error) {
  case cudaErrorMemoryAllocation: return HC_ERR_MEMORY;
  case cudaErrorNoKernelImageForDevice:
  case cudaErrorUnsupportedPtxVersion: return HC_ERR_UNSUPPORTED;
  default: return HC_ERR_BACKEND;
  }
}

hc_status hc_cuda_fail(cudaError_t error, const char *doing) {
  hc_status status = status_of(error);
  cudaGetLastError();
  return hc_fail(
      status, "cannot %s: %s (%s)%s", doing, cudaGetErrorString(error), cudaGetErrorName(error),
      status == HC_ERR_UNSUPPORTED ? "; build Halocline with this GPU in CMAKE_CUDA_ARCHITECTURES"
                                   : "");
}

/* The runtime gives one error for a driver that is too old and for none at all. */
static hc_status explain_absence(cudaError_t error) {
  int driver = 0;
  hc_cuda_ignore(cudaDriverGetVersion(&driver));
  cudaGetLastError();
  if (error == cudaErrorStubLibrary || (error == cudaErrorInsufficientDriver && !driver))
    return hc_fail(HC_ERR_UNSUPPORTED, "there is no GPU to use: no NVIDIA driver is installed");
  if (error == cudaErrorInsufficientDriver)
    return hc_fail(HC_ERR_UNSUPPORTED,
                   "there is no GPU to use: the NVIDIA driver is for CUDA %d.%d, and Halocline was "
                   "built with CUDA %d",
                   driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
  return hc_fail(HC_ERR_UNSUPPORTED, "there is no GPU to use: %s (%s)", cudaGetErrorString(error),
                 cudaGetErrorName(error));
}

hc_status hc_count_gpus(int *count) {
  HC_REQUIRE(count, "count is NULL");
  cudaError_t error = cudaGetDeviceCount(count);
  if (error == cudaSuccess && *count > 0) return HC_OK;
  *count = 0;
  return explain_absence(error == cudaSuccess ? cudaErrorNoDevice : error);
}

hc_status hc_cuda_device_count(int *count) { return hc_within(__func__, hc_count_gpus(count)); }
