"""declare.py COMPILER INCLUDE OUTPUT: writes the public headers' declarations as a cffi module.

Every function, struct and constant that the package uses comes from here, so none can drift.
"""

import re
import subprocess
import sys
from pathlib import Path

import cffi

# MPI_Comm is a pointer or an int; _mpi.py calls with whichever this MPI has.
FOREIGN = """
typedef void *MPI_Comm;
int PMPI_Init(int *, char ***);
typedef struct { const char *file; void *base; const char *symbol; void *address; } Dl_info;
int dladdr(const void *, Dl_info *);

typedef struct {
  void *data;
  int32_t device_type, device_id, ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} DLTensor;
typedef struct {
  uint32_t major, minor;
  void *manager, *deleter;
  uint64_t flags;
  DLTensor tensor;
} DLManagedTensorVersioned;
"""


def in_order(folder: Path) -> str:
    """All headers, each after those that it includes, and without any #include."""
    seen: set[str] = set()

    def text_of(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        return re.sub(
            r"^#include <(?:halocline/(.*)|.*)>",
            lambda match: text_of(match[1]) if match[1] else "",
            (folder / name).read_text(encoding="utf-8"),
            flags=re.MULTILINE,
        )

    return "\n".join(text_of(header.name) for header in sorted(folder.glob("*.h")))


def main(compiler: str, include: str, output: str) -> None:
    text = subprocess.run(
        [compiler, "-E", "-P", "-D__attribute__(x)=", "-x", "c", "-"],
        input=in_order(Path(include) / "halocline") + "\nenum { MAX_DIM = HC_MAX_DIM };",
        stdout=subprocess.PIPE,
        encoding="utf-8",
        check=True,
    ).stdout
    text = re.sub(r"^\s*#pragma.*", "", text, flags=re.MULTILINE)
    text = re.sub(r"^static inline.*?^}", "", text, flags=re.MULTILINE | re.DOTALL)
    ffi = cffi.FFI()
    ffi.cdef(FOREIGN + text)
    ffi.set_source("halocline._ffi", None)
    ffi.emit_python_code(output)
    Path(output).touch()


if __name__ == "__main__":
    main(*sys.argv[1:])
