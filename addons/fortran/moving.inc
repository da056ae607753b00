! With request the call returns at once; with plan it moves nothing, and gives a plan to run.
type(hc_request), intent(inout), optional :: request
type(hc_plan), intent(out), optional :: plan
include "options.inc"
