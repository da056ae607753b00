"""Collectives and messages on arrays.

What is only read may be anything that NumPy makes an array of. What is written must be a
C-contiguous array; without `out`, a new one is returned, or a scalar for a scalar.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike

from halocline._buffers import (
    Array,
    Buffer,
    c_type,
    find,
    from_numpy,
    require_shape,
    shared,
    writes,
)
from halocline._c import NULL, C, ffi, lib, per_axis
from halocline._errors import UnsupportedError
from halocline._family import Family
from halocline._plan import Op, Options, c_op, is_planning, move, nothing

Counts: TypeAlias = ArrayLike
"""For each rank, a number of rows: entries along the array's first axis."""
Result: TypeAlias = Callable[[], Any]

ANY_SOURCE: int = lib.HC_ANY_SOURCE
ANY_TAG: int = lib.HC_ANY_TAG
NO_RANK: int = lib.HC_NO_RANK


class Envelope(NamedTuple):
    """What a receive or probe found."""

    source: int
    tag: int
    nbytes: int


def source_of(array: Array, options: Options) -> Buffer:
    buffer = find(array)
    if buffer and buffer.packed and not buffer.address % buffer.dtype.alignment:
        return buffer
    if is_planning(options) or (buffer and buffer.on_device):
        raise ValueError(
            "a plan or a device reads the array itself, so it must be a C-contiguous, aligned array"
        )
    return from_numpy(np.array(buffer.numpy() if buffer else array, order="C"))


def packed(buffer: Buffer, what: str) -> Buffer:
    if not buffer.packed:
        raise ValueError(f"{what} is not C-contiguous; a Fortran-ordered array's .T is")
    return buffer


def target_for(send: Buffer, out: Array, shape: tuple[int, ...]) -> tuple[Buffer, Result]:
    if out is not None:
        buffer = packed(shared(out, "out", send.dtype), "out")
        require_shape(buffer.shape, shape, "out")
        return buffer, lambda: out
    if send.on_device:
        raise TypeError("a device array needs `out`, an array for the result")
    made = np.zeros(shape, send.dtype)
    return from_numpy(made), lambda: made if shape else made[()]


def unused(like: Buffer) -> Buffer:
    return Buffer(None, 0, (0,), (0,), like.dtype)


class Collectives:
    """The half of Comm that moves data."""

    _family: Family
    _handle: C
    rank: int
    size: int

    @property
    def has_device(self) -> bool:
        """Whether its calls take device arrays."""
        return bool(lib.hc_comm_has_device(self._handle))

    def _admit(self, buffer: Buffer) -> Buffer:
        if buffer.on_device and not self.has_device:
            raise UnsupportedError(
                "the array is on a GPU, but the communicator is not; make one with with_cuda()"
            )
        return buffer

    def _move(
        self, function: C, args: tuple[object, ...], options: Options, result: Result, op: C = None
    ) -> Any:
        """Buffers among the arguments stand for their pointers."""
        buffers = [self._admit(arg) for arg in args if type(arg) is Buffer]
        args = (self._handle, *[arg.pointer if type(arg) is Buffer else arg for arg in args])
        return move(
            self._family, function, args, options, result, buffers, op, op[1] if op else NULL
        )

    def _counts(self, counts: Counts, shape: tuple[int, ...]) -> tuple[C, list[int]]:
        """In elements for C, and in rows."""
        rows = per_axis(np.asarray(counts).tolist(), self.size, "counts")
        if not shape or min(rows) < 0:
            raise ValueError(
                "counts must not be negative, and need an array with at least one axis"
            )
        return ffi.new("int64_t[]", [n * math.prod(shape[1:]) for n in rows]), rows

    def barrier(self, **options: Unpack[Options]) -> None:
        """Completes on no rank before all have started it."""
        self._move(lib.hc_barrier, (), options, nothing)

    @writes("data")
    def bcast(self, data: Array, root: int = 0, **options: Unpack[Options]) -> Array:
        """Overwrites data with the root's, and returns it."""
        buffer = packed(shared(data, "data"), "data")
        args = (buffer, buffer.size, c_type(buffer.dtype), root)
        return self._move(lib.hc_bcast, args, options, lambda: data)

    @writes("out")
    def gather(
        self, send: Array, root: int = 0, out: Array = None, **options: Unpack[Options]
    ) -> Any:
        """The root gets all ranks' arrays, stacked along a new first axis; the others get None."""
        mine = source_of(send, options)
        to, result = self._on_root(root, mine, out, (self.size, *mine.shape))
        args = (mine, to, mine.size, c_type(mine.dtype), root)
        return self._move(lib.hc_gather, args, options, result)

    def _on_root(
        self, root: int, send: Buffer, out: Array, shape: tuple[int, ...]
    ) -> tuple[Buffer, Result]:
        return target_for(send, out, shape) if self.rank == root else (unused(send), nothing)

    @writes("out")
    def allgather(self, send: Array, out: Array = None, **options: Unpack[Options]) -> Any:
        """All ranks' arrays, stacked along a new first axis."""
        mine = source_of(send, options)
        to, result = target_for(mine, out, (self.size, *mine.shape))
        return self._move(
            lib.hc_allgather, (mine, to, mine.size, c_type(mine.dtype)), options, result
        )

    def _joined(self, mine: Buffer, counts: Counts) -> tuple[C, tuple[int, ...]]:
        elements, rows = self._counts(counts, mine.shape)
        require_shape(mine.shape, (rows[self.rank], *mine.shape[1:]), "this rank's part")
        return elements, (sum(rows), *mine.shape[1:])

    @writes("out")
    def gatherv(
        self,
        send: Array,
        counts: Counts,
        root: int = 0,
        out: Array = None,
        **options: Unpack[Options],
    ) -> Any:
        """The root gets all ranks' rows, one after another. Only the root needs counts."""
        mine = source_of(send, options)
        elements, shape = self._joined(mine, counts) if self.rank == root else (NULL, ())
        to, result = self._on_root(root, mine, out, shape)
        args = (mine, mine.size, to, elements, NULL, c_type(mine.dtype), root)
        return self._move(lib.hc_gatherv, args, options, result)

    @writes("out")
    def allgatherv(
        self, send: Array, counts: Counts, out: Array = None, **options: Unpack[Options]
    ) -> Any:
        """All ranks' rows, one after another."""
        mine = source_of(send, options)
        elements, shape = self._joined(mine, counts)
        to, result = target_for(mine, out, shape)
        args = (mine, to, elements, NULL, c_type(mine.dtype))
        return self._move(lib.hc_allgatherv, args, options, result)

    def _dealt(
        self, root: int, send: Array, to: Buffer, shape: tuple[int, ...], options: Options
    ) -> Buffer:
        if self.rank != root:
            return unused(to)
        whole = source_of(send, options)
        if whole.dtype != to.dtype:
            raise TypeError(f"send has dtype {whole.dtype}, but out has {to.dtype}")
        require_shape(whole.shape, shape, "send")
        return whole

    @writes("out")
    def scatter(self, send: Array, out: Array, root: int = 0, **options: Unpack[Options]) -> Array:
        """Rank r gets the root's send[r] in out."""
        to = packed(shared(out, "out"), "out")
        whole = self._dealt(root, send, to, (self.size, *to.shape), options)
        args = (whole, to, to.size, c_type(to.dtype), root)
        return self._move(lib.hc_scatter, args, options, lambda: out)

    @writes("out")
    def scatterv(
        self, send: Array, counts: Counts, out: Array, root: int = 0, **options: Unpack[Options]
    ) -> Array:
        """Each rank gets its rows of the root's send in out. Only the root needs counts."""
        to = packed(shared(out, "out"), "out")
        elements, shape = self._joined(to, counts) if self.rank == root else (NULL, ())
        whole = self._dealt(root, send, to, shape, options)
        args = (whole, elements, NULL, to, to.size, c_type(to.dtype), root)
        return self._move(lib.hc_scatterv, args, options, lambda: out)

    @writes("out")
    def alltoall(self, send: Array, out: Array = None, **options: Unpack[Options]) -> Any:
        """send[r] goes to rank r, and entry r of the result comes from there."""
        mine = source_of(send, options)
        require_shape(mine.shape, (self.size, *mine.shape[1:]), "send")
        to, result = target_for(mine, out, mine.shape)
        args = (mine, to, mine.size // self.size, c_type(mine.dtype))
        return self._move(lib.hc_alltoall, args, options, result)

    @writes("out")
    def alltoallv(
        self,
        send: Array,
        send_counts: Counts,
        recv_counts: Counts,
        out: Array = None,
        **options: Unpack[Options],
    ) -> Any:
        """alltoall() with any number of rows for each rank."""
        mine = source_of(send, options)
        sent, rows = self._counts(send_counts, mine.shape)
        require_shape(mine.shape, (sum(rows), *mine.shape[1:]), "send")
        received, rows = self._counts(recv_counts, mine.shape)
        to, result = target_for(mine, out, (sum(rows), *mine.shape[1:]))
        args = (mine, sent, NULL, to, received, NULL, c_type(mine.dtype))
        return self._move(lib.hc_alltoallv, args, options, result)

    def _reduce(
        self, function: C, send: Array, op: Op, out: Array, options: Options, *root: int
    ) -> Any:
        mine = source_of(send, options)
        to, result = self._on_root(root[0] if root else self.rank, mine, out, mine.shape)
        how = c_op(self._family, op, mine.dtype)
        args = (mine, to, mine.size, c_type(mine.dtype), how[0], *root)
        return self._move(function, args, options, result, how)

    @writes("out")
    def reduce(
        self,
        send: Array,
        op: Op = "sum",
        root: int = 0,
        out: Array = None,
        **options: Unpack[Options],
    ) -> Any:
        """The root gets all ranks' arrays combined, element by element; the others get None."""
        return self._reduce(lib.hc_reduce, send, op, out, options, root)

    @writes("out")
    def allreduce(
        self, send: Array, op: Op = "sum", out: Array = None, **options: Unpack[Options]
    ) -> Any:
        """All ranks' arrays combined, element by element. out may be send."""
        return self._reduce(lib.hc_allreduce, send, op, out, options)

    @writes("out")
    def scan(
        self, send: Array, op: Op = "sum", out: Array = None, **options: Unpack[Options]
    ) -> Any:
        """Rank r gets the combination of ranks 0 to r."""
        return self._reduce(lib.hc_scan, send, op, out, options)

    @writes("out")
    def exscan(
        self, send: Array, op: Op = "sum", out: Array = None, **options: Unpack[Options]
    ) -> Any:
        """Rank r gets the combination of ranks 0 to r - 1. Rank 0 gets zeros, or out unchanged."""
        return self._reduce(lib.hc_exscan, send, op, out, options)

    @writes("out")
    def reduce_scatter(
        self,
        send: Array,
        counts: Counts,
        op: Op = "sum",
        out: Array = None,
        **options: Unpack[Options],
    ) -> Any:
        """Combines all ranks' arrays, and gives each rank its rows of the result."""
        mine = source_of(send, options)
        elements, rows = self._counts(counts, mine.shape)
        require_shape(mine.shape, (sum(rows), *mine.shape[1:]), "send")
        to, result = target_for(mine, out, (rows[self.rank], *mine.shape[1:]))
        how = c_op(self._family, op, mine.dtype)
        args = (mine, to, elements, c_type(mine.dtype), how[0])
        return self._move(lib.hc_reduce_scatter, args, options, result, how)

    def send(self, data: Array, dest: int, tag: int = 0, **options: Unpack[Options]) -> None:
        """Ends when data may be used again."""
        mine = source_of(data, options)
        self._move(lib.hc_send, (mine, mine.size, c_type(mine.dtype), dest, tag), options, nothing)

    @writes("out")
    def recv(
        self, out: Array, source: int = ANY_SOURCE, tag: int = ANY_TAG, **options: Unpack[Options]
    ) -> Envelope:
        """Receives a message into the start of out."""
        to = packed(shared(out, "out"), "out")
        found, result = envelope(to.dtype.itemsize)
        args = (to, to.size, c_type(to.dtype), source, tag, found)
        return cast(Envelope, self._move(lib.hc_recv, args, options, result))

    @writes("out")
    def sendrecv(
        self,
        send: Array,
        dest: int,
        out: Array,
        source: int,
        tag: int = 0,
        **options: Unpack[Options],
    ) -> Envelope:
        """A send and a receive at once, which cannot block each other."""
        mine = source_of(send, options)
        to = packed(shared(out, "out", mine.dtype), "out")
        found, result = envelope(to.dtype.itemsize)
        args = (mine, mine.size, dest, tag, to, to.size, source, tag, c_type(to.dtype), found)
        return cast(Envelope, self._move(lib.hc_sendrecv, args, options, result))

    def probe(
        self, source: int = ANY_SOURCE, tag: int = ANY_TAG, **options: Unpack[Options]
    ) -> Envelope:
        """Waits for a message that recv() would take, and leaves it in place."""
        found, result = envelope(1)
        args = (lib.HC_U8, source, tag, found)
        return cast(Envelope, self._move(lib.hc_probe, args, options, result))


def envelope(itemsize: int) -> tuple[C, Result]:
    found = ffi.new("hc_envelope *")
    return found, lambda: Envelope(found.source, found.tag, found.count * itemsize)
