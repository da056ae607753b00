/** @file
 * Communicators: a set of ranks on one back end. */
#ifndef HALOCLINE_COMM_H
#define HALOCLINE_COMM_H

#include <halocline/plan.h>

HC_BEGIN_API

/** A counted handle. Whatever is built on a communicator keeps it alive. */
typedef struct hc_comm hc_comm;

/** The most ranks that hc_run_threads() starts. */
#define HC_MAX_THREADS 4096

/** A communicator of one rank. */
HC_NODISCARD hc_status hc_comm_serial(hc_comm **out);
/** hc_comm_serial() with hints. */
HC_NODISCARD hc_status hc_comm_serial_with(const hc_info *info, hc_comm **out);
/** Runs body on nranks threads of this process, one rank each, and returns when all have. The body
 * borrows its communicator. When one fails, the waits of the others fail too, and its status and
 * message are returned. */
HC_NODISCARD hc_status hc_run_threads(int nranks, hc_status (*body)(hc_comm *, void *), void *arg);
/** hc_run_threads() with hints for the communicator. */
HC_NODISCARD hc_status hc_run_threads_with(int nranks, const hc_info *info,
                                           hc_status (*body)(hc_comm *, void *), void *arg);

/** This rank, from 0. */
int hc_comm_rank(const hc_comm *comm);
/** The number of ranks. */
int hc_comm_size(const hc_comm *comm);
/** Whether this is rank 0. */
bool hc_comm_is_root(const hc_comm *comm);
/** "serial", "threads", "mpi", ... */
const char *hc_comm_backend(const hc_comm *comm);
/** Whether its calls take device memory, in which its fields then lie by default. */
bool hc_comm_has_device(const hc_comm *comm);
/** Wall-clock seconds since some fixed moment, which may differ between ranks. */
double hc_comm_time(const hc_comm *comm);
/** Ends all ranks with that exit code. */
__attribute__((noreturn)) void hc_comm_abort(hc_comm *comm, int code);

/** Takes one more reference, and returns comm. */
hc_comm *hc_comm_retain(hc_comm *comm);
/** Local; takes NULL; safe in any order, and after MPI_Finalize. */
void hc_comm_release(hc_comm *comm);

HC_END_API
#endif
