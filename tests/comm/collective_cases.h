/* Calls of every collective, drawn from a seed, for tests that differ in their oracle. */
#pragma once

#include "support/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANKS = 64, UNTOUCHED = 0xa5 };

// clang-format off
typedef enum {
  BCAST, GATHER, GATHERV, SCATTER, SCATTERV, ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW,
  REDUCE, ALLREDUCE, REDUCE_SCATTER, REDUCE_SCATTER_BLOCK, SCAN, EXSCAN, NKINDS
} kind;
// clang-format on

typedef enum { BLOCKING, NON_BLOCKING, PERSISTENT, NMODES } mode;

/* x -> scale x + shift, whose composition does not commute. */
typedef struct {
  uint64_t scale, shift, nterms;
} affine;

static inline void compose(const void *in, void *inout, int64_t count, void *context) {
  (void)context;
  const affine *a = in;
  affine *b = inout;
  for (int64_t i = 0; i < count; i++)
    b[i] = (affine){a[i].scale * b[i].scale, a[i].shift * b[i].scale + b[i].shift,
                    a[i].nterms + b[i].nterms};
}

typedef struct {
  hc_type type;
  hc_op op;
} type_class;

/* MPI has the first NPLAIN_CLASSES. */
static const type_class classes[] = {
    {HC_F64, HC_SUM},         {HC_I32, HC_SUM},       {HC_I64, HC_MAX},
    {HC_U8, HC_BXOR},         {HC_C64, HC_SUM},       {HC_I32_LOC, HC_MINLOC},
    {HC_OPAQUE(24), HC_USER}, {HC_F64, HC_SUM_EXACT}, {HC_C64, HC_SUM_EXACT}};
enum { NPLAIN_CLASSES = 7, NCLASSES = sizeof classes / sizeof *classes };

typedef struct {
  int64_t counts[MOST_RANKS], offsets[MOST_RANKS], total; /* in elements */
  int nparts;
} layout;

typedef struct {
  /* The same on all ranks. */
  kind kind;
  type_class class;
  int64_t count;
  uint64_t seed;
  bool may_be_in_place;
  int root, size;

  int rank;
  int64_t width; /* bytes per element */
  layout from, to;
  char *send, *recv, *expected;
  char *send_argument, *recv_argument;
  hc_comm *comm;
  char *twins[2]; /* of send and recv on the device, if the call is to get those */
} trial;

static inline uint64_t hashed(uint64_t seed, uint64_t a, uint64_t b) {
  uint64_t x = (seed + a * 0x632be59bd9b4e019U + b) * 0x9e3779b97f4a7c15U;
  return (x ^ x >> 31) * 0xbf58476d1ce4e5b9U >> 1;
}

static inline bool reduces(const trial *t) { return t->kind >= REDUCE; }
static inline bool is_alltoall(const trial *t) { return t->kind >= ALLTOALL && !reduces(t); }
static inline bool gathers(const trial *t) { return t->kind == GATHER || t->kind == GATHERV; }
static inline bool scatters(const trial *t) { return t->kind == SCATTER || t->kind == SCATTERV; }
static inline bool sends_parts(const trial *t) {
  return scatters(t) || is_alltoall(t) || t->kind == REDUCE_SCATTER ||
         t->kind == REDUCE_SCATTER_BLOCK;
}
static inline bool receives_parts(const trial *t) {
  return t->kind != BCAST && !scatters(t) && !reduces(t);
}
static inline bool takes_offsets(const trial *t) {
  return t->kind == GATHERV || t->kind == SCATTERV || t->kind == ALLGATHERV ||
         t->kind == ALLTOALLV || t->kind == ALLTOALLW;
}

/* How much one rank has for another. About a quarter of the parts of a v-form are empty. */
static inline int64_t count_between(const trial *t, int from, int to) {
  if (!takes_offsets(t) && t->kind != REDUCE_SCATTER) return t->count;
  int a = receives_parts(t) ? from : 0, b = sends_parts(t) ? to : 0;
  uint64_t bits = t->may_be_in_place ? hashed(t->seed, a + b, a * b) : hashed(t->seed, a, b);
  bits >>= 20;
  return bits % 4 ? t->count - (int64_t)(bits / 4 % (t->count / 2 + 1)) : 0;
}

/* Element i of what one rank has for another. Plain sums of these are exact, and others far from
 * it. */
static inline void make_element(const trial *t, int from, int to, int64_t i, void *out) {
  uint64_t bits = hashed(t->seed + from, sends_parts(t) ? to + 1 : 0, i);
  int small = (int)(bits >> 40 & 1023) - 512, other = (int)(bits >> 52 & 1023) - 512;
  int64_t scale = t->class.op == HC_SUM_EXACT && bits >> 30 & 1 ? INT64_C(1) << 51 : 1;
  if (scale > 1) small %= 2, other %= 2;
  switch ((int)t->class.type) {
  case HC_F64: *(double *)out = (double)(small * scale * (scale > 1 ? 512 : 1)); break;
  case HC_C64:
    ((float *)out)[0] = (float)(small * scale), ((float *)out)[1] = (float)(other * scale);
    break;
  case HC_I32: *(int32_t *)out = small * 32771; break;
  case HC_I64: *(int64_t *)out = (int64_t)(bits << 1); break;
  case HC_U8: *(uint8_t *)out = bits >> 40; break;
  case HC_I32_LOC: *(hc_i32_loc *)out = (hc_i32_loc){small % 3, other}; break;
  default: *(affine *)out = (affine){bits | 1, bits >> 7, 1};
  }
}

/* With offsets, the parts have gaps between them and run backwards on odd ranks. */
static inline layout lay_out(const trial *t, bool sending) {
  layout l = {.nparts = (sending ? sends_parts(t) : receives_parts(t)) ? t->size : 1};
  bool rooted = sending ? scatters(t) : gathers(t) || t->kind == REDUCE;
  if (rooted && t->rank != t->root) return (layout){0};
  bool loose = l.nparts > 1 && takes_offsets(t);
  for (int k = 0; k < l.nparts; k++) {
    int i = loose && t->rank % 2 ? l.nparts - 1 - k : k;
    l.counts[i] = sending ? count_between(t, t->rank, i) : count_between(t, i, t->rank);
    l.offsets[i] = l.total + (loose ? (k + t->rank) % 3 : 0);
    l.total = l.offsets[i] + l.counts[i];
  }
  return l;
}

static inline char *untouched_buffer(int64_t bytes) {
  char *buffer = malloc(bytes + 1);
  assert_non_null(buffer);
  return memset(buffer, UNTOUCHED, bytes + 1);
}

static inline char *part_in(const trial *t, char *buffer, const layout *l, int i) {
  return buffer + l->offsets[i] * t->width;
}

static inline int64_t buffer_bytes(const trial *t, bool recv) {
  return (recv ? t->to.total : t->from.total) * t->width + 1;
}

static inline void begin_trial(trial *t, hc_comm *comm) {
  t->rank = hc_comm_rank(comm), t->size = hc_comm_size(comm);
  assert_true(t->size <= MOST_RANKS);
  t->root = (int)((hashed(t->seed, 1, 2) >> 20) % t->size);
  t->width = hc_type_size(t->class.type);
  t->from = lay_out(t, true), t->to = lay_out(t, false);
  t->send = untouched_buffer(t->from.total * t->width);
  t->recv = untouched_buffer(t->to.total * t->width);
  t->expected = untouched_buffer(t->to.total * t->width);
  t->comm = comm;
  /* Now and then a buffer stays on the host, but each rank has some data on the device. */
  bool has_both = t->from.total && t->to.total && t->kind > BCAST && t->kind < EXSCAN;
  int on_host = has_both && !takes_offsets(t) && t->kind != REDUCE_SCATTER && !t->may_be_in_place
                    ? (int)((hashed(t->seed, 4, t->rank) >> 20) % 6)
                    : -1;
  for (int i = 0; i < 2 && hc_comm_has_device(comm); i++)
    if (i != on_host) t->twins[i] = test_device_new(comm, NULL, buffer_bytes(t, i));
}

static inline void copy_twins(const trial *t, bool up) {
  for (int i = 0; i < 2; i++) {
    char *buffer = i ? t->recv : t->send;
    if (t->twins[i] && up) test_upload(t->comm, t->twins[i], buffer, buffer_bytes(t, i));
    if (t->twins[i] && !up) test_download(t->comm, buffer, t->twins[i], buffer_bytes(t, i));
  }
}

/* What the call gets for a place in one of the buffers. */
static inline char *as_passed(const trial *t, char *argument) {
  for (int i = 0; i < 2; i++) {
    uintptr_t offset = (uintptr_t)argument - (uintptr_t)(i ? t->recv : t->send);
    if (t->twins[i] && offset < (uintptr_t)buffer_bytes(t, i)) return t->twins[i] + offset;
  }
  return argument;
}

/* Fills the send buffer, as for a call that is not in place. */
static inline void fill_send(trial *t) {
  for (int p = 0; p < t->from.nparts; p++)
    for (int64_t i = 0; i < t->from.counts[p]; i++)
      make_element(t, t->rank, p, i, part_in(t, t->send, &t->from, p) + i * t->width);
}

/* Once the oracle has run: chooses the arguments, and moves the data if they are in place. Each
 * rank decides for itself. */
static inline void place_arguments(trial *t) {
  uint64_t choice = hashed(t->seed, 3, t->rank) >> 20;
  bool in_place = t->may_be_in_place && choice % 4 && t->from.nparts && t->to.nparts;
  int own_from = t->from.nparts > 1 ? t->rank : 0, own_to = t->to.nparts > 1 ? t->rank : 0;
  memset(t->recv, UNTOUCHED, t->to.total * t->width);
  t->send_argument = t->from.total ? t->send : NULL;
  t->recv_argument = t->to.total ? t->recv : NULL;
  if (t->kind == BCAST) {
    if (t->rank == t->root) memcpy(t->recv, t->send, t->count * t->width);
  } else if (in_place && is_alltoall(t)) {
    memcpy(t->send_argument = t->recv_argument = t->recv, t->send, t->to.total * t->width);
  } else if (in_place && sends_parts(t)) {
    t->send_argument = t->send;
    t->recv_argument = reduces(t) && choice % 2 ? t->send : part_in(t, t->send, &t->from, own_from);
  } else if (in_place) {
    t->send_argument = part_in(t, t->recv, &t->to, own_to), t->recv_argument = t->recv;
    memcpy(t->send_argument, t->send, t->from.total * t->width);
    if (t->kind == EXSCAN && t->rank == 0) memcpy(t->expected, t->send, t->count * t->width);
  }
  copy_twins(t, true);
}

/* Describes every other part by its bytes, at one end only. */
static inline hc_status call_alltoallw(hc_comm *comm, const trial *t, const hc_opts *opts) {
  layout from = t->from, to = t->to;
  hc_type from_types[MOST_RANKS], to_types[MOST_RANKS];
  for (int r = 0; r < t->size; r++) {
    from.offsets[r] *= t->width, to.offsets[r] *= t->width;
    from_types[r] = r % 2 ? HC_U8 : t->class.type, to_types[r] = t->class.type;
    if (r % 2) from.counts[r] *= t->width;
  }
  return hc_alltoallw(comm, as_passed(t, t->send_argument), from.counts, from.offsets, from_types,
                      as_passed(t, t->recv_argument), to.counts, to.offsets, to_types, opts);
}

/* The arrays and the operator die with this call, so a plan must not keep them. */
static inline hc_status call(hc_comm *comm, const trial *t, hc_opts opts) {
  hc_user_op user = {compose, NULL};
  opts.user_op = &user;
  const hc_opts *o =
      opts.info || opts.request || opts.plan || t->class.op == HC_USER ? &opts : NULL;
  layout from = t->from, to = t->to;
  char *s = as_passed(t, t->send_argument), *r = as_passed(t, t->recv_argument);
  int64_t n = t->count;
  hc_type type = t->class.type;
  hc_op op = t->class.op;
  switch (t->kind) {
  case BCAST: return hc_bcast(comm, r, n, type, t->root, o);
  case GATHER: return hc_gather(comm, s, r, n, type, t->root, o);
  case GATHERV: return hc_gatherv(comm, s, from.total, r, to.counts, to.offsets, type, t->root, o);
  case SCATTER: return hc_scatter(comm, s, r, n, type, t->root, o);
  case SCATTERV:
    return hc_scatterv(comm, s, from.counts, from.offsets, r, to.total, type, t->root, o);
  case ALLGATHER: return hc_allgather(comm, s, r, n, type, o);
  case ALLGATHERV: return hc_allgatherv(comm, s, r, to.counts, to.offsets, type, o);
  case ALLTOALL: return hc_alltoall(comm, s, r, n, type, o);
  case ALLTOALLV:
    return hc_alltoallv(comm, s, from.counts, from.offsets, r, to.counts, to.offsets, type, o);
  case ALLTOALLW: return call_alltoallw(comm, t, o);
  case REDUCE: return hc_reduce(comm, s, r, n, type, op, t->root, o);
  case ALLREDUCE: return hc_allreduce(comm, s, r, n, type, op, o);
  case REDUCE_SCATTER: return hc_reduce_scatter(comm, s, r, from.counts, type, op, o);
  case REDUCE_SCATTER_BLOCK: return hc_reduce_scatter_block(comm, s, r, n, type, op, o);
  case SCAN: return hc_scan(comm, s, r, n, type, op, o);
  default: return hc_exscan(comm, s, r, n, type, op, o);
  }
}

static inline void check_result(const trial *t) {
  copy_twins(t, false);
  const char *result = t->recv_argument ? t->recv_argument : t->recv;
  int64_t bytes = t->to.total * t->width;
  if (memcmp(result, t->expected, bytes) == 0 && t->recv[bytes] == (char)UNTOUCHED) return;
  fprintf(stderr, "rank %d of %d: kind %d, %s of %lld %s, root %d, seed %llu%s\n", t->rank, t->size,
          (int)t->kind, hc_op_name(t->class.op), (long long)t->count, hc_type_name(t->class.type),
          t->root, (unsigned long long)t->seed, t->may_be_in_place ? ", in place" : "");
  fail();
}

static inline void end_trial(trial *t) {
  test_device_free(t->comm, t->twins[0]), test_device_free(t->comm, t->twins[1]);
  free(t->send), free(t->recv), free(t->expected);
}

/* Fills `expected`. */
typedef void oracle(trial *t);

/* A persistent plan runs twice, the first time on whatever the buffers hold. */
static inline void run_trial(hc_comm *comm, trial t, mode how, const hc_info *info,
                             oracle *expect) {
  hc_request *request = NULL;
  hc_plan *plan = NULL;
  begin_trial(&t, comm);
  if (how == PERSISTENT) {
    place_arguments(&t);
    assert_ok(call(comm, &t, (hc_opts){.info = info, .plan = &plan}));
    assert_ok(hc_plan_run(plan, NULL));
    memset(t.send, UNTOUCHED, t.from.total * t.width);
  }
  fill_send(&t);
  expect(&t);
  place_arguments(&t);
  if (plan) assert_ok(hc_plan_run(plan, &(hc_opts){.request = &request}));
  else assert_ok(call(comm, &t, (hc_opts){info, how == NON_BLOCKING ? &request : NULL}));
  hc_plan_release(plan);
  assert_ok(hc_wait(request));
  check_result(&t);
  end_trial(&t);
}

/* Every collective, mode, placement and class, with counts from 0 in turn. With many ranks, only
 * one combination in `stride` runs. */
static inline void run_combinations(hc_comm *comm, int nclasses, int stride, const hc_info *info,
                                    oracle *expect) {
  static const int64_t counts[] = {0, 1, 2, 7, 45};
  uint64_t seed = 0;
  for (kind k = 0; k < NKINDS; k++)
    for (int c = 0; c < (k >= REDUCE ? nclasses : NPLAIN_CLASSES); c++)
      for (int variant = 0; variant < 2 * NMODES; variant++) {
        if (++seed % stride) continue;
        trial t = {k, classes[c], counts[seed % 5], seed, variant % 2};
        run_trial(comm, t, variant / 2, info, expect);
      }
}
