/* A queued plan, as queued_build.c lays it out and queued_run.c runs it. */
#pragma once

#include "memory/copy.h"
#include "plan/board.h"
#include "plan/plan.h"
#include "plan/posting.h"

typedef struct {
  int slot;
  int64_t offset;
} hc_place;

/* Consecutive bytes of a message. */
typedef struct {
  hc_place at, with;
  int64_t bytes;
  bool combines, arriving_first;
} hc_stretch;

/* A message. It goes through a channel in chunks or, with no channel, whole through the back end.
 */
typedef struct hc_stream {
  hc_channel *channel;
  hc_pool *pool;
  int64_t bytes, chunk;
  const hc_stretch *pieces;
  const struct hc_stream *after;  /* a receive that must be done before this one takes effect */
  const struct hc_stream *behind; /* a send that this receive must not overtake */
  int64_t staged_at;              /* in the plan's staging buffer; -1 if it needs none */
  int64_t order;                  /* in which the builder named it */
  int peer;
  bool combines;

  bool done;
  int64_t moved;           /* bytes of the message so far, */
  const hc_stretch *piece; /* which end in this piece, */
  int64_t within;          /* after so many of its bytes */
  hc_posting posting;
} hc_stream;

/* What a round does on this rank alone. */
typedef struct {
  int what; /* as in hc_entry */
  hc_copy copy;
  void (*function)(void *, void **);
  hc_native_start *start;
  hc_transport *transport;
  void *argument;
} hc_step;

typedef struct {
  hc_stream *sends, *receives, *end;
  hc_step *steps, *steps_end;
} hc_round;

typedef struct {
  hc_round *rounds, *rounds_end;
  hc_call call;
  bool roll_call;
  int nunheard, *unheard; /* the node's ranks from which no frame comes, by their numbers there */
  char *staging;
  hc_combiner combiner;

  hc_plan *next; /* in the context's queue */
  hc_round *round;
  enum { HC_QUEUED, HC_BETWEEN_ROUNDS, HC_IN_ROUND } phase;
  int nseen; /* of the unheard */
  unsigned idle;
  uint64_t stamp;  /* of this run, in its frames' signatures */
  uint64_t number; /* of this run among the context's collectives */
  hc_posting native;
} hc_queued;

extern const hc_plan_kind hc_queued_kind;
