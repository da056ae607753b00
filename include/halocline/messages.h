/** @file
 * Messages between two ranks, in host memory or that of the communicator's device.
 *
 * A receive takes the oldest message that has its source and tag, and a message goes to the oldest
 * receive that takes it. Messages never mix with collectives, plans, another communicator's
 * messages or the program's own MPI traffic. Nothing here is collective.
 *
 * With hc_opts::request or hc_opts::plan, the buffers and the envelope are in use until the wait
 * returns. A plan is bound to them, and only the rank that built it runs it. */
#ifndef HALOCLINE_MESSAGES_H
#define HALOCLINE_MESSAGES_H

#include <halocline/comm.h>

HC_BEGIN_API

/** Tags run from 0 to this, on every back end. */
#define HC_MAX_TAG 32767

/** Special ranks and tags. None is -1, so that a stray `rank - 1` is an error. */
enum {
  HC_NO_RANK = -1000,    /**< Sending to it or receiving from it succeeds and moves nothing. */
  HC_ANY_SOURCE = -1001, /**< A receive or probe takes any sender. */
  HC_ANY_TAG = -1002,    /**< A receive or probe takes any tag. */
};

/** What a receive or probe found. From HC_NO_RANK it is {HC_NO_RANK, HC_ANY_TAG, 0}. */
typedef struct {
  int source, tag;
  int64_t count; /**< Elements of the call's type. */
} hc_envelope;

/** Ends when data may be used again. A small message usually leaves at once; a large one waits for
 * its receive. */
HC_NODISCARD hc_status hc_send(hc_comm *comm, const void *data, int64_t count, hc_type type,
                               int dest, int tag, const hc_opts *opts);
/** hc_send() that ends only once the matching receive has started. */
HC_NODISCARD hc_status hc_send_synchronous(hc_comm *comm, const void *data, int64_t count,
                                           hc_type type, int dest, int tag, const hc_opts *opts);

/** Receives up to count elements; envelope may be NULL. A longer message gives HC_ERR_TRUNCATED,
 * and one that is not a whole number of elements HC_ERR_MISMATCH. Either is consumed, leaves data
 * unspecified, writes nothing past it, and does the communicator no harm. */
HC_NODISCARD hc_status hc_recv(hc_comm *comm, void *data, int64_t count, hc_type type, int source,
                               int tag, hc_envelope *envelope, const hc_opts *opts);

/** A send and a receive at once, which cannot block each other. The buffers must not overlap. */
HC_NODISCARD hc_status hc_sendrecv(hc_comm *comm, const void *send, int64_t send_count, int dest,
                                   int send_tag, void *recv, int64_t recv_count, int source,
                                   int recv_tag, hc_type type, hc_envelope *envelope,
                                   const hc_opts *opts);
/** hc_sendrecv() on one buffer. It may hold a copy of the data while it runs. */
HC_NODISCARD hc_status hc_sendrecv_replace(hc_comm *comm, void *data, int64_t count, hc_type type,
                                           int dest, int send_tag, int source, int recv_tag,
                                           hc_envelope *envelope, const hc_opts *opts);

/** Waits for a message that hc_recv() would take, describes it and leaves it in place. */
HC_NODISCARD hc_status hc_probe(hc_comm *comm, hc_type type, int source, int tag,
                                hc_envelope *envelope, const hc_opts *opts);
/** hc_probe() that returns at once. If it finds nothing, it advances all that is in flight. */
HC_NODISCARD hc_status hc_try_probe(hc_comm *comm, hc_type type, int source, int tag,
                                    hc_envelope *envelope, bool *found);

HC_END_API
#endif
