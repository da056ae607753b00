/* The back end "mpi", for programs that leave MPI's start and end to Halocline. */
#include "comm/backends.h"

#include <halocline/mpi.h>

#include <stdlib.h>
#include <unistd.h>

HC_EXPORT hc_backend_open hc_mpi_open;

/* MPI cannot start twice, so it ends with the process and not with a communicator. After a failure
 * the other ranks may never reach MPI_Finalize; leaving without it makes the launcher end them. A
 * forked child inherits this handler, and is no rank. */
static void end_mpi(int exit_status, void *starter) {
  int ended;
  if (exit_status != 0 || (intptr_t)starter != getpid()) return;
  MPI_Finalized(&ended);
  if (!ended) MPI_Finalize();
}

static hc_status start_mpi(void) {
  int started, ended, provided;
  MPI_Finalized(&ended);
  if (ended) return hc_fail(HC_ERR_BACKEND, "MPI has been finalised, and cannot start again");
  MPI_Initialized(&started);
  if (started) return HC_OK;
  if (MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided) != MPI_SUCCESS)
    return hc_fail(HC_ERR_BACKEND, "MPI cannot start");
  if (on_exit(end_mpi, (void *)(intptr_t)getpid()))
    return hc_fail(HC_ERR_MEMORY, "out of memory for an exit handler");
  return HC_OK;
}

hc_status hc_mpi_open(const hc_info *info, hc_comm **out) {
  int size;
  HC_TRY(start_mpi());
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size == 1 && hc_launched_ranks() > 1)
    return hc_fail(HC_ERR_BACKEND,
                   "the launcher started %ld processes, but MPI sees one; the launcher probably "
                   "belongs to another MPI than the one that Halocline was built with",
                   hc_launched_ranks());
  return hc_comm_from_mpi(MPI_COMM_WORLD, info, out);
}
