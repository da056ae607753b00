! Reductions, copies and checkpoints of the plane of halos.f90.
module results
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use halocline
  use checks, only: check, check_refused
  use halos, only: ni, nj, slabs, exact
  implicit none (type, external)
  private
  public :: test_results, test_checkpoints

contains

  subroutine test_results(comm)
    type(hc_comm), intent(in) :: comm
    real(real64), target :: u(-1:ni + 2, -1:nj + 2, 3)
    type(hc_grid) :: grid
    type(hc_field) :: field

    grid = slabs(comm)
    u = exact(comm)
    call hc_field_new(grid, u, field, ghost=2)
    call reductions(grid, field, whole_plane(nj*hc_comm_size(comm)))
    call copies(comm, field, whole_plane(nj*hc_comm_size(comm)))
    call hc_release(field)
    call hc_release(grid)
  end subroutine test_results

  pure function whole_plane(rows) result(plane)
    integer, intent(in) :: rows
    real(real64) :: plane(3, ni, rows)
    integer :: i, j, m

    do concurrent(m=1:3, i=1:ni, j=1:rows)
      plane(m, i, j) = 10000*m + 100*j + i
    end do
  end function whole_plane

  subroutine reductions(grid, field, plane)
    type(hc_grid), intent(in) :: grid
    type(hc_field), intent(in) :: field
    real(real64), intent(in) :: plane(:, :, :)
    real(real64), asynchronous :: one, each(3), rows(3, size(plane, 3))
    integer, target :: ones(ni, nj)
    integer(int64) :: cells(1)
    real :: narrow
    type(hc_field) :: counted
    type(hc_location) :: at
    type(hc_request) :: request
    character(len=300) :: why
    integer :: stat

    call hc_field_reduce(field, HC_REDUCE_SUM, each, request=request)
    call hc_wait(request)
    call check(all(each == sum(sum(plane, 3), 2)), "a sum for each component")
    call hc_field_reduce(field, HC_REDUCE_DOT, one, other=field)
    call check(one == sum(plane**2), "a dot product")
    call hc_field_reduce(field, HC_REDUCE_MIN, rows, keep=[.false., .true.])
    call check(all(rows == minval(plane, 2)), "a profile")
    call hc_field_locate(field, HC_REDUCE_MAX, one, at)
    call check(one == maxval(plane) .and. at%block == 1, "an extreme")
    call check(all([at%component, at%index(:2)] == maxloc(plane)), "its place")
    ones = 1
    call hc_field_new(grid, ones, counted)
    call hc_field_reduce(counted, HC_REDUCE_SUM, cells, by_block=.true.)
    call check(3*cells(1) == size(plane), "a sum of integers")

    call hc_field_reduce(counted, HC_REDUCE_SUM, one, stat=stat, errmsg=why)
    call check_refused(stat, why, "result must be integer(int64)")
    call hc_field_reduce(field, HC_REDUCE_NORM2, narrow, stat=stat, errmsg=why)
    call check_refused(stat, why, "result must be real(real64)")
    call hc_field_reduce(field, HC_REDUCE_SUM, each(:2), stat=stat, errmsg=why)
    call check_refused(stat, why, "result has 2 elements, but needs 3")
    call hc_release(counted)
  end subroutine reductions

  ! A field on one block, all of which the last rank has.
  subroutine make_lone_field(comm, topo, array, field)
    type(hc_comm), intent(in) :: comm
    type(hc_topo), intent(inout) :: topo
    real(real64), intent(inout), target :: array(..)
    type(hc_field), intent(out) :: field
    type(hc_box) :: boxes(1)
    type(hc_grid) :: grid

    boxes = hc_topo_box(topo, 1)
    call hc_grid_from_patches(comm, topo, pack(boxes, is_last(comm)), grid)
    call hc_field_new(grid, array, field, components_first=.true.)
    call hc_release(grid)
    call hc_release(topo)
  end subroutine make_lone_field

  logical function is_last(comm)
    type(hc_comm), intent(in) :: comm

    is_last = hc_comm_rank(comm) == hc_comm_size(comm) - 1
  end function is_last

  subroutine copies(comm, field, plane)
    type(hc_comm), intent(in) :: comm
    type(hc_field), intent(in) :: field
    real(real64), intent(in) :: plane(:, :, :)
    real(real64), target :: got(3, ni, size(plane, 3)), corner(3, 2, 1), columns(3, ni)
    real(real64) :: transposed(ni, size(plane, 3), 3)
    type(hc_topo) :: topo
    type(hc_field) :: lone
    character(len=300) :: why
    integer :: stat

    call hc_field_gather(field, got)
    if (hc_comm_rank(comm) == 0) call check(all(got == plane), "gather")
    call hc_field_gather(field, corner, HC_EVERY_RANK, hc_box([4, 2], [5, 2]))
    call check(all(corner == plane(:, 4:5, 2:2)), "a box on every rank")
    call hc_field_gather(field, transposed, stat=stat, errmsg=why)
    call check_refused(stat, why, "with components first")

    call hc_field_scatter(field, -plane)
    call hc_topo_new(hc_block([ni, size(plane, 3)]), topo)
    call make_lone_field(comm, topo, got, lone)
    call hc_field_copy(lone, field)
    if (is_last(comm)) call check(all(got == -plane), "scatter, and a copy")
    call hc_release(lone)
    call hc_topo_new(hc_block([ni]), topo)
    call make_lone_field(comm, topo, columns, lone)
    call hc_field_project(field, HC_REDUCE_SUM, [.true., .false.], lone)
    if (is_last(comm)) call check(all(columns == -sum(plane, 3)), "a projection")
    call hc_release(lone)
  end subroutine copies

  ! Written from slabs with components last, and read on one rank with components first.
  subroutine test_checkpoints(comm, path)
    type(hc_comm), intent(in) :: comm
    character(len=*), intent(in) :: path
    real(real64), target :: u(-1:ni + 2, -1:nj + 2, 3), time
    real(real64), allocatable, target :: got(:, :, :)
    integer, target :: steps(2)
    character(len=12), target :: title
    type(hc_topo) :: topo
    type(hc_grid) :: grid
    type(hc_field) :: field
    character(len=300) :: why
    integer :: stat, unit

    grid = slabs(comm)
    u = exact(comm)
    time = 0.75_real64
    steps = [3, 4]
    title = "a channel"
    call hc_field_new(grid, u, field, ghost=2, name="state")
    call hc_checkpoint_write(path, field, no_xdmf=.true., attributes=[hc_attribute("time", time), &
                             hc_attribute("steps", steps), hc_attribute("title", title)])
    call hc_release(field)
    call hc_release(grid)

    time = 0
    steps = 0
    title = repeat("x", len(title))
    allocate (got(3, ni, nj*hc_comm_size(comm)))
    call hc_checkpoint_topo(comm, path, topo)
    call make_lone_field(comm, topo, got, field)
    call hc_checkpoint_read(path, field, [hc_attribute("time", time), &
                            hc_attribute("steps", steps), hc_attribute("title", title)], &
                            names=["state  "])
    call check(time == 0.75 .and. all(steps == [3, 4]) .and. title == "a channel", "attributes")
    if (is_last(comm)) call check(all(got == whole_plane(size(got, 3))), "a checkpoint")
    if (hc_comm_rank(comm) == 0) then
      open (newunit=unit, file=path, action="readwrite", status="old")
      close (unit, status="delete")
    end if
    call hc_checkpoint_read(path, field, stat=stat, errmsg=why)
    call check(stat == HC_ERR_IO, "a missing file")
    call hc_release(field)
  end subroutine test_checkpoints
end module results
