#include "comm/post.h"

#include <string.h>

enum {
  LARGEST_FRAME = 4096, /* a reader copies one frame out while the sender fills the next */
  MOST_FRAMES = 32,
  FEWEST_FRAMES = 8,
};

/* A frame's signature is that of its message, or this if the message began in an earlier frame. */
#define CONTINUED UINT64_MAX

static uint64_t signature_of(const hc_transfer *message) {
  return (uint64_t)message->bytes * HC_TAG_LIMIT + message->tag;
}

/* What one rank's mail holds for one sender. It counts the messages that went round the ring. */
typedef struct {
  _Alignas(HC_CACHE_LINE) _Atomic uint32_t diverted; /* written by the sender */
  _Alignas(HC_CACHE_LINE) _Atomic uint32_t matched;  /* written by the reader */
  _Alignas(HC_CACHE_LINE) char ring[];
} mailbox;

/* This rank's dealings with a rank of its node, which may be itself. */
typedef struct {
  hc_channel channel;
  mailbox *out, *in;
  uint32_t taken; /* bit i: frame in.count + i has been read out of turn */
  bool streaming; /* a message to it is partly in the ring */
} neighbour;

struct hc_post {
  const hc_context *context;
  hc_transport *transport;
  hc_lane lane;
  hc_letter *unmatched, **unmatched_end; /* receives, oldest first */
  int turn; /* where the search for any source starts, so that no sender starves */
  int nneighbours;
  neighbour neighbours[];
};

/* ---- Set-up ---- */

/* The rings of a larger node are shorter, and then narrower. Returns the depth; 0 if none fits. */
static int shape_rings(int64_t room, int64_t *capacity) {
  for (*capacity = LARGEST_FRAME; *capacity >= HC_CACHE_LINE; *capacity /= 2)
    for (int depth = MOST_FRAMES; depth >= FEWEST_FRAMES; depth /= 2)
      if ((int64_t)sizeof(mailbox) + hc_ring_bytes(*capacity, depth) <= room) return depth;
  return 0;
}

static hc_status open_post(const hc_context *context, hc_lane lane, hc_post **out) {
  const hc_node *node = &context->node;
  int64_t first = lane == HC_LANE_USER ? 0 : HC_USER_MAIL_BYTES;
  int64_t end = lane == HC_LANE_USER ? HC_USER_MAIL_BYTES : HC_MAIL_BYTES;
  int64_t room = (end - first) / node->size / HC_CACHE_LINE * HC_CACHE_LINE, capacity;
  int depth = shape_rings(room, &capacity);
  int count = node->mail && node->size > 1 && depth ? node->size : 0;
  hc_post *post = hc_alloc(1, sizeof *post + count * sizeof(neighbour));
  if (!post) return HC_ERR_MEMORY;
  post->context = context;
  post->transport = context->transport;
  post->lane = lane;
  post->unmatched_end = &post->unmatched;
  post->nneighbours = count;
  for (int i = 0; i < count; i++) {
    neighbour *peer = &post->neighbours[i];
    peer->out = (mailbox *)(node->mail + first + (int64_t)i * HC_MAIL_BYTES + node->me * room);
    peer->in = (mailbox *)(node->mail + first + (int64_t)node->me * HC_MAIL_BYTES + i * room);
    peer->channel = (hc_channel){.out = hc_ring_at(peer->out->ring, capacity),
                                 .in = hc_ring_at(peer->in->ring, capacity),
                                 .depth = depth};
  }
  *out = post;
  return HC_OK;
}

hc_status hc_posts_open(hc_comm *comm) {
  for (hc_lane lane = 0; lane < HC_LANE_COUNT; lane++)
    HC_TRY(open_post(&comm->context, lane, &comm->posts[lane]));
  return HC_OK;
}

/* NULL if only the transport reaches that rank. */
static neighbour *neighbour_of(hc_post *post, int rank) {
  if (!post->nneighbours) return NULL;
  const int *ranks = post->context->node.ranks;
  int index = rank - ranks[0]; /* right if the node's ranks are consecutive, as they mostly are */
  if (index < 0 || index >= post->nneighbours || ranks[index] != rank)
    index = hc_node_index(post->context, rank);
  return index < 0 ? NULL : &post->neighbours[index];
}

bool hc_post_has_ring(hc_post *post, int rank) { return neighbour_of(post, rank); }

static bool has_diverted(const mailbox *box) {
  return atomic_load_explicit(&box->diverted, memory_order_acquire) !=
         atomic_load_explicit(&box->matched, memory_order_acquire);
}

/* Each counter has one writer. */
static void count_one(_Atomic uint32_t *counter) {
  atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                        memory_order_release);
}

/* ---- Sending ---- */

static bool suits_ring(const neighbour *peer, const hc_transfer *message) {
  return peer && !message->synchronous &&
         message->bytes <= hc_ring_capacity(&peer->channel.out) * peer->channel.depth;
}

hc_route hc_post_route(hc_post *post, const hc_transfer *message) {
  if (message->peer == post->context->rank) return HC_ROUTE_LOCAL;
  return suits_ring(neighbour_of(post, message->peer), message) ? HC_ROUTE_MAILBOX
                                                                : HC_ROUTE_MESSAGE;
}

static bool has_room(hc_channel *channel, int64_t bytes) {
  int64_t capacity = hc_ring_capacity(&channel->out);
  uint32_t more = bytes > capacity ? (bytes - 1) / capacity : 0;
  channel->out.count += more;
  bool last_is_free = hc_channel_claim(channel) != NULL;
  channel->out.count -= more;
  return last_is_free;
}

static bool ring_is_open(const neighbour *peer) {
  return !peer->streaming && !has_diverted(peer->out);
}

/* Into a frame that is free. Returns how much of the message has been sent now. */
static int64_t write_frame(hc_channel *channel, const hc_transfer *message, int64_t sent) {
  hc_frame *frame = hc_ring_next(&channel->out, channel->depth);
  int64_t bytes = hc_min(message->bytes - sent, hc_ring_capacity(&channel->out));
  if (bytes) memcpy(hc_frame_payload(frame, bytes), (char *)message->data + sent, bytes);
  hc_channel_publish(channel, frame, sent ? CONTINUED : signature_of(message));
  return sent + bytes;
}

bool hc_post_try_send(hc_post *post, const hc_transfer *message) {
  neighbour *peer = neighbour_of(post, message->peer);
  if (!suits_ring(peer, message) || !ring_is_open(peer)) return false;
  if (!has_room(&peer->channel, message->bytes)) return false;
  int64_t sent = 0;
  do sent = write_frame(&peer->channel, message, sent);
  while (sent < message->bytes);
  return true;
}

/* Not what the back end may send without waiting, nor what threads copy once, nor in narrow frames.
 * Frames come back in order, so an older message that nobody receives yet would stop a stream. */
static bool may_stream(const hc_post *post, neighbour *peer, const hc_transfer *message) {
  return peer && message->bytes > MOST_FRAMES * LARGEST_FRAME && !message->synchronous &&
         !post->transport->one_address_space && message->peer != post->context->rank &&
         hc_ring_capacity(&peer->channel.out) == LARGEST_FRAME && ring_is_open(peer) &&
         hc_channel_drained(&peer->channel);
}

static void stream(neighbour *peer, hc_letter *letter, bool *moved) {
  for (; peer->streaming && hc_channel_claim(&peer->channel); *moved = true) {
    letter->carried = write_frame(&peer->channel, &letter->transfer, letter->carried);
    peer->streaming = letter->carried < letter->transfer.bytes;
  }
  if (!peer->streaming) letter->state = HC_LETTER_DONE;
}

hc_status hc_post_send(hc_post *post, hc_letter *letter, bool attended) {
  if (hc_post_try_send(post, &letter->transfer)) return HC_OK;
  neighbour *peer = neighbour_of(post, letter->transfer.peer);
  if (attended && may_stream(post, peer, &letter->transfer)) {
    letter->state = HC_LETTER_STREAMING, letter->carried = 0, peer->streaming = true;
    stream(peer, letter, &(bool){false});
    return HC_OK;
  }
  HC_TRY(post->transport->ops->send(post->transport, &letter->transfer));
  if (peer) count_one(&peer->out->diverted);
  letter->state = HC_LETTER_IN_TRANSPORT;
  return HC_OK;
}

/* ---- Matching ---- */

/* A message that has come, and where it lies. */
typedef struct {
  hc_letter_state place; /* HC_LETTER_UNMATCHED: there is none */
  int source, tag;
  int64_t bytes;
  uint32_t frame;
} arrival;

static bool agree(int a, int b) { return a == b || a == HC_ANY || b == HC_ANY; }

/* Whether a receive before `end` in the list, or any if that is NULL, could take such a message. */
static bool is_spoken_for(const hc_post *post, const hc_letter *end, int source, int tag) {
  for (const hc_letter *older = post->unmatched; older && older != end; older = older->next)
    if (agree(older->transfer.peer, source) && agree(older->transfer.tag, tag)) return true;
  return false;
}

static hc_frame *frame_at(const neighbour *peer, uint32_t number) {
  hc_channel ahead = peer->channel;
  ahead.in.count = number;
  return hc_channel_peek(&ahead);
}

static bool look_in_ring(const neighbour *peer, int source, int tag, arrival *found) {
  for (uint32_t i = 0; i < peer->channel.depth; i++) {
    uint32_t number = peer->channel.in.count + i;
    const hc_frame *frame = frame_at(peer, number);
    if (!frame) break;
    if (peer->taken >> i & 1 || frame->signature == CONTINUED) continue;
    int its_tag = frame->signature % HC_TAG_LIMIT;
    if (!agree(tag, its_tag)) continue;
    *found = (arrival){HC_LETTER_IN_RING, source, its_tag, frame->signature / HC_TAG_LIMIT, number};
    return true;
  }
  return false;
}

static hc_status look_in_transport(hc_post *post, int source, int tag, arrival *found) {
  hc_transfer probe = {.peer = source, .tag = tag, .lane = post->lane};
  bool there = false;
  HC_TRY(post->transport->ops->probe(post->transport, &probe, &there));
  if (there) *found = (arrival){HC_LETTER_IN_TRANSPORT, probe.peer, probe.tag, probe.bytes};
  return HC_OK;
}

static hc_status look_from(hc_post *post, const neighbour *peer, int source, int tag,
                           arrival *found) {
  /* Read first: once this is seen, so is all that the sender put in the ring before. */
  bool diverted = !peer || has_diverted(peer->in);
  if (peer && look_in_ring(peer, source, tag, found)) return HC_OK;
  return diverted ? look_in_transport(post, source, tag, found) : HC_OK;
}

/* Each neighbour has a turn, and so have all other ranks together. */
static hc_status look_from_any(hc_post *post, int tag, arrival *found) {
  int near = post->nneighbours, nturns = near + (near < post->context->size);
  for (int i = 0; i < nturns; i++) {
    int turn = (post->turn + i) % nturns;
    if (turn < near) {
      HC_TRY(look_from(post, &post->neighbours[turn], post->context->node.ranks[turn], tag, found));
    } else {
      HC_TRY(look_in_transport(post, HC_ANY, tag, found));
      /* A neighbour may have an older message in its ring, so it waits for its own turn. */
      if (found->place != HC_LETTER_UNMATCHED && neighbour_of(post, found->source))
        found->place = HC_LETTER_UNMATCHED;
    }
    if (found->place == HC_LETTER_UNMATCHED) continue;
    post->turn = turn; /* a receive that follows a probe finds the same message */
    break;
  }
  return HC_OK;
}

/* Finds the message for a receive, which is `letter` if it has started. A message that an older
 * receive could take is left until that one has had its look. */
static hc_status look(hc_post *post, const hc_transfer *wanted, const hc_letter *letter,
                      arrival *found) {
  *found = (arrival){.place = HC_LETTER_UNMATCHED};
  HC_TRY(wanted->peer == HC_ANY
             ? look_from_any(post, wanted->tag, found)
             : look_from(post, neighbour_of(post, wanted->peer), wanted->peer, wanted->tag, found));
  if (found->place != HC_LETTER_UNMATCHED && is_spoken_for(post, letter, found->source, found->tag))
    found->place = HC_LETTER_UNMATCHED;
  return HC_OK;
}

static void describe(hc_transfer *transfer, const arrival *message) {
  transfer->peer = message->source;
  transfer->tag = message->tag;
  transfer->bytes = message->bytes;
}

hc_status hc_post_probe(hc_post *post, hc_transfer *wanted, bool *found) {
  arrival message;
  HC_TRY(look(post, wanted, NULL, &message));
  *found = message.place != HC_LETTER_UNMATCHED;
  if (*found) describe(wanted, &message);
  return HC_OK;
}

/* ---- Receiving ---- */

static void unlist(hc_post *post, hc_letter *letter) {
  *letter->link = letter->next;
  if (letter->next) letter->next->link = letter->link;
  else post->unmatched_end = letter->link;
  letter->state = HC_LETTER_DONE;
}

void hc_post_receive(hc_post *post, hc_letter *letter) {
  letter->state = HC_LETTER_UNMATCHED;
  letter->next = NULL;
  letter->link = post->unmatched_end;
  *post->unmatched_end = letter;
  post->unmatched_end = &letter->next;
}

/* Open MPI writes a long message past a short buffer before it complains, so the transport gets a
 * receive only once the length is known, and room for all of it. */
static hc_status receive_from_transport(hc_post *post, hc_letter *letter) {
  hc_transfer *transfer = &letter->transfer;
  neighbour *peer = neighbour_of(post, transfer->peer);
  if (peer) count_one(&peer->in->matched);
  if (letter->truncated) {
    transfer->data = letter->spill = hc_alloc_buffer(transfer->bytes);
    if (!letter->spill) return HC_ERR_MEMORY;
  }
  HC_TRY(post->transport->ops->receive(post->transport, transfer));
  letter->state = HC_LETTER_IN_TRANSPORT;
  return HC_OK;
}

static hc_status match(hc_post *post, hc_letter *letter, bool *moved) {
  hc_transfer *transfer = &letter->transfer;
  arrival message;
  HC_TRY(look(post, transfer, letter, &message));
  if (message.place == HC_LETTER_UNMATCHED) return HC_OK;
  *moved = true;
  unlist(post, letter);
  if (transfer->peer == HC_ANY) post->turn = (post->turn + 1) % (post->nneighbours + 1);
  letter->truncated = message.bytes > transfer->bytes;
  describe(transfer, &message);
  if (message.place == HC_LETTER_IN_TRANSPORT) return receive_from_transport(post, letter);
  letter->state = HC_LETTER_IN_RING;
  letter->carried = 0;
  letter->frame = message.frame;
  return HC_OK;
}

/* Frames go back to the sender in order, however they were read. */
static void take_frame(neighbour *peer, uint32_t number) {
  hc_channel *channel = &peer->channel;
  peer->taken |= UINT32_C(1) << (number - channel->in.count);
  for (; peer->taken & 1; peer->taken >>= 1)
    hc_channel_consume(channel, hc_ring_next(&channel->in, channel->depth));
}

static void read_ring(neighbour *peer, hc_letter *letter, bool *moved) {
  const hc_transfer *transfer = &letter->transfer;
  for (hc_frame *frame;
       letter->state != HC_LETTER_DONE && (frame = frame_at(peer, letter->frame));) {
    int64_t bytes = hc_min(transfer->bytes - letter->carried, hc_ring_capacity(&peer->channel.in));
    if (bytes && !letter->truncated)
      memcpy((char *)transfer->data + letter->carried, hc_frame_payload(frame, bytes), bytes);
    if (bytes > HC_FRAME_INLINE) hc_hand_back(hc_frame_payload(frame, bytes), bytes);
    take_frame(peer, letter->frame++);
    letter->carried += bytes;
    if (letter->carried == transfer->bytes) letter->state = HC_LETTER_DONE;
    *moved = true;
  }
}

static hc_status test_transport(hc_post *post, hc_letter *letter, bool *moved) {
  bool done = false;
  hc_status status = post->transport->ops->test(post->transport, &letter->transfer, &done);
  if (!done) return status;
  *moved = true;
  letter->state = HC_LETTER_DONE;
  free(letter->spill);
  letter->spill = NULL;
  return status;
}

hc_status hc_post_advance(hc_post *post, hc_letter *letter, bool *moved) {
  if (letter->state == HC_LETTER_UNMATCHED) HC_TRY(match(post, letter, moved));
  if (letter->state == HC_LETTER_IN_RING)
    read_ring(neighbour_of(post, letter->transfer.peer), letter, moved);
  if (letter->state == HC_LETTER_STREAMING)
    stream(neighbour_of(post, letter->transfer.peer), letter, moved);
  return letter->state == HC_LETTER_IN_TRANSPORT ? test_transport(post, letter, moved) : HC_OK;
}

bool hc_post_cancel(hc_post *post, hc_letter *letter) {
  bool in_transport = letter->state == HC_LETTER_IN_TRANSPORT;
  if (letter->state == HC_LETTER_UNMATCHED) unlist(post, letter);
  letter->state = HC_LETTER_DONE;
  bool is_free = !in_transport || post->transport->ops->cancel(post->transport, &letter->transfer);
  if (is_free) free(letter->spill);
  letter->spill = NULL;
  return is_free;
}
