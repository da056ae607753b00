!> Topologies, decompositions and grids. A list may also be given as a scalar.
module halocline_geometry
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int
  use halocline_types, only: hc_block, hc_box, hc_comm, hc_decomp, hc_grid, hc_link
  use halocline_types, only: hc_topo
  implicit none (type, external)
  private
  public :: hc_topo_new, hc_gallery_new, hc_topo_nblocks, hc_topo_box, hc_decomp_new
  public :: hc_decomp_npatches, hc_decomp_patch, hc_grid_new, hc_grid_from_patches
  public :: hc_grid_block_comm, hc_grid_npatches, hc_grid_patch

  interface
    subroutine hc_topo_new(blocks, topo, links, stat, errmsg) bind(c, name="hc_f_topo_new")
      import
      type(hc_block), intent(in) :: blocks(..)
      type(hc_topo), intent(out) :: topo
      type(hc_link), intent(in), optional :: links(..)
      include "report.inc"
    end subroutine hc_topo_new

    subroutine hc_gallery_new(name, topo, size, stat, errmsg) bind(c, name="hc_f_gallery_new")
      import
      character(len=*, kind=c_char), intent(in) :: name
      type(hc_topo), intent(out) :: topo
      integer(c_int), intent(in), optional :: size
      include "report.inc"
    end subroutine hc_gallery_new

    integer(c_int) function hc_topo_nblocks(topo) bind(c, name="hc_f_topo_nblocks")
      import
      type(hc_topo), intent(in) :: topo
    end function hc_topo_nblocks

    !> All cells of a block.
    type(hc_box) function hc_topo_box(topo, block) bind(c, name="hc_f_topo_box")
      import
      type(hc_topo), intent(in) :: topo
      integer(c_int), intent(in) :: block
    end function hc_topo_box

    subroutine hc_decomp_new(topo, decomp, nranks, cuts, patches, placement, patch_costs, stat, &
        errmsg) bind(c, name="hc_f_decomp_new")
      import
      type(hc_topo), intent(in) :: topo
      type(hc_decomp), intent(out) :: decomp
      integer(c_int), intent(in), optional :: nranks, cuts(:), placement
      type(hc_box), intent(in), optional :: patches(:)
      real(c_double), intent(in), optional :: patch_costs(:)
      include "report.inc"
    end subroutine hc_decomp_new

    integer(c_int) function hc_decomp_npatches(decomp) bind(c, name="hc_f_decomp_npatches")
      import
      type(hc_decomp), intent(in) :: decomp
    end function hc_decomp_npatches

    type(hc_box) function hc_decomp_patch(decomp, patch) bind(c, name="hc_f_decomp_patch")
      import
      type(hc_decomp), intent(in) :: decomp
      integer(c_int), intent(in) :: patch
    end function hc_decomp_patch

    subroutine hc_grid_new(comm, decomp, grid, stat, errmsg) bind(c, name="hc_f_grid_new")
      import
      type(hc_comm), intent(in) :: comm
      type(hc_decomp), intent(in) :: decomp
      type(hc_grid), intent(out) :: grid
      include "report.inc"
    end subroutine hc_grid_new

    !> Each rank gives only its own patches.
    subroutine hc_grid_from_patches(comm, topo, patches, grid, stat, errmsg) &
        bind(c, name="hc_f_grid_from_patches")
      import
      type(hc_comm), intent(in) :: comm
      type(hc_topo), intent(in) :: topo
      type(hc_box), intent(in) :: patches(..)
      type(hc_grid), intent(out) :: grid
      include "report.inc"
    end subroutine hc_grid_from_patches

    subroutine hc_grid_block_comm(grid, blocks, relative, stat, errmsg) &
        bind(c, name="hc_f_grid_block_comm")
      import
      type(hc_grid), intent(in) :: grid
      integer(c_int), intent(in) :: blocks(:)
      type(hc_comm), intent(out) :: relative
      include "report.inc"
    end subroutine hc_grid_block_comm

    integer(c_int) function hc_grid_npatches(grid) bind(c, name="hc_f_grid_npatches")
      import
      type(hc_grid), intent(in) :: grid
    end function hc_grid_npatches

    type(hc_box) function hc_grid_patch(grid, patch) bind(c, name="hc_f_grid_patch")
      import
      type(hc_grid), intent(in) :: grid
      integer(c_int), intent(in), optional :: patch
    end function hc_grid_patch
  end interface
end module halocline_geometry
