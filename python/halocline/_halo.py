"""The halo of several fields at once."""

from collections.abc import Sequence
from typing import Unpack

from halocline._c import NULL, C, Hints, c_info, ffi, lib
from halocline._field import Field
from halocline._plan import Op, Options, Plan, c_op, is_planning, move, nothing


def c_fields(fields: Sequence[Field]) -> C:
    return ffi.new("hc_field *[]", [fields[0]._partner(field) for field in fields])


class Halo(Plan[None]):
    """Collective. A plan that fills the ghosts of several fields, in one message per peer."""

    fields: tuple[Field, ...]

    def __init__(self, *fields: Field, faces_only: bool = False, hints: Hints = None) -> None:
        """With faces_only it leaves out edges and corners."""
        if not fields or not all(isinstance(field, Field) for field in fields):
            raise TypeError("a halo takes one or more fields, as in Halo(u, v)")
        self.fields, self._family, self._result = fields, fields[0]._family, nothing
        handles = c_fields(fields)
        spec = ffi.new("hc_halo_spec *", {"nfields": len(fields), "fields": handles})
        spec.faces_only = bool(faces_only)
        spec.info = _keep = self._family.together(
            lambda: c_info(hints), lib.hc_halo_new, spec, NULL
        )
        self._handle = self._family.make("hc_plan", lib.hc_plan_release, lib.hc_halo_new, spec)
        if any(field._on_device for field in fields):
            self._on_device = lambda: [buffer for field in fields for buffer in field._buffers]

    def reverse(self, op: Op = "sum", **options: Unpack[Options]) -> None:
        """Combines every ghost into its owner. "sum" then zeroes the ghosts, which makes it the
        exact adjoint of run()."""
        if is_planning(options):
            raise TypeError("this is a plan already")
        if callable(op) and len({field.dtype for field in self.fields}) > 1:
            raise TypeError("a function can only combine fields of one dtype")
        dtypes = (field.dtype for field in self.fields)
        strictest = max(dtypes, key=lambda dtype: dtype.kind == "b")
        code, user_op, callback = c_op(self._family, op, strictest)
        buffers = self._on_device() if self._on_device else ()
        args, keep = (self._handle, code), (self, callback)
        move(self._family, lib.hc_plan_reverse, args, options, nothing, buffers, keep, user_op)

    def verify(self) -> None:
        """Raises MismatchError on all ranks if run() would change any ghost."""
        self._family.call(lib.hc_halo_verify, self._handle)
