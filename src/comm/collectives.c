/* The public collectives, and the cache that spares a repeated call its checks and its building. */
#include "comm/call.h"

#include "base/machine.h"
#include "comm/device_calls.h"
#include "plan/plan.h"

#include <halocline/collectives.h>
#include <halocline/split.h>

#include <string.h>

enum { PLANS_PER_KIND = 8, MOST_EXTRAS = 8, MOST_CACHED_BYTES = 4 * HC_SEGMENT_BYTES };

/* What a plan depends on besides scalars and spacing: arrays, hints, a user's operator. */
typedef struct {
  unsigned present; /* a bit for each that is not NULL */
  int count;
  struct {
    const void *data;
    size_t bytes;
  } item[MOST_EXTRAS];
} extras;

typedef struct {
  hc_scalars scalars;
  unsigned present;
  hc_plan *plan; /* NULL in an unused entry */
  void **slots;
  hc_spacing spacing;
  uint64_t last_use;
  char *extras; /* one after another */
} entry;

/* Each collective has entries of its own, so one whose counts keep changing evicts no other. */
typedef struct {
  uint64_t uses;
  entry entries[HC_CALL_KINDS][PLANS_PER_KIND];
} cache;

static void forget(entry *e) {
  hc_plan_release(e->plan);
  free(e->extras);
}

static void release_cache(void *state) {
  cache *c = state;
  for (int kind = 0; kind < HC_CALL_KINDS; kind++)
    for (int i = 0; i < PLANS_PER_KIND; i++) forget(&c->entries[kind][i]);
  free(c);
}

static void add_extra(extras *x, const void *data, size_t bytes) {
  x->present = x->present << 1 | (data != NULL);
  if (data && bytes) x->item[x->count].data = data, x->item[x->count++].bytes = bytes;
}

static void add_arrays(extras *x, const hc_buffer *buffer, size_t nranks) {
  add_extra(x, buffer->counts, nranks * sizeof *buffer->counts);
  add_extra(x, buffer->offsets, nranks * sizeof *buffer->offsets);
  add_extra(x, buffer->types, nranks * sizeof *buffer->types);
}

static bool same_extras(const char *kept, const extras *x) {
  for (int i = 0; i < x->count; kept += x->item[i++].bytes)
    if (memcmp(kept, x->item[i].data, x->item[i].bytes) != 0) return false;
  return true;
}

static hc_status keep_extras(const extras *x, char **kept) {
  size_t bytes = 0;
  for (int i = 0; i < x->count; i++) bytes += x->item[i].bytes;
  if (!bytes) return HC_OK;
  HC_TRY(HC_ALLOC(*kept, bytes));
  char *next = *kept;
  for (int i = 0; i < x->count; i++) next = mempcpy(next, x->item[i].data, x->item[i].bytes);
  return HC_OK;
}

/* x is NULL if there are no extras. */
HC_INLINE entry *find(cache *c, hc_call_kind kind, hc_scalars key, const extras *x,
                      const void *send, const void *recv) {
  for (entry *e = c->entries[kind], *end = e + PLANS_PER_KIND; e < end && e->plan; e++)
    if (e->scalars.count == key.count && e->scalars.type == key.type && e->scalars.op == key.op &&
        e->scalars.root == key.root && e->present == (x ? x->present : 0) &&
        hc_spacing_fits(&e->spacing, send, recv) && (!x || same_extras(e->extras, x)) &&
        !e->plan->busy)
      return e;
  return NULL;
}

HC_INLINE void bind(void **slots, const void *send, const void *recv) {
  slots[HC_SEND_SLOT] = (void *)send, slots[HC_RECV_SLOT] = (void *)recv;
}

HC_INLINE hc_status start(cache *c, entry *e, const void *send, const void *recv,
                          const hc_opts *opts) {
  e->last_use = ++c->uses;
  bind(e->slots, send, recv);
  return hc_plan_start(e->plan, opts);
}

/* Takes the place of the plan that has gone unused for longest. One with large buffers is not worth
 * its memory. */
static bool remember(cache *c, hc_call_kind kind, entry *fresh, const extras *x) {
  if (fresh->plan->buffer_bytes > MOST_CACHED_BYTES || keep_extras(x, &fresh->extras) != HC_OK)
    return false;
  entry *entries = c->entries[kind], *oldest = entries;
  for (int i = 1; i < PLANS_PER_KIND; i++)
    if (entries[i].last_use < oldest->last_use) oldest = &entries[i];
  forget(oldest);
  hc_plan_weaken(fresh->plan);
  fresh->last_use = ++c->uses;
  *oldest = *fresh;
  return true;
}

static hc_status open_cache(hc_comm *comm, cache **out) {
  if ((*out = comm->parts[HC_PART_COLLECTIVES].state)) return HC_OK;
  HC_TRY(HC_ALLOC(*out, 1));
  comm->parts[HC_PART_COLLECTIVES].state = *out;
  comm->parts[HC_PART_COLLECTIVES].release = release_cache;
  return HC_OK;
}

static hc_status run_through_cache(hc_comm *comm, const hc_arguments *call, const hc_opts *opts) {
  const char *name = hc_call_name(call->kind);
  const void *send = call->send.data, *recv = call->recv.data;
  cache *c;
  HC_TRY(hc_within(name, hc_check_call(&comm->context, opts)));
  HC_TRY(hc_within(name, open_cache(comm, &c)));
  const hc_info *info = opts ? opts->info : NULL;
  hc_hints hints;
  if (info) hints = comm->context.hints, hc_hints_apply(&hints, info);
  extras x;
  x.present = x.count = 0;
  add_arrays(&x, &call->send, hc_call_parts(comm, call->kind, HC_SEND_SLOT));
  add_arrays(&x, &call->recv, hc_call_parts(comm, call->kind, HC_RECV_SLOT));
  add_extra(&x, info ? &hints : NULL, sizeof hints);
  add_extra(&x, opts && call->scalars.op == HC_USER ? opts->user_op : NULL, sizeof(hc_user_op));
  if (comm->context.device) x.present = x.present << HC_CALLER_SLOTS | hc_call_memory(comm, call);
  entry *found = find(c, call->kind, call->scalars, &x, send, recv);
  if (found) return start(c, found, send, recv, opts);

  entry fresh = {.scalars = call->scalars, .present = x.present};
  HC_TRY(hc_within(name, hc_call_plan(comm, call, opts, &fresh.plan, &fresh.spacing)));
  fresh.slots = hc_plan_slots(fresh.plan);
  bool cached = remember(c, call->kind, &fresh, &x);
  hc_status status = start(c, &fresh, send, recv, opts);
  if (!cached) forget(&fresh);
  return status;
}

static hc_status run(hc_comm *comm, const hc_arguments *call, const hc_opts *opts) {
  const char *name = hc_call_name(call->kind);
  if (opts && opts->request) *opts->request = NULL;
  if (opts && opts->plan) *opts->plan = NULL;
  HC_REQUIRE(comm, "%s: the communicator is NULL", name);
  if (!opts || !opts->plan) return run_through_cache(comm, call, opts);
  hc_spacing spacing;
  HC_TRY(hc_within(name, hc_call_plan(comm, call, opts, opts->plan, &spacing)));
  bind(hc_plan_slots(*opts->plan), call->send.data, call->recv.data);
  return HC_OK;
}

/* A call with no arrays. If it has been seen before, it goes straight to its plan. */
HC_INLINE hc_status run_regular(hc_comm *comm, hc_call_kind kind, const void *send, void *recv,
                                hc_scalars scalars, const hc_opts *opts) {
  cache *c = comm ? comm->parts[HC_PART_COLLECTIVES].state : NULL;
  bool plain = !opts || (!opts->info && !opts->plan && !opts->stream);
  if (c && plain && !comm->context.device) {
    entry *e = find(c, kind, scalars, NULL, send, recv);
    if (e) return start(c, e, send, recv, opts);
  }
  return run(comm, &(hc_arguments){kind, scalars, {send}, {recv}}, opts);
}

/* The arrays of a rooted call may be anything on the other ranks. */
static hc_buffer at_root(const hc_comm *comm, int root, hc_buffer buffer) {
  return comm && comm->context.rank == root ? buffer : (hc_buffer){0};
}

hc_status hc_barrier(hc_comm *comm, const hc_opts *opts) {
  return run_regular(comm, HC_BARRIER_CALL, NULL, NULL, (hc_scalars){0}, opts);
}

hc_status hc_bcast(hc_comm *comm, void *data, int64_t count, hc_type type, int root,
                   const hc_opts *opts) {
  return run_regular(comm, HC_BCAST_CALL, NULL, data, (hc_scalars){count, type, .root = root},
                     opts);
}

hc_status hc_gather(hc_comm *comm, const void *send, void *recv, int64_t count, hc_type type,
                    int root, const hc_opts *opts) {
  return run_regular(comm, HC_GATHER_CALL, send, recv, (hc_scalars){count, type, .root = root},
                     opts);
}

hc_status hc_gatherv(hc_comm *comm, const void *send, int64_t send_count, void *recv,
                     const int64_t *counts, const int64_t *offsets, hc_type type, int root,
                     const hc_opts *opts) {
  hc_buffer parts = at_root(comm, root, (hc_buffer){recv, counts, offsets});
  hc_arguments call = {HC_GATHERV_CALL, {send_count, type, .root = root}, {send}, parts};
  return run(comm, &call, opts);
}

hc_status hc_scatter(hc_comm *comm, const void *send, void *recv, int64_t count, hc_type type,
                     int root, const hc_opts *opts) {
  return run_regular(comm, HC_SCATTER_CALL, send, recv, (hc_scalars){count, type, .root = root},
                     opts);
}

hc_status hc_scatterv(hc_comm *comm, const void *send, const int64_t *counts,
                      const int64_t *offsets, void *recv, int64_t recv_count, hc_type type,
                      int root, const hc_opts *opts) {
  hc_buffer parts = at_root(comm, root, (hc_buffer){send, counts, offsets});
  hc_arguments call = {HC_SCATTERV_CALL, {recv_count, type, .root = root}, parts, {recv}};
  return run(comm, &call, opts);
}

hc_status hc_allgather(hc_comm *comm, const void *send, void *recv, int64_t count, hc_type type,
                       const hc_opts *opts) {
  return run_regular(comm, HC_ALLGATHER_CALL, send, recv, (hc_scalars){count, type}, opts);
}

hc_status hc_allgatherv(hc_comm *comm, const void *send, void *recv, const int64_t *counts,
                        const int64_t *offsets, hc_type type, const hc_opts *opts) {
  hc_arguments call = {HC_ALLGATHERV_CALL, {.type = type}, {send}, {recv, counts, offsets}};
  return run(comm, &call, opts);
}

hc_status hc_alltoall(hc_comm *comm, const void *send, void *recv, int64_t count, hc_type type,
                      const hc_opts *opts) {
  return run_regular(comm, HC_ALLTOALL_CALL, send, recv, (hc_scalars){count, type}, opts);
}

hc_status hc_alltoallv(hc_comm *comm, const void *send, const int64_t *send_counts,
                       const int64_t *send_offsets, void *recv, const int64_t *recv_counts,
                       const int64_t *recv_offsets, hc_type type, const hc_opts *opts) {
  hc_buffer from = {send, send_counts, send_offsets}, to = {recv, recv_counts, recv_offsets};
  return run(comm, &(hc_arguments){HC_ALLTOALLV_CALL, {.type = type}, from, to}, opts);
}

hc_status hc_alltoallw(hc_comm *comm, const void *send, const int64_t *send_counts,
                       const int64_t *send_offsets, const hc_type *send_types, void *recv,
                       const int64_t *recv_counts, const int64_t *recv_offsets,
                       const hc_type *recv_types, const hc_opts *opts) {
  hc_buffer from = {send, send_counts, send_offsets, send_types};
  hc_buffer to = {recv, recv_counts, recv_offsets, recv_types};
  return run(comm, &(hc_arguments){HC_ALLTOALLW_CALL, {.type = HC_U8}, from, to}, opts);
}

hc_status hc_neighbour_alltoallv(hc_comm *graph, const void *send, const int64_t *send_counts,
                                 const int64_t *send_offsets, void *recv,
                                 const int64_t *recv_counts, const int64_t *recv_offsets,
                                 hc_type type, const hc_opts *opts) {
  HC_REQUIRE(hc_graph_of(graph),
             "hc_neighbour_alltoallv: the communicator has no graph; hc_comm_graph makes one");
  hc_buffer from = {send, send_counts, send_offsets}, to = {recv, recv_counts, recv_offsets};
  return run(graph, &(hc_arguments){HC_NEIGHBOUR_ALLTOALLV_CALL, {.type = type}, from, to}, opts);
}

hc_status hc_reduce(hc_comm *comm, const void *send, void *recv, int64_t count, hc_type type,
                    hc_op op, int root, const hc_opts *opts) {
  return run_regular(comm, HC_REDUCE_CALL, send, recv, (hc_scalars){count, type, op, root}, opts);
}

hc_status hc_allreduce(hc_comm *comm, const void *send, void *recv, int64_t count, hc_type type,
                       hc_op op, const hc_opts *opts) {
  return run_regular(comm, HC_ALLREDUCE_CALL, send, recv, (hc_scalars){count, type, op}, opts);
}

hc_status hc_reduce_scatter(hc_comm *comm, const void *send, void *recv, const int64_t *counts,
                            hc_type type, hc_op op, const hc_opts *opts) {
  hc_arguments call = {HC_REDUCE_SCATTER_CALL, {.type = type, .op = op}, {send, counts}, {recv}};
  return run(comm, &call, opts);
}

hc_status hc_reduce_scatter_block(hc_comm *comm, const void *send, void *recv, int64_t count,
                                  hc_type type, hc_op op, const hc_opts *opts) {
  return run_regular(comm, HC_REDUCE_SCATTER_BLOCK_CALL, send, recv, (hc_scalars){count, type, op},
                     opts);
}

hc_status hc_scan(hc_comm *comm, const void *send, void *recv, int64_t count, hc_type type,
                  hc_op op, const hc_opts *opts) {
  return run_regular(comm, HC_SCAN_CALL, send, recv, (hc_scalars){count, type, op}, opts);
}

hc_status hc_exscan(hc_comm *comm, const void *send, void *recv, int64_t count, hc_type type,
                    hc_op op, const hc_opts *opts) {
  return run_regular(comm, HC_EXSCAN_CALL, send, recv, (hc_scalars){count, type, op}, opts);
}
