/* The operations of the soak. Each works out what it must give before it starts. */
#pragma once

#include "base/alloc.h"
#include "base/integers.h"
#include "support/harness.h"

enum { MOST_RANKS = 16, MOST_REQUESTS = 6, MOST_BLOCKS = 12, UNWRITTEN = -7 };

/* Bytes that an operation must have written when it completes. */
typedef struct {
  const void *got, *wanted;
  int64_t bytes;
} expectation;

/* One operation in flight. */
typedef struct {
  const char *name; /* NULL if there is none */
  int64_t number;
  uint64_t random;  /* the same on all ranks of comm */
  uint64_t *jitter; /* this rank's own */
  hc_comm *comm;    /* borrowed until it has started */
  int rank, size;
  hc_type type; /* HC_F64 or HC_I64 */

  hc_request **requests; /* room for MOST_REQUESTS */
  int nrequests, nblocks, nexpectations;
  void *blocks[MOST_BLOCKS]; /* freed on completion, so that a late access shows */
  expectation expectations[MOST_REQUESTS];
  hc_inbox *inbox;
} operation;

/* Objects that outlast operations, and serve one at a time. */
typedef struct {
  hc_field *field, *twin; /* the twin is cut another way */
  hc_plan *halo;
  int64_t *covers; /* how often each cell stands in the arrays of all ranks */
  void *own_array;
  hc_plan *indexed;
  hc_comm *index_comm;
  uint64_t index_seed;
  hc_batch *batch;
  hc_comm *batch_comm;
} workbench;

typedef void starter(operation *, workbench *);

/* soak_ranks.c */
starter start_collective, start_messages, start_sparse, start_batch, start_indexed;
void check_inbox(const operation *op);
void release_indexed(workbench *bench);
void release_batch(workbench *bench);
/* soak_grids.c */
starter start_halo, start_reverse, start_copy, start_field_sum;
void release_fields(workbench *bench);

static inline int64_t draw(operation *op, int64_t lo, int64_t hi) {
  return random_in(&op->random, lo, hi);
}

/* Element i of what `source` contributes. Sums of these are exact as doubles. */
static inline int64_t value(const operation *op, int64_t source, int64_t i) {
  return (op->number * 7919 + source * 104729 + i * 31) % 1000003;
}

static inline void put(const operation *op, void *array, int64_t i, int64_t number) {
  if (op->type == HC_F64) ((double *)array)[i] = (double)number;
  else ((int64_t *)array)[i] = number;
}

static inline void *elements(operation *op, int64_t count) {
  assert_true(op->nblocks < MOST_BLOCKS);
  void *array = op->blocks[op->nblocks++] = hc_alloc(count, sizeof(int64_t));
  assert_non_null(array);
  for (int64_t i = 0; i < count; i++) put(op, array, i, UNWRITTEN);
  return array;
}

/* Returns the array that `got` must equal in the end, for the caller to fill. */
static inline void *expect(operation *op, const void *got, int64_t count) {
  void *wanted = elements(op, count);
  op->expectations[op->nexpectations++] = (expectation){got, wanted, count * 8};
  return wanted;
}

static inline hc_opts in_flight(operation *op) {
  return (hc_opts){.request = &op->requests[op->nrequests++]};
}

/* Each rank decides for itself whether to block. */
static inline hc_opts any_mode(operation *op) {
  return random_in(op->jitter, 0, 3) ? in_flight(op) : (hc_opts){0};
}
