"""The bridge to mpi4py. Two MPIs in one process crash, so their libraries are compared first."""

import sys
from typing import Any

from halocline._c import C, addon, check, ffi, library_file, text
from halocline._errors import UnsupportedError


def file_of(function: C) -> str:
    found = ffi.new("Dl_info *")
    ffi.dlopen(None).dladdr(function, found)
    return text(found.file)


def matching_addon(mpi: Any) -> C:
    """Looking a symbol up in a library finds it in the MPI that this library links."""
    ours, theirs = addon("mpi").PMPI_Init, ffi.dlopen(mpi.__file__).PMPI_Init
    if ours != theirs:
        raise UnsupportedError(
            f"mpi4py uses {mpi.get_vendor()[0]} ({file_of(theirs)}), but halocline was built with "
            f"another MPI ({file_of(ours)}); build it again with mpi4py's: pip install "
            "--force-reinstall --no-cache-dir -C cmake.define.MPI_C_COMPILER=/path/to/mpicc "
            "and Halocline's source"
        )
    return addon("mpi")


def before_opening(backend: str) -> None:
    """Makes sure that a back end by name does not start one MPI beside another."""
    mpi = sys.modules.get("mpi4py.MPI")
    in_process = "serial" in backend.lower() or "threads" in backend.lower()
    if mpi and not in_process and library_file("halocline-mpi"):
        matching_addon(mpi)


def adopt(comm: Any, info: C, out: C) -> None:
    mpi = sys.modules.get("mpi4py.MPI")
    if not mpi or not isinstance(comm, mpi.Comm):
        raise TypeError(f"{comm!r} is neither a back end's name nor an mpi4py communicator")
    handle = "uint32_t" if mpi._sizeof(mpi.Comm) == 4 else "uintptr_t"
    signature = f"hc_status (*)({handle}, const hc_info *, hc_comm **)"
    from_mpi = ffi.cast(signature, matching_addon(mpi).hc_comm_from_mpi)
    check(from_mpi(ffi.cast(handle, mpi._handleof(comm)), info, out))
