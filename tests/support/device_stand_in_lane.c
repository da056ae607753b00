/* The stand-in's lane, between threads. */
#include "device_stand_in.h"

#include "base/integers.h"

enum { MOST_RANKS = 64 };

typedef struct lane lane;

typedef struct {
  stand_in_work work;
  lane *lane;
  uint64_t ticket;
  hc_lane_call call; /* its count is 0 in a group, and once it is done */
  int64_t count;     /* of the messages that follow; those that have moved have no bytes left */
} operation;

/* The lanes that are joined to each other. */
typedef struct world {
  uint64_t key;
  int size, open;
  lane *lanes[MOST_RANKS];
  struct world *next;
} world;

struct lane {
  hc_device_lane base;
  stand_in *device;
  world *world;
  int rank;
  uint64_t issued, served, splits;
  operation *active;
  bool mismatched, aborted;
};

static world *worlds;

static hc_lane_message *first_waiting(const lane *l, int peer, bool send) {
  if (!l || !l->active || l->aborted) return NULL;
  hc_lane_message *messages = (hc_lane_message *)(l->active + 1);
  for (hc_lane_message *m = messages; m < messages + l->active->count; m++)
    if (m->bytes && m->peer == peer && m->send == send) return m;
  return NULL;
}

/* Returns whether all of the lane's messages have moved. */
static bool move_messages(lane *l) {
  bool done = true;
  for (int peer = 0; peer < l->world->size; peer++) {
    lane *other = l->world->lanes[peer];
    hc_lane_message *send, *receive;
    while ((send = first_waiting(l, peer, true)) &&
           (receive = first_waiting(other, l->rank, false))) {
      if (send->bytes != receive->bytes) return l->mismatched = other->mismatched = true, false;
      memcpy(stand_in_reach(receive->data), stand_in_reach(send->data), send->bytes);
      send->bytes = receive->bytes = 0;
    }
    done &= !send && !first_waiting(l, peer, false);
  }
  return done;
}

static void perform_call(const world *w, hc_lane_call call) {
  int64_t size = hc_type_size(call.type), bytes = call.count * size;
  char *all = hc_alloc(w->size, bytes);
  int64_t count = call.kind == HC_LANE_REDUCE_SCATTER ? w->size * call.count : call.count;
  for (int r = 0; r < w->size; r++) {
    if (call.kind == HC_LANE_BCAST && r != call.root) continue;
    const char *send = stand_in_reach(w->lanes[r]->active->call.send);
    if (call.kind == HC_LANE_ALLGATHER) memcpy(all + r * bytes, send, bytes);
    else if (call.kind == HC_LANE_BCAST || r == 0) memcpy(all, send, count * size);
    else
      for (int64_t at = 0; at < count * size; at += size)
        hc_device_combine_one(call.type, call.op, all + at, all + at, send + at);
  }
  for (int r = 0; r < w->size; r++) {
    hc_lane_call *own = &w->lanes[r]->active->call;
    assert_true(!own->recv == (call.kind == HC_LANE_REDUCE && r != call.root));
    if (own->recv)
      memcpy(stand_in_reach(own->recv), all + (call.kind == HC_LANE_REDUCE_SCATTER ? r * bytes : 0),
             call.kind == HC_LANE_ALLGATHER ? w->size * bytes : bytes);
    own->count = 0;
  }
  free(all);
}

static bool all_in_call(lane *l, const hc_lane_call *call) {
  for (int r = 0; r < l->world->size; r++) {
    const lane *other = l->world->lanes[r];
    if (!other || other->aborted || !other->active || !other->active->call.count) return false;
    const hc_lane_call *theirs = &other->active->call;
    l->mismatched |= theirs->kind != call->kind || theirs->count != call->count ||
                     theirs->type != call->type || theirs->op != call->op ||
                     theirs->root != call->root;
  }
  return !l->mismatched;
}

static bool run(stand_in_work *work) {
  operation *op = (operation *)work;
  lane *l = op->lane;
  if (op->ticket != l->served) return false;
  l->active = op;
  if (op->call.count && all_in_call(l, &op->call)) perform_call(l->world, op->call);
  if (!l->aborted && (op->call.count || !move_messages(l))) return false;
  l->active = NULL, l->served++;
  return true;
}

static void take_ticket(stand_in_work *work) {
  operation *op = (operation *)work;
  op->ticket = op->lane->issued++;
}

static hc_status exchange(hc_device_lane *base, const hc_lane_message *messages, int64_t count,
                          void *stream) {
  lane *l = (lane *)base;
  assert_true(count > 0);
  for (int64_t i = 0; i < count; i++)
    assert_true(messages[i].bytes > 0 && messages[i].peer != l->rank);
  l->device->counts.groups++;
  operation op = {{run, take_ticket}, l, .count = count};
  return stand_in_queue(l->device, stream, &op, sizeof op, messages, count * sizeof *messages);
}

/* About what NCCL has. */
static bool reduces(hc_type type, hc_op op) {
  if (type == HC_F64 || type == HC_F32) return op == HC_SUM || op == HC_PROD;
  return (type == HC_I32 || type == HC_I64) && op <= HC_PROD;
}

static hc_status collective(hc_device_lane *base, const hc_lane_call *call, void *stream) {
  lane *l = (lane *)base;
  assert_true(call->count > 0 && (call->kind < HC_LANE_REDUCE || reduces(call->type, call->op)));
  l->device->counts.collectives++;
  operation op = {{run, take_ticket}, l, .call = *call};
  return stand_in_queue(l->device, stream, &op, sizeof op, NULL, 0);
}

static hc_status health(hc_device_lane *base) {
  const lane *l = (lane *)base;
  stand_in_lock();
  bool mismatched = l->mismatched;
  stand_in_unlock();
  if (l->device->state == STAND_IN_LANE_BROKEN) return hc_fail(HC_ERR_BACKEND, "a link is down");
  return mismatched ? hc_fail(HC_ERR_BACKEND, "the two ends of the lane differ") : HC_OK;
}

static void abort_lane(hc_device_lane *base) {
  stand_in_lock(), ((lane *)base)->aborted = true, stand_in_unlock();
}

static void close_lane(hc_device_lane *base) {
  lane *l = (lane *)base;
  stand_in_drain(l->device);
  stand_in_lock();
  l->world->lanes[l->rank] = NULL;
  world **link = &worlds;
  while (*link != l->world) link = &(*link)->next;
  if (!--l->world->open) *link = l->world->next, free(l->world);
  stand_in_unlock();
  free(l);
}

static hc_status split(hc_device_lane *base, int colour, int rank, hc_device_lane **out);

static hc_device_lane *join(stand_in *device, uint64_t key, int rank) {
  static const hc_device_lane_ops ops = {.exchange = exchange,
                                         .reduces = reduces,
                                         .collective = collective,
                                         .split = split,
                                         .health = health,
                                         .abort = abort_lane,
                                         .close = close_lane};
  assert_true(rank < MOST_RANKS);
  stand_in_lock();
  world *w = worlds;
  while (w && w->key != key) w = w->next;
  if (!w) w = worlds = hc_duplicate(&(world){key, .next = worlds}, 1, sizeof *w);
  lane *l = w->lanes[rank] =
      hc_duplicate(&(lane){{&ops, "stand-in"}, device, w, rank}, 1, sizeof *l);
  w->open++, w->size = hc_max(w->size, rank + 1);
  stand_in_unlock();
  return &l->base;
}

static hc_status split(hc_device_lane *base, int colour, int rank, hc_device_lane **out) {
  lane *l = (lane *)base;
  uint64_t key = hc_mix(hc_mix(l->world->key, ++l->splits), colour);
  *out = colour < 0 ? NULL : join(l->device, key, rank);
  return HC_OK;
}

hc_device_lane *stand_in_lane_new(hc_comm *parent, stand_in *device) {
  static atomic_int opened;
  uint64_t key = hc_mix(0, ++opened);
  assert_ok(hc_bcast(parent, &key, 1, HC_U64, 0, NULL));
  return join(device, key, hc_comm_rank(parent));
}
