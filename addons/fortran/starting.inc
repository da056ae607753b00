! send is only read. Its intent keeps out expressions, whose value would be gone by then.
type(hc_comm), intent(in) :: comm
type(*), intent(inout), target, asynchronous :: send(..), recv(..)
type(hc_request), intent(inout) :: request
include "options.inc"
