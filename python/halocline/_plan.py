"""Requests and plans: the non-blocking and persistent forms of every call that moves data."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, Literal, ParamSpec, Self, TypeAlias, TypedDict, TypeVar, Unpack
from typing import get_args as words_of

import numpy as np
from numpy.typing import ArrayLike, NDArray

from halocline._buffers import Buffer, DType
from halocline._c import NULL, C, Hints, c_info, constant, ffi, lib, word_of
from halocline._family import Family, Flight

P = ParamSpec("P")
T = TypeVar("T")

OpName: TypeAlias = Literal[
    "sum", "min", "max", "prod", "land", "lor", "lxor", "band", "bor", "bxor",
    "minloc", "maxloc", "sum_exact",
]  # fmt: skip
Op: TypeAlias = OpName | Callable[[NDArray[Any], NDArray[Any]], ArrayLike]
"""A name, or an associative function of two flat arrays, of which the first is the lower ranks'."""
OP_NAMES = words_of(OpName)


class Options(TypedDict, total=False):
    """The keywords that every call that moves data takes."""

    hints: Hints
    stream: Any
    """A CuPy or PyTorch stream, or a cudaStream_t as an integer."""


class Request(Generic[T]):
    """An operation in flight, from start(). As a context manager, it waits at the block's end."""

    _flight: Flight | None = None
    _result: Callable[[], T]
    _failure: BaseException | None = None

    def _finish(self, step: Callable[[Flight], object]) -> bool:
        if self._failure:
            raise self._failure
        if flight := self._flight:
            try:
                step(flight)
            except BaseException as error:
                self._failure = None if flight.request[0] else error
                raise
            finally:
                self._flight = flight if flight.request[0] else None
        return not self._flight

    def wait(self) -> T:
        """Completes the operation, and gives what the blocking call would have."""
        self._finish(Flight.wait)
        return self._result()

    def test(self) -> bool:
        """Advances all that is in flight, and tells whether wait() would return at once."""
        return self._finish(Flight.test)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: object, *_: object) -> None:
        if not raised:
            self.wait()
        elif self._flight:  # the other ranks may never do their part
            self._flight.family.chores.append(self._flight.drift)
            self._flight = None
            self._failure = RuntimeError("the request was given up after an exception")

    def __del__(self) -> None:
        if self._flight and self._flight.request[0]:
            self._flight.family.chores.append(self._flight.drift)
            message = "a halocline request was dropped without wait(); it ends at an unknown time"
            warnings.warn(message, RuntimeWarning, stacklevel=2)


class Plan(Generic[T]):
    """A data movement that is set up once and run many times, from plan() or Halo."""

    _family: Family
    _handle: C
    _keep: object
    _result: Callable[[], T]
    _on_device: Callable[[], Sequence[Buffer]] | None = None

    def run(self, **options: Unpack[Options]) -> T:
        """Runs it, on every rank that built it."""
        if options or self._on_device:
            if is_planning(options):
                raise TypeError("this is a plan already")
            buffers = self._on_device() if self._on_device else ()
            args = (self._handle,)
            return move(self._family, lib.hc_plan_run, args, options, self._result, buffers, self)
        self._family.call(lib.hc_plan_run, self._handle, NULL)
        return self._result()

    def traffic(self) -> dict[str, Any]:
        """What one run moves on this rank."""
        return as_dict(self._family.ask(lib.hc_plan_traffic, self._handle))

    def stats(self) -> dict[str, Any]:
        """What its runs have done on this rank."""
        return as_dict(self._family.ask(lib.hc_plan_stats, self._handle))


def start(operation: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Request[T]:
    """Starts a call that moves data, as in start(u.sync) or start(comm.allreduce, x)."""
    request: Request[T] = Request()
    operation(*args, **kwargs, _into=request)  # type: ignore[arg-type]
    return request


def plan(operation: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Plan[T]:
    """Sets up a call that moves data, to be run many times on the same arrays."""
    made: Plan[T] = Plan()
    operation(*args, **kwargs, _into=made)  # type: ignore[arg-type]
    return made


def wait_all(requests: Iterable[Request[T]]) -> list[T]:
    """Completes them all, and gives their results."""
    return [request.wait() for request in list(requests)]


def is_planning(options: Options) -> bool:
    return isinstance(options.get("_into"), Plan)


def nothing() -> None:
    pass


def c_stream(stream: Any, buffers: Sequence[Buffer]) -> C:
    if stream is None:
        stream = next((buffer.stream() for buffer in buffers if buffer.on_device), None)
    return ffi.cast("void *", getattr(stream, "ptr", getattr(stream, "cuda_stream", stream)) or 0)


def move(
    family: Family,
    function: C,
    args: tuple[object, ...],
    options: Options,
    result: Callable[[], T],
    buffers: Sequence[Buffer] = (),
    keep: object = None,
    user_op: C = NULL,
) -> T:
    """Calls a function whose last argument is hc_opts, in the form that the options ask for. All
    that is passed here stays alive for as long as the library may use it."""
    if not options and not user_op and not any(buffer.on_device for buffer in buffers):
        family.call(function, *args, NULL)
        return result()
    for key in options.keys() - {"hints", "stream", "_into"}:
        raise TypeError(f"unexpected keyword argument {key!r}")
    info = c_info(options.get("hints"))
    stream = c_stream(options.get("stream"), buffers)
    opts = ffi.new("hc_opts *", {"info": info, "stream": stream, "user_op": user_op})
    into: Any = options.get("_into")
    if into is None:
        family.call(function, *args, opts)
        return result()
    into._result, keep = result, (args, result, buffers, keep, user_op, info)
    if isinstance(into, Plan):
        opts.plan = out = ffi.new("hc_plan **")
        family.call(function, *args, opts)
        into._family, into._keep = family, keep
        into._handle = family.own(out[0], lib.hc_plan_release)
        if any(buffer.on_device for buffer in buffers):
            into._on_device = lambda: buffers
    else:
        into._flight = flight = Flight(family, keep)
        opts.request = flight.request
        try:
            family.call(function, *args, opts)
        finally:
            flight.land()
    return None  # type: ignore[return-value] # start() and plan() do not look


def c_op(family: Family, op: Op, dtype: DType) -> tuple[int, C, C]:
    """The hc_op, its hc_user_op and the callback to which that points."""
    if not callable(op):
        if dtype.kind == "b" and op in ("sum", "sum_exact"):
            raise TypeError('booleans have no sum; use "lor" or "land", or convert them to int')
        return constant("HC_", op, OP_NAMES), NULL, NULL

    def combine(first: C, second: C, count: int, _context: C) -> None:
        a, b = (
            np.frombuffer(ffi.buffer(p, count * dtype.itemsize), dtype) for p in (first, second)
        )
        b[...] = op(a.copy(), b.copy())  # the function may keep its arguments

    callback = family.callback("void (*)(const void *, void *, int64_t, void *)", combine)
    return lib.HC_USER, ffi.new("hc_user_op *", {"combine": callback}), callback


def as_dict(figures: C) -> dict[str, Any]:
    """A struct of numbers, in which arrays go by route or by stage."""
    named = {name: getattr(figures, name) for name, _ in ffi.typeof(figures).fields}
    for name, values in named.items():
        if isinstance(values, ffi.CData):
            kind = "route" if name.endswith("by_route") else "stage"
            prefix = f"HC_{kind.upper()}_"
            named[name] = {word_of(f"hc_{kind}", prefix, i): x for i, x in enumerate(values)}
    return named
