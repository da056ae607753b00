"""A first halo exchange: a periodic square of cells, on four threads or, with --mpi, on MPI."""

import sys

import halocline as hc


def simulate(comm: hc.Comm) -> None:
    u = hc.Grid(comm, hc.Topology.box((64, 64), periodic=True)).field(ghost=1)
    i, j = u.points().indices()
    u.interior()[:] = 100 * i + j
    u.sync()
    i, j = u.box().indices()  # now with the ghosts
    if (u.array() != 100 * (i % 64) + j % 64).any():
        sys.exit("a ghost is wrong")
    print(f"rank {comm.rank} on {comm.backend}: all ghosts are right\n", end="")


if "--mpi" in sys.argv:
    from mpi4py import MPI

    simulate(hc.Comm(MPI.COMM_WORLD))
else:
    hc.run(simulate, "threads:4")
