"""Tests that take `ranks` run on three threads or, with --mpi, on the ranks of mpiexec."""

import subprocess
import sys
import textwrap

import pytest

import halocline as hc


def pytest_addoption(parser):
    parser.addoption("--mpi", action="store_true", help="run the tests of ranks on MPI.COMM_WORLD")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--mpi"):
        items[:] = [item for item in items if {"ranks", "mpi"} & set(item.fixturenames)]
    else:
        items[:] = [item for item in items if "mpi" not in item.fixturenames]


@pytest.fixture
def mpi():
    from mpi4py import MPI

    return MPI


@pytest.fixture
def ranks(request):
    """A decorator that runs a function of a communicator on three ranks, at once."""
    hints = {"timeout": 30}
    if not request.config.getoption("--mpi"):
        return lambda function: hc.run(function, "threads:3", hints)
    world = request.getfixturevalue("mpi").COMM_WORLD
    return lambda function: function(hc.Comm(world, hints))


@pytest.fixture
def script():
    """Runs Python source in a process of its own."""

    def run(source, **options):
        command = [sys.executable, "-c", textwrap.dedent(source)]
        return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)

    return run
