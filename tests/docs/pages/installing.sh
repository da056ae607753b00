# shellcheck shell=bash disable=SC1091
source "$ROOT/tests/docs/pages/installed.sh"
ln -s "$ROOT/examples" .
source using-it-with-pkg-config.1
mpiexec -n 2 ./a.out

# configure BLOCK OPTION...: a project with the program "solver", and then that block.
configure() {
  mkdir "project-$1"
  {
    echo 'cmake_minimum_required(VERSION 3.22)'
    echo 'project(Solver C)'
    echo "add_executable(solver \"$ROOT/examples/adopt_mpi.c\")"
    cat "$1"
  } >"project-$1/CMakeLists.txt"
  cmake -S "project-$1" -B "build-$1" "${@:2}" >/dev/null
}
configure using-it-from-cmake.1 -DCMAKE_PREFIX_PATH="$HOME/.local"
cmake --build build-using-it-from-cmake.1
# The tests of the installation build such a project too.
configure using-it-from-cmake.2 -DFETCHCONTENT_SOURCE_DIR_HALOCLINE="$ROOT" \
  -DHALOCLINE_{MPI,HDF5,CGNS,CUDA,FORTRAN}=OFF
