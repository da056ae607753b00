/** @file
 * Sparse exchange: each rank names its destinations, and receivers need not know who sends. */
#ifndef HALOCLINE_SPARSE_H
#define HALOCLINE_SPARSE_H

#include <halocline/comm.h>

HC_BEGIN_API

/** Bytes on their way to a rank, in host memory or that of the communicator's device; or come
 * from one, always in host memory. */
typedef struct {
  int rank;
  const void *data;
  int64_t bytes;
} hc_parcel;

/** The parcels that one exchange brought to this rank. */
typedef struct hc_inbox hc_inbox;

/** Collective. Sends `count` parcels of any size, none included; several may go to one rank, or to
 * this one. The list is copied, but the data must stay unchanged until the call is complete.
 *
 * Device memory is read after the work on opts->stream. The call waits for that, even with
 * opts->request.
 *
 * With opts->request, *out is set at once and fills when the wait succeeds. A bad argument on one
 * rank is an error on all, and nothing is delivered. opts->plan is refused. */
HC_NODISCARD hc_status hc_sparse_exchange(hc_comm *comm, int count, const hc_parcel *parcels,
                                          hc_inbox **out, const hc_opts *opts);

/** How many parcels have come. */
int hc_inbox_count(const hc_inbox *inbox);
/** Parcel i, in the order of the sources and then of each source's list. Its data lies in host
 * memory, lives as long as the inbox, and is aligned for any type. If there is no such parcel, the
 * rank is -1. */
hc_parcel hc_inbox_parcel(const hc_inbox *inbox, int i);
/** Local; takes NULL; safe in flight. */
void hc_inbox_release(hc_inbox *inbox);

HC_END_API
#endif
