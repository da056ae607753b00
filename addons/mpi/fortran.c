/* The way in for programs that hold a communicator as Fortran does. */
#include "base/status.h"

#include <halocline/mpi.h>

HC_EXPORT hc_status hc_mpi_from_fortran(int handle, const hc_info *info, hc_comm **out);

/* A handle can be converted only while MPI runs. Otherwise hc_comm_from_mpi says what is wrong. */
hc_status hc_mpi_from_fortran(int handle, const hc_info *info, hc_comm **out) {
  int started, ended;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return hc_comm_from_mpi(started && !ended ? MPI_Comm_f2c(handle) : MPI_COMM_NULL, info, out);
}
