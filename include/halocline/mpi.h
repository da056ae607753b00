/** @file
 * The MPI back end. Link with `Halocline::mpi` or pkg-config `halocline-mpi`. */
#ifndef HALOCLINE_MPI_H
#define HALOCLINE_MPI_H

#include <halocline/comm.h>
#include <mpi.h>

HC_BEGIN_API

/** Collective over comm, an intracommunicator. Halocline works on duplicates, so its messages never
 * mix with the caller's, and comm may be freed afterwards. info may be NULL. */
HC_NODISCARD hc_status hc_comm_from_mpi(MPI_Comm comm, const hc_info *info, hc_comm **out);

HC_END_API
#endif
