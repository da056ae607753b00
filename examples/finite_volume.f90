! A finite-volume solver as many are written: the Euler equations in a channel, with MUSCL slopes
! and Rusanov fluxes, on its own MPI decomposition. It runs twice, with its hand-written exchange
! and with Halocline in its place, and the results are the same bits.
!
!   mpiexec -n 4 example-finite_volume_fortran
module channel
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi
  implicit none
  private
  public :: ni, nj, nk, cart, dims, coords, periodic, decompose, solve

  integer, parameter :: ni = 12, nj = 10, nk = 8, steps = 10 ! cells a rank
  real(real64), parameter :: gamma = 1.4_real64, dt_by_dx = 0.05_real64
  logical, parameter :: periodic(3) = [.true., .false., .true.]
  integer :: cart, dims(3) = 0, coords(3)

  abstract interface
    subroutine exchanger(u)
      import
      real(real64), intent(inout) :: u(-1:ni + 2, -1:nj + 2, -1:nk + 2, 5)
    end subroutine exchanger
  end interface

contains

  subroutine decompose()
    integer :: nranks, rank, ierr

    call MPI_Comm_size(MPI_COMM_WORLD, nranks, ierr)
    call MPI_Dims_create(nranks, 3, dims, ierr)
    call MPI_Cart_create(MPI_COMM_WORLD, 3, dims, periodic, .true., cart, ierr)
    call MPI_Comm_rank(cart, rank, ierr)
    call MPI_Cart_coords(cart, rank, 3, coords, ierr)
  end subroutine decompose

  subroutine solve(u, exchange)
    real(real64), intent(out) :: u(-1:ni + 2, -1:nj + 2, -1:nk + 2, 5)
    procedure(exchanger) :: exchange
    integer :: step

    call start(u)
    do step = 1, steps
      call exchange(u)
      call reflect_at_walls(u)
      call advance(u)
    end do
  end subroutine solve

  ! Density, momentum and energy of a slanted wave that drifts through the channel.
  subroutine start(u)
    real(real64), intent(out) :: u(-1:ni + 2, -1:nj + 2, -1:nk + 2, 5)
    real(real64), parameter :: drift(3) = [0.5_real64, 0.1_real64, -0.3_real64]
    real(real64) :: x(3), rho
    integer :: i, j, k

    u = 1
    do concurrent(i=1:ni, j=1:nj, k=1:nk)
      x = real(coords*[ni, nj, nk] + [i, j, k], real64)/(dims*[ni, nj, nk])
      rho = 1 + 0.3_real64*sin(8*atan(1.0_real64)*(x(1) + 0.7_real64*x(2) + x(3)))
      u(i, j, k, :) = [rho, rho*drift, rho/(gamma - 1) + rho*sum(drift**2)/2]
    end do
  end subroutine start

  subroutine reflect_at_walls(u)
    real(real64), intent(inout) :: u(-1:ni + 2, -1:nj + 2, -1:nk + 2, 5)
    integer, parameter :: mirror(5) = [1, 1, -1, 1, 1]
    integer :: m

    do m = 1, 5
      if (coords(2) == 0) u(:, -1:0, :, m) = mirror(m)*u(:, 2:1:-1, :, m)
      if (coords(2) == dims(2) - 1) u(:, nj + 1:, :, m) = mirror(m)*u(:, nj:nj - 1:-1, :, m)
    end do
  end subroutine reflect_at_walls

  subroutine advance(u)
    real(real64), intent(inout) :: u(-1:ni + 2, -1:nj + 2, -1:nk + 2, 5)
    real(real64) :: outflow(ni, nj, nk, 5)
    integer :: i, j, k

    do concurrent(i=1:ni, j=1:nj, k=1:nk)
      outflow(i, j, k, :) = net_flux(u(i - 2:i + 2, j, k, :), 1) &
                            + net_flux(u(i, j - 2:j + 2, k, :), 2) &
                            + net_flux(u(i, j, k - 2:k + 2, :), 3)
    end do
    u(1:ni, 1:nj, 1:nk, :) = u(1:ni, 1:nj, 1:nk, :) - dt_by_dx*outflow
  end subroutine advance

  pure function net_flux(line, axis)
    real(real64), intent(in) :: line(-2:, :)
    integer, intent(in) :: axis
    real(real64) :: net_flux(5), slope(-1:1, 5)

    slope = minmod(line(-1:1, :) - line(-2:0, :), line(0:2, :) - line(-1:1, :))
    net_flux = rusanov(line(0, :) + slope(0, :)/2, line(1, :) - slope(1, :)/2, axis) &
               - rusanov(line(-1, :) + slope(-1, :)/2, line(0, :) - slope(0, :)/2, axis)
  end function net_flux

  elemental real(real64) function minmod(a, b)
    real(real64), intent(in) :: a, b

    minmod = merge(sign(min(abs(a), abs(b)), a), 0.0_real64, a*b > 0)
  end function minmod

  pure function rusanov(left, right, axis)
    real(real64), intent(in) :: left(5), right(5)
    integer, intent(in) :: axis
    real(real64) :: rusanov(5), fluxes(5, 2), speeds(2)

    call flux(left, axis, fluxes(:, 1), speeds(1))
    call flux(right, axis, fluxes(:, 2), speeds(2))
    rusanov = (sum(fluxes, 2) - maxval(speeds)*(right - left))/2
  end function rusanov

  pure subroutine flux(q, axis, f, speed)
    real(real64), intent(in) :: q(5)
    integer, intent(in) :: axis
    real(real64), intent(out) :: f(5), speed
    real(real64) :: p, v

    p = (gamma - 1)*(q(5) - sum(q(2:4)**2)/(2*q(1)))
    v = q(1 + axis)/q(1)
    f = v*q
    f(1 + axis) = f(1 + axis) + p
    f(5) = f(5) + v*p
    speed = abs(v) + sqrt(gamma*p/q(1))
  end subroutine flux
end module channel

! ---- Before: the exchange by hand, axis after axis, so that the later ones carry the corners. ----

module by_hand
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi
  use channel, only: ni, nj, nk, cart
  implicit none
  private
  public :: exchange_by_hand

contains

  subroutine exchange_by_hand(u)
    real(real64), intent(inout) :: u(-1:ni + 2, -1:nj + 2, -1:nk + 2, 5)
    integer :: low, high, ierr

    call MPI_Cart_shift(cart, 0, 1, low, high, ierr)
    call shift(u(ni - 1:ni, :, :, :), high, u(-1:0, :, :, :), low)
    call shift(u(1:2, :, :, :), low, u(ni + 1:, :, :, :), high)
    call MPI_Cart_shift(cart, 1, 1, low, high, ierr)
    call shift(u(:, nj - 1:nj, :, :), high, u(:, -1:0, :, :), low)
    call shift(u(:, 1:2, :, :), low, u(:, nj + 1:, :, :), high)
    call MPI_Cart_shift(cart, 2, 1, low, high, ierr)
    call shift(u(:, :, nk - 1:nk, :), high, u(:, :, -1:0, :), low)
    call shift(u(:, :, 1:2, :), low, u(:, :, nk + 1:, :), high)
  end subroutine exchange_by_hand

  subroutine shift(cells, dest, ghosts, source)
    real(real64), intent(in) :: cells(:, :, :, :)
    real(real64), intent(inout) :: ghosts(:, :, :, :)
    integer, intent(in) :: dest, source
    real(real64) :: outgoing(size(cells)), incoming(size(cells))
    integer :: ierr

    outgoing = reshape(cells, shape(outgoing))
    call MPI_Sendrecv(outgoing, size(outgoing), MPI_DOUBLE_PRECISION, dest, 0, incoming, &
                      size(incoming), MPI_DOUBLE_PRECISION, source, 0, cart, &
                      MPI_STATUS_IGNORE, ierr)
    if (source /= MPI_PROC_NULL) ghosts = reshape(incoming, shape(ghosts))
  end subroutine shift
end module by_hand

! ---- After: describe once what the program already has, and the exchange is one call. ----

module by_halocline
  use, intrinsic :: iso_fortran_env, only: real64
  use halocline
  use channel, only: ni, nj, nk, cart, dims, coords, periodic
  implicit none
  private
  public :: adopt, exchange_by_halocline

  type(hc_field) :: field

contains

  subroutine adopt(u)
    real(real64), intent(inout) :: u(-1:ni + 2, -1:nj + 2, -1:nk + 2, 5)
    integer, parameter :: cells(3) = [ni, nj, nk]
    type(hc_comm) :: comm
    type(hc_topo) :: topo
    type(hc_grid) :: grid

    call hc_comm_from_mpi(cart, comm)
    call hc_topo_new(hc_block(dims*cells, periodic), topo)
    call hc_grid_from_patches(comm, topo, hc_box(coords*cells + 1, (coords + 1)*cells), grid)
    call hc_field_new(grid, u, field, ghost=2)
    call hc_release(grid) ! the field keeps these three alive
    call hc_release(topo)
    call hc_release(comm)
  end subroutine adopt

  subroutine exchange_by_halocline(u)
    real(real64), intent(inout) :: u(-1:ni + 2, -1:nj + 2, -1:nk + 2, 5)

    call hc_field_exchange(field, u)
  end subroutine exchange_by_halocline
end module by_halocline

program finite_volume
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use mpi
  use channel, only: ni, nj, nk, cart, dims, coords, decompose, solve
  use by_hand, only: exchange_by_hand
  use by_halocline, only: adopt, exchange_by_halocline
  implicit none
  real(real64), dimension(-1:ni + 2, -1:nj + 2, -1:nk + 2, 5), save :: before, after
  integer :: mine, differ, ierr

  call MPI_Init(ierr)
  call decompose()
  call solve(before, exchange_by_hand)
  call adopt(after)
  call solve(after, exchange_by_halocline)

  ! The bits are compared, and a density that is not positive, or not a number, counts too.
  mine = count(transfer(before, [0_int64]) /= transfer(after, [0_int64])) &
         + count(.not. after(:, :, :, 1) > 0)
  call MPI_Allreduce(mine, differ, 1, MPI_INTEGER, MPI_SUM, cart, ierr)
  if (all(coords == 0)) print "(i0, 2(' x ', i0), ' ranks: ', i0, ' values differ')", dims, differ
  call MPI_Finalize(ierr)
  if (differ /= 0) error stop 1
end program finite_volume
