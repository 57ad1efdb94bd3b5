"""Ops that read and write at indices that are data.

An index or a start is any integer: a tensor, a number argument, a size or a constant. A negative
one counts from the end. The writing ops return a changed x, and convert the values to its dtype.
"""

from typing import Literal, SupportsIndex, TypeAlias

from . import _capi
from ._advice import explains_its_parameters
from ._errors import Error, ErrorCode
from ._value import Operand, Value, as_integer, as_size, lift, record
from ._views import axis_or_only, reshape

# What to do with an index outside its axis.
Mode: TypeAlias = Literal["error", "clamp", "ignore"]

_MODES = {
    "error": _capi.WF_OUT_OF_RANGE_ERROR,
    "clamp": _capi.WF_OUT_OF_RANGE_CLAMP,
    "ignore": _capi.WF_OUT_OF_RANGE_IGNORE,
}


def as_mode(op: str, mode: Mode) -> int:
    if not isinstance(mode, str) or mode not in _MODES:
        raise Error(f'{op}: out_of_range must be "error", "clamp" or "ignore", and not {mode!r}')
    return _MODES[mode]


@explains_its_parameters
def take(
    x: Value,
    indices: Value | int,
    /,
    *,
    axis: SupportsIndex | None = None,
    out_of_range: Mode = "error",
) -> Value:
    """x at `indices` along an axis. The result has the axes of `indices` in place of that one."""
    x, indices = lift("take", x, indices)
    return record("take", x, indices, axis_or_only("take", x, axis), as_mode("take", out_of_range))


@explains_its_parameters
def take_along_axis(
    x: Value, indices: Value, /, *, axis: SupportsIndex = -1, out_of_range: Mode = "error"
) -> Value:
    """For axis 1, x[i, indices[i, j]]. The two have one rank, and broadcast on the other axes."""
    op = "take_along_axis"
    return record(op, *lift(op, x, indices), as_integer(op, axis), as_mode(op, out_of_range))


@explains_its_parameters
def index_select(
    x: Value, /, axis: SupportsIndex, indices: Value | int, *, out_of_range: Mode = "error"
) -> Value:
    """PyTorch's form of `take`, for one list of indices. The result has the rank of x."""
    x, indices = lift("index_select", x, indices)
    if indices.ndim > 1:
        raise Error(
            f"index_select: takes indices of one axis, and got {indices!r}; use take",
            ErrorCode.SHAPE,
        )
    listed = indices if indices.ndim == 1 else reshape(indices, 1)
    return take(x, listed, axis=axis, out_of_range=out_of_range)


@explains_its_parameters
def embedding(indices: Value | int, table: Value, /, *, out_of_range: Mode = "error") -> Value:
    """A row of the table for each index."""
    return take(table, indices, axis=0, out_of_range=out_of_range)


@explains_its_parameters
def dynamic_slice(
    x: Value,
    /,
    start: Value | int,
    length: SupportsIndex,
    *,
    axis: SupportsIndex = 0,
    out_of_range: Mode = "error",
) -> Value:
    """`length` elements from `start` along an axis. Clamping moves the whole slice."""
    op = "dynamic_slice"
    x, start = lift(op, x, start)
    count = as_size(op, x, length)
    return record(op, x, as_integer(op, axis), start, count, as_mode(op, out_of_range))


@explains_its_parameters
def update_slice(
    x: Value,
    /,
    values: Value,
    start: Value | int,
    *,
    axis: SupportsIndex = 0,
    out_of_range: Mode = "error",
) -> Value:
    """x with `values` from `start` on along an axis. They have its rank, and broadcast to it on the
    other axes. Clamping moves the whole slice."""
    op = "update_slice"
    x, values, start = lift(op, x, values, start)
    return record(op, x, values, as_integer(op, axis), start, as_mode(op, out_of_range))


@explains_its_parameters
def scatter(
    x: Value,
    /,
    indices: Value | int,
    values: Operand,
    *,
    axis: SupportsIndex = 0,
    unique: bool = False,
    out_of_range: Mode = "error",
) -> Value:
    """x with, for axis 1, values[i, j] at [i, indices[i, j]].

    Indices of x's rank broadcast to it on the other axes, and those of one axis or none pick whole
    slices. Of several values for one place the last stays. `unique` promises that there is only
    one, which saves kernels and scratch memory.
    """
    op = "scatter"
    settings = as_integer(op, axis), int(bool(unique)), as_mode(op, out_of_range)
    return record(op, *lift(op, x, indices, values), *settings)


@explains_its_parameters
def scatter_add(
    x: Value,
    /,
    indices: Value | int,
    values: Operand,
    *,
    axis: SupportsIndex = 0,
    out_of_range: Mode = "error",
) -> Value:
    """As `scatter`, but every value is added to its place. The order of float sums may vary."""
    op = "scatter_add"
    settings = as_integer(op, axis), as_mode(op, out_of_range)
    return record(op, *lift(op, x, indices, values), *settings)
