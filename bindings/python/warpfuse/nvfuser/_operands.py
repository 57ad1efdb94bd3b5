"""What ops work on: a tensor is a warpfuse value, and a scalar is one with nvFuser's dtype."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import warpfuse as wf

from .._value import follows_from_sizes
from ._dtypes import Kind, common_dtype, kind_of, widened


@dataclass(frozen=True, eq=False)
class Number:
    """A scalar. It is computed as a bool, an int64 or a float64, whatever its dtype."""

    value: wf.Value  # a number, or else a tensor of no axes
    dtype: wf.DType  # as promotion sees it
    known: float | None = None  # a constant's value


class Numbers(list[Number]):
    """What a Vector stands for."""


Operand: TypeAlias = wf.Value | Number
Sizes: TypeAlias = Sequence[Number]
Ints: TypeAlias = Sequence[int]
Flags: TypeAlias = Sequence[bool]
Tensors: TypeAlias = Sequence[wf.Value]

# Takes a Builder, and then the arguments of the call of its name. Their annotations are read, as
# text, to check what a script passes.
Op: TypeAlias = Callable[..., Any]

NUMBER_DTYPES = {Kind.BOOL: wf.bool, Kind.INTEGER: wf.int64, Kind.FLOAT: wf.float64}


def value_of(operand: Operand) -> wf.Value:
    return operand.value if isinstance(operand, Number) else operand


def as_kind(value: wf.Value, kind: Kind) -> wf.Value:
    """A scalar's value as a bool, an int64 or a float64. A number stays one, unlike in `astype`."""
    if not value._is_number:
        return value.astype(NUMBER_DTYPES[kind])
    if kind_of(value.dtype) is kind:
        return value
    if kind is Kind.BOOL:
        return wf.not_equal(value, 0)
    if kind is Kind.FLOAT:
        return value * 1.0
    if value.dtype is wf.bool:
        return value * 1
    # Only the length of a range makes an integer number of a float.
    whole = wf.trunc(value)
    return wf.subtract(wf.arange(whole).shape[0], wf.arange(-whole).shape[0])


def extent(number: Number) -> Any:
    """A size or a position in a shape: an int, or a number that follows from the inputs' sizes."""
    if number.known is not None:
        return int(number.known)
    if not number.value._is_number:
        raise wf.Error("a size cannot follow from a tensor's data; pass that scalar as a number")
    value = as_kind(number.value, Kind.INTEGER)
    return value if follows_from_sizes(value) else int(value)


def extents(numbers: Sizes) -> list[Any]:
    return [extent(number) for number in numbers]


def axis_of(x: wf.Value, dim: int) -> int:
    if not -x.ndim <= dim < x.ndim:
        raise wf.Error(
            f"dim {dim} is out of range for a tensor of {x.ndim} axes", wf.ErrorCode.SHAPE
        )
    return dim % x.ndim


def result_dtype(operands: Sequence[Operand]) -> wf.DType:
    """The common dtype, before arithmetic widens it."""
    tensors = [x for x in operands if isinstance(x, wf.Value)]
    return common_dtype(
        (x.dtype for x in tensors if x.ndim),
        (x.dtype for x in tensors if not x.ndim),
        (widened(x.dtype) for x in operands if isinstance(x, Number)),
    )


def apply(function: Callable[..., wf.Value], dtype: wf.DType, *operands: Operand) -> Operand:
    """An elementwise function of operands converted to `dtype`. Scalars alone give a scalar."""
    kind = kind_of(dtype)
    if all(isinstance(x, Number) for x in operands):
        result = function(*(as_kind(value_of(x), kind) for x in operands))
        if result.dtype is wf.bool:
            return Number(result, wf.bool)
        return Number(as_kind(result, kind), dtype)

    def converted(value: wf.Value) -> wf.Value:
        # Left as a number, a constant is one that the compiler can see, as in pow(x, 2).
        if value._is_number and kind_of(value.dtype) <= kind:
            return value
        return value.astype(dtype)

    return function(*(converted(value_of(x)) for x in operands))
