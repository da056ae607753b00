"""A communicator's relatives and all that is built on them, which one thread at a time may use.

The garbage collector runs on any thread, at any moment. So every call holds the family's lock, and
a release that cannot have it at once is left to the family's next call.
"""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, TypeVar

from halocline._c import NULL, C, failure, ffi, lib
from halocline._errors import Error

T = TypeVar("T")


class Family:
    def __init__(self, comm: C) -> None:
        self.lock = threading.RLock()
        self.busy = False
        self.chores: deque[Callable[[], object]] = deque()
        self.flights: set[Flight] = set()
        self.raised: BaseException | None = None  # by a callback, for the call to raise
        # MPI may have been started for one thread only.
        in_process = ffi.string(lib.hc_comm_backend(comm)) in (b"serial", b"threads")
        self.thread = None if in_process else threading.get_ident()
        # Entering Python is enough to run its signal handlers, whose exception ends the wait.
        self.interrupt = self.callback("hc_interrupt_check", lambda _: bool(self.raised), True)
        lib.hc_comm_set_interrupt(comm, self.interrupt, NULL)

    def callback(self, signature: str, function: Callable[..., Any], error: Any = None) -> C:
        def keep(_kind: object, exception: BaseException, traceback: Any) -> None:
            self.raised = self.raised or exception.with_traceback(traceback)

        return ffi.callback(signature, function, error, keep)

    def call(self, function: C, *args: object) -> None:
        """Calls a function that returns a status."""
        self.run(partial(function, *args))

    def run(self, bound: Callable[[], int]) -> None:
        """call() with the arguments bound beforehand. Every halo pays for each step here."""
        self.lock.acquire()
        if self.busy:
            self.lock.release()
            raise RuntimeError("a callback must not call Halocline")
        try:
            self.busy = True
            if self.chores:
                self.do_chores()
            status = bound()
            if self.raised:
                raised, self.raised = self.raised, None
                raise raised
            if status:
                raise failure(status)
        finally:
            self.busy = False
            self.lock.release()

    def ask(self, function: C, *args: object) -> C:
        """Calls a function that cannot fail, and gives its result."""
        result: list[C] = []
        self.call(lambda: result.append(function(*args)))
        return result[0]

    def do_chores(self) -> None:
        for _ in range(len(self.chores)):
            self.chores.popleft()()

    def release(self, function: C, pointer: C) -> None:
        if self.thread in (None, threading.get_ident()) and self.lock.acquire(blocking=False):
            try:
                if not self.busy:
                    function(pointer)
                    return
            finally:
                self.lock.release()
        self.chores.append(partial(function, pointer))

    def own(self, pointer: C, release: C) -> C:
        return ffi.gc(pointer, partial(self.release, release))

    def make(self, kind: str, release: C, constructor: C, *args: object) -> C:
        out = ffi.new(f"{kind} **")
        self.call(constructor, *args, out)
        return self.own(out[0], release) if out[0] else None

    def together(self, prepare: Callable[[], T], constructor: C, *bad_args: object) -> T:
        """Prepares the arguments of a collective constructor. If that fails on this rank, it calls
        the constructor with bad ones, so that the other ranks fail too, instead of waiting."""
        try:
            return prepare()
        except Exception:
            self.ask(constructor, *bad_args)
            raise

    def settle(self) -> None:
        """Waits for all that is in flight."""
        while self.flights:
            next(iter(self.flights)).wait()

    def abandon(self) -> None:
        """Ends all that is in flight, once no other rank is left to touch it."""
        for flight in list(self.flights):
            self.raised = Error("the run has failed")
            lib.hc_wait_all(1, flight.request)
            flight.land()
        self.raised = None


class Flight:
    """A request of the C library's, and the memory that it uses."""

    airborne: ClassVar[set["Flight"]] = set()  # so that a whole dropped family keeps its memory

    def __init__(self, family: Family, keep: object) -> None:
        self.family = family
        self.keep = [keep]
        self.request = ffi.new("hc_request **")
        family.flights.add(self)
        self.airborne.add(self)

    def land(self) -> None:
        """Lets go of the memory if the request has been consumed, or was never started."""
        if not self.request[0]:
            self.family.flights.discard(self)
            self.airborne.discard(self)

    def wait(self) -> None:
        try:
            self.family.call(lib.hc_wait_all, 1, self.request)
        finally:
            self.land()

    def test(self) -> bool:
        try:
            self.family.call(lib.hc_test, self.request, ffi.new("bool *"))
        finally:
            self.land()
        return not self.request[0]

    def drift(self) -> None:
        """The chore that sees a dropped request to its end."""
        if status := lib.hc_test(self.request, ffi.new("bool *")):
            self.family.raised = self.family.raised or failure(status)
        self.land()
        if self.request[0]:
            self.family.chores.append(self.drift)
