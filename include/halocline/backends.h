/** @file
 * Back ends by name, for programs that read theirs from their input and link only the core.
 *
 * The names are "serial", "threads:N" for N ranks, "mpi", "nccl" and "auto", which means "mpi" in a
 * process that mpiexec or srun started and "serial" otherwise. Case, and blanks and quotes round a
 * name, do not matter. An add-on is loaded on first use from the core library's folder.
 *
 * "mpi" means all of MPI_COMM_WORLD. If the program has not started MPI, Halocline does, and ends
 * it when the process exits with status 0.
 *
 * "nccl" is hc_comm_with_nccl() on "auto", with the GPU chosen by the rank within the node. */
#ifndef HALOCLINE_BACKENDS_H
#define HALOCLINE_BACKENDS_H

#include <halocline/comm.h>

HC_BEGIN_API

/** Collective over the back end's ranks. info may be NULL. Thread ranks need a function to run, so
 * only hc_run_by_name() takes "threads". */
HC_NODISCARD hc_status hc_comm_by_name(const char *name, const hc_info *info, hc_comm **out);
/** Runs body on each rank that this process has in the back end, and returns its status. The body
 * borrows its communicator, as in hc_run_threads(). */
HC_NODISCARD hc_status hc_run_by_name(const char *name, const hc_info *info,
                                      hc_status (*body)(hc_comm *, void *), void *arg);

/** The name of back end i, counting from 0; NULL after the last. */
const char *hc_backend_name(int i);
/** Local. Whether this installation can run a back end; if not, hc_last_error() says why. It loads
 * the add-on, and for "nccl" looks for a GPU, but starts nothing. */
bool hc_backend_available(const char *name);

HC_END_API
#endif
