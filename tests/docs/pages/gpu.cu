#include <halocline/cuda.h>
#include <halocline/halocline.h>

hc_comm *on_gpus(hc_comm *host) {
#include "communicators.1"
  return comm;
}

cudaGraph_t capture(hc_plan *halo, cudaStream_t stream) {
  cudaGraph_t graph;
#include "streams-and-graphs.1"
  return graph;
}
