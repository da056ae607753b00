/* Communicators with a GPU, and the back end "nccl". */
#include "comm/comm.h"

#include "comm/backends.h"
#include "gpu.h"
#include "lane.h"
#include "plan/setup.h"
#include "runtime.h"

#include <halocline/cuda.h>

#include <stdio.h>

HC_EXPORT hc_backend_open hc_nccl_open;
HC_EXPORT hc_backend_check hc_nccl_check;

/* Collective. The rank within the real node, whatever the hints say that a node is. */
static hc_status find_place(hc_context *c, const char *call, int *place) {
  uint64_t *hosts;
  hc_status status = hc_agree(c, call, HC_ALLOC(hosts, 2 * (int64_t)c->size));
  if (status == HC_OK) {
    hosts[c->rank] = c->transport->host;
    status = hc_setup_merge(c, hosts, hosts + c->size, c->size * sizeof *hosts, hc_merge_sum);
  }
  *place = 0;
  for (int rank = 0; status == HC_OK && rank < c->rank; rank++)
    *place += hosts[rank] == hosts[c->rank];
  free(hosts);
  return status;
}

/* Turns the caller's choice into CUDA's number, and makes that GPU current. */
static hc_status choose(int *gpu, int place) {
  int count;
  char doing[32];
  HC_REQUIRE(*gpu >= HC_GPU_CURRENT,
             "gpu is %d, which is neither a GPU's number, HC_GPU_BY_RANK nor HC_GPU_CURRENT", *gpu);
  HC_TRY(hc_count_gpus(&count));
  HC_REQUIRE(*gpu < count, "there is no GPU %d: this process sees %d, numbered from 0", *gpu,
             count);
  if (*gpu == HC_GPU_BY_RANK) *gpu = place % count;
  if (*gpu == HC_GPU_CURRENT) HC_TRY(hc_cuda_status(cudaGetDevice(gpu), "find the current GPU"));
  snprintf(doing, sizeof doing, "use GPU %d", *gpu);
  return hc_cuda_status(cudaSetDevice(*gpu), doing);
}

static hc_status create(hc_comm *host, const char *call, int gpu, bool with_nccl,
                        const hc_info *info, hc_comm **out) {
  hc_device *device = NULL;
  hc_device_lane *lane = NULL;
  int place;
  if (out) *out = NULL;
  HC_REQUIRE(host, "the host communicator is NULL");
  hc_context *c = &host->context;
  HC_TRY(find_place(c, call, &place));
  hc_status status = out ? choose(&gpu, place) : hc_fail(HC_ERR_ARGUMENT, "out is NULL");
  if (status == HC_OK) status = hc_gpu_open(gpu, &device);
  double timeout = hc_hint_of(&c->hints, info, HC_HINT_TIMEOUT);
  if (with_nccl && (status = hc_nccl_lane_open(c, call, status, gpu, timeout, &lane)) != HC_OK)
    return hc_device_release(device), status;
  return hc_comm_with_device(host, call, status, device, lane, info, out);
}

hc_status hc_comm_with_cuda(hc_comm *host, int gpu, const hc_info *info, hc_comm **out) {
  return hc_within(__func__, create(host, __func__, gpu, false, info, out));
}

hc_status hc_comm_with_nccl(hc_comm *host, int gpu, const hc_info *info, hc_comm **out) {
  return hc_within(__func__, create(host, __func__, gpu, true, info, out));
}

int hc_cuda_device(const hc_comm *comm) { return hc_gpu_number(comm->context.device); }

hc_status hc_nccl_check(void) { return hc_count_gpus(&(int){0}); }

hc_status hc_nccl_open(const hc_info *info, hc_comm **out) {
  hc_comm *host;
  HC_TRY(hc_comm_open_launched(info, &host));
  hc_status status = create(host, "hc_comm_by_name", HC_GPU_BY_RANK, true, NULL, out);
  hc_comm_release(host);
  return status;
}
