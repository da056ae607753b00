/* A context is all that plans need of a communicator: its transport, its node and its hints. */
#pragma once

#include "transport/channel.h"
#include "transport/segment.h"
#include "transport/transport.h"

#include <halocline/plan.h>

/* What a communicator shares with its relatives. */
typedef struct {
  hc_refs refs;
  hc_request *first, **last; /* in flight, oldest first */
  hc_segment *segments;      /* the shared memory that this rank has mapped */
} hc_family;

/* The ranks that share memory with this one. They are numbered in ascending order of rank. */
typedef struct {
  int size, me;
  const int *ranks;
  hc_segment *segment;      /* NULL if the node's collectives go by messages */
  hc_channel *channels;     /* for collectives, to each of the node's ranks */
  struct hc_board **boards; /* on which each says what call it is in */
  void *scratch;            /* for set-up within the node, which must not allocate */
} hc_node;

/* The first member of hc_comm. */
typedef struct hc_context {
  hc_refs refs;
  void (*destroy)(struct hc_context *); /* runs at the last release, after the context has closed */
  hc_transport *transport;
  int rank, size;
  hc_hints hints;
  hc_family *family;

  /* Nodes, by ranks_per_node or the real ones, in the order of their first ranks. Node n has the
   * ranks by_node[node_start[n]] to by_node[node_start[n + 1] - 1], ascending. shared_memory plays
   * no part in this. */
  int nnodes, *node_of, *node_start, *by_node;
  hc_node node;

  uint64_t id;                 /* equal on all ranks, and different from every relative's */
  uint64_t nconnected;         /* plans so far, from which each takes its tag */
  uint64_t ncalls;             /* collectives so far that had a roll call */
  hc_plan *queue, **queue_end; /* collectives in flight: only the first is running */

  hc_status failure; /* once set, every call but release fails with it */
  char failure_message[HC_MESSAGE_BYTES];
} hc_context;

static inline hc_context *hc_context_retain(hc_context *context) {
  hc_ref(&context->refs);
  return context;
}
HC_EXPORT void hc_context_release(hc_context *context);

/* Fails the context for good, with this thread's message, and all that is in flight on it. For
 * failures after which the ranks are out of step. Returns status. */
HC_EXPORT hc_status hc_context_fail(hc_context *context, hc_status status);

/* The number of a rank within this node, or -1 if it is on another. */
int hc_node_index(const hc_context *context, int rank);
