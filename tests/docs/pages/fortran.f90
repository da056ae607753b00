! An MPI code on four ranks, each with a slab of the box. A cell holds its index along z.
program page
  use halocline
  use mpi_f08, only: MPI_COMM_WORLD, MPI_Comm_rank, MPI_Finalize, MPI_Init
  use, intrinsic :: iso_fortran_env, only: real64
  implicit none (type, external)
  integer, parameter :: nx = 6, ny = 6, nz = 24, ni = nx, nj = ny, nk = nz/4
  integer, parameter :: is = 1, ie = nx, js = 1, je = ny
  type :: patch
    real(real64) :: u(-1:ni + 2, -1:nj + 2, -1:nk + 2)
  end type patch
  type(patch), target :: patches(1)
  real(real64), target, asynchronous :: u(-1:ni + 2, -1:nj + 2, -1:nk + 2, 5)
  real(real64), target :: time
  type(hc_comm) :: comm
  type(hc_topo) :: topo
  type(hc_grid) :: grid
  type(hc_field) :: field, many
  type(hc_plan) :: halo
  type(hc_request) :: request
  type(hc_box) :: inner, outer(6)
  character(len=200) :: why
  integer :: rank, ks, ke, k, p, count, stat

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  ks = rank*nk + 1
  ke = ks + nk - 1
  u = 0
  do k = 1, nk
    u(1:ni, 1:nj, k, :) = ks + k - 1
  end do
  include "a-halo-in-an-existing-code.1"
  if (u(0, 1, nk + 1, 5) /= modulo(ke, nz) + 1) error stop "a ghost is wrong"

  include "which-array-a-call-uses.1"
  if (inner%lo(3) /= ks + 2 .or. count /= 6) error stop "the boxes are wrong"

  patches(1)%u = 1
  include "several-patches-several-fields.1"
  if (patches(1)%u(1, 3, 3) /= 2) error stop "the reverse sum is wrong"

  include "errors.1"
  if (stat /= HC_ERR_IO) error stop "a missing file was read"
  call MPI_Finalize()
end program page
