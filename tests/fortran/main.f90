! fortran-module BACKEND [CHECKPOINT]. This program links neither MPI nor HDF5.
module all_tests
  use halocline, only: hc_comm, hc_comm_rank
  use halos, only: test_halos
  use ranks, only: test_ranks
  use results, only: test_checkpoints, test_results
  implicit none (type, external)
  private
  public :: run

contains

  subroutine run(comm)
    type(hc_comm), intent(in) :: comm
    character(len=4096) :: path

    call test_ranks(comm)
    call test_halos(comm)
    call test_results(comm)
    call get_command_argument(2, path)
    if (path /= "") call test_checkpoints(comm, path)
    if (path == "" .and. hc_comm_rank(comm) == 0) print "(a)", "SKIPPED: checkpoints need HDF5"
  end subroutine run
end module all_tests

program main
  use halocline, only: hc_run_by_name
  use all_tests, only: run
  implicit none (type, external)
  character(len=64) :: backend

  call get_command_argument(1, backend)
  call hc_run_by_name(backend, run, hints="timeout=60")
end program main
