"""The memory of NumPy, CuPy, PyTorch and other arrays, found without copying it."""

import ctypes
import functools
import inspect
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from halocline._c import C, ffi, lib

P = ParamSpec("P")
T = TypeVar("T")

Array: TypeAlias = Any
"""An ndarray, or any object with the buffer protocol, __cuda_array_interface__ or __dlpack__."""
DType: TypeAlias = np.dtype[Any]

NUMBERS = ("f64", "f32", "c128", "c64", "i64", "i32", "i16", "i8", "u64", "u32", "u16", "u8")
TYPES: dict[DType, int] = {
    np.dtype(f"{name[0]}{int(name[1:]) // 8}"): getattr(lib, f"HC_{name.upper()}")
    for name in NUMBERS
} | {
    np.dtype([("value", "f8"), ("index", "i8")]): lib.HC_F64_LOC,
    np.dtype([("value", "f4"), ("index", "i4")]): lib.HC_F32_LOC,
    np.dtype([("value", "i8"), ("index", "i8")]): lib.HC_I64_LOC,
    np.dtype([("value", "i4"), ("index", "i4")]): lib.HC_I32_LOC,
    np.dtype(bool): lib.HC_U8,
}


def c_type(dtype: DType) -> int:
    """Records and whatever else C cannot compute with travel as bytes."""
    if dtype in TYPES:
        return TYPES[dtype]
    if dtype.hasobject or not dtype.itemsize or dtype.subdtype:
        raise TypeError(f"elements of dtype {dtype} are not plain data, and cannot be sent")
    if not dtype.isnative:
        raise TypeError(
            f"the dtype {dtype} is not in this machine's byte order; "
            "convert the array with a = a.astype(a.dtype.newbyteorder('='))"
        )
    return int(lib.HC_OPAQUE_BASE + dtype.itemsize)


def dtype_of(code: int) -> DType:
    known = [dtype for dtype, value in TYPES.items() if value == code]
    return known[0] if known else np.dtype((np.void, code - lib.HC_OPAQUE_BASE))


def packed_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[a + 1 :]) for a in range(len(shape)))


@dataclass(slots=True)
class Buffer:
    """Strided memory, which lives as long as its owner."""

    owner: Any
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    dtype: DType
    writable: bool = True
    on_device: bool = False

    @property
    def pointer(self) -> C:
        return ffi.cast("void *", self.address)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def packed(self) -> bool:
        if isinstance(self.owner, np.ndarray):
            return self.owner.flags.c_contiguous
        wanted = packed_strides(self.shape, self.dtype.itemsize)
        steps = zip(self.shape, self.strides, wanted, strict=True)
        return not self.size or all(n == 1 or a == b for n, a, b in steps)

    def stream(self) -> int | None:
        """The stream on which the owner says that its work is now ordered."""
        stream: int | None = getattr(self.owner, "__cuda_array_interface__", {}).get("stream")
        return stream

    def export(self, protocol: str) -> Any:
        layout = {"shape": self.shape, "strides": self.strides, "typestr": self.dtype.str}
        interface = layout | {"data": (self.address, False), "version": 3}
        return SimpleNamespace(owner=self.owner, **{protocol: interface})

    def numpy(self) -> NDArray[Any]:
        if isinstance(self.owner, np.ndarray):
            return self.owner
        return np.asarray(self.export("__array_interface__")).view(self.dtype)


# ---- The protocols ----

DL_HOST, DL_DEVICE = (1, 3), (2, 13)  # CPU and pinned; CUDA and managed
DL_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
DL_READ_ONLY = 1
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def from_dlpack(array: Array) -> Buffer:
    """The capsule is kept unconsumed, so that its own destructor gives the memory back."""
    try:
        capsule = array.__dlpack__(max_version=(1, 0), copy=False)
    except TypeError:
        capsule = array.__dlpack__()
    if "dltensor_versioned" in repr(capsule):
        address = capsule_pointer(capsule, b"dltensor_versioned")
        managed = ffi.cast("DLManagedTensorVersioned *", address)
        tensor, writable = managed.tensor, not managed.flags & DL_READ_ONLY
    else:
        tensor, writable = ffi.cast("DLTensor *", capsule_pointer(capsule, b"dltensor")), True
    if tensor.device_type not in DL_HOST + DL_DEVICE:
        raise TypeError(f"the array is on DLPack device {tensor.device_type}, not the host or CUDA")
    if tensor.code not in DL_KINDS or tensor.lanes != 1 or tensor.bits % 8:
        raise TypeError("the array's element type has no NumPy dtype")
    dtype = np.dtype(f"{DL_KINDS[tensor.code]}{tensor.bits // 8}")
    shape = tuple(tensor.shape[a] for a in range(tensor.ndim))
    strides = packed_strides(shape, dtype.itemsize)
    if tensor.strides:
        strides = tuple(tensor.strides[a] * dtype.itemsize for a in range(tensor.ndim))
    address = int(ffi.cast("uintptr_t", tensor.data)) + tensor.byte_offset
    return Buffer(
        capsule, address, shape, strides, dtype, writable, tensor.device_type in DL_DEVICE
    )


def from_cuda(array: Array, interface: dict[str, Any]) -> Buffer:
    if interface.get("mask") is not None:
        raise TypeError("the array has a mask, which would not travel with it")
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    strides = tuple(interface.get("strides") or packed_strides(shape, dtype.itemsize))
    address, read_only = interface["data"]
    return Buffer(array, address, shape, strides, dtype, not read_only, on_device=True)


def from_numpy(array: NDArray[Any]) -> Buffer:
    if type(array) is not np.ndarray and hasattr(array, "mask"):
        raise TypeError("the array has a mask, which would not travel with it; pass its .data")
    flags = array.flags
    if flags.c_contiguous:  # several times as fast as the general way
        address = int(ffi.cast("uintptr_t", ffi.from_buffer(array)))
    else:
        address = array.__array_interface__["data"][0]
    return Buffer(array, address, array.shape, array.strides, array.dtype, flags.writeable)


def find(array: Array) -> Buffer | None:
    """None for what has no memory to share, such as a list or a number."""
    if isinstance(array, np.ndarray):
        return from_numpy(array)
    if isinstance(array, np.generic | float | int):
        return None
    if interface := getattr(array, "__cuda_array_interface__", None):
        return from_cuda(array, interface)
    try:
        view = memoryview(array)
    except TypeError:
        return from_dlpack(array) if hasattr(array, "__dlpack__") else None
    return from_numpy(np.asarray(view))


def shared(array: Array, what: str, dtype: DType | None = None) -> Buffer:
    """The memory of an array that Halocline is to write, or an exception. Never a copy."""
    if array is TEMPORARY:
        raise ValueError(
            f"{what} is a temporary array, such as a copy, which nothing else refers to, so what "
            "is written to it would be lost; pass the array itself, or give this one a name"
        )
    buffer = find(array)
    if not buffer:
        raise TypeError(
            f"{what} must be an array, since it is written in place; "
            f"this {type(array).__name__} would have to be copied"
        )
    if not buffer.writable:
        raise ValueError(f"{what} is read-only")
    c_type(buffer.dtype)
    if dtype is not None and buffer.dtype != dtype:
        raise TypeError(f"{what} has dtype {buffer.dtype}, but must have {dtype}")
    if buffer.address % buffer.dtype.alignment:
        raise ValueError(f"{what} is not aligned for {buffer.dtype}")
    return buffer


def require_shape(shape: tuple[int, ...], wanted: tuple[int, ...], what: str) -> None:
    if shape != wanted:
        raise ValueError(f"{what} has shape {shape}, but must have {wanted}")


# ---- Temporaries ----

TEMPORARY = object()


def is_temporary(holder: list[Any]) -> bool:
    """Whether the list has the only way to its item's memory. Counts two references: the list's
    and the argument of getrefcount(). Any doubt raises the count, and so gives False."""
    if sys.getrefcount(holder[0]) > 2:
        return False
    if isinstance(holder[0], list):
        items = holder[0]
        return any(
            sys.getrefcount(items[i]) == 2 and holds_its_memory_alone(items[i])
            for i in range(len(items))
        )
    return holds_its_memory_alone(holder[0])


def holds_its_memory_alone(array: Array) -> bool:
    if not isinstance(array, np.ndarray):
        return False
    if array.base is None:
        return bool(array.flags.owndata)
    return sys.getrefcount(array.base) == 2 and holds_its_memory_alone(array.base)


def writes(parameter: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Replaces that argument by TEMPORARY if the caller could never see it again."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        at = list(inspect.signature(function).parameters).index(parameter)

        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            if at < len(args):
                holder, before, after = [args[at]], args[:at], args[at + 1 :]
                del args
                args = (*before, TEMPORARY if is_temporary(holder) else holder[0], *after)
            elif parameter in kwargs:
                holder = [kwargs.pop(parameter)]
                kwargs[parameter] = TEMPORARY if is_temporary(holder) else holder[0]
            return function(*args, **kwargs)

        return checked

    return decorate
