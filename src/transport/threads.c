/* Each rank has an inbox with the sends that wait for a receive and the receives that wait for a
 * send. Whoever comes second copies the data, so neither end needs the other to poll. */
#include "transport/threads.h"

#include "base/integers.h"
#include "base/machine.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

/* A user's standard send up to this size is buffered, as programs written for MPI tend to assume.
 * So is a notice, which may outlive its sender; the library's other messages never are, so that
 * plans run without allocating. */
enum { EAGER_BYTES = 64 << 10 };

typedef enum { WAITING, BUFFERED, DONE, TRUNCATED } phase;

typedef struct __attribute__((may_alias)) {
  hc_transfer *next;
  uint64_t group;
  int source; /* of a send, in its group */
  int inbox;
  _Atomic phase phase;
} posting;
_Static_assert(sizeof(posting) <= sizeof((hc_transfer){0}.state), "a transfer holds its posting");

typedef struct {
  hc_transfer *first, **end;
} queue;

typedef struct {
  pthread_mutex_t lock;
  queue sends, receives;
  atomic_int nsends; /* lets a probe that finds nothing leave the lock alone */
  char apart[HC_CACHE_LINE];
} inbox;

struct hc_world {
  hc_refs refs;
  int size;
  atomic_flag claimed;
  _Atomic hc_status failure;
  int failed_rank;
  char message[HC_MESSAGE_BYTES];
  inbox inboxes[];
};

static posting *posting_of(hc_transfer *transfer) { return (posting *)transfer->state; }

static void enqueue(queue *q, hc_transfer *transfer) {
  *q->end = transfer;
  q->end = &posting_of(transfer)->next;
}

static hc_transfer *dequeue(queue *q, hc_transfer **link) {
  hc_transfer *transfer = *link;
  if (transfer && !(*link = posting_of(transfer)->next)) q->end = link;
  return transfer;
}

static bool matches(hc_transfer *send, hc_transfer *receive) {
  return posting_of(send)->group == posting_of(receive)->group && send->lane == receive->lane &&
         (receive->peer == HC_ANY || receive->peer == posting_of(send)->source) &&
         (receive->tag == HC_ANY || receive->tag == send->tag);
}

static hc_transfer **find_send(inbox *box, hc_transfer *receive) {
  hc_transfer **link = &box->sends.first;
  while (*link && !matches(*link, receive)) link = &posting_of(*link)->next;
  return link;
}

/* A receiver that has named its peer may be reading that name, to say whom it waits for. */
static void read_envelope(hc_transfer *receive, hc_transfer *send) {
  if (receive->peer == HC_ANY) receive->peer = posting_of(send)->source;
  if (receive->tag == HC_ANY) receive->tag = send->tag;
}

static void deliver(hc_transfer *send, hc_transfer *receive) {
  bool fits = send->bytes <= receive->bytes;
  read_envelope(receive, send);
  if (fits) receive->bytes = send->bytes;
  if (receive->bytes) memcpy(receive->data, send->data, receive->bytes);
  atomic_store_explicit(&posting_of(receive)->phase, fits ? DONE : TRUNCATED, memory_order_release);
  if (posting_of(send)->phase == BUFFERED) free(send);
  else atomic_store_explicit(&posting_of(send)->phase, DONE, memory_order_release);
}

static inbox *address(hc_transport *transport, hc_transfer *transfer, int rank) {
  const hc_thread_transport *threads = (hc_thread_transport *)transport;
  posting *p = posting_of(transfer);
  p->next = NULL, p->group = threads->id, p->source = transport->rank;
  p->inbox = threads->ranks ? threads->ranks[rank] : rank;
  atomic_init(&p->phase, WAITING);
  return &threads->world->inboxes[p->inbox];
}

/* A copy that completes the send at once, or the send itself. */
static hc_transfer *buffered(hc_transfer *send) {
  bool may_buffer = send->lane == HC_LANE_USER || send->tag == HC_TAG_NOTICE;
  if (!may_buffer || send->synchronous || send->bytes > EAGER_BYTES) return send;
  hc_transfer *copy = malloc(sizeof *copy + send->bytes);
  if (!copy) return send;
  memcpy(copy, send, sizeof *copy);
  copy->data = copy + 1;
  if (send->bytes) memcpy(copy->data, send->data, send->bytes);
  atomic_init(&posting_of(copy)->phase, BUFFERED);
  atomic_init(&posting_of(send)->phase, DONE);
  return copy;
}

static hc_status post_send(hc_transport *transport, hc_transfer *send) {
  inbox *box = address(transport, send, send->peer);
  pthread_mutex_lock(&box->lock);
  hc_transfer **link = &box->receives.first;
  while (*link && !matches(send, *link)) link = &posting_of(*link)->next;
  hc_transfer *receive = dequeue(&box->receives, link);
  if (!receive) enqueue(&box->sends, buffered(send)), box->nsends++;
  pthread_mutex_unlock(&box->lock);
  if (receive) deliver(send, receive);
  return HC_OK;
}

static hc_status post_receive(hc_transport *transport, hc_transfer *receive) {
  inbox *box = address(transport, receive, transport->rank);
  pthread_mutex_lock(&box->lock);
  hc_transfer *send = dequeue(&box->sends, find_send(box, receive));
  if (send) box->nsends--;
  else enqueue(&box->receives, receive);
  pthread_mutex_unlock(&box->lock);
  if (send) deliver(send, receive);
  return HC_OK;
}

static hc_status test(hc_transport *transport, hc_transfer *transfer, bool *done) {
  (void)transport;
  phase now = atomic_load_explicit(&posting_of(transfer)->phase, memory_order_acquire);
  *done = now != WAITING;
  if (now != TRUNCATED) return HC_OK;
  return hc_fail(HC_ERR_TRUNCATED,
                 "the message from rank %d is longer than its buffer of %" PRId64 " bytes",
                 transfer->peer, transfer->bytes);
}

static hc_status probe(hc_transport *transport, hc_transfer *receive, bool *found) {
  inbox *box = address(transport, receive, transport->rank);
  *found = false;
  if (!box->nsends) return HC_OK;
  pthread_mutex_lock(&box->lock);
  hc_transfer *send = *find_send(box, receive);
  if (send) read_envelope(receive, send), receive->bytes = send->bytes, *found = true;
  pthread_mutex_unlock(&box->lock);
  return HC_OK;
}

static bool withdraw(queue *q, hc_transfer *transfer) {
  hc_transfer **link = &q->first;
  while (*link && *link != transfer) link = &posting_of(*link)->next;
  return dequeue(q, link);
}

static bool cancel(hc_transport *transport, hc_transfer *transfer) {
  posting *p = posting_of(transfer);
  inbox *box = &((hc_thread_transport *)transport)->world->inboxes[p->inbox];
  pthread_mutex_lock(&box->lock);
  bool was_send = withdraw(&box->sends, transfer);
  if (was_send || withdraw(&box->receives, transfer)) p->phase = DONE;
  box->nsends -= was_send;
  pthread_mutex_unlock(&box->lock);
  while (p->phase == WAITING) sched_yield(); /* the other end is copying */
  return true;
}

static bool withdraw_receive(hc_transport *transport, hc_transfer *receive) {
  inbox *box = &((hc_thread_transport *)transport)->world->inboxes[posting_of(receive)->inbox];
  pthread_mutex_lock(&box->lock);
  bool unmatched = withdraw(&box->receives, receive);
  pthread_mutex_unlock(&box->lock);
  return unmatched;
}

static hc_status health(hc_transport *transport) {
  const hc_world *world = ((hc_thread_transport *)transport)->world;
  if (world->failure == HC_OK) return HC_OK;
  return hc_fail(HC_ERR_BACKEND, "rank %d has given up: %s", world->failed_rank, world->message);
}

static hc_status subset(hc_transport *transport, const int *ranks, int count, uint64_t id,
                        const hc_info *info, hc_transport *out) {
  (void)info;
  const hc_thread_transport *parent = (hc_thread_transport *)transport;
  hc_thread_transport *child = (hc_thread_transport *)out;
  *child = *parent;
  child->base.size = count, child->id = id;
  child->ranks = (int *)(child + 1);
  for (int i = 0; i < count; i++) {
    child->ranks[i] = parent->ranks ? parent->ranks[ranks[i]] : ranks[i];
    if (ranks[i] == transport->rank) child->base.rank = i;
  }
  hc_ref(&child->world->refs);
  return HC_OK;
}

static void leave(hc_transport *transport) {
  hc_world_release(((hc_thread_transport *)transport)->world);
}

static const hc_transport_ops ops = {
    .send = post_send,
    .receive = post_receive,
    .test = test,
    .probe = probe,
    .cancel = cancel,
    .withdraw = withdraw_receive,
    .health = health,
    .subset = subset,
    .close = leave,
};

hc_status hc_world_new(int size, hc_world **out) {
  hc_world *world = *out = hc_alloc(1, sizeof *world + size * sizeof(inbox));
  if (!world) return HC_ERR_MEMORY;
  world->size = size;
  for (inbox *box = world->inboxes; box < world->inboxes + size; box++) {
    pthread_mutex_init(&box->lock, NULL);
    box->sends.end = &box->sends.first, box->receives.end = &box->receives.first;
  }
  return HC_OK;
}

void hc_world_release(hc_world *world) {
  if (!world || !hc_unref(&world->refs)) return;
  for (inbox *box = world->inboxes; box < world->inboxes + world->size; box++) {
    for (hc_transfer *send; (send = dequeue(&box->sends, &box->sends.first));)
      if (posting_of(send)->phase == BUFFERED) free(send);
    pthread_mutex_destroy(&box->lock);
  }
  free(world);
}

hc_thread_transport hc_world_join(hc_world *world, int rank, const char *name) {
  hc_ref(&world->refs);
  return (hc_thread_transport){.base = {.ops = &ops,
                                        .name = name,
                                        .rank = rank,
                                        .size = world->size,
                                        .one_address_space = true,
                                        .footprint = sizeof(hc_thread_transport),
                                        .footprint_per_rank = sizeof(int)},
                               .world = world};
}

void hc_world_fail(hc_world *world, int rank, hc_status status) {
  if (atomic_flag_test_and_set(&world->claimed)) return;
  world->failed_rank = rank;
  snprintf(world->message, sizeof world->message, "%s", hc_last_error());
  world->failure = status;
}

hc_status hc_world_outcome(const hc_world *world) {
  if (world->failure == HC_OK) return HC_OK;
  return hc_fail(world->failure, "rank %d failed: %s", world->failed_rank,
                 *world->message ? world->message : hc_status_name(world->failure));
}
