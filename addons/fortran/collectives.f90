!> Collectives and messages. Buffers are scalars or contiguous arrays, which give the count and the
!> type. Arrays of counts and offsets have an entry for each rank, and offsets start at 0.
module halocline_collectives
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int
  use halocline_types, only: hc_comm, hc_envelope, hc_plan, hc_request
  implicit none (type, external)
  private
  public :: hc_barrier, hc_bcast, hc_allreduce_in_place, hc_allreduce_loc, hc_recv, hc_sendrecv
  public :: hc_probe, hc_send, hc_allreduce, hc_reduce, hc_reduce_scatter, hc_scan, hc_exscan
  public :: hc_gather, hc_scatter, hc_allgather, hc_alltoall

  interface
    subroutine hc_barrier(comm, request, plan, hints, stat, errmsg) bind(c, name="hc_f_barrier")
      import
      type(hc_comm), intent(in) :: comm
      include "moving.inc"
    end subroutine hc_barrier

    subroutine hc_bcast(comm, data, root, request, plan, hints, stat, errmsg) &
        bind(c, name="hc_f_bcast")
      import
      type(hc_comm), intent(in) :: comm
      type(*), intent(inout), target, asynchronous :: data(..)
      integer(c_int), intent(in) :: root
      include "moving.inc"
    end subroutine hc_bcast

    subroutine hc_allreduce_in_place(comm, data, op, request, plan, hints, stat, errmsg) &
        bind(c, name="hc_f_allreduce_in_place")
      import
      type(hc_comm), intent(in) :: comm
      type(*), intent(inout), target, asynchronous :: data(..)
      integer(c_int), intent(in) :: op
      include "moving.inc"
    end subroutine hc_allreduce_in_place

    !> op is HC_MINLOC or HC_MAXLOC.
    subroutine hc_allreduce_loc(comm, value, index, op, hints, stat, errmsg) &
        bind(c, name="hc_f_allreduce_loc")
      import
      type(hc_comm), intent(in) :: comm
      real(c_double), intent(inout) :: value
      integer(c_int), intent(inout) :: index
      integer(c_int), intent(in) :: op
      include "options.inc"
    end subroutine hc_allreduce_loc

    subroutine hc_recv(comm, data, source, tag, envelope, request, plan, hints, stat, errmsg) &
        bind(c, name="hc_f_recv")
      import
      type(hc_comm), intent(in) :: comm
      type(*), intent(inout), target, asynchronous :: data(..)
      integer(c_int), intent(in) :: source, tag
      type(hc_envelope), intent(out), optional, target, asynchronous :: envelope
      include "moving.inc"
    end subroutine hc_recv

    subroutine hc_sendrecv(comm, send, recv, dest, source, tag, envelope, hints, stat, errmsg) &
        bind(c, name="hc_f_sendrecv")
      import
      integer(c_int), intent(in) :: dest, source, tag
      type(hc_envelope), intent(out), optional :: envelope
      include "blocking.inc"
    end subroutine hc_sendrecv

    !> Counts elements of the type of mold.
    subroutine hc_probe(comm, mold, source, tag, envelope, stat, errmsg) &
        bind(c, name="hc_f_probe")
      import
      type(hc_comm), intent(in) :: comm
      type(*), intent(in) :: mold(..)
      integer(c_int), intent(in) :: source, tag
      type(hc_envelope), intent(out) :: envelope
      include "report.inc"
    end subroutine hc_probe
  end interface

  interface hc_send
    subroutine send(comm, data, dest, tag, hints, stat, errmsg) bind(c, name="hc_f_send")
      import
      type(hc_comm), intent(in) :: comm
      type(*), intent(in), target :: data(..)
      integer(c_int), intent(in) :: dest, tag
      include "options.inc"
    end subroutine send

    subroutine start_send(comm, data, dest, tag, request, hints, stat, errmsg) &
        bind(c, name="hc_f_start_send")
      import
      type(hc_comm), intent(in) :: comm
      type(*), intent(inout), target, asynchronous :: data(..)
      integer(c_int), intent(in) :: dest, tag
      type(hc_request), intent(inout) :: request
      include "options.inc"
    end subroutine start_send
  end interface hc_send

  interface hc_allreduce
    subroutine allreduce(comm, send, recv, op, hints, stat, errmsg) bind(c, name="hc_f_allreduce")
      import
      integer(c_int), intent(in) :: op
      include "blocking.inc"
    end subroutine allreduce

    subroutine start_allreduce(comm, send, recv, op, request, hints, stat, errmsg) &
        bind(c, name="hc_f_start_allreduce")
      import
      integer(c_int), intent(in) :: op
      include "starting.inc"
    end subroutine start_allreduce
  end interface hc_allreduce

  interface hc_reduce
    subroutine reduce(comm, send, recv, op, root, hints, stat, errmsg) bind(c, name="hc_f_reduce")
      import
      integer(c_int), intent(in) :: op, root
      include "blocking.inc"
    end subroutine reduce

    subroutine start_reduce(comm, send, recv, op, root, request, hints, stat, errmsg) &
        bind(c, name="hc_f_start_reduce")
      import
      integer(c_int), intent(in) :: op, root
      include "starting.inc"
    end subroutine start_reduce
  end interface hc_reduce

  interface hc_reduce_scatter
    subroutine reduce_scatter(comm, send, recv, op, counts, hints, stat, errmsg) &
        bind(c, name="hc_f_reduce_scatter")
      import
      integer(c_int), intent(in) :: op
      integer(c_int), intent(in), optional :: counts(:)
      include "blocking.inc"
    end subroutine reduce_scatter

    subroutine start_reduce_scatter(comm, send, recv, op, request, counts, hints, stat, errmsg) &
        bind(c, name="hc_f_start_reduce_scatter")
      import
      integer(c_int), intent(in) :: op
      integer(c_int), intent(in), optional :: counts(:)
      include "starting.inc"
    end subroutine start_reduce_scatter
  end interface hc_reduce_scatter

  interface hc_scan
    subroutine scan(comm, send, recv, op, hints, stat, errmsg) bind(c, name="hc_f_scan")
      import
      integer(c_int), intent(in) :: op
      include "blocking.inc"
    end subroutine scan

    subroutine start_scan(comm, send, recv, op, request, hints, stat, errmsg) &
        bind(c, name="hc_f_start_scan")
      import
      integer(c_int), intent(in) :: op
      include "starting.inc"
    end subroutine start_scan
  end interface hc_scan

  interface hc_exscan
    subroutine exscan(comm, send, recv, op, hints, stat, errmsg) bind(c, name="hc_f_exscan")
      import
      integer(c_int), intent(in) :: op
      include "blocking.inc"
    end subroutine exscan

    subroutine start_exscan(comm, send, recv, op, request, hints, stat, errmsg) &
        bind(c, name="hc_f_start_exscan")
      import
      integer(c_int), intent(in) :: op
      include "starting.inc"
    end subroutine start_exscan
  end interface hc_exscan

  interface hc_gather
    subroutine gather(comm, send, recv, root, counts, offsets, hints, stat, errmsg) &
        bind(c, name="hc_f_gather")
      import
      integer(c_int), intent(in) :: root
      integer(c_int), intent(in), optional :: counts(:), offsets(:)
      include "blocking.inc"
    end subroutine gather

    subroutine start_gather(comm, send, recv, root, request, counts, offsets, hints, stat, errmsg) &
        bind(c, name="hc_f_start_gather")
      import
      integer(c_int), intent(in) :: root
      integer(c_int), intent(in), optional :: counts(:), offsets(:)
      include "starting.inc"
    end subroutine start_gather
  end interface hc_gather

  interface hc_scatter
    subroutine scatter(comm, send, recv, root, counts, offsets, hints, stat, errmsg) &
        bind(c, name="hc_f_scatter")
      import
      integer(c_int), intent(in) :: root
      integer(c_int), intent(in), optional :: counts(:), offsets(:)
      include "blocking.inc"
    end subroutine scatter

    subroutine start_scatter(comm, send, recv, root, request, counts, offsets, hints, stat, &
        errmsg) bind(c, name="hc_f_start_scatter")
      import
      integer(c_int), intent(in) :: root
      integer(c_int), intent(in), optional :: counts(:), offsets(:)
      include "starting.inc"
    end subroutine start_scatter
  end interface hc_scatter

  interface hc_allgather
    subroutine allgather(comm, send, recv, counts, offsets, hints, stat, errmsg) &
        bind(c, name="hc_f_allgather")
      import
      integer(c_int), intent(in), optional :: counts(:), offsets(:)
      include "blocking.inc"
    end subroutine allgather

    subroutine start_allgather(comm, send, recv, request, counts, offsets, hints, stat, errmsg) &
        bind(c, name="hc_f_start_allgather")
      import
      integer(c_int), intent(in), optional :: counts(:), offsets(:)
      include "starting.inc"
    end subroutine start_allgather
  end interface hc_allgather

  interface hc_alltoall
    subroutine alltoall(comm, send, recv, send_counts, recv_counts, send_offsets, recv_offsets, &
        hints, stat, errmsg) bind(c, name="hc_f_alltoall")
      import
      integer(c_int), intent(in), optional :: send_counts(:), recv_counts(:)
      integer(c_int), intent(in), optional :: send_offsets(:), recv_offsets(:)
      include "blocking.inc"
    end subroutine alltoall

    subroutine start_alltoall(comm, send, recv, request, send_counts, recv_counts, send_offsets, &
        recv_offsets, hints, stat, errmsg) bind(c, name="hc_f_start_alltoall")
      import
      integer(c_int), intent(in), optional :: send_counts(:), recv_counts(:)
      integer(c_int), intent(in), optional :: send_offsets(:), recv_offsets(:)
      include "starting.inc"
    end subroutine start_alltoall
  end interface hc_alltoall
end module halocline_collectives
