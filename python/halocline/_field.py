"""Fields: their arrays, halos, reductions and copies."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn, TypeAlias, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from halocline._buffers import Array, Buffer, DType, from_numpy, require_shape, shared, writes
from halocline._c import NULL, C, constant, ffi, lib, per_axis, text, word_of
from halocline._geometry import Box, Face, box_of, c_box, c_transform, face_of
from halocline._layout import Layout, element_strides
from halocline._plan import Options, is_planning, move, nothing

if TYPE_CHECKING:
    from halocline._grid import Grid

Reduction: TypeAlias = Literal["sum", "min", "max", "dot", "norm1", "norm2", "norminf"]
REDUCTIONS = get_args(Reduction)


class UnfilledGhosts(NamedTuple):
    """Ghosts that no exchange fills. Those behind a boundary have the face that is in the way."""

    kind: Literal["boundary", "singular", "hole"]
    box: Box
    face: Face | None


class Location(NamedTuple):
    """An extreme, and where it lies. Without any points, block is -1."""

    value: Any
    block: int
    point: tuple[int, ...]
    component: int


class Tile(NamedTuple):
    """Puts a box of one topology (None: the whole block) into another, with its lowest cell at
    `at`. transform is as in Link."""

    from_block: int
    to_block: int
    at: Sequence[int]
    box: Box | None = None
    transform: Sequence[int] | None = None


class Field:
    """Values on a grid's points, from Grid.field(). Calls that move data are collective.

    `patch` counts this rank's patches. It may be left out where the rank has exactly one."""

    grid: "Grid"
    name: str
    dtype: DType
    ncomp: int

    def __init__(self, grid: "Grid", layout: Layout, handle: C) -> None:
        self.grid, self._family, self._handle = grid, grid.comm._family, handle
        self._ndim, self._components, self._nodal = layout.ndim, layout.components, layout.nodal
        spec = lib.hc_field_describe(handle)
        self.name, self.dtype, self.ncomp = text(spec.name), layout.dtype, layout.ncomp
        self._on_device = spec.memory == lib.HC_MEMORY_DEVICE
        self._sync = partial(lib.hc_field_sync, handle, NULL)
        self._buffers = layout.buffers or [self._allocated(i) for i in range(len(grid.patches))]

    def _allocated(self, patch: int) -> Buffer:
        """The handle owns the library's memory, so arrays outlive this object."""
        view = lib.hc_field_view(self._handle, patch)
        shape = box_of(view.box, self._ndim).shape + self._components
        steps = [*view.stride[0 : self._ndim], view.comp_stride][: len(shape)]
        strides = tuple(step * self.dtype.itemsize for step in steps)
        address = int(ffi.cast("uintptr_t", view.data))
        return Buffer(self._handle, address, shape, strides, self.dtype, True, self._on_device)

    def __repr__(self) -> str:
        return f"<halocline.Field {self.name!r}: {self.ncomp} x {self.dtype}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a field cannot be copied or pickled; use copy_from() or a checkpoint")

    # ---- Arrays and boxes ----

    def _patch(self, patch: int | None) -> int:
        count = len(self._buffers)
        if patch is None and count != 1:
            raise ValueError(f"this rank has {count} patches, so say which one is meant")
        if patch is not None and not 0 <= patch < count:
            raise IndexError(f"this rank has {count} patches, and no patch {patch}")
        return patch or 0

    def array(self, patch: int | None = None) -> NDArray[Any]:
        """The memory of a patch and its ghosts."""
        if self._on_device:
            raise TypeError(f"{self.name!r} is on a GPU: use cupy.asarray(field.device_array())")
        return self._buffers[self._patch(patch)].numpy()

    def device_array(self, patch: int | None = None) -> Any:
        """array() of a field on a GPU, for cupy.asarray() or torch.as_tensor()."""
        if not self._on_device:
            raise TypeError(f"{self.name!r} is in host memory: use array()")
        return self._buffers[self._patch(patch)].export("__cuda_array_interface__")

    def interior(self, patch: int | None = None) -> NDArray[Any]:
        """array() without the ghosts."""
        return self.array(patch)[self.slices(self.points(patch), patch)]

    def slices(self, box: Box, patch: int | None = None) -> tuple[slice, ...]:
        """Where a box of the block's indices lies in array()."""
        stored = self.box(patch)
        axes = list(zip(stored.lo, box.lo, box.hi, stored.hi, strict=True))
        if not all(first <= lo <= hi <= end for first, lo, hi, end in axes):
            raise IndexError(f"{box} does not lie in the array's {stored}")
        return tuple(slice(lo - first, hi - first) for first, lo, hi, _ in axes)

    def box(self, patch: int | None = None) -> Box:
        """The block's indices that array() holds."""
        view = lib.hc_field_view(self._handle, self._patch(patch))
        return box_of(view.box, self._ndim)

    def points(self, patch: int | None = None) -> Box:
        """The block's indices that interior() holds."""
        return box_of(lib.hc_field_points(self._handle, self._patch(patch)), self._ndim)

    def inner_box(self, patch: int | None = None) -> Box:
        """The points that may be updated while the halo is in flight."""
        return box_of(lib.hc_field_inner_box(self._handle, self._patch(patch)), self._ndim)

    def outer_boxes(self, patch: int | None = None) -> list[Box]:
        """The rest of the points."""
        boxes = ffi.new("hc_box[]", 2 * lib.MAX_DIM)
        count = lib.hc_field_outer_boxes(self._handle, self._patch(patch), boxes)
        return [box_of(boxes[i], self._ndim) for i in range(count)]

    def unfilled_ghosts(
        self, patch: int | None = None, faces_only: bool = False
    ) -> list[UnfilledGhosts]:
        """The ghosts that are left to the caller's boundary conditions."""
        boxes, count = ffi.new("hc_ghost_box **"), ffi.new("int *")
        args = (self._handle, self._patch(patch), faces_only, boxes, count)
        self._family.call(lib.hc_field_unfilled_ghosts, *args)
        return [
            UnfilledGhosts(
                word_of("hc_ghost_kind", "HC_GHOST_", found.kind),
                box_of(found.box, self._ndim),
                face_of(found.face, self._ndim) if found.kind == lib.HC_GHOST_BOUNDARY else None,
            )
            for found in (boxes[0][i] for i in range(count[0]))
        ]

    @writes("array")
    def bind(self, array: Array, patch: int | None = None) -> None:
        """Local. From now on the patch lives in another array of the same layout."""
        patch = self._patch(patch)
        old, new = self._buffers[patch], shared(array, "the array", self.dtype)
        require_shape(new.shape, old.shape, "the array")
        if element_strides(new) != element_strides(old) or new.on_device != old.on_device:
            raise ValueError("the array's memory order or device differs from that of the field")
        for flight in list(self._family.flights):
            flight.keep.append(old)
        try:
            self._family.call(lib.hc_field_bind, self._handle, patch, new.pointer)
        finally:  # even Ctrl-C must not part the field from the array that C has
            if lib.hc_field_view(self._handle, patch).data == new.pointer:
                self._buffers[patch] = new

    def _move(
        self,
        function: C,
        args: tuple[object, ...],
        options: Options,
        result: Callable[[], Any],
        keep: object = None,
    ) -> Any:
        buffers = self._buffers if self._on_device else ()
        return move(self._family, function, args, options, result, buffers, (self, keep))

    def _partner(self, other: "Field | None") -> C:
        if other is not None and other._family is not self._family:
            raise ValueError(f"{self.name!r} and {other.name!r} are on different communicators")
        return NULL if other is None else other._handle

    # ---- Halos ----

    def sync(self, **options: Unpack[Options]) -> None:
        """Fills the ghosts, corners included, from the points that own them."""
        if options or self._on_device:
            self._move(lib.hc_field_sync, (self._handle,), options, nothing)
        else:
            self._family.run(self._sync)

    def verify(self) -> None:
        """Raises MismatchError on all ranks if sync() would change any ghost."""
        self._family.call(lib.hc_field_verify, self._handle)

    # ---- Reductions ----

    def _c_reduction(
        self, what: Reduction, other: "Field | None", all_components: bool, keep: Sequence[int]
    ) -> dict[str, Any]:
        axes = [axis for axis in range(self._ndim) if axis in keep]
        if axes != list(keep) or any(isinstance(axis, bool) for axis in keep):
            raise ValueError(f"keep is {keep}, but must list axes from 0 up, in rising order")
        return {
            "what": constant("HC_REDUCE_", what, REDUCTIONS),
            "other": self._partner(other),
            "all_components": all_components,
            "keep": [axis in keep for axis in range(self._ndim)],
        }

    def _result_dtype(self, what: Reduction) -> str:
        if self.dtype.kind == "c" and what in ("sum", "dot"):
            return "c16"
        if self.dtype.kind in "biu" and what in ("sum", "min", "max"):
            return "u8" if self.dtype == np.uint64 else "i8"
        return "f8"

    def reduce(
        self,
        what: Reduction,
        other: "Field | None" = None,
        *,
        keep: Sequence[int] = (),
        by_block: bool = False,
        all_components: bool = False,
        **options: Unpack[Options],
    ) -> Any:
        """Takes every point once, and gives the same bits on every rank and decomposition. The
        result has the axes in `keep`, then that of the components; by_block gives a list."""
        spec = self._c_reduction(what, other, all_components, keep)
        components = () if all_components else self._components
        blocks = self.grid.topology.blocks[: None if by_block else 1]
        shapes = [[b.cells[a] + self._nodal[a] for a in keep] for b in blocks]
        sizes = [math.prod((*shape, *components)) for shape in shapes]
        flat = np.zeros(sum(sizes), self._result_dtype(what))
        spec["by_block" if by_block else "total"] = ffi.from_buffer(flat)

        def result() -> Any:
            if not by_block:
                return axis_0_fastest(flat, shapes[0], components)[()]
            parts = zip(np.split(flat, np.cumsum(sizes[:-1], dtype=int)), shapes, strict=True)
            return [axis_0_fastest(part, shape, components)[()] for part, shape in parts]

        args = (self._handle, ffi.new("hc_reduce_spec *", spec))
        return self._move(lib.hc_field_reduce_with, args, options, result, other)

    def sum(self, **options: Unpack[Options]) -> Any:
        """The exact sum of each component, rounded once."""
        return self.reduce("sum", **options)

    def min(self, **options: Unpack[Options]) -> Any:
        """The least value of each component."""
        return self.reduce("min", **options)

    def max(self, **options: Unpack[Options]) -> Any:
        """The greatest value of each component."""
        return self.reduce("max", **options)

    def dot(self, other: "Field", **options: Unpack[Options]) -> Any:
        """The sum of conj(self) * other over all points and components."""
        return self.reduce("dot", other, all_components=True, **options)

    def norm(self, order: float = 2, **options: Unpack[Options]) -> Any:
        """The norm of order 1, 2 or math.inf over all points and components."""
        what: Any = f"norm{order:g}"
        return self.reduce(what, all_components=True, **options)

    def locate(
        self, what: Literal["min", "max", "norminf"], **options: Unpack[Options]
    ) -> Location:
        """The extreme over all points and components, and the first place that has it."""
        value, at = np.zeros((), self._result_dtype(what)), ffi.new("hc_location *")
        spec = self._c_reduction(what, None, True, ())
        spec |= {"total": ffi.from_buffer(value), "total_at": at}

        def result() -> Location:
            return Location(value[()], at.block, tuple(at.index[0 : self._ndim]), at.component)

        args = (self._handle, ffi.new("hc_reduce_spec *", spec))
        found: Location = self._move(lib.hc_field_reduce_with, args, options, result)
        return found

    def project(
        self,
        to: "Field",
        what: Reduction,
        other: "Field | None" = None,
        *,
        keep: Sequence[int],
        all_components: bool = False,
        **options: Unpack[Options],
    ) -> None:
        """reduce() into a field that has only the axes in `keep`."""
        spec = self._c_reduction(what, other, all_components, keep) | {"to": self._partner(to)}
        args = (self._handle, ffi.new("hc_project_spec *", spec))
        self._move(lib.hc_field_project, args, options, nothing, (to, other))

    # ---- Copies ----

    def copy_from(
        self, source: "Field", tiles: Sequence[Tile] | None = None, **options: Unpack[Options]
    ) -> None:
        """Copies a field with any other decomposition and layout: block by block, or by tiles."""
        both = (self._handle, self._partner(source))
        if tiles is None:
            self._move(lib.hc_field_copy, both, options, nothing, source)
            return
        c_tiles = ffi.new("hc_tile[]", [c_tile(tile, self._ndim) for tile in tiles])
        spec = ffi.new("hc_copy_spec *", {"ntiles": len(tiles), "tiles": c_tiles})
        self._move(lib.hc_field_copy_with, (*both, spec), options, nothing, (source, c_tiles))

    def _c_array(self, root: int | None, block: int, box: Box | None) -> tuple[C, list[int]]:
        """The hc_array_spec, and the array's points along each axis."""
        blocks = self.grid.topology.blocks
        if block not in range(len(blocks)):
            raise IndexError(f"there are {len(blocks)} blocks, and no block {block}")
        if root is not None and root not in range(self.grid.comm.size):
            raise ValueError(f"there are {self.grid.comm.size} ranks, and no root {root}")
        where = {"root": -1 if root is None else root, "block": block}
        spec = ffi.new("hc_array_spec *", where | {"box": c_box(box, self._ndim)})
        cells = blocks[block].cells if box is None else box_of(spec.box, self._ndim).shape
        return spec, [n + self._nodal[a] for a, n in enumerate(cells)]

    def _plain(self, shape: list[int]) -> NDArray[Any]:
        flat = np.zeros(math.prod(shape) * self.ncomp, self.dtype)
        return axis_0_fastest(flat, shape, self._components)

    def gather(
        self,
        root: int | None = 0,
        block: int = 0,
        box: Box | None = None,
        **options: Unpack[Options],
    ) -> Any:
        """A block, or a box of its cells, as one new array on the root, and None on the others.
        With root=None every rank gets it. Holes hold zeros."""
        spec, shape = self._c_array(root, block, box)
        whole = self._plain(shape) if root in (None, self.grid.comm.rank) else None
        pointer = NULL if whole is None else from_numpy(whole).pointer
        return self._move(
            lib.hc_field_gather, (self._handle, spec, pointer), options, lambda: whole
        )

    def scatter(
        self,
        whole: ArrayLike | None,
        root: int | None = 0,
        block: int = 0,
        box: Box | None = None,
        **options: Unpack[Options],
    ) -> None:
        """The way back. Ranks other than the root may pass None."""
        if is_planning(options):
            raise TypeError("scatter() has no plan, since it may read a copy of the array")
        spec, shape = self._c_array(root, block, box)
        plain = None
        if root in (None, self.grid.comm.rank):
            given, plain = np.asarray(whole), self._plain(shape)
            require_shape(given.shape, plain.shape, "the array")
            if given.strides == plain.strides and given.dtype == self.dtype and given.flags.aligned:
                plain = given
            else:
                np.copyto(plain, given, casting="safe")
        pointer = NULL if plain is None else from_numpy(plain).pointer
        self._move(lib.hc_field_scatter, (self._handle, spec, pointer), options, nothing, plain)


def axis_0_fastest(
    flat: NDArray[Any], shape: Sequence[int], components: tuple[int, ...]
) -> NDArray[Any]:
    """Views what C has packed with components fastest, and then axis 0."""
    array = flat.reshape((*components, *shape), order="F")
    return array.transpose(*range(1, array.ndim), 0) if components else array


def c_tile(tile: Tile, ndim: int) -> dict[str, Any]:
    return {
        "from_block": tile.from_block,
        "to_block": tile.to_block,
        "at": per_axis(tile.at, ndim, "at"),
        "box": c_box(tile.box, ndim),
        "transform": c_transform(tile.transform, ndim),
    }
