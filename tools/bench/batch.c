/* Batches, beside packing by hand into one MPI message. Each rank sends the next some cubes from
 * the middle of arrays of their own. Declaring them is part of the time. */
#include "bench/frame.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  int next, previous, count, side, pitch;
  double *source, *target, *outgoing, *incoming;
  hc_batch *batch;
} job;

static int volume(int side) { return side * side * side; }

static double *cube(const job *j, double *arrays, int k) {
  return arrays + k * volume(j->pitch) + 2 * (1 + j->pitch + j->pitch * j->pitch);
}

static void with_batch(void *state) {
  job *j = state;
  hc_piece piece = {.ndim = 3,
                    .extent = {j->side, j->side, j->side},
                    .stride = {1, j->pitch, j->pitch * j->pitch}};
  for (int k = 0; k < j->count; k++) {
    piece.data = cube(j, j->source, k);
    HC_CHECK(hc_batch_send(j->batch, j->next, &piece));
    piece.data = cube(j, j->target, k);
    HC_CHECK(hc_batch_receive(j->batch, j->previous, &piece));
  }
  HC_CHECK(hc_batch_run(j->batch, NULL));
}

BENCH_TUNED static void copy_cube(double *restrict to, int to_pitch, const double *restrict from,
                                  int from_pitch, int side) {
  for (int z = 0; z < side; z++)
    for (int y = 0; y < side; y++)
      for (int x = 0; x < side; x++)
        to[(z * to_pitch + y) * to_pitch + x] = from[(z * from_pitch + y) * from_pitch + x];
}

static void with_mpi(void *state) {
  job *j = state;
  int each = volume(j->side);
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Irecv(j->incoming, j->count * each, MPI_DOUBLE, j->previous, 0, MPI_COMM_WORLD, &requests[0]);
  for (int k = 0; k < j->count; k++)
    copy_cube(j->outgoing + k * each, j->side, cube(j, j->source, k), j->pitch, j->side);
  MPI_Isend(j->outgoing, j->count * each, MPI_DOUBLE, j->next, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Waitall(2, requests, statuses);
  for (int k = 0; k < j->count; k++)
    copy_cube(cube(j, j->target, k), j->pitch, j->incoming + k * each, j->side, j->side);
}

static void reset(void *state) {
  job *j = state;
  memset(j->target, 0, sizeof *j->target * j->count * volume(j->pitch));
}

static bool check(void *state) {
  const job *j = state;
  for (int i = 0; i < j->count * volume(j->pitch); i++) {
    bool inside = true;
    for (int a = 0, rest = i; a < 3; a++, rest /= j->pitch)
      inside &= rest % j->pitch >= 2 && rest % j->pitch < j->side + 2;
    if (j->target[i] != (inside ? i + 1e7 * j->previous : 0)) return false;
  }
  return true;
}

static void time_row(bench *b, int count, int side) {
  if (!bench_begin(b, "%d boxes of %d^3", count, side)) return;
  job j = {.next = (b->rank + 1) % b->size,
           .previous = (b->rank + b->size - 1) % b->size,
           .count = count,
           .side = side,
           .pitch = side + 4};
  j.source = bench_alloc(count * volume(j.pitch), sizeof(double));
  j.target = bench_alloc(count * volume(j.pitch), sizeof(double));
  j.outgoing = bench_alloc(count * volume(side), sizeof(double));
  j.incoming = bench_alloc(count * volume(side), sizeof(double));
  for (int i = 0; i < count * volume(j.pitch); i++) j.source[i] = i + 1e7 * b->rank;
  HC_CHECK(hc_batch_new(b->comm, NULL, &j.batch));
  bench_time(b, &(bench_row){.methods = {{.name = "halocline", .run = with_batch},
                                         {.name = "MPI_Isend", .run = with_mpi, .baseline = true}},
                             .state = &j,
                             .reset = reset,
                             .check = check});
  hc_batch_release(j.batch);
  free(j.source), free(j.target), free(j.outgoing), free(j.incoming);
}

static void run(bench *b) {
  time_row(b, 4, 4);
  if (b->quick) return;
  time_row(b, 100, 4);
  time_row(b, 50, 8);
  time_row(b, 20, 24);
}

const bench_group batch_group = {"batches of boxes, beside packing by hand for MPI", run};
