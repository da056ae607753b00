/* The five basic collectives, beside MPI's own. */
#include "frame.h"

typedef enum { BARRIER, BCAST, ALLREDUCE, ALLGATHER, ALLTOALL, KINDS } kind;

typedef struct {
  const bench *b;
  kind kind;
  int count, turn;
  double *send, *recv;
} job;

static double value(const job *j, int rank, int64_t i) { return j->turn + 7 * rank + 3 * i; }

/* New values for every sample, so that they come from this core's cache as a solver's would. */
static void prepare(void *state) {
  job *j = state;
  int64_t count = (int64_t)j->count * (j->kind == ALLTOALL ? j->b->size : 1);
  j->turn++;
  for (int64_t i = 0; i < count; i++) j->send[i] = value(j, j->b->rank, i);
}

static bool check(void *state) {
  const job *j = state;
  bool right = true;
  for (int64_t i = 0; i < j->count; i++) {
    double sum = 0;
    for (int r = 0; r < j->b->size; r++) {
      double got = j->recv[(int64_t)r * j->count + i];
      if (j->kind == ALLGATHER) right &= got == value(j, r, i);
      if (j->kind == ALLTOALL) right &= got == value(j, r, (int64_t)j->b->rank * j->count + i);
      sum += value(j, r, i);
    }
    if (j->kind == BCAST) right &= j->send[i] == value(j, 0, i);
    if (j->kind == ALLREDUCE) right &= j->recv[i] == sum;
  }
  return right;
}

static void by_mpi(void *state) {
  const job *j = state;
  MPI_Comm world = MPI_COMM_WORLD;
  switch (j->kind) {
  case BCAST: MPI_Bcast(j->send, j->count, MPI_DOUBLE, 0, world); break;
  case ALLREDUCE: MPI_Allreduce(j->send, j->recv, j->count, MPI_DOUBLE, MPI_SUM, world); break;
  case ALLGATHER:
    MPI_Allgather(j->send, j->count, MPI_DOUBLE, j->recv, j->count, MPI_DOUBLE, world);
    break;
  case ALLTOALL:
    MPI_Alltoall(j->send, j->count, MPI_DOUBLE, j->recv, j->count, MPI_DOUBLE, world);
    break;
  default: MPI_Barrier(world);
  }
}

static void by_halocline(void *state) {
  const job *j = state;
  hc_comm *comm = j->b->comm;
  switch (j->kind) {
  case BCAST: HC_CHECK(hc_bcast(comm, j->send, j->count, HC_F64, 0, NULL)); break;
  case ALLREDUCE:
    HC_CHECK(hc_allreduce(comm, j->send, j->recv, j->count, HC_F64, HC_SUM, NULL));
    break;
  case ALLGATHER: HC_CHECK(hc_allgather(comm, j->send, j->recv, j->count, HC_F64, NULL)); break;
  case ALLTOALL: HC_CHECK(hc_alltoall(comm, j->send, j->recv, j->count, HC_F64, NULL)); break;
  default: HC_CHECK(hc_barrier(comm, NULL));
  }
}

static void time_row(bench *b, kind what, int count) {
  job j = {b, what, count};
  j.send = bench_alloc((int64_t)count * b->size, sizeof(double));
  j.recv = bench_alloc((int64_t)count * b->size, sizeof(double));
  bench_time(b, &(bench_row){{{"MPI", by_mpi, .baseline = true}, {"Halocline", by_halocline}},
                             &j,
                             .prepare = prepare,
                             .check = check,
                             .batch = count <= 128 && !b->quick ? 20 : 1});
  free(j.send);
  free(j.recv);
}

static void run(bench *b) {
  static const char *const names[] = {"barrier", "bcast", "allreduce", "allgather", "alltoall"};
  static const int counts[] = {1, 128, 4096, 131072};
  if (bench_begin(b, "%s", names[BARRIER])) time_row(b, BARRIER, 0);
  for (kind what = BCAST; what < KINDS; what++)
    for (int i = 0; i < 4; i++)
      if ((!b->quick || i == 1) && bench_begin(b, "%s of %d", names[what], counts[i]))
        time_row(b, what, counts[i]);
}

const bench_group collectives_group = {"Blocking collectives on doubles, beside MPI's own.", run};
