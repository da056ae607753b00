#include "plan/observer.h"
#include "plan/queued.h"

/* Where the next items go. */
typedef struct {
  hc_builder *builder;
  hc_queued *queued;
  hc_stream *stream;
  hc_stretch *piece;
  hc_step *step;
  int64_t staged; /* in this round */
} layout;

static hc_place place_of(const hc_region *region) {
  return (hc_place){region->slot, region->offset};
}

static bool follows(hc_place next, hc_place place, int64_t bytes) {
  return next.slot == place.slot && next.offset == place.offset + bytes;
}

static bool continues(const hc_stretch *next, const hc_stretch *last) {
  return follows(next->at, last->at, last->bytes) && !next->combines && !last->combines;
}

/* A chunk holds whole elements of the plan's type, so that they can be combined where they lie. The
 * two ends may differ in whether they combine, but not in the type that they name. */
static void choose_route(const layout *l, hc_stream *stream, int64_t element) {
  const hc_context *context = l->builder->context;
  int index = hc_node_index(context, stream->peer);
  if (!hc_build_shares_memory(l->builder) || index < 0 || stream->peer == context->rank) return;
  stream->pool = &context->node.pools[index];
  stream->chunk = stream->pool->capacity / element * element;
  if (stream->chunk) stream->channel = &context->node.channels[index];
}

static void add_stream(layout *l, const hc_entry *first, const hc_entry *end, bool in_place) {
  hc_stream *stream = l->stream++;
  *stream = (hc_stream){.peer = first->peer, .pieces = l->piece, .staged_at = -1};
  bool combines = false;
  for (const hc_entry *e = first; e < end; e++) {
    const hc_region *region = hc_entry_region(e);
    hc_stretch piece = {place_of(region), place_of(&e->with), hc_region_bytes(region), e->combines,
                        e->arriving_first};
    if (!piece.bytes) continue;
    if (l->piece > stream->pieces && continues(&piece, l->piece - 1))
      l->piece[-1].bytes += piece.bytes;
    else *l->piece++ = piece;
    stream->bytes += piece.bytes, combines |= piece.combines;
  }
  choose_route(l, stream, hc_type_size(hc_entry_region(first)->type));
  stream->combines = combines, stream->order = first->order;
  bool overwrites = in_place && first->what == HC_RECEIVE;
  if (stream->channel || (l->piece == stream->pieces + 1 && !combines && !overwrites)) return;
  stream->staged_at = l->staged;
  l->staged += hc_round_up(stream->bytes, HC_CACHE_LINE);
}

static int by_order(const void *a, const void *b) {
  return hc_compare(((const hc_stream *)a)->order, ((const hc_stream *)b)->order);
}

/* In the order in which the builder named their peers. */
static hc_stream *add_streams(layout *l, hc_entry *first, const hc_entry *end, bool sends) {
  hc_stream *streams = l->stream;
  for (hc_entry *e = first, *next; e < end && e->what <= HC_RECEIVE; e = next) {
    next = hc_message_end(e, end);
    if ((e->what == HC_SEND) == sends) add_stream(l, e, next, end->in_place);
  }
  if (l->stream - streams > 1) qsort(streams, l->stream - streams, sizeof *streams, by_order);
  return streams;
}

static void add_step(layout *l, const hc_entry *e) {
  hc_step *step = l->step++;
  *step = (hc_step){.what = e->what,

                    .function = e->function,
                    .start = e->start,
                    .transport = e->transport,
                    .argument = e->argument};
  if (e->what <= HC_ZERO)
    step->copy = hc_copy_between(&e->to, e->what == HC_ZERO ? &e->to : &e->from, e->negate);
}

static hc_round add_round(layout *l, hc_entry *first, const hc_entry *end) {
  hc_entries_sort(first, end - first);
  hc_round round = {.sends = add_streams(l, first, end, true), .steps = l->step};
  round.receives = add_streams(l, first, end, false);
  for (const hc_entry *e = first; e < end; e++)
    if (e->what > HC_RECEIVE) add_step(l, e);
  round.end = l->stream, round.steps_end = l->step;

  const hc_stream *last_combining = NULL;
  for (hc_stream *receive = round.receives; receive < round.end; receive++) {
    if (receive->combines) receive->after = last_combining, last_combining = receive;
    for (const hc_stream *send = round.sends; end->in_place && send < round.receives; send++)
      if (send->peer == receive->peer) receive->behind = send;
  }
  return round;
}

static void list_unheard(const hc_context *context, hc_queued *q) {
  const hc_node *node = &context->node;
  q->unheard[node->me] = true;
  for (const hc_round *round = q->rounds; round < q->rounds_end; round++)
    for (const hc_stream *receive = round->receives; receive < round->end; receive++)
      if (receive->channel) q->unheard[receive->channel - node->channels] = true;
  for (int i = 0; i < node->size; i++)
    if (!q->unheard[i]) q->unheard[q->nunheard++] = i;
}

/* All of it in one allocation, since a collective whose counts change is built at every call. */
static layout allocate(hc_builder *b) {
  int64_t nrounds = 0, ntransfers = 0;
  for (int64_t i = 0; i < b->entries.count; i++)
    nrounds += b->entries.items[i].what == HC_ROUND,
        ntransfers += b->entries.items[i].what <= HC_RECEIVE;
  int64_t nsteps = b->entries.count - nrounds - ntransfers;
  hc_queued *q = hc_build_keep(b, 1,
                               sizeof *q + nrounds * sizeof(hc_round) + nsteps * sizeof(hc_step) +
                                   ntransfers * (sizeof(hc_stream) + sizeof(hc_stretch)) +
                                   b->context->node.size * sizeof(int));
  layout l = {b, q};
  if (!q) return l;
  q->rounds = q->rounds_end = (hc_round *)(q + 1);
  l.stream = (hc_stream *)(q->rounds + nrounds);
  l.piece = (hc_stretch *)(l.stream + ntransfers);
  l.step = (hc_step *)(l.piece + ntransfers);
  q->unheard = (int *)(l.step + nsteps);
  return l;
}

hc_status hc_build_queued(hc_builder *b, const hc_signature *signature, hc_plan **out) {
  hc_build_round(b);
  layout l = allocate(b);
  hc_queued *q = l.queued;
  if (!q) return hc_build_end(b, b->status, out);
  int64_t most_staged = -1;
  for (int64_t i = 0, first = 0; i < b->entries.count; i++) {
    if (b->entries.items[i].what != HC_ROUND) continue;
    l.staged = 0;
    *q->rounds_end++ = add_round(&l, &b->entries.items[first], &b->entries.items[i]);
    most_staged = hc_max(most_staged, l.staged), first = i + 1;
  }
  q->staging = most_staged > 0 ? hc_build_buffer(b, most_staged) : (char *)q;
  q->combiner = b->combiner;
  q->call = hc_call_of(b->call, signature);
  q->roll_call = signature && hc_build_shares_memory(b);
  if (q->roll_call) list_unheard(b->context, q);
  b->plan->kind = &hc_queued_kind, b->plan->body = q;
  hc_observer_attach(b);
  return hc_build_end(b, b->status, out);
}
