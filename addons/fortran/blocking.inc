type(hc_comm), intent(in) :: comm
type(*), intent(in), target :: send(..)
type(*), intent(inout), target :: recv(..)
include "options.inc"
