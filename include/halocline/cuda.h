/** @file
 * NVIDIA GPUs and the NCCL back end. Link with `Halocline::cuda` or pkg-config `halocline-cuda`.
 *
 * The calls of a communicator made here, and of its relatives, take host or device memory, and its
 * fields lie on the GPU by default. hc_opts::stream is a cudaStream_t of that GPU; NULL is the
 * legacy default stream. The two constructors make that GPU the thread's current one, so that the
 * program's own kernels run there too; no other call changes the current GPU. */
#ifndef HALOCLINE_CUDA_H
#define HALOCLINE_CUDA_H

#include <halocline/comm.h>

HC_BEGIN_API

/** Ways to choose a GPU, besides CUDA's number for it. */
enum {
  HC_GPU_BY_RANK = -1, /**< The ranks of a node take the GPUs that they see in turn. */
  HC_GPU_CURRENT = -2, /**< This thread's current one. */
};

/** Local. The number of GPUs that this process can use. If there is none, or no driver, it gives
 * HC_ERR_UNSUPPORTED and a message that says which. */
HC_NODISCARD hc_status hc_cuda_device_count(int *count);

/** Collective over host. Makes a relative with the same ranks and back end that takes the memory of
 * this rank's GPU. Ranks may share a GPU. info may be NULL. */
HC_NODISCARD hc_status hc_comm_with_cuda(hc_comm *host, int gpu, const hc_info *info,
                                         hc_comm **out);
/** As hc_comm_with_cuda(), but device memory travels by NCCL, which needs a GPU for each rank. Host
 * memory and control messages use host's back end. */
HC_NODISCARD hc_status hc_comm_with_nccl(hc_comm *host, int gpu, const hc_info *info,
                                         hc_comm **out);

/** Local. CUDA's number for this rank's GPU, or -1 if comm has none. */
int hc_cuda_device(const hc_comm *comm);

HC_END_API
#endif
