#!/usr/bin/env bash
# misuse.sh COMPILER MODULES LIBRARY: what must not compile, and what must stop the program.
# shellcheck source=../support/shell.sh
source "$(dirname "$0")/../support/shell.sh"
compile=("$1" -std=f2018 -I "$2")
library=$3

# Each call that keeps or writes an array, with ARRAY in its place.
calls=(
  'call hc_field_new(grid, ARRAY, field)' 'call hc_field_bind(field, ARRAY)'
  'call hc_field_exchange(field, ARRAY)' 'call hc_field_from_views(grid, [hc_view(ARRAY)], field)'
  'call hc_field_gather(field, ARRAY)' 'call hc_field_reduce(field, 0, ARRAY)'
  'call hc_checkpoint_read("f", field, hc_attribute("a", ARRAY))'
  'call hc_bcast(comm, ARRAY, 0)' 'call hc_recv(comm, ARRAY, 0, 0)'
  'call hc_send(comm, ARRAY, 0, 0, request)' 'call hc_allreduce(comm, v, ARRAY, 0)'
  'call hc_allreduce(comm, ARRAY, v, 0, request)' 'call hc_alltoall(comm, ARRAY, v, request)'
  'call hc_allreduce_in_place(comm, ARRAY, 0)'
)

write_source() {
  cat <<EOF
subroutine misuse(comm, grid, field, request, u, v, given)
  use halocline
  type(hc_comm) :: comm
  type(hc_grid) :: grid
  type(hc_field) :: field
  type(hc_request) :: request
  real :: u(2, 2), v(2, 2)
  real, intent(in) :: given(2, 2)
  real, parameter :: constant(2, 2) = 0
$(printf '  %s\n' "${calls[@]//ARRAY/$1}")
end subroutine
EOF
} >misuse.f90

write_source 'u(:, 2:1:-1)'
run 0 "${compile[@]}" -fsyntax-only misuse.f90
for array in '(u)' '2*u' 'transpose(u)' 'u([2, 1], :)' given constant; do
  write_source "$array"
  run 1 "${compile[@]}" -fsyntax-only -fmax-errors=0 misuse.f90
  for i in "${!calls[@]}"; do
    grep -q "^misuse.f90:$((i + 10)):" output || fail "${calls[i]//ARRAY/$array} compiles"
  done
done

cat >stop.f90 <<'EOF'
use halocline
procedure(hc_rank_body) :: body
print *, "written before"
call hc_run_threads(3, body)
print *, "written after"
end

recursive subroutine body(comm)
  use halocline
  type(hc_comm), intent(in) :: comm
  real :: u(4)
  call hc_bcast(comm, u(::2), 0)
end subroutine
EOF
run 0 "${compile[@]}" -fno-backtrace stop.f90 -o stop "$library" -Wl,-rpath,"$(dirname "$library")"
run 1 ./stop
said "written before" "hc_bcast: data is not contiguous"
! grep -q "written after" output || fail "the program went on"

run 0 ldd stop
! grep -E 'lib(mpi|hdf5)' output || fail "the module needs these"
