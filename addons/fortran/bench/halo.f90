! Times the same halo from C and from Fortran, in turns. Prints the median microseconds of a call.
!
!   mpiexec -n 2 halocline-fortran-bench [BACKEND [SECONDS]]
module halo_bench
  use, intrinsic :: iso_c_binding, only: c_int
  use, intrinsic :: iso_fortran_env, only: real64
  use halocline
  implicit none (type, external)
  private
  public :: run, seconds

  integer, parameter :: in_c = 1, by_sync = 2, by_exchange = 3, samples = 101
  real(real64) :: seconds = 0.5_real64 ! for each case

  interface
    subroutine sync_in_c(field, calls) bind(c)
      import
      type(hc_field), intent(in) :: field
      integer(c_int), value :: calls
    end subroutine sync_in_c
  end interface

contains

  recursive subroutine run(comm)
    type(hc_comm), intent(in) :: comm

    if (hc_comm_rank(comm) == 0) print "(a)", &
      "cells ghost ncomp          C  hc_field_sync        hc_field_exchange"
    call measure(comm, 8, 1, 1)
    call measure(comm, 16, 1, 1)
    call measure(comm, 16, 2, 5)
    call measure(comm, 64, 2, 1)
    call measure(comm, 64, 2, 5)
  end subroutine run

  ! Each rank has n^3 cells of a periodic box.
  recursive subroutine measure(comm, n, g, ncomp)
    type(hc_comm), intent(in) :: comm
    integer, intent(in) :: n, g, ncomp
    real(real64), allocatable, target :: u(:, :, :, :)
    real(real64) :: times(samples, 3), each(3)
    type(hc_topo) :: topo
    type(hc_grid) :: grid
    type(hc_field) :: field
    integer :: first, calls, sample, way

    first = n*hc_comm_rank(comm)
    allocate (u(1 - g:n + g, 1 - g:n + g, 1 - g:n + g, ncomp), source=1.0_real64)
    call hc_topo_new(hc_block([n, n, n*hc_comm_size(comm)], periodic=.true.), topo)
    call hc_grid_from_patches(comm, topo, hc_box([1, 1, first + 1], [n, n, first + n]), grid)
    call hc_field_new(grid, u, field, ghost=g)
    call hc_field_sync(field)
    calls = max(1, int(seconds/size(times)/time_of(in_c, 3)))
    do sample = 1, samples
      do way = 1, 3
        times(sample, way) = time_of(way, calls)
      end do
    end do
    each = [(1e6_real64*median(times(:, way)), way=1, 3)]
    if (hc_comm_rank(comm) == 0) print "(i3, '^3', 2i6, f11.3, 2(f15.3, sp, f7.1, ss, '%'))", &
      n, g, ncomp, each(in_c), (each(way), 100*(each(way)/each(in_c) - 1), way=by_sync, by_exchange)
    call hc_release(field)
    call hc_release(grid)
    call hc_release(topo)

  contains

    ! Seconds a call, on the slowest rank.
    recursive real(real64) function time_of(way, calls)
      integer, intent(in) :: way, calls
      real(real64) :: start
      integer :: i

      call hc_barrier(comm)
      start = hc_comm_time(comm)
      if (way == in_c) call sync_in_c(field, calls)
      do i = 1, merge(calls, 0, way == by_sync)
        call hc_field_sync(field)
      end do
      do i = 1, merge(calls, 0, way == by_exchange)
        call hc_field_exchange(field, u)
      end do
      call hc_allreduce(comm, (hc_comm_time(comm) - start)/calls, time_of, HC_MAX)
    end function time_of
  end subroutine measure

  pure real(real64) function median(values)
    real(real64), intent(in) :: values(:)
    integer :: i

    median = minval(values, [(2*count(values <= values(i)) > size(values), i=1, size(values))])
  end function median
end module halo_bench

program bench
  use halocline, only: hc_run_by_name
  use halo_bench, only: run, seconds
  implicit none (type, external)
  character(len=64) :: argument

  call get_command_argument(2, argument)
  if (argument /= "") read (argument, *) seconds
  call get_command_argument(1, argument)
  if (argument == "") argument = "auto"
  call hc_run_by_name(argument, run)
end program bench
