# shellcheck shell=bash disable=SC1091
source "$ROOT/tests/docs/pages/installed.sh"
ln -s "$ROOT/examples" .
source using-it-with-pkg-config.1
mpiexec -n 2 ./a.out

configure using-it-from-cmake.1 C adopt_mpi.c
cmake --build build-using-it-from-cmake.1
# The tests of the installation build such a project too.
configure using-it-from-cmake.2 C first.c -DFETCHCONTENT_SOURCE_DIR_HALOCLINE="$ROOT" \
  -DHALOCLINE_{MPI,HDF5,CGNS,CUDA,FORTRAN}=OFF
