"""Ranges, fills and masks, which kernels compute and never read from memory."""

from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias, TypeVar

from ._advice import explains_its_parameters
from ._dtypes import DType, DTypeLike, as_dtype, float32, float64
from ._errors import Error, ErrorCode
from ._value import Operand, Value, as_size, lift, record
from ._views import Integers, items_of

_T = TypeVar("_T")
# One for every side, a pair (before, after) for every axis, or a pair for each axis.
PerSide: TypeAlias = _T | Sequence[_T] | Sequence[Sequence[_T]]


def _dtype_or_default(dtype: DTypeLike) -> DType | int:
    return 0 if dtype is None else as_dtype(dtype)


def _from_sizes(number: Value) -> Operand:
    """A number argument decides a shape here, so it is fixed."""
    if not number._scalars:
        return number
    return float(number) if number.dtype is float64 else int(number)


@explains_its_parameters
def arange(
    start: Operand, /, stop: Operand | None = None, step: Operand = 1, *, dtype: DTypeLike = None
) -> Value:
    """start, start + step, ... short of `stop`, or 0, step, ... short of the one end given.

    The dtype is int64, or float32 if any argument is a float.
    """
    given = lift("arange", *((0, start, step) if stop is None else (start, stop, step)))
    _, *fixed = lift("arange", given[0], *map(_from_sizes, given))
    return record("arange", *fixed, _dtype_or_default(dtype))


@explains_its_parameters
def full(shape: Integers, fill_value: Operand, *, dtype: DTypeLike = None) -> Value:
    """A tensor with one value in every element. The dtype is bool, int64 or float32 for a number,
    and its own for a tensor of no axes."""
    sizes = items_of(shape)
    fill, *_ = lift("full", fill_value, *(size for size in sizes if isinstance(size, Value)))
    lifted = [as_size("full", fill, size) for size in sizes]
    return record("full", lifted, fill, _dtype_or_default(dtype))


@explains_its_parameters
def zeros(shape: Integers, *, dtype: DTypeLike = None) -> Value:
    """A tensor of zeros, in float32 unless `dtype` says otherwise."""
    return full(shape, 0, dtype=float32 if dtype is None else dtype)


@explains_its_parameters
def ones(shape: Integers, *, dtype: DTypeLike = None) -> Value:
    """A tensor of ones, in float32 unless `dtype` says otherwise."""
    return full(shape, 1, dtype=float32 if dtype is None else dtype)


@explains_its_parameters
def full_like(x: Value, /, fill_value: Operand, *, dtype: DTypeLike = None) -> Value:
    """`full` in the shape of x, and in its dtype unless `dtype` says otherwise."""
    x, fill = lift("full_like", x, fill_value)
    return full(x.shape, fill, dtype=x.dtype if dtype is None else dtype)


@explains_its_parameters
def zeros_like(x: Value, /, *, dtype: DTypeLike = None) -> Value:
    """Zeros in the shape of x, and in its dtype unless `dtype` says otherwise."""
    return full_like(x, 0, dtype=dtype)


@explains_its_parameters
def ones_like(x: Value, /, *, dtype: DTypeLike = None) -> Value:
    """Ones in the shape of x, and in its dtype unless `dtype` says otherwise."""
    return full_like(x, 1, dtype=dtype)


@explains_its_parameters
def tril(x: Value, /, *, k: Value | int = 0) -> Value:
    """x where column - row <= k in its last two axes, and 0 elsewhere."""
    return record("tril", *lift("tril", x, k))


@explains_its_parameters
def triu(x: Value, /, *, k: Value | int = 0) -> Value:
    """x where column - row >= k in its last two axes, and 0 elsewhere."""
    return record("triu", *lift("triu", x, k))


def _pairs(parameter: str, given: Any, rank: int) -> list[tuple[Any, Any]]:
    """Broadcasts to the shape (rank, 2), as NumPy does."""
    items = items_of(given)
    nested = any(isinstance(item, Sequence) for item in items)
    rows = [items_of(row) for row in items] if nested else [items]
    if len(rows) not in (1, rank) or any(len(row) not in (1, 2) for row in rows):
        raise Error(
            f"pad: {parameter} is a number, a pair, or a pair for each of the {rank} axes, "
            f"and not {given!r}",
            ErrorCode.SHAPE,
        )
    return [(row[0], row[-1]) for row in (rows * rank)[:rank]]


@explains_its_parameters
def pad(
    x: Value, /, pad_width: PerSide[SupportsIndex], *, constant_values: PerSide[Operand] = 0
) -> Value:
    """Surrounds x with a value, as `numpy.pad` does. Both arguments are a number, a pair
    (before, after), or such a pair for each axis."""
    (x,) = lift("pad", x)
    widths = _pairs("pad_width", pad_width, x.ndim)
    fills = _pairs("constant_values", constant_values, x.ndim)
    if x.ndim == 0:
        return x.astype(x.dtype)  # a new value, which does not follow an assignment to x
    for axis, ((before, after), (first, last)) in enumerate(zip(widths, fills, strict=True)):
        if first is last:
            x = _pad_axis(x, axis, before, after, first)
        else:
            x = _pad_axis(_pad_axis(x, axis, before, 0, first), axis, 0, after, last)
    return x


def _pad_axis(x: Value, axis: int, before: SupportsIndex, after: SupportsIndex, fill: Any) -> Value:
    widths = (as_size("pad", x, width) for width in (before, after))
    return record("pad", x, axis, *widths, lift("pad", x, fill)[1])
