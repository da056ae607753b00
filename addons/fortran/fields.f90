!> Fields, with their halos, reductions, copies and checkpoints. An array is exactly a patch and its
!> ghosts, with any lower bounds. A rank with one patch need not say which.
module halocline_fields
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_float, c_int, c_int64_t
  use halocline_types, only: hc_attribute, hc_box, hc_comm, hc_field, hc_ghost_box, hc_grid
  use halocline_types, only: hc_location, hc_plan, hc_request, hc_topo, hc_view
  implicit none (type, external)
  private
  public :: hc_field_new, hc_field_from_views, hc_field_allocate, hc_field_bind, hc_field_sync
  public :: hc_field_exchange, hc_halo_new, hc_field_verify, hc_field_inner_box
  public :: hc_field_outer_boxes, hc_field_unfilled_ghosts, hc_field_reduce, hc_field_locate
  public :: hc_field_project, hc_field_copy, hc_field_gather, hc_field_scatter, hc_checkpoint_write
  public :: hc_checkpoint_read, hc_checkpoint_topo, hc_field_pointer

  interface
    !> The field refers to the array until another is bound.
    subroutine hc_field_new(grid, array, field, ghost, ghost_lo, ghost_hi, nodal, name, &
        directions, vector, components_first, stat, errmsg) bind(c, name="hc_f_field_new")
      import
      type(*), intent(inout), target, asynchronous :: array(..)
      type(*), intent(in), optional :: components_first(..)
      include "field.inc"
    end subroutine hc_field_new

    !> With hc_view(array) for each of this rank's patches.
    subroutine hc_field_from_views(grid, views, field, ghost, ghost_lo, ghost_hi, nodal, name, &
        directions, vector, components_first, stat, errmsg) bind(c, name="hc_f_field_from_views")
      import
      type(hc_view), intent(in) :: views(:)
      type(*), intent(in), optional :: components_first(..)
      include "field.inc"
    end subroutine hc_field_from_views

    !> With zeroed arrays of the library's own, of the type of mold.
    subroutine hc_field_allocate(grid, mold, field, ghost, ghost_lo, ghost_hi, nodal, name, &
        directions, vector, ncomp, stat, errmsg) bind(c, name="hc_f_field_allocate")
      import
      type(*), intent(in) :: mold(..)
      integer(c_int), intent(in), optional :: ncomp
      include "field.inc"
    end subroutine hc_field_allocate

    !> Local. The array has the type, shape and strides of the one that it replaces.
    subroutine hc_field_bind(field, array, patch, stat, errmsg) bind(c, name="hc_f_field_bind")
      import
      type(hc_field), intent(in) :: field
      type(*), intent(inout), target, asynchronous :: array(..)
      integer(c_int), intent(in), optional :: patch
      include "report.inc"
    end subroutine hc_field_bind

    !> Fills the ghosts of the arrays that are bound.
    subroutine hc_field_sync(field, request, plan, hints, stat, errmsg) &
        bind(c, name="hc_f_field_sync")
      import
      type(hc_field), intent(in) :: field
      include "moving.inc"
    end subroutine hc_field_sync

    !> Binds the array and fills its ghosts.
    subroutine hc_field_exchange(field, array, request, hints, stat, errmsg) &
        bind(c, name="hc_f_field_exchange")
      import
      type(hc_field), intent(in) :: field
      type(*), intent(inout), target, asynchronous :: array(..)
      type(hc_request), intent(inout), optional :: request
      include "options.inc"
    end subroutine hc_field_exchange

    subroutine hc_halo_new(fields, plan, faces_only, hints, stat, errmsg) &
        bind(c, name="hc_f_halo_new")
      import
      type(hc_field), intent(in) :: fields(..)
      type(hc_plan), intent(out) :: plan
      type(*), intent(in), optional :: faces_only(..)
      include "options.inc"
    end subroutine hc_halo_new

    subroutine hc_field_verify(field, stat, errmsg) bind(c, name="hc_f_field_verify")
      import
      type(hc_field), intent(in) :: field
      include "report.inc"
    end subroutine hc_field_verify

    type(hc_box) function hc_field_inner_box(field, patch) bind(c, name="hc_f_field_inner_box")
      import
      type(hc_field), intent(in) :: field
      integer(c_int), intent(in), optional :: patch
    end function hc_field_inner_box

    !> There are at most two for each axis.
    subroutine hc_field_outer_boxes(field, boxes, count, patch, stat, errmsg) &
        bind(c, name="hc_f_field_outer_boxes")
      import
      type(hc_field), intent(in) :: field
      type(hc_box), intent(inout) :: boxes(:)
      integer(c_int), intent(out) :: count
      integer(c_int), intent(in), optional :: patch
      include "report.inc"
    end subroutine hc_field_outer_boxes

    subroutine hc_field_unfilled_ghosts(field, boxes, patch, faces_only, stat, errmsg) &
        bind(c, name="hc_f_field_unfilled_ghosts")
      import
      type(hc_field), intent(in) :: field
      type(hc_ghost_box), allocatable, intent(out) :: boxes(:)
      integer(c_int), intent(in), optional :: patch
      type(*), intent(in), optional :: faces_only(..)
      include "report.inc"
    end subroutine hc_field_unfilled_ghosts

    !> what is HC_REDUCE_SUM or its like. By default a scalar result is over all components.
    subroutine hc_field_reduce(field, what, result, other, all_components, keep, by_block, &
        request, plan, hints, stat, errmsg) bind(c, name="hc_f_field_reduce")
      import
      type(hc_field), intent(in) :: field
      integer(c_int), intent(in) :: what
      type(*), intent(inout), target, asynchronous :: result(..)
      type(hc_field), intent(in), optional :: other
      type(*), intent(in), optional :: all_components(..), keep(:), by_block(..)
      include "moving.inc"
    end subroutine hc_field_reduce

    !> The extreme of all components, and where it lies.
    subroutine hc_field_locate(field, what, result, location, hints, stat, errmsg) &
        bind(c, name="hc_f_field_locate")
      import
      type(hc_field), intent(in) :: field
      integer(c_int), intent(in) :: what
      type(*), intent(inout), target, asynchronous :: result(..)
      type(hc_location), intent(out) :: location
      include "options.inc"
    end subroutine hc_field_locate

    subroutine hc_field_project(field, what, keep, to, other, all_components, request, plan, &
        hints, stat, errmsg) bind(c, name="hc_f_field_project")
      import
      type(hc_field), intent(in) :: field, to
      integer(c_int), intent(in) :: what
      type(*), intent(in) :: keep(:)
      type(hc_field), intent(in), optional :: other
      type(*), intent(in), optional :: all_components(..)
      include "moving.inc"
    end subroutine hc_field_project

    subroutine hc_field_copy(to, from, request, plan, hints, stat, errmsg) &
        bind(c, name="hc_f_field_copy")
      import
      type(hc_field), intent(in) :: to, from
      include "moving.inc"
    end subroutine hc_field_copy

    !> By default all of block 1, on rank 0. The array has no ghosts, and any components first.
    subroutine hc_field_gather(field, array, root, box, request, plan, hints, stat, errmsg) &
        bind(c, name="hc_f_field_gather")
      import
      type(hc_field), intent(in) :: field
      type(*), intent(inout), target, asynchronous :: array(..)
      integer(c_int), intent(in), optional :: root
      type(hc_box), intent(in), optional :: box
      include "moving.inc"
    end subroutine hc_field_gather

    subroutine hc_field_scatter(field, array, root, box, hints, stat, errmsg) &
        bind(c, name="hc_f_field_scatter")
      import
      type(hc_field), intent(in) :: field
      type(*), intent(in), target :: array(..)
      integer(c_int), intent(in), optional :: root
      type(hc_box), intent(in), optional :: box
      include "options.inc"
    end subroutine hc_field_scatter

    subroutine hc_checkpoint_write(path, fields, attributes, names, coordinates, no_xdmf, hints, &
        stat, errmsg) bind(c, name="hc_f_checkpoint_write")
      import
      character(len=*, kind=c_char), intent(in) :: path
      type(hc_field), intent(in) :: fields(..)
      type(hc_attribute), intent(in), optional :: attributes(..)
      character(len=*, kind=c_char), intent(in), optional :: names(:)
      type(hc_field), intent(in), optional :: coordinates
      type(*), intent(in), optional :: no_xdmf(..)
      include "options.inc"
    end subroutine hc_checkpoint_write

    subroutine hc_checkpoint_read(path, fields, attributes, names, hints, stat, errmsg) &
        bind(c, name="hc_f_checkpoint_read")
      import
      character(len=*, kind=c_char), intent(in) :: path
      type(hc_field), intent(in) :: fields(..)
      type(hc_attribute), intent(in), optional :: attributes(..)
      character(len=*, kind=c_char), intent(in), optional :: names(:)
      include "options.inc"
    end subroutine hc_checkpoint_read

    !> The caller releases the topology.
    subroutine hc_checkpoint_topo(comm, path, topo, stat, errmsg) &
        bind(c, name="hc_f_checkpoint_topo")
      import
      type(hc_comm), intent(in) :: comm
      character(len=*, kind=c_char), intent(in) :: path
      type(hc_topo), intent(out) :: topo
      include "report.inc"
    end subroutine hc_checkpoint_topo
  end interface

  !> Points at an array from hc_field_allocate. Its bounds are the block's indices, after any axis
  !> of components.
  interface hc_field_pointer
    subroutine field_pointer(field, array, patch, stat, errmsg) bind(c, name="hc_f_field_pointer")
      import
      type(hc_field), intent(in) :: field
      real(c_double), intent(out), pointer :: array(..)
      integer(c_int), intent(in), optional :: patch
      include "report.inc"
    end subroutine field_pointer

    subroutine field_pointer_f32(field, array, patch, stat, errmsg) &
        bind(c, name="hc_f_field_pointer_f32")
      import
      type(hc_field), intent(in) :: field
      real(c_float), intent(out), pointer :: array(..)
      integer(c_int), intent(in), optional :: patch
      include "report.inc"
    end subroutine field_pointer_f32

    subroutine field_pointer_i32(field, array, patch, stat, errmsg) &
        bind(c, name="hc_f_field_pointer_i32")
      import
      type(hc_field), intent(in) :: field
      integer(c_int), intent(out), pointer :: array(..)
      integer(c_int), intent(in), optional :: patch
      include "report.inc"
    end subroutine field_pointer_i32

    subroutine field_pointer_i64(field, array, patch, stat, errmsg) &
        bind(c, name="hc_f_field_pointer_i64")
      import
      type(hc_field), intent(in) :: field
      integer(c_int64_t), intent(out), pointer :: array(..)
      integer(c_int), intent(in), optional :: patch
      include "report.inc"
    end subroutine field_pointer_i64

    subroutine field_pointer_c64(field, array, patch, stat, errmsg) &
        bind(c, name="hc_f_field_pointer_c64")
      import
      type(hc_field), intent(in) :: field
      complex(c_float), intent(out), pointer :: array(..)
      integer(c_int), intent(in), optional :: patch
      include "report.inc"
    end subroutine field_pointer_c64

    subroutine field_pointer_c128(field, array, patch, stat, errmsg) &
        bind(c, name="hc_f_field_pointer_c128")
      import
      type(hc_field), intent(in) :: field
      complex(c_double), intent(out), pointer :: array(..)
      integer(c_int), intent(in), optional :: patch
      include "report.inc"
    end subroutine field_pointer_c128
  end interface hc_field_pointer
end module halocline_fields
