# shellcheck shell=bash disable=SC1091
[[ -n $FC ]] || exit 77
source "$ROOT/tests/docs/pages/installed.sh"
gfortran() { env "$FC" "$@"; }
ln -s "$ROOT/examples" .
PKG_CONFIG_PATH=$HOME/.local/lib/pkgconfig source fortran.1
./a.out

configure fortran.2 Fortran first.f90
cmake --build build-fortran.2
