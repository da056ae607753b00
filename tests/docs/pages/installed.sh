# shellcheck shell=bash
# Installs the build under the scratch folder, which is the scaffold's home.
set -e
cmake --install "$BUILD" --prefix "$HOME/.local" >/dev/null
cc() { env "$CC" "$@"; }
mpicc() { env "$MPICC" "$@"; }
mpiexec() { env "$MPIEXEC" "$@"; }

# configure BLOCK LANGUAGE EXAMPLE OPTION...: a project of the program "solver" and that block.
configure() {
  mkdir "project-$1"
  {
    echo "cmake_minimum_required(VERSION 3.22)"
    echo "project(Solver $2)"
    echo "add_executable(solver \"$ROOT/examples/$3\")"
    cat "$1"
  } >"project-$1/CMakeLists.txt"
  cmake -S "project-$1" -B "build-$1" -DCMAKE_PREFIX_PATH="$HOME/.local" "${@:4}" >/dev/null
}
