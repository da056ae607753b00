/* A device lane: messages between the ranks' devices that are queued on a stream, like NCCL's.
 *
 * There are no tags. Between two ranks, the n-th send matches the n-th receive, and the two have
 * the same length. Buffers are device or pinned memory. Whatever takes a stream only queues work,
 * copies its arguments and can be captured; a lane's operations run in the order of their calls,
 * whatever their streams. */
#pragma once

#include "base/status.h"

typedef struct hc_device_lane hc_device_lane;

typedef struct {
  void *data;
  int64_t bytes; /* never 0 */
  int peer;      /* never this rank */
  bool send;
} hc_lane_message;

typedef enum {
  HC_LANE_BCAST,          /* from the root's send to everyone's recv */
  HC_LANE_ALLGATHER,      /* recv has count elements for each rank */
  HC_LANE_REDUCE,         /* recv is NULL except at the root */
  HC_LANE_ALLREDUCE,      /* every rank gets the same bits */
  HC_LANE_REDUCE_SCATTER, /* send has count elements for each rank */
} hc_lane_kind;

/* The first two kinds move HC_U8. In place, the smaller buffer is this rank's part of the other. */
typedef struct {
  hc_lane_kind kind;
  const void *send;
  void *recv;
  int64_t count; /* never 0 */
  hc_type type;
  hc_op op;
  int root;
} hc_lane_call;

typedef struct {
  /* One group of at least one message, all of which proceed together. */
  hc_status (*exchange)(hc_device_lane *, const hc_lane_message *, int64_t count, void *stream);
  /* Collective among the peers, each of which stands once and lists this rank too. From now on an
   * exchange with them does not wait for them on the host. May be NULL. */
  hc_status (*connect)(hc_device_lane *, const int *peers, int count);
  /* Whether its reductions follow the rules of hc_op, NaNs and zeros included, in some fixed order.
   * This and the next may both be NULL. */
  bool (*reduces)(hc_type, hc_op);
  hc_status (*collective)(hc_device_lane *, const hc_lane_call *, void *stream);
  /* Collective. Ranks of one colour get a lane in which each has the rank that it gives; a colour
   * of -1 gets NULL. */
  hc_status (*split)(hc_device_lane *, int colour, int rank, hc_device_lane **out);
  /* Reports a failure of work that was queued earlier; never waits. */
  hc_status (*health)(hc_device_lane *);
  /* Ends all queued work without the peers. Only `close` follows. */
  void (*abort)(hc_device_lane *);
  /* Local. Lets queued work finish, and frees the struct too. */
  void (*close)(hc_device_lane *);
} hc_device_lane_ops;

/* The first member of a lane's own struct. */
struct hc_device_lane {
  const hc_device_lane_ops *ops;
  const char *name; /* what hc_comm_backend gives */
};
