! A first halo exchange: a periodic square of cells, shared by four threads.
program first
  use halocline
  implicit none (type, external)
  integer, parameter :: n = 64

  call hc_run_threads(4, simulate)

contains

  recursive subroutine simulate(comm)
    type(hc_comm), intent(in) :: comm
    type(hc_topo) :: topo
    type(hc_decomp) :: decomp
    type(hc_grid) :: grid
    type(hc_field) :: field
    type(hc_box) :: mine
    real, allocatable :: u(:, :)
    integer :: i, j

    call hc_topo_new(hc_block([n, n], periodic=.true.), topo)
    call hc_decomp_new(topo, decomp, nranks=hc_comm_size(comm))
    call hc_grid_new(comm, decomp, grid)
    mine = hc_grid_patch(grid)
    allocate (u(mine%lo(1) - 1:mine%hi(1) + 1, mine%lo(2) - 1:mine%hi(2) + 1), source=0.0)
    call hc_field_new(grid, u, field, ghost=1)
    do concurrent(i=mine%lo(1):mine%hi(1), j=mine%lo(2):mine%hi(2))
      u(i, j) = cell_number(i, j)
    end do
    call hc_field_exchange(field, u)

    do j = lbound(u, 2), ubound(u, 2)
      do i = lbound(u, 1), ubound(u, 1)
        if (u(i, j) /= cell_number(i, j)) error stop "a ghost is wrong"
      end do
    end do
    print "(a, i0, a)", "rank ", hc_comm_rank(comm), ": every ghost holds its cell"
    call hc_release(field)
    call hc_release(grid)
    call hc_release(decomp)
    call hc_release(topo)
  end subroutine simulate

  pure real function cell_number(i, j)
    integer, intent(in) :: i, j

    cell_number = real(1 + modulo(i - 1, n) + n*modulo(j - 1, n))
  end function cell_number
end program first
