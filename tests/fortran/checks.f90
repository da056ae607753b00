module checks
  use halocline, only: HC_ERR_ARGUMENT
  implicit none (type, external)
  private
  public :: check, check_refused

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: what

    if (.not. holds) error stop "FAILED: "//what
  end subroutine check

  subroutine check_refused(stat, errmsg, words)
    integer, intent(in) :: stat
    character(len=*), intent(in) :: errmsg, words

    call check(stat == HC_ERR_ARGUMENT, "not refused: "//words)
    call check(index(errmsg, words) > 0, "'"//words//"' is not in: "//trim(errmsg))
  end subroutine check_refused
end module checks
