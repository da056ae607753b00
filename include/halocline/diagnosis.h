/** @file
 * Finding out what a program waits for, and where its time goes. docs/troubleshooting.md explains
 * the messages, and the hints `watchdog`, `timeout`, `check`, `poison`, `timers` and `trace`. */
#ifndef HALOCLINE_DIAGNOSIS_H
#define HALOCLINE_DIAGNOSIS_H

#include <halocline/comm.h>

HC_BEGIN_API

/** Gets the watchdog's sentence, on the waiting rank's thread; the wait goes on when it returns.
 * The message is valid until then. It may end the program, but must not otherwise call Halocline
 * on the communicator or its relatives. */
typedef void hc_watchdog_handler(const char *message, void *context);

/** Local. Sends the watchdog's messages to a handler. A communicator with none, or with NULL, uses
 * that of the one it was made from, and in the end stderr. */
void hc_comm_set_watchdog(hc_comm *comm, hc_watchdog_handler *handler, void *context);

/** Returns whether to give up. It runs on the waiting rank's thread, and must not call Halocline on
 * the communicator or its relatives. */
typedef bool hc_interrupt_check(void *context);

/** Local; holds for the communicator and all its relatives, and NULL ends it. A wait that has
 * lasted 0.01 s asks at that interval whether to give up, as after Ctrl-C. If so it returns
 * HC_ERR_BACKEND, and its communicator has failed as after a timeout. */
void hc_comm_set_interrupt(hc_comm *comm, hc_interrupt_check *check, void *context);

/** What a rank does in a run. Its own work between a start and the wait is in no stage. */
typedef enum {
  HC_STAGE_PACK,   /**< Posting, packing and sending, and the copies within this rank. */
  HC_STAGE_WAIT,   /**< Blocked on this run, with nothing to do. */
  HC_STAGE_UNPACK, /**< Unpacking or combining what has arrived, or copying from a peer's array. */
  HC_STAGE_COUNT
} hc_stage;

/** What the runs of a plan or operation have done on this rank, forwards and backwards.
 */
typedef struct {
  int64_t runs;
  int64_t messages_by_route[HC_ROUTE_COUNT]; /**< Sent to other ranks. */
  int64_t bytes_by_route[HC_ROUTE_COUNT];    /**< Sent or copied, by the route that they took. */
  double seconds[HC_STAGE_COUNT];            /**< 0 without the hint `timers` or `trace`. */
} hc_stats;

/** Local. The counters need no hint. NULL gives zeros. */
hc_stats hc_plan_stats(hc_plan *plan);

/** The most operations that a communicator tells apart. The last stands for all further ones. */
#define HC_MAX_OPERATIONS 256

/** Local. With the hint `timers` or `trace`, a communicator adds up the runs of all its plans by
 * operation, such as `hc_allreduce` or `the halo of "rho"`, also of those that it keeps for
 * collectives and hc_field_sync(). This names operation i, counting from 0; NULL after the last.
 * The name lives as long as the communicator. */
const char *hc_comm_operation(const hc_comm *comm, int i);
/** Local. The figures of the operation of that name; with NULL, the sum over all. */
hc_stats hc_comm_stats(const hc_comm *comm, const char *operation);
/** Local. Zeroes the operations' figures and empties the trace, as after a warm-up. */
void hc_comm_reset_stats(hc_comm *comm);

/** Collective. Rank 0 writes a table of each operation's least, mean and greatest figures over the
 * ranks, to its path or, with NULL, to stdout. */
HC_NODISCARD hc_status hc_comm_write_stats(hc_comm *comm, const char *path);
/** Collective. Rank 0 writes the stages that all ranks have kept under the hint `trace` to its
 * path, as a Chrome trace in JSON, which Perfetto opens. */
HC_NODISCARD hc_status hc_comm_write_trace(hc_comm *comm, const char *path);

HC_END_API
#endif
