"""Topologies and decompositions. Nothing here communicates or changes, so threads may share it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from halocline._buffers import require_shape
from halocline._c import (
    C,
    FilePath,
    addon,
    c_text,
    constant,
    ffi,
    lib,
    make,
    per_axis,
    text,
    word_of,
)
from halocline._errors import Error

Side: TypeAlias = Literal["low", "high"]
Placement: TypeAlias = Literal["default", "round_robin", "balanced"]


class Box(NamedTuple):
    """A box of a block's indices, hi excluded."""

    lo: tuple[int, ...]
    hi: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(hi - lo for lo, hi in zip(self.lo, self.hi, strict=True))

    def indices(self) -> tuple[NDArray[np.int64], ...]:
        """The indices along each axis, as arrays that broadcast to the box's shape."""
        return np.ix_(*(np.arange(lo, hi) for lo, hi in zip(self.lo, self.hi, strict=True)))


class Block(NamedTuple):
    """One block of cells."""

    cells: Sequence[int]
    periodic: bool | Sequence[bool] = False
    name: str | None = None


class Face(NamedTuple):
    """A face of a block, or the part of it in a box, whose entry `axis` is ignored."""

    block: int
    axis: int
    side: Side
    range: Box | None = None


class Link(NamedTuple):
    """Joins two faces. transform[i] = +-(j + 1): axis i of a runs along or against axis j of b."""

    a: Face
    b: Face
    transform: Sequence[int] | None = None


class Patch(NamedTuple):
    """A box of one block's cells, and the rank that owns it."""

    box: Box
    block: int = 0
    rank: int = 0


def c_box(box: Box | None, ndim: int) -> dict[str, Any]:
    if box is None:
        return {}
    lo, hi = per_axis(box[0], ndim, "the box's lo"), per_axis(box[1], ndim, "the box's hi")
    if not any(lo + hi):  # which to C means everything
        raise ValueError(f"{box} is empty")
    return {"lo": lo, "hi": hi}


def box_of(box: C, ndim: int) -> Box:
    return Box(tuple(box.lo[0:ndim]), tuple(box.hi[0:ndim]))


def c_face(face: Face, ndim: int) -> dict[str, Any]:
    side = constant("HC_", face.side, ("low", "high"))
    return {"block": face.block, "axis": face.axis, "side": side, "range": c_box(face.range, ndim)}


def face_of(face: C, ndim: int) -> Face:
    return Face(
        face.block, face.axis, word_of("hc_side", "HC_", face.side), box_of(face.range, ndim)
    )


def c_transform(transform: Sequence[int] | None, ndim: int) -> list[int]:
    return [] if transform is None else per_axis(transform, ndim, "transform")


def c_patches(patches: Sequence[Patch], ndim: int) -> C:
    specs = [{"block": p.block, "rank": p.rank, "box": c_box(p.box, ndim)} for p in patches]
    return ffi.new("hc_patch[]", specs)


def patch_of(patch: C, ndim: int) -> Patch:
    return Patch(box_of(patch.box, ndim), patch.block, patch.rank)


def c_flags(flags: bool | Sequence[bool], ndim: int, what: str) -> list[bool]:
    values = per_axis(flags, ndim, what)
    if any(value not in (False, True) for value in values):
        raise ValueError(f"{what} is {flags!r}, but must be True or False, or that for each axis")
    return [bool(value) for value in values]


def c_block(cells: Sequence[int], periodic: bool | Sequence[bool], ndim: int) -> dict[str, Any]:
    if not 1 <= ndim <= lib.MAX_DIM:
        raise ValueError(f"there are {ndim} axes, but must be from 1 to {lib.MAX_DIM}")
    return {
        "cells": per_axis(cells, ndim, "cells"),
        "periodic": c_flags(periodic, ndim, "periodic"),
    }


def c_extension(cells: Sequence[int], periodic: bool | Sequence[bool]) -> C:
    return ffi.new("hc_extension *", c_block(cells, periodic, len(cells)) | {"naxes": len(cells)})


class Topology:
    """Blocks of cells and the links that join their faces."""

    def __init__(self, blocks: Sequence[Block], links: Sequence[Link] = ()) -> None:
        ndim = len(blocks[0].cells) if blocks else 0
        names = [c_text(block.name) for block in blocks]
        c_blocks = ffi.new(
            "hc_block[]",
            [c_block(b.cells, b.periodic, ndim) | {"name": names[i]} for i, b in enumerate(blocks)],
        )
        c_links = ffi.new(
            "hc_link[]",
            [
                {"a": c_face(a, ndim), "b": c_face(b, ndim), "transform": c_transform(t, ndim)}
                for a, b, t in links
            ],
        )
        spec = ffi.new(
            "hc_topo_spec *", {"ndim": ndim, "nblocks": len(blocks), "nlinks": len(links)}
        )
        spec.blocks, spec.links = c_blocks, c_links
        self._handle = make("hc_topo", lib.hc_topo_release, lib.hc_topo_new, spec)

    @classmethod
    def _of(cls, borrowed: C) -> "Topology":
        topology = cls.__new__(cls)
        topology._handle = ffi.gc(lib.hc_topo_retain(borrowed), lib.hc_topo_release)
        return topology

    @classmethod
    def box(cls, cells: Sequence[int], periodic: bool | Sequence[bool] = False) -> "Topology":
        """One block."""
        return cls([Block(cells, periodic)])

    @classmethod
    def gallery(cls, name: str, size: int = 16) -> "Topology":
        """A ready-made one, such as "cubed-sphere", "tripolar" or "double-null"."""
        return cls._of(make("hc_topo", lib.hc_topo_release, lib.hc_gallery_new, c_text(name), size))

    @classmethod
    def from_cgns(cls, path: FilePath, base: str | None = None) -> "Topology":
        """The zones and connections of a CGNS file."""
        cgns, name = addon("cgns"), c_text(base)
        spec = ffi.new("hc_cgns_spec *", {"base": name})
        file = make("hc_cgns", cgns.hc_cgns_release, cgns.hc_cgns_read, c_text(path), spec)
        return cls._of(cgns.hc_cgns_topo(file))

    def extend(self, cells: Sequence[int], periodic: bool | Sequence[bool] = False) -> "Topology":
        """The same with further axes, such as those of velocity in a phase space."""
        more = c_extension(cells, periodic)
        return self._of(
            make("hc_topo", lib.hc_topo_release, lib.hc_topo_extend, self._handle, more)
        )

    @cached_property
    def ndim(self) -> int:
        return int(lib.hc_topo_describe(self._handle).ndim)

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        spec, n = lib.hc_topo_describe(self._handle), self.ndim
        found = spec.blocks[0 : spec.nblocks]
        return tuple(
            Block(tuple(b.cells[0:n]), tuple(b.periodic[0:n]), text(b.name)) for b in found
        )

    @cached_property
    def links(self) -> tuple[Link, ...]:
        spec, n = lib.hc_topo_describe(self._handle), self.ndim
        found = (spec.links[i] for i in range(spec.nlinks))
        return tuple(Link(face_of(k.a, n), face_of(k.b, n), tuple(k.transform[0:n])) for k in found)

    def __repr__(self) -> str:
        return f"<halocline.Topology: {len(self.blocks)} blocks in {self.ndim}-D>"

    def _repr_svg_(self) -> str | None:
        whole = [Patch(Box((0,) * self.ndim, tuple(b.cells)), i) for i, b in enumerate(self.blocks)]
        return Decomposition(self, patches=whole)._repr_svg_()


class Decomposition:
    """Which rank owns which cells."""

    topology: Topology

    def __init__(
        self,
        topology: Topology,
        nranks: int = 0,
        *,
        cuts: Sequence[int] | None = None,
        block_cuts: Sequence[Sequence[int]] | None = None,
        patches: Sequence[Patch] | None = None,
        placement: Placement = "default",
        cell_costs: Sequence[ArrayLike] | None = None,
        patch_costs: Sequence[float] | None = None,
    ) -> None:
        """With nranks alone it is balanced, by cells or by an array of costs for each block. Or
        give the pieces along each axis (0 = choose), those of each block, or the patches."""
        ndim, nblocks = topology.ndim, len(topology.blocks)
        spec: dict[str, Any] = {"nranks": nranks}
        spec["placement"] = constant("HC_PLACE_", placement, get_args(Placement))
        if cuts is not None:
            spec["cuts"] = per_axis(cuts, ndim, "cuts")
        if block_cuts is not None:
            rows = per_axis(block_cuts, nblocks, "block_cuts")
            spec["block_cuts"] = ffi.new(
                "int[]", [n for row in rows for n in per_axis(row, ndim, "cuts")]
            )
        if patches is not None:
            spec["npatches"], spec["patches"] = len(patches), c_patches(patches, ndim)
        if patch_costs is not None:
            costs = per_axis(patch_costs, len(patches or ()), "patch_costs")
            spec["patch_costs"] = ffi.new("double[]", costs)
        if cell_costs is not None:
            arrays = [
                np.asfortranarray(c, float) for c in per_axis(cell_costs, nblocks, "cell_costs")
            ]
            for array, block in zip(arrays, topology.blocks, strict=True):
                require_shape(array.shape, tuple(block.cells), f'the cost array of "{block.name}"')
            spec["cell_costs"] = ffi.new(
                "double *[]", [ffi.from_buffer("double[]", a.T) for a in arrays]
            )
        args = (topology._handle, ffi.new("hc_decomp_spec *", spec))
        self._handle = make("hc_decomp", lib.hc_decomp_release, lib.hc_decomp_new, *args)
        self.topology = topology

    @classmethod
    def _of(cls, borrowed: C) -> "Decomposition":
        made = cls.__new__(cls)
        made._handle = ffi.gc(lib.hc_decomp_retain(borrowed), lib.hc_decomp_release)
        made.topology = Topology._of(lib.hc_decomp_topo(borrowed))
        return made

    def extend(
        self, cells: Sequence[int], periodic: bool | Sequence[bool] = False
    ) -> "Decomposition":
        """The same patches with further axes, which each spans whole."""
        args = (self._handle, c_extension(cells, periodic))
        return self._of(make("hc_decomp", lib.hc_decomp_release, lib.hc_decomp_extend, *args))

    @property
    def nranks(self) -> int:
        return int(lib.hc_decomp_nranks(self._handle))

    @cached_property
    def patches(self) -> tuple[Patch, ...]:
        """Those of all ranks."""
        count, ndim = lib.hc_decomp_npatches(self._handle), self.topology.ndim
        return tuple(patch_of(lib.hc_decomp_patch(self._handle, i), ndim) for i in range(count))

    def owner(self, cell: Sequence[int], block: int = 0) -> Patch | None:
        """The patch that holds a cell; None in a hole or outside the block."""
        ndim = self.topology.ndim
        i = lib.hc_decomp_owner(self._handle, block, per_axis(cell, ndim, "the cell"))
        return patch_of(lib.hc_decomp_patch(self._handle, i), ndim) if i >= 0 else None

    def svg(
        self,
        title: str | None = None,
        *,
        graph: bool = False,
        ghost: int = 1,
        axes: tuple[int, int] = (0, 0),
        slice: int | Sequence[int] = 0,
    ) -> str:
        """A picture: a map of the patches along two axes, cut at a cell, or a graph of blocks."""
        at = per_axis(slice, self.topology.ndim, "slice")
        spec = {"title": c_text(title), "graph": graph, "ghost": ghost, "axes": axes, "slice": at}
        args = (self._handle, ffi.new("hc_picture_spec *", spec))
        return text(make("char", lib.hc_picture_release, lib.hc_picture_new, *args))

    def __repr__(self) -> str:
        count = lib.hc_decomp_npatches(self._handle)
        return f"<halocline.Decomposition: {count} patches on {self.nranks} ranks>"

    def _repr_svg_(self) -> str | None:
        """A notebook shows __repr__() of one that is too large to draw."""
        try:
            return self.svg()
        except Error:
            return None
