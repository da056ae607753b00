#include "gpu.h"

enum { BATCH = 20 };

hc_status gpu_cuda_status(cudaError_t error, const char *call) {
  return error ? hc_fail(HC_ERR_BACKEND, "%s: %s", call, cudaGetErrorString(error)) : HC_OK;
}

hc_status gpu_nccl_status(ncclResult_t result, const char *call) {
  return result ? hc_fail(HC_ERR_BACKEND, "%s: %s", call, ncclGetErrorString(result)) : HC_OK;
}

gpu_ranks gpu_ranks_new(hc_comm *host, int gpu) {
  gpu_ranks ranks;
  ncclUniqueId id = {0};
  HC_CHECK(hc_comm_with_nccl(host, gpu, NULL, &ranks.comm));
  if (hc_comm_is_root(host)) NCCL_CHECK(ncclGetUniqueId(&id));
  HC_CHECK(hc_bcast(host, &id, sizeof id, HC_U8, 0, NULL));
  NCCL_CHECK(ncclCommInitRank(&ranks.nccl, hc_comm_size(host), id, hc_comm_rank(host)));
  CUDA_CHECK(cudaStreamCreateWithFlags(&ranks.stream, cudaStreamNonBlocking));
  return ranks;
}

void gpu_ranks_free(gpu_ranks *ranks) {
  NCCL_CHECK(ncclCommDestroy(ranks->nccl));
  hc_comm_release(ranks->comm);
  CUDA_CHECK(cudaStreamDestroy(ranks->stream));
}

void *gpu_alloc(int64_t count, size_t size) {
  void *memory;
  CUDA_CHECK(cudaMalloc(&memory, count * size));
  return memory;
}

static void finish(void *state) {
  CUDA_CHECK(cudaGetLastError());
  CUDA_CHECK(cudaStreamSynchronize(((gpu_ranks *)state)->stream));
}

/* Captures a run, and counts the kernels in its graph. */
static int count_launches(void (*run)(void *), void *state) {
  cudaStream_t stream = ((gpu_ranks *)state)->stream;
  cudaGraph_t graph;
  size_t count = 0;
  int launches = 0;
  CUDA_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  run(state);
  CUDA_CHECK(cudaStreamEndCapture(stream, &graph));
  CUDA_CHECK(cudaGraphGetNodes(graph, NULL, &count));
  cudaGraphNode_t *nodes = bench_alloc((int64_t)count, sizeof *nodes);
  if (count) CUDA_CHECK(cudaGraphGetNodes(graph, nodes, &count));
  for (size_t i = 0; i < count; i++) {
    enum cudaGraphNodeType type;
    CUDA_CHECK(cudaGraphNodeGetType(nodes[i], &type));
    launches += type == cudaGraphNodeTypeKernel;
  }
  free(nodes);
  CUDA_CHECK(cudaGraphDestroy(graph));
  return launches;
}

void gpu_time(bench *b, bench_row row) {
  row.finish = finish, row.batch = b->quick ? 1 : BATCH;
  bench_time(b, &row);
  for (const bench_method *m = row.methods; m->run; m++)
    bench_set_launches(b, m->name, count_launches(m->run, row.state));
}
