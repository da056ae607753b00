# shellcheck shell=bash
# Installs the build under the scratch folder, which is the scaffold's home.
set -e
cmake --install "$BUILD" --prefix "$HOME/.local" >/dev/null
cc() { env "$CC" "$@"; }
mpicc() { env "$MPICC" "$@"; }
mpiexec() { env "$MPIEXEC" "$@"; }
