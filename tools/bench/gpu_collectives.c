/* Collectives on device memory, beside NCCL's own. */
#include "gpu.h"

typedef enum { BCAST, ALLREDUCE, ALLGATHER, ALLTOALL, KINDS } kind;

typedef struct {
  gpu_ranks ranks;
  const bench *b;
  kind kind;
  int64_t count;
  double *send, *recv, *host; /* each has count elements for every rank */
} job;

static double value(int rank, int64_t i) { return 1 + 7 * rank + 3 * i; }

static void transfer(const job *j, void *to, const void *from) {
  size_t bytes = j->count * j->b->size * sizeof(double);
  CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, j->ranks.stream));
  CUDA_CHECK(cudaStreamSynchronize(j->ranks.stream));
}

static void reset(void *state) {
  const job *j = state;
  for (int64_t i = 0; i < j->count * j->b->size; i++) j->host[i] = -1;
  transfer(j, j->recv, j->host);
  for (int64_t i = 0; i < j->count * j->b->size; i++) j->host[i] = value(j->b->rank, i);
  transfer(j, j->send, j->host);
}

static bool check(void *state) {
  const job *j = state;
  bool right = true;
  transfer(j, j->host, j->kind == BCAST ? j->send : j->recv);
  for (int64_t i = 0; i < j->count; i++) {
    double sum = 0;
    for (int r = 0; r < j->b->size; r++) {
      double got = j->host[r * j->count + i];
      if (j->kind == ALLGATHER) right &= got == value(r, i);
      if (j->kind == ALLTOALL) right &= got == value(r, j->b->rank * j->count + i);
      sum += value(r, i);
    }
    if (j->kind == BCAST) right &= j->host[i] == value(0, i);
    if (j->kind == ALLREDUCE) right &= j->host[i] == sum;
  }
  return right;
}

static ncclResult_t queue_nccl(const job *j, ncclComm_t comm, cudaStream_t stream) {
  switch (j->kind) {
  case BCAST: return ncclBroadcast(j->send, j->send, j->count, ncclDouble, 0, comm, stream);
  case ALLREDUCE:
    return ncclAllReduce(j->send, j->recv, j->count, ncclDouble, ncclSum, comm, stream);
  case ALLGATHER: return ncclAllGather(j->send, j->recv, j->count, ncclDouble, comm, stream);
  default: return ncclAlltoAll(j->send, j->recv, j->count, ncclDouble, comm, stream);
  }
}

static hc_status queue_halocline(const job *j, hc_comm *comm, const hc_opts *opts) {
  switch (j->kind) {
  case BCAST: return hc_bcast(comm, j->send, j->count, HC_F64, 0, opts);
  case ALLREDUCE: return hc_allreduce(comm, j->send, j->recv, j->count, HC_F64, HC_SUM, opts);
  case ALLGATHER: return hc_allgather(comm, j->send, j->recv, j->count, HC_F64, opts);
  default: return hc_alltoall(comm, j->send, j->recv, j->count, HC_F64, opts);
  }
}

static void by_nccl(void *state) {
  const job *j = state;
  NCCL_CHECK(queue_nccl(j, j->ranks.nccl, j->ranks.stream));
}

static void by_halocline(void *state) {
  const job *j = state;
  HC_CHECK(queue_halocline(j, j->ranks.comm, &(hc_opts){.stream = j->ranks.stream}));
}

static void time_row(bench *b, gpu_ranks ranks, kind what, int64_t count) {
  job j = {ranks, b, what, count};
  j.send = gpu_alloc(count * b->size, sizeof(double));
  j.recv = gpu_alloc(count * b->size, sizeof(double));
  j.host = bench_alloc(count * b->size, sizeof(double));
  gpu_time(b, (bench_row){{{"Halocline", by_halocline}, {"NCCL", by_nccl, .baseline = true}},
                          &j,
                          reset,
                          .check = check});
  CUDA_CHECK(cudaFree(j.send));
  CUDA_CHECK(cudaFree(j.recv));
  free(j.host);
}

static void run(bench *b) {
  static const char *const names[] = {"bcast", "allreduce", "allgather", "alltoall"};
  static const int counts[] = {1, 4096, 4194304};
  gpu_ranks ranks = {0};
  for (kind what = BCAST; what < KINDS; what++)
    for (int i = 0; i < 3; i++) {
      if ((b->quick && i != 1) || !bench_begin(b, "%s of %d", names[what], counts[i])) continue;
      if (!ranks.comm) ranks = gpu_ranks_new(b->comm, HC_GPU_BY_RANK);
      time_row(b, ranks, what, counts[i]);
    }
  if (ranks.comm) gpu_ranks_free(&ranks);
}

const bench_group gpu_collectives_group = {"Collectives on doubles, beside NCCL's own.", run,
                                           .on_device = true};
