"""snippets.py PAGE: compiles and runs the code of one page of the manual.

Each block becomes a file in a scratch folder, named as in manual.Block. The page's scaffolds,
pages/PAGE.*, set the scene, include those files by name and check the results. The blocks of a
language that no scaffold includes are, in order, a whole program. docs.cmake passes the build
folder and the compilers in the environment.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from manual import ROOT, SUFFIXES, Page

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ["BUILD"])
SKIPPED = 77


class Skipped(Exception):
    pass


def tool(variable: str) -> str:
    if not os.environ.get(variable):
        raise Skipped(f"this build has no {variable}")
    return os.environ[variable]


def run(*command: str | Path) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(done.stdout, end="", flush=True)
    if done.returncode == SKIPPED:
        raise Skipped("see above")
    if done.returncode:
        sys.exit(f"FAILED with {done.returncode}: {' '.join(map(str, command))}")
    return done.stdout


def link(*addons: str) -> list[str]:
    libraries = [f"-lhalocline-{addon}" for addon in addons]
    return ["-o", "program", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", *libraries, "-lhalocline"]


def launcher(on_mpi: bool) -> list[str]:
    return [tool("MPIEXEC"), "-n", "4"] if on_mpi else []


def run_c(source: Path) -> str:
    addons = re.findall(r"#include <halocline/(mpi|hdf5|cgns)\.h>", source.read_text())
    flags = "-std=c11 -Wall -Wextra -Werror -Wno-missing-field-initializers -Wno-unused-parameter"
    compiler = tool("MPICC" if "mpi" in addons else "CC")
    run(compiler, *flags.split(), f"-I{ROOT}/include", "-I.", source, *link(*addons), "-lm")
    return run(*launcher("mpi" in addons), "./program")


def run_fortran(source: Path) -> str:
    on_mpi = "use mpi" in source.read_text()
    modules = f"-I{BUILD}/addons/fortran/modules"
    run(tool("MPIFC" if on_mpi else "FC"), modules, "-I.", source, *link("fortran"))
    return run(*launcher(on_mpi), "./program")


def compile_cuda(source: Path) -> str:
    print(f"{source.name} is compiled, but not run: that needs a GPU")
    return run(tool("NVCC"), f"-I{ROOT}/include", "-I.", "-c", source)


RUNNERS = {
    ".c": run_c,
    ".cu": compile_cuda,
    ".f90": run_fortran,
    ".py": lambda source: run(tool("PYTHON"), source),
    ".sh": lambda source: run("bash", source),
}


def programs(page: Page) -> list[Path]:
    """The page's scaffolds, and a whole program for each language that they leave alone."""
    scaffolds = sorted(HERE.glob(f"pages/{page.path.stem}.*"))
    used = {word for path in scaffolds for word in re.findall(r"[\w-]+\.\d+", path.read_text())}
    for language, suffix in SUFFIXES.items():
        unused = [block for block in page.code(language) if block.name not in used]
        if unused and (unused != page.code(language) or suffix not in RUNNERS):
            sys.exit(f"{page.path}:{unused[0].line}: no scaffold includes {unused[0].name}")
        if unused:
            scaffolds.append(Path("whole" + suffix))
            scaffolds[-1].write_text("".join(Path(block.name).read_text() for block in unused))
    return scaffolds


def test(page: Page) -> int:
    for block in page.blocks:
        origin = f'#line {block.line} "{page.path}"\n' if block.language in ("c", "cuda") else ""
        Path(block.name).write_text(origin + block.text)
    run(tool("WING"), "wing.cgns")
    printed, status = "", 0
    for source in programs(page):
        try:
            printed += RUNNERS[source.suffix](source)
        except Skipped as reason:
            print(f"SKIPPED {source.name}: {reason}")
            status = SKIPPED
    for block in page.code("output"):
        if not status and " ".join(block.text.split()) not in " ".join(printed.split()):
            sys.exit(f"{page.path}:{block.line}: the page's code did not print this")
    return status


if __name__ == "__main__":
    chosen = Page(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ.update(ROOT=str(ROOT), HOME=scratch, PATH=f"{BUILD}/bin:{os.environ['PATH']}")
        sys.exit(test(chosen))
