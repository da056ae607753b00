! As in "timeout=60,shared_memory=false".
character(len=*, kind=c_char), intent(in), optional :: hints
include "report.inc"
