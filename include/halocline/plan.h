/** @file
 * Plans and requests: how every call that moves data is started, repeated and completed.
 *
 * All ranks start a communicator's plans and collectives in the same order, and may wait for them
 * in any order. Every wait advances all that is in flight on the communicator and its relatives.
 * One thread at a time uses a communicator, its relatives and what is built on them. */
#ifndef HALOCLINE_PLAN_H
#define HALOCLINE_PLAN_H

#include <halocline/base.h>

HC_BEGIN_API

/** An operation in flight. */
typedef struct hc_request hc_request;
/** A data movement that is set up once and run many times. */
typedef struct hc_plan hc_plan;

/** The last argument of every call that moves data. NULL: block, with no hints. */
typedef struct {
  const hc_info *info;
  hc_request **request; /**< Set: return at once; hc_wait() completes the call. */
  hc_plan **plan;       /**< Set: do not run; return a plan to run many times. */
  /** Device work follows what is queued on this stream. Without a request, the call may return
   * once the work is queued there. NULL: the default stream, and the work ends with the call. */
  void *stream;
  const hc_user_op *user_op; /**< The operator that HC_USER stands for; it is copied. */
} hc_opts;

/** Runs a plan on every rank that built it. A plan is in flight at most once at a time, and keeps
 * the routes that it was built with. */
HC_NODISCARD hc_status hc_plan_run(hc_plan *plan, const hc_opts *opts);
/** Runs a halo or index plan backwards: every ghost is combined into its owner once, in a fixed
 * order. HC_SUM then zeroes the ghosts, which makes it the exact adjoint of hc_plan_run(). */
HC_NODISCARD hc_status hc_plan_reverse(hc_plan *plan, hc_op op, const hc_opts *opts);
/** Local; takes NULL. A plan in flight lives until its request has been waited for. */
void hc_plan_release(hc_plan *plan);

/** The ways by which data reaches a rank. */
typedef enum {
  HC_ROUTE_LOCAL,   /**< A copy within this rank. */
  HC_ROUTE_MAILBOX, /**< Packed into shared memory, and unpacked by a rank on this node. */
  HC_ROUTE_DIRECT,  /**< Copied by a rank on this node straight from this rank's array. */
  HC_ROUTE_MESSAGE, /**< Packed and sent by the back end. */
  HC_ROUTE_COUNT
} hc_route;

/** What one forward run of a plan moves on this rank. */
typedef struct {
  int neighbours; /**< Other ranks that it sends to or receives from. */
  int64_t messages_sent, messages_received;
  int64_t bytes_sent, bytes_received;     /**< To and from other ranks. */
  int64_t bytes_by_route[HC_ROUTE_COUNT]; /**< Sent or copied, with the arrays bound now. */
  int64_t buffer_bytes;                   /**< Buffers that the plan holds on this rank. */
} hc_traffic;
/** Local. */
hc_traffic hc_plan_traffic(hc_plan *plan);

/** Completes a request and consumes it, also on failure. Takes NULL. */
HC_NODISCARD hc_status hc_wait(hc_request *request);
/** Advances all that is in flight, without waiting. If the request is complete (or NULL), consumes
 * it, sets it to NULL and sets *done. */
HC_NODISCARD hc_status hc_test(hc_request **request, bool *done);
/** Completes and consumes all requests and sets them to NULL. Returns the first failure. */
HC_NODISCARD hc_status hc_wait_all(int count, hc_request **requests);
/** Completes one request, sets it to NULL and gives its index; -1 if all were NULL. */
HC_NODISCARD hc_status hc_wait_any(int count, hc_request **requests, int *index);
/** Waits for one request, then consumes all that are complete, sets them to NULL and lists their
 * indices. *ndone is 0 only if all were NULL. */
HC_NODISCARD hc_status hc_wait_some(int count, hc_request **requests, int *ndone, int *indices);

HC_END_API
#endif
