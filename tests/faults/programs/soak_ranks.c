/* The soak's collectives, messages and exchanges. */
#include "soak.h"

#include <string.h>

/* Mostly within a flag's cache line; at times past a chunk, and past all of a channel's buffers. */
static int64_t any_count(operation *op) {
  int64_t odds = draw(op, 0, 999);
  return draw(op, 0, odds < 700 ? 8 : odds < 980 ? 600 : odds < 998 ? 9000 : 40000);
}

/* Both ends can tell it. One in three is 0. */
static int64_t pair_count(const operation *op, int from, int to, int64_t most) {
  uint64_t bits = hc_mix(hc_mix(hc_mix(1, op->number), from), to);
  return bits % 3 ? (int64_t)(bits / 3 % (most + 1)) : 0;
}

static void fill(const operation *op, void *array, int64_t at, int64_t count, int64_t source) {
  for (int64_t i = 0; i < count; i++) put(op, array, at + i, value(op, source, i));
}

static int64_t pair(int from, int to) { return from * MOST_RANKS + to; }

/* ---- Collectives ---- */

typedef enum {
  BARRIER,
  BCAST,
  GATHER,
  GATHERV,
  SCATTER,
  SCATTERV,
  ALLGATHER,
  ALLGATHERV,
  ALLTOALL,
  ALLTOALLV,
  ALLTOALLW,
  NEIGHBOURS,
  REDUCE,
  ALLREDUCE,
  REDUCE_SCATTER,
  REDUCE_SCATTER_BLOCK,
  SCAN,
  EXSCAN,
} kind;

typedef struct {
  kind kind;
  int64_t count;
  int root;
  hc_op op;
  void *send, *recv;
  int64_t out[MOST_RANKS], in[MOST_RANKS]; /* elements to and from each rank */
} call;

static int64_t moved(const operation *op, const call *c, int from, int to) {
  switch (c->kind) {
  case BCAST:
  case SCATTER: return from == c->root ? c->count : 0;
  case GATHER: return to == c->root ? c->count : 0;
  case GATHERV: return to == c->root ? pair_count(op, from, to, c->count) : 0;
  case SCATTERV: return from == c->root ? pair_count(op, from, to, c->count) : 0;
  case ALLGATHERV: return pair_count(op, from, 0, c->count);
  case REDUCE_SCATTER: return pair_count(op, 0, to, c->count);
  case ALLTOALLV:
  case ALLTOALLW:
  case NEIGHBOURS: return pair_count(op, from, to, c->count);
  default: return c->count;
  }
}

static void lay_out_moving(operation *op, call *c, int64_t nout, int64_t nin) {
  bool same_for_all = c->kind == BCAST || c->kind == ALLGATHER || c->kind == ALLGATHERV;
  c->send = elements(op, nout), c->recv = elements(op, nin);
  void *wanted = expect(op, c->recv, nin);
  for (int64_t r = 0, out = 0, in = 0; r < op->size; out += c->out[r], in += c->in[r], r++) {
    fill(op, c->send, out, c->out[r], pair(op->rank, same_for_all ? 0 : r));
    fill(op, wanted, in, c->in[r], pair(r, same_for_all ? 0 : op->rank));
  }
  if (c->kind == BCAST && op->rank == c->root) fill(op, c->recv, 0, nin, pair(c->root, 0));
}

static void lay_out_reducing(operation *op, call *c, int64_t nout) {
  bool scatters = c->kind == REDUCE_SCATTER || c->kind == REDUCE_SCATTER_BLOCK;
  int64_t first = 0, nsent = scatters ? nout : c->count, nin = c->in[0];
  for (int r = 0; scatters && r < op->rank; r++) first += c->out[r];
  int sources = c->kind == SCAN ? op->rank + 1 : c->kind == EXSCAN ? op->rank : op->size;
  if (c->kind == REDUCE && op->rank != c->root) sources = 0;
  fill(op, c->send = elements(op, nsent), 0, nsent, op->rank);
  bool in_place = !scatters && sources && random_in(op->jitter, 0, 1);
  c->recv = in_place ? c->send : elements(op, nin);
  void *wanted = expect(op, c->recv, nin);
  for (int64_t i = 0; sources && i < nin; i++) {
    int64_t result = 0;
    for (int r = 0; r < sources; r++) {
      int64_t term = value(op, r, first + i);
      result = c->op == HC_MAX ? hc_max(result, term) : result + term;
    }
    put(op, wanted, i, result);
  }
}

static hc_status invoke(const operation *op, hc_comm *comm, const call *c, const hc_opts *opts) {
  hc_type t = op->type, types[MOST_RANKS];
  for (int r = 0; r < op->size; r++) types[r] = t;
  void *s = c->send, *r = c->recv;
  int64_t n = c->count;
  switch (c->kind) {
  case BARRIER: return hc_barrier(comm, opts);
  case BCAST: return hc_bcast(comm, r, n, t, c->root, opts);
  case GATHER: return hc_gather(comm, s, r, n, t, c->root, opts);
  case GATHERV: return hc_gatherv(comm, s, c->out[c->root], r, c->in, NULL, t, c->root, opts);
  case SCATTER: return hc_scatter(comm, s, r, n, t, c->root, opts);
  case SCATTERV: return hc_scatterv(comm, s, c->out, NULL, r, c->in[c->root], t, c->root, opts);
  case ALLGATHER: return hc_allgather(comm, s, r, n, t, opts);
  case ALLGATHERV: return hc_allgatherv(comm, s, r, c->in, NULL, t, opts);
  case ALLTOALL: return hc_alltoall(comm, s, r, n, t, opts);
  case ALLTOALLV: return hc_alltoallv(comm, s, c->out, NULL, r, c->in, NULL, t, opts);
  case ALLTOALLW: return hc_alltoallw(comm, s, c->out, NULL, types, r, c->in, NULL, types, opts);
  case NEIGHBOURS: return hc_neighbour_alltoallv(comm, s, c->out, NULL, r, c->in, NULL, t, opts);
  case REDUCE: return hc_reduce(comm, s, r, n, t, c->op, c->root, opts);
  case ALLREDUCE: return hc_allreduce(comm, s, r, n, t, c->op, opts);
  case REDUCE_SCATTER: return hc_reduce_scatter(comm, s, r, c->out, t, c->op, opts);
  case REDUCE_SCATTER_BLOCK: return hc_reduce_scatter_block(comm, s, r, n, t, c->op, opts);
  case SCAN: return hc_scan(comm, s, r, n, t, c->op, opts);
  default: return hc_exscan(comm, s, r, n, t, c->op, opts);
  }
}

/* The soak's graphs join every rank to every rank, in order. */
void start_collective(operation *op, workbench *bench) {
  (void)bench;
  call c = {.kind = draw(op, BARRIER, EXSCAN)};
  c.count = c.kind == BARRIER ? 0 : any_count(op);
  c.root = draw(op, 0, op->size - 1);
  c.op = (hc_op[]){HC_SUM, HC_SUM, HC_MAX, c.count < 600 ? HC_SUM_EXACT : HC_MAX}[draw(op, 0, 3)];
  if (c.kind == NEIGHBOURS && !hc_graph_of(op->comm)) c.kind = ALLTOALLV;
  int64_t nout = 0, nin = 0;
  for (int r = 0; r < op->size; r++) {
    nout += c.out[r] = moved(op, &c, op->rank, r);
    nin += c.in[r] = moved(op, &c, r, op->rank);
  }
  if (c.kind < REDUCE) lay_out_moving(op, &c, nout, nin);
  else lay_out_reducing(op, &c, nout);

  hc_opts opts = any_mode(op);
  hc_plan *plan = NULL;
  bool persistent = !draw(op, 0, 15);
  assert_ok(invoke(op, op->comm, &c, persistent ? &(hc_opts){.plan = &plan} : &opts));
  if (persistent) assert_ok(hc_plan_run(plan, &opts));
  hc_plan_release(plan);
}

/* ---- Messages ---- */

/* A burst with one tag, whose order shows in the values. */
void start_messages(operation *op, workbench *bench) {
  (void)bench;
  int shift = draw(op, 0, op->size - 1), burst = draw(op, 1, MOST_REQUESTS / 2);
  int to = (op->rank + shift) % op->size, from = (op->rank + op->size - shift) % op->size;
  int tag = op->number % (HC_MAX_TAG + 1);
  for (int k = 0; k < burst; k++) {
    int64_t count = any_count(op), room = count + random_in(op->jitter, 0, 1);
    void *send = elements(op, count), *recv = elements(op, room);
    fill(op, send, 0, count, pair(op->rank, k));
    fill(op, expect(op, recv, room), 0, count, pair(from, k));
    int source = random_in(op->jitter, 0, 2) ? from : HC_ANY_SOURCE;
    int64_t way = random_in(op->jitter, 0, 7);
    hc_opts opts = way < 2 ? any_mode(op) : in_flight(op);
    if (way < 2) {
      assert_ok(hc_sendrecv(op->comm, send, count, to, tag, recv, room, source, tag, op->type, NULL,
                            &opts));
      continue;
    }
    assert_ok((way == 2 ? hc_send_synchronous : hc_send)(op->comm, send, count, op->type, to, tag,
                                                         &opts));
    opts = any_mode(op);
    assert_ok(hc_recv(op->comm, recv, room, op->type, source, tag, NULL, &opts));
  }
}

/* ---- Exchanges ---- */

static int64_t parcel_count(const operation *op, int from, int to) {
  return pair_count(op, from, to, op->number % 32 ? 20 : 9000);
}

void start_sparse(operation *op, workbench *bench) {
  (void)bench;
  hc_parcel parcels[MOST_RANKS];
  int64_t total = 0;
  for (int r = 0; r < op->size; r++) total += parcel_count(op, op->rank, r);
  int64_t *data = elements(op, total);
  int nparcels = 0;
  for (int r = 0; r < op->size; r++) {
    int64_t count = parcel_count(op, op->rank, r);
    fill(op, data, 0, count, pair(op->rank, r));
    if (count) parcels[nparcels++] = (hc_parcel){r, data, count * 8};
    data += count;
  }
  hc_opts opts = any_mode(op);
  assert_ok(hc_sparse_exchange(op->comm, nparcels, parcels, &op->inbox, &opts));
}

void check_inbox(const operation *op) {
  int next = 0;
  for (int r = 0; r < op->size; r++) {
    int64_t count = parcel_count(op, r, op->rank), wanted;
    if (!count) continue;
    hc_parcel parcel = hc_inbox_parcel(op->inbox, next++);
    assert_int_equal(parcel.rank, r);
    assert_int_equal(parcel.bytes, count * 8);
    for (int64_t i = 0; i < count; i++) {
      int64_t number = value(op, pair(r, op->rank), i);
      double real = (double)number;
      memcpy(&wanted, op->type == HC_F64 ? (void *)&real : &number, sizeof wanted);
      assert_true(((const int64_t *)parcel.data)[i] == wanted);
    }
  }
  assert_int_equal(hc_inbox_count(op->inbox), next);
}

static void adopt_comm(operation *op, hc_comm *comm) {
  op->comm = comm, op->rank = hc_comm_rank(comm), op->size = hc_comm_size(comm);
}

void release_batch(workbench *bench) {
  hc_batch_release(bench->batch);
  bench->batch = NULL;
}

static void make_batch(operation *op, workbench *bench) {
  static const char *const hints[] = {"", "batch_combine=false", "batch_barrier=true",
                                      "batch_send=synchronous,batch_wait=all",
                                      "batch_order=interleaved,batch_hold=true"};
  hc_info *info;
  assert_ok(hc_info_new(hints[draw(op, 0, 4)], &info));
  assert_ok(hc_batch_new(bench->batch_comm = op->comm, info, &bench->batch));
  hc_info_release(info);
}

void start_batch(operation *op, workbench *bench) {
  if (!bench->batch) make_batch(op, bench);
  adopt_comm(op, bench->batch_comm);
  int64_t most = any_count(op), *send = elements(op, op->size * most);
  int64_t *recv = elements(op, op->size * most), *wanted = expect(op, recv, op->size * most);
  for (int r = 0; r < op->size; r++) {
    int64_t out = pair_count(op, op->rank, r, most), in = pair_count(op, r, op->rank, most);
    fill(op, send, r * most, out, pair(op->rank, r));
    fill(op, wanted, r * most, in, pair(r, op->rank));
    hc_piece from = {op->type, .extent = {out}, .data = send + r * most};
    hc_piece to = {op->type, .extent = {in}, .data = recv + r * most};
    if (out) assert_ok(hc_batch_send(bench->batch, r, &from));
    if (in) assert_ok(hc_batch_receive(bench->batch, r, &to));
  }
  hc_opts opts = any_mode(op);
  assert_ok(hc_batch_run(bench->batch, &opts));
}

enum { OWNED = 40, NEEDED = 25 };

static int64_t needed_id(const operation *op, const workbench *bench, int j) {
  return hc_mix(hc_mix(bench->index_seed, op->rank), j) % (OWNED * op->size);
}

void release_indexed(workbench *bench) {
  hc_plan_release(bench->indexed);
  bench->indexed = NULL;
}

static void make_indexed(operation *op, workbench *bench, void *data) {
  int64_t owned[OWNED], needed[NEEDED];
  bench->index_seed = op->number, bench->index_comm = op->comm;
  for (int i = 0; i < OWNED; i++) owned[i] = i * op->size + op->rank;
  for (int j = 0; j < NEEDED; j++) needed[j] = needed_id(op, bench, j);
  hc_index *index;
  assert_ok(hc_index_new(op->comm, OWNED, owned, NEEDED, needed, &index));
  assert_ok(hc_index_plan_new(index, &(hc_index_plan_spec){.data = data}, &bench->indexed));
  hc_index_release(index);
}

void start_indexed(operation *op, workbench *bench) {
  op->type = HC_F64;
  double *data = elements(op, OWNED + NEEDED), *wanted = expect(op, data + OWNED, NEEDED);
  if (!bench->indexed) make_indexed(op, bench, data);
  adopt_comm(op, bench->index_comm);
  for (int i = 0; i < OWNED; i++) put(op, data, i, value(op, 0, i * op->size + op->rank));
  for (int j = 0; j < NEEDED; j++) put(op, wanted, j, value(op, 0, needed_id(op, bench, j)));
  assert_ok(hc_index_plan_bind(bench->indexed, data, NULL));
  hc_opts opts = any_mode(op);
  assert_ok(hc_plan_run(bench->indexed, &opts));
}
