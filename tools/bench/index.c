/* Index plans, beside packing for MPI_Alltoallv. Ghosts are grouped by owner, so that the baseline
 * receives them in place and has nothing to unpack. */
#include "bench/frame.h"

#include "base/integers.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  int nowned, nghosts, nsent, ncomp;
  int64_t *needed;
  double *data, *buffer;
  hc_plan *plan;
  int *send_list, *send_counts, *send_offsets, *receive_counts, *receive_offsets;
  MPI_Datatype entry;
} job;

static void with_plan(void *state) { HC_CHECK(hc_plan_run(((job *)state)->plan, NULL)); }

BENCH_TUNED static void pack(const job *j) {
  const double *restrict data = j->data;
  double *restrict buffer = j->buffer;
  const int *list = j->send_list, count = j->nsent;
  if (j->ncomp == 1)
    for (int i = 0; i < count; i++) buffer[i] = data[list[i]];
  else
    for (int i = 0; i < count; i++) memcpy(buffer + 3 * i, data + 3 * list[i], 3 * sizeof *data);
}

static void with_mpi(void *state) {
  job *j = state;
  pack(j);
  MPI_Alltoallv(j->buffer, j->send_counts, j->send_offsets, j->entry,
                j->data + j->nowned * j->ncomp, j->receive_counts, j->receive_offsets, j->entry,
                MPI_COMM_WORLD);
}

static void reset(void *state) {
  job *j = state;
  memset(j->data + j->nowned * j->ncomp, 0xff, sizeof *j->data * j->nghosts * j->ncomp);
}

static bool check(void *state) {
  const job *j = state;
  const double *ghosts = j->data + j->nowned * j->ncomp;
  for (int i = 0; i < j->nghosts * j->ncomp; i++) {
    int64_t expected = j->needed[i / j->ncomp] * j->ncomp + i % j->ncomp;
    if (ghosts[i] != (double)expected) return false;
  }
  return true;
}

/* One entry in ten of the next rank's, picked at random. */
static void choose_ghosts(const bench *b, job *j, bool shuffled) {
  int owner = (b->rank + 1) % b->size;
  j->needed = bench_alloc(j->nghosts, sizeof *j->needed);
  for (int i = 0; i < j->nghosts; i++) {
    uint64_t random = hc_mix(hc_mix(b->rank, i), 0);
    int place = shuffled ? (int)((random >> 8) % (i + 1)) : i;
    j->needed[i] = j->needed[place];
    j->needed[place] = (int64_t)owner * j->nowned + 10 * i + (int64_t)(random % 10);
  }
}

static void set_up_mpi(const bench *b, job *j) {
  int *wanted = bench_alloc(j->nghosts, sizeof *wanted);
  j->send_counts = bench_alloc(4 * b->size, sizeof(int));
  j->send_offsets = j->send_counts + b->size;
  j->receive_counts = j->send_offsets + b->size;
  j->receive_offsets = j->receive_counts + b->size;
  j->nsent = j->nghosts;
  j->receive_counts[(b->rank + 1) % b->size] = j->nghosts;
  j->send_counts[(b->rank + b->size - 1) % b->size] = j->nsent;
  j->send_list = bench_alloc(j->nsent, sizeof *j->send_list);
  j->buffer = bench_alloc(j->nsent * j->ncomp, sizeof *j->buffer);
  for (int i = 0; i < j->nghosts; i++) wanted[i] = (int)(j->needed[i] % j->nowned);
  MPI_Alltoallv(wanted, j->receive_counts, j->receive_offsets, MPI_INT, j->send_list,
                j->send_counts, j->send_offsets, MPI_INT, MPI_COMM_WORLD);
  MPI_Type_contiguous(j->ncomp, MPI_DOUBLE, &j->entry);
  MPI_Type_commit(&j->entry);
  free(wanted);
}

static void set_up_plan(const bench *b, job *j) {
  int64_t *owned = bench_alloc(j->nowned, sizeof *owned), first = (int64_t)b->rank * j->nowned;
  j->data = bench_alloc((j->nowned + j->nghosts) * j->ncomp, sizeof *j->data);
  for (int i = 0; i < j->nowned; i++) owned[i] = first + i;
  for (int i = 0; i < j->nowned * j->ncomp; i++) j->data[i] = (double)(first * j->ncomp + i);
  hc_index *index;
  hc_index_plan_spec spec = {.ncomp = j->ncomp, .data = j->data};
  HC_CHECK(hc_index_new(b->comm, j->nowned, owned, j->nghosts, j->needed, &index));
  HC_CHECK(hc_index_plan_new(index, &spec, &j->plan));
  hc_index_release(index);
  free(owned);
}

static void time_row(bench *b, int nghosts, int ncomp, bool shuffled) {
  if (!bench_begin(b, "%d ghosts x %d, %s", nghosts, ncomp, shuffled ? "shuffled" : "ascending"))
    return;
  job j = {.nowned = 10 * nghosts, .nghosts = nghosts, .ncomp = ncomp};
  choose_ghosts(b, &j, shuffled);
  set_up_mpi(b, &j);
  set_up_plan(b, &j);
  bench_time(b,
             &(bench_row){.methods = {{.name = "halocline", .run = with_plan},
                                      {.name = "MPI_Alltoallv", .run = with_mpi, .baseline = true}},
                          .state = &j,
                          .reset = reset,
                          .check = check});
  hc_plan_release(j.plan);
  MPI_Type_free(&j.entry);
  free(j.needed), free(j.data), free(j.buffer), free(j.send_list), free(j.send_counts);
}

static void run(bench *b) {
  time_row(b, 1000, 1, true);
  if (b->quick) return;
  for (int ncomp = 1; ncomp <= 3; ncomp += 2)
    for (int shuffled = 0; shuffled < 2; shuffled++) time_row(b, 100000, ncomp, shuffled);
}

const bench_group index_group = {"index plans, beside packing for MPI_Alltoallv", run};
