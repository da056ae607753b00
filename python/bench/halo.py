"""Times a halo exchange through Python against the same in C, and against mpi4py with slices.

PYTHONPATH=build/test/python mpiexec -n 2 build/python/venv/bin/python python/bench/halo.py \\
    build/test/python/bench_loop.so
"""

import argparse
import ctypes
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

import halocline as hc
from halocline._c import ffi

Loop = Callable[[int], object]
TURN = 0.0015  # seconds


def repeated(step: Callable[[], object]) -> Loop:
    def loop(count: int) -> None:
        for _ in range(count):
            step()

    return loop


def by_hand(u: NDArray[Any], g: int, cart: MPI.Cartcomm) -> Callable[[], None]:
    """Axis after axis, so that corners arrive too. Slices, buffers and persistent requests are made
    once, contiguous faces travel in place, and an axis that is not cut is copied locally."""
    stages: list[tuple[Any, Any, Any]] = []
    for axis in range(3):
        faces = (np.s_[g : 2 * g], np.s_[-2 * g : -g], np.s_[-g:], np.s_[:g])
        views = [u[(np.s_[:],) * axis + (face,)] for face in faces]
        if cart.dims[axis] == 1:
            stages.append(([], [], list(zip(views[2:], views[:2], strict=True))))
            continue
        wire = [np.ascontiguousarray(view) for view in views]
        below, above = cart.Shift(axis, 1)
        requests = [cart.Recv_init(wire[2], above, 0), cart.Recv_init(wire[3], below, 1)]
        requests += [cart.Send_init(wire[0], below, 0), cart.Send_init(wire[1], above, 1)]
        packs = [(wire[i], views[i]) for i in (0, 1) if wire[i] is not views[i]]
        unpacks = [(views[i], wire[i]) for i in (2, 3) if wire[i] is not views[i]]
        stages.append((packs, requests, unpacks))

    def exchange() -> None:
        for packs, requests, unpacks in stages:
            for to, source in packs:
                to[...] = source
            if requests:
                MPI.Prequest.Startall(requests)
                MPI.Prequest.Waitall(requests)
            for to, source in unpacks:
                to[...] = source

    return exchange


def microseconds(comm: hc.Comm, loops: list[Loop], rounds: int) -> NDArray[Any]:
    """The loops take turns. Gives the slowest rank's time for a call, by loop and then turn."""

    def once(loop: Loop, count: int) -> float:
        loop(3)  # takes the caches back from the loop before
        comm.barrier()
        began = time.perf_counter()
        loop(count)
        return float(comm.allreduce(time.perf_counter() - began, "max")) / count

    counts = [1 + int(TURN / min(once(loop, 3), once(loop, 3))) for loop in loops]
    turns = [[once(*both) for both in zip(loops, counts, strict=True)] for _ in range(rounds)]
    return np.array(np.multiply(1e6, turns)).T


def case(comm: hc.Comm, c_loop: Any, n: int, g: int, cut: int, rounds: int) -> str:
    cuts = [comm.size if axis == cut else 1 for axis in range(3)]
    topology = hc.Topology.box([n * pieces for pieces in cuts], periodic=True)
    mine = np.random.default_rng(comm.rank).random((n + 2 * g,) * 3)
    theirs = mine.copy()
    u = hc.Grid(comm, hc.Decomposition(topology, cuts=cuts)).field(mine, ghost=g)
    pointer = ctypes.c_void_p(int(ffi.cast("uintptr_t", u._handle)))
    sliced = by_hand(theirs, g, MPI.COMM_WORLD.Create_cart(cuts, [True] * 3))
    loops = [
        lambda count: c_loop(pointer, ctypes.c_int64(count)),
        repeated(u.sync),
        repeated(sliced),
    ]
    c, python, slices = microseconds(comm, loops, rounds)
    if not np.array_equal(mine, theirs):
        raise SystemExit("the two exchanges give different ghosts")
    # Turns that follow each other see the same machine, so they are compared before the median.
    medians = np.median([c, python, python - c, slices, slices / python], axis=1)
    return f"{n:4}^3 {g:5} {cut:3}" + "".join(f"{figure:10.2f}" for figure in medians)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loop", help="the library built from bench/loop.c")
    parser.add_argument("--rounds", type=int, default=101, help="turns that each contender takes")
    args = parser.parse_args()
    comm, c_loop = hc.Comm(MPI.COMM_WORLD), ctypes.CDLL(args.loop).sync_many
    cases = [(4, 1, 0), (16, 1, 0)] + [(64, g, cut) for g in (1, 2) for cut in range(3)]
    lines = [case(comm, c_loop, *sizes, args.rounds) for sizes in cases]
    if comm.rank == 0:
        print(f"Microseconds for a periodic halo of doubles in C order, on {comm.size} ranks")
        print(
            " cells ghost cut         C    Python     extra    mpi4py     ratio", *lines, sep="\n"
        )


if __name__ == "__main__":
    main()
