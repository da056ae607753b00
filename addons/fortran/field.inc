type(hc_grid), intent(in) :: grid
type(hc_field), intent(out) :: field
integer(c_int), intent(in), optional :: ghost, ghost_lo(:), ghost_hi(:), directions(:)
type(*), intent(in), optional :: nodal(..)
character(len=*, kind=c_char), intent(in), optional :: name, vector
include "report.inc"
