/* Collectives on the device lane. All rounds are queued at the start: each is one group of
 * messages, in the order in which the builder named them, and then its copies and combinations. */
#include "base/integers.h"
#include "plan/observer.h"
#include "plan/stream.h"

enum { ALIGNMENT = 256 };

typedef struct {
  int slot;
  int64_t offset;
} place;

typedef struct {
  enum { GROUP, COPY, COMBINE, CALL } what;
  place to, left, right; /* a copy comes from the right */
  int64_t first, count;  /* messages of a group; otherwise the count is in bytes */
  hc_native_start *start;
  void *argument;
} step;

typedef struct {
  step *steps, *end;
  hc_lane_message *messages;
  place *places; /* of the messages */
  int64_t nmessages;
  hc_combiner combiner;
  int staging; /* a slot, for what cannot arrive in its final place */
} rounds;

/* ---- Running ---- */

static char *address(const hc_plan *plan, place p) {
  return (char *)plan->slots.items[p.slot] + p.offset;
}

static hc_status queue_step(hc_plan *plan, const step *s) {
  const rounds *r = plan->body;
  hc_device *device = plan->context->device;
  hc_device_lane *lane = plan->context->lane;
  void *stream = plan->streaming->stream;
  if (s->what == CALL) return s->start(s->argument, plan->slots.items, NULL);
  if (s->what == GROUP) {
    for (int64_t i = s->first; i < s->first + s->count; i++)
      r->messages[i].data = address(plan, r->places[i]);
    return lane->ops->exchange(lane, r->messages + s->first, s->count, stream);
  }
  char *to = address(plan, s->to), *right = address(plan, s->right);
  if (s->what == COPY)
    return to == right ? HC_OK : device->ops->copy(device, to, right, s->count, stream);
  const hc_combiner *c = &r->combiner;
  hc_device_combination combination = {
      c->type, c->op, c->size, s->count / c->size, to, address(plan, s->left), right};
  return device->ops->combine(device, &combination, stream);
}

static void begin(hc_plan *plan, const hc_combiner *fold) {
  (void)fold;
  const rounds *r = plan->body;
  hc_status status = HC_OK;
  plan->context->position.collectives++; /* as a rank with nothing to move does, on the host */
  for (const step *s = r->steps; s < r->end && status == HC_OK; s++) status = queue_step(plan, s);
  if (status == HC_OK) status = hc_streaming_record(plan->streaming);
  if (status != HC_OK) hc_context_fail(plan->context, status);
}

static bool advance(hc_request *request) {
  hc_streaming *s = ((hc_plan *)request)->streaming;
  if ((s->waits || s->mirror) && !hc_streaming_reached(s)) return false;
  hc_request_complete(request, hc_mirror_drain(s));
  return true;
}

static void describe(hc_request *request, char *text, size_t capacity) {
  hc_append(text, capacity, "in %s for its device, whose lane needs device memory on every rank",
            ((hc_plan *)request)->call);
}

static void abandon(hc_request *request) { (void)request; }

static hc_traffic traffic(hc_plan *plan) {
  const rounds *r = plan->body;
  hc_traffic t = {0};
  for (const hc_lane_message *m = r->messages; m < r->messages + r->nmessages; m++) {
    const hc_lane_message *first = r->messages;
    while (first->peer != m->peer) first++;
    t.neighbours += first == m;
    ++*(m->send ? &t.messages_sent : &t.messages_received);
    *(m->send ? &t.bytes_sent : &t.bytes_received) += m->bytes;
  }
  t.bytes_by_route[HC_ROUTE_MESSAGE] = t.bytes_sent;
  return t;
}

/* ---- Building ---- */

static place place_of(const hc_region *region) { return (place){region->slot, region->offset}; }

static int64_t message_bytes(const hc_entry *e) {
  return e->what <= HC_RECEIVE ? hc_region_bytes(hc_entry_region(e)) : 0;
}

static bool is_staged(const hc_entry *e, const hc_entry *end) {
  return e->what == HC_RECEIVE && (e->combines || end->in_place);
}

static void add_group(const hc_builder *b, rounds *r, const hc_entry *first, const hc_entry *end) {
  step group = {GROUP, .first = r->nmessages};
  int64_t staged = 0;
  for (const hc_entry *e = first; e < end; e++) {
    int64_t bytes = message_bytes(e);
    if (!bytes || e->peer == b->context->rank) continue;
    r->places[r->nmessages] =
        is_staged(e, end) ? (place){r->staging, staged} : place_of(hc_entry_region(e));
    if (is_staged(e, end)) staged += hc_round_up(bytes, ALIGNMENT);
    r->messages[r->nmessages++] = (hc_lane_message){NULL, bytes, e->peer, e->what == HC_SEND};
    group.count++;
  }
  if (group.count) *r->end++ = group;
}

static void add_local_step(rounds *r, const hc_entry *e) {
  if (e->what == HC_NATIVE) *r->end++ = (step){CALL, .start = e->start, .argument = e->argument};
  if (e->what != HC_COPY) return;
  *r->end++ = (step){COPY, place_of(&e->to), place_of(&e->with), place_of(&e->from),
                     .count = hc_region_bytes(&e->to)};
}

/* Advances to the send that this rank's next receive from itself takes. */
static bool find_own_send(hc_builder *b, const hc_entry **own, const hc_entry *end, int64_t bytes) {
  const hc_entry *e = *own;
  while (e < end && (e->what != HC_SEND || e->peer != b->context->rank || !message_bytes(e))) e++;
  *own = e;
  if (e < end && message_bytes(e) == bytes) return true;
  return hc_build_note(b,
                       hc_fail(HC_ERR_MISMATCH, "rank %d expects more or less than it sends itself",
                               b->context->rank));
}

/* Returns the bytes of staging that the round needs. */
static int64_t add_round(hc_builder *b, rounds *r, const hc_entry *first, const hc_entry *end) {
  add_group(b, r, first, end);
  for (const hc_entry *e = first; e < end; e++) add_local_step(r, e);
  int64_t staged = 0;
  for (const hc_entry *e = first, *own = first; e < end; e++) {
    int64_t bytes = message_bytes(e);
    if (e->what != HC_RECEIVE || !bytes) continue;
    place arrived = {r->staging, staged}, with = place_of(&e->with);
    if (e->peer != b->context->rank && !is_staged(e, end)) continue;
    if (e->peer != b->context->rank) staged += hc_round_up(bytes, ALIGNMENT);
    else if (find_own_send(b, &own, end, bytes)) arrived = place_of(&own++->from);
    bool left = e->combines && e->arriving_first, right = !left;
    *r->end++ = (step){e->combines ? COMBINE : COPY, place_of(&e->to), left ? arrived : with,
                       right ? arrived : with, .count = bytes};
  }
  return staged;
}

static int64_t reach_in(const hc_region *region, int slot) {
  return region->slot == slot ? region->offset + hc_region_bytes(region) : 0;
}

/* The recipes have asked for their scratch on the host. */
static void move_scratch(hc_builder *b, int slot) {
  int64_t bytes = 0;
  for (const hc_entry *e = b->entries.items; e < b->entries.items + b->entries.count; e++)
    if (e->what <= HC_ZERO) bytes = hc_max(bytes, reach_in(hc_entry_region(e), slot));
  b->plan->slots.items[slot] = hc_build_lease(b, HC_ON_DEVICE, bytes, NULL);
}

hc_status hc_build_on_lane(hc_builder *b, int nslots, hc_plan **out) {
  static const hc_plan_kind kind = {{advance, describe, abandon, hc_plan_consume}, begin, traffic};
  hc_build_round(b);
  int64_t count = b->entries.count, staged = 0;
  hc_streaming *s = hc_build_streaming(b);
  rounds *r = hc_build_keep(
      b, 1, sizeof *r + count * (sizeof(step) + sizeof(hc_lane_message) + sizeof(place)));
  if (!s || !r) return hc_build_end(b, b->status, out);
  r->steps = r->end = (step *)(r + 1);
  r->messages = (hc_lane_message *)(r->steps + count);
  r->places = (place *)(r->messages + count);
  r->combiner = b->combiner, r->staging = (int)b->plan->slots.count;
  b->plan->buffer_bytes = 0;
  for (int slot = nslots; slot < r->staging; slot++) move_scratch(b, slot);
  for (int64_t i = 0, first = 0; i < count; i++) {
    if (b->entries.items[i].what != HC_ROUND) continue;
    staged = hc_max(staged, add_round(b, r, &b->entries.items[first], &b->entries.items[i]));
    first = i + 1;
  }
  hc_build_device_scratch(b, staged);
  s->capturable = !s->mirror;
  b->plan->kind = &kind, b->plan->body = r;
  hc_observer_attach(b);
  return hc_build_end(b, b->status, out);
}

/* ---- The lane's own collectives ---- */

typedef struct {
  hc_plan *plan;
  hc_lane_call call;
  place send, recv;
  bool receives;
} lane_round;

static hc_status start_lane_call(void *argument, void **slots, hc_transfer *transfer) {
  (void)slots, (void)transfer;
  lane_round *round = argument;
  hc_device_lane *lane = round->plan->context->lane;
  round->call.send = address(round->plan, round->send);
  round->call.recv = round->receives ? address(round->plan, round->recv) : NULL;
  return lane->ops->collective(lane, &round->call, round->plan->streaming->stream);
}

void hc_build_lane_call(hc_builder *b, hc_lane_call call, const hc_region *send,
                        const hc_region *recv) {
  lane_round *round = hc_build_keep(b, 1, sizeof *round);
  if (!round) return;
  *round = (lane_round){b->plan, call, place_of(send), place_of(recv), hc_region_bytes(recv)};
  hc_build_native(b, NULL, start_lane_call, round);
}
