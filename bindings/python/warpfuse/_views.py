"""Ops that move no data."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, SupportsIndex, TypeAlias

from ._advice import explains_its_parameters
from ._errors import Error, ErrorCode
from ._value import Value, as_integer, as_size, is_known_to_hold, lift, record

# One integer or several. Each may be a symbolic number.
Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]


def items_of(integers: Integers) -> Sequence[Any]:
    return integers if isinstance(integers, Sequence) else [integers]


def as_axes(op: str, axes: Integers) -> tuple[int, ...]:
    return tuple(as_integer(op, axis) for axis in items_of(axes))


def axis_or_only(op: str, x: Value, axis: SupportsIndex | None) -> int:
    if axis is not None:
        return as_integer(op, axis)
    if x.ndim != 1:
        raise Error(f"{op}: needs axis=, since {x!r} does not have just one", ErrorCode.SHAPE)
    return 0


def _with_sizes(op: str, x: Value, shape: Integers) -> Value:
    (x,) = lift(op, x)
    return record(op, x, [as_size(op, x, size) for size in items_of(shape)])


def _with_axes(op: str, x: Value, axes: Integers) -> Value:
    return record(op, *lift(op, x), as_axes(op, axes))


@explains_its_parameters
def broadcast_to(x: Value, /, shape: Integers) -> Value:
    """Repeats x along new leading axes and along its axes of size 1."""
    return _with_sizes("broadcast_to", x, shape)


@explains_its_parameters
def reshape(x: Value, /, shape: Integers) -> Value:
    """The same elements in row-major order, in another shape. One size may be -1, for the rest."""
    return _with_sizes("reshape", x, shape)


@explains_its_parameters
def expand_dims(x: Value, /, axis: Integers = 0) -> Value:
    """Inserts axes of size 1, at these positions of the result."""
    return _with_axes("expand_dims", x, axis)


@explains_its_parameters
def squeeze(x: Value, /, axis: Integers) -> Value:
    """Removes these axes, which must have size 1."""
    return _with_axes("squeeze", x, axis)


@explains_its_parameters
def permute_dims(x: Value, /, axes: Integers) -> Value:
    """Axis i of the result is axis axes[i] of x."""
    return _with_axes("permute_dims", x, axes)


def matrix_transpose(x: Value, /) -> Value:
    """The last two axes swapped."""
    return lift("matrix_transpose", x)[0].mT


@explains_its_parameters
def flip(x: Value, /, *, axis: Integers | None = None) -> Value:
    """Reverses the order of the elements along these axes, or along all."""
    return record("flip", *lift("flip", x), None if axis is None else as_axes("flip", axis))


@explains_its_parameters
def concat(arrays: Sequence[Value], /, *, axis: SupportsIndex | None = 0) -> Value:
    """Joins tensors along an axis. With no axis, it flattens each first."""
    pieces = _pieces("concat", arrays)
    if axis is None:
        return record("concat", [reshape(piece, -1) for piece in pieces], 0)
    return record("concat", pieces, as_integer("concat", axis))


@explains_its_parameters
def stack(arrays: Sequence[Value], /, *, axis: SupportsIndex = 0) -> Value:
    """Joins tensors of one shape along a new axis."""
    pieces, axis = _pieces("stack", arrays), as_integer("stack", axis)
    rank = pieces[0].ndim
    if any(piece.ndim != rank for piece in pieces):
        ranks = [piece.ndim for piece in pieces]
        raise Error(f"stack: takes tensors of one shape, and got ranks {ranks}", ErrorCode.SHAPE)
    if not -rank - 1 <= axis <= rank:
        raise Error(
            f"stack: axis {axis} is out of range for a result of rank {rank + 1}; use {-rank - 1} "
            f"to {rank}",
            ErrorCode.SHAPE,
        )
    return concat([expand_dims(piece, axis) for piece in pieces], axis=axis)


def _pieces(op: str, arrays: Sequence[Value]) -> list[Value]:
    if not isinstance(arrays, Sequence) or not arrays:
        raise Error(f"{op}: takes a list or tuple of one or more values, and got {arrays!r}")
    return lift(op, *arrays)


@explains_its_parameters
def split(x: Value, /, sections_or_indices: Integers, axis: SupportsIndex = 0) -> list[Value]:
    """Cuts x along an axis, into a number of equal pieces or before each of a list of positions."""
    (x,) = lift("split", x)
    along = as_integer("split", axis)
    if not -x.ndim <= along < x.ndim:
        raise Error(f"split: axis {along} is out of range for rank {x.ndim}", ErrorCode.SHAPE)
    along %= x.ndim
    if not isinstance(sections_or_indices, Sequence):
        return _equal_pieces(x, as_integer("split", sections_or_indices), along)
    cuts = [as_size("split", x, position) for position in sections_or_indices]
    return [record("slice", x, along, *ends, 1) for ends in pairwise([None, *cuts, None])]


def _equal_pieces(x: Value, count: int, axis: int) -> list[Value]:
    if count < 1:
        raise Error(f"split: needs one section or more, and got {count}")
    shape = x.shape
    size = shape[axis]
    if is_known_to_hold(size % count):
        raise Error(
            f"split: axis {axis} has size {int(size)}, which is not a multiple of {count}; "
            "give the positions to cut at",
            ErrorCode.SHAPE,
        )
    # This checks a Graph's symbolic size in each call.
    stacked = reshape(x, (*shape[:axis], count, size // count, *shape[axis + 1 :]))
    return [record("select", stacked, axis, as_size("split", x, i)) for i in range(count)]
