/* Messages, beside MPI's own: there and back between pairs of ranks, and round a ring. */
#include "frame.h"

typedef struct {
  const bench *b;
  int count, to, from, turn;
  double *send, *recv;
} job;

/* The odd rank of a pair sends back what it got, so both end with the even one's values. */
static void mpi_ping_pong(void *state) {
  const job *j = state;
  bool even = j->b->rank < j->to;
  if (j->to == j->b->size) return;
  if (even) MPI_Send(j->send, j->count, MPI_DOUBLE, j->to, 0, MPI_COMM_WORLD);
  MPI_Recv(j->recv, j->count, MPI_DOUBLE, j->to, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (!even) MPI_Send(j->recv, j->count, MPI_DOUBLE, j->to, 0, MPI_COMM_WORLD);
}

static void ping_pong(void *state) {
  const job *j = state;
  bool even = j->b->rank < j->to;
  if (j->to == j->b->size) return;
  if (even) HC_CHECK(hc_send(j->b->comm, j->send, j->count, HC_F64, j->to, 0, NULL));
  HC_CHECK(hc_recv(j->b->comm, j->recv, j->count, HC_F64, j->to, 0, NULL, NULL));
  if (!even) HC_CHECK(hc_send(j->b->comm, j->recv, j->count, HC_F64, j->to, 0, NULL));
}

static void mpi_sendrecv(void *state) {
  const job *j = state;
  MPI_Sendrecv(j->send, j->count, MPI_DOUBLE, j->to, 0, j->recv, j->count, MPI_DOUBLE, j->from, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void sendrecv(void *state) {
  const job *j = state;
  HC_CHECK(hc_sendrecv(j->b->comm, j->send, j->count, j->to, 0, j->recv, j->count, j->from, 0,
                       HC_F64, NULL, NULL));
}

static double value(const job *j, int rank, int i) { return j->turn + 7.0 * rank + 3.0 * i; }

static void prepare(void *state) {
  job *j = state;
  j->turn++;
  for (int i = 0; i < j->count; i++) j->send[i] = value(j, j->b->rank, i);
}

/* The last of an odd number of ranks has no partner to play with. */
static bool check(void *state) {
  const job *j = state;
  bool right = true;
  for (int i = 0; i < j->count; i++) right &= j->recv[i] == value(j, j->from, i);
  return right || j->to == j->b->size;
}

static void time_row(bench *b, int bytes, bool ring) {
  if (!bench_begin(b, "%s of %d bytes", ring ? "sendrecv" : "ping-pong", bytes)) return;
  job j = {b, bytes / (int)sizeof(double), .to = ring ? (b->rank + 1) % b->size : b->rank ^ 1,
           .from = ring ? (b->rank + b->size - 1) % b->size : b->rank & ~1};
  j.send = bench_alloc(bytes, 1), j.recv = bench_alloc(bytes, 1);
  bench_time(b, &(bench_row){{{"MPI", ring ? mpi_sendrecv : mpi_ping_pong, .baseline = true},
                              {"Halocline", ring ? sendrecv : ping_pong}},
                             &j,
                             .prepare = prepare,
                             .check = check,
                             .batch = bytes <= 1024 && !b->quick ? 20 : 1});
  free(j.send), free(j.recv);
}

static void run(bench *b) {
  static const int sizes[] = {8, 1 << 10, 32 << 10, 256 << 10, 1 << 20, 8 << 20};
  for (int ring = 0; ring < 2; ring++)
    for (size_t i = 0; i < (b->quick ? 1 : sizeof sizes / sizeof *sizes); i++)
      time_row(b, sizes[i], ring);
}

const bench_group messages_group = {"Round trips, and sends round a ring, beside MPI's.", run};
