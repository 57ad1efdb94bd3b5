"""Reductions, scans and norms. They work in float32, or float64 for float64, and round once."""

from typing import SupportsIndex

from ._advice import explains_its_parameters
from ._dtypes import DTypeLike
from ._errors import Error
from ._value import Operand, Value, as_integer, as_number, lift, lift_optional, record
from ._views import Integers, as_axes, axis_or_only, reshape


def _axes(op: str, axis: Integers | None) -> tuple[int, ...] | None:
    return None if axis is None else as_axes(op, axis)


def _reduce(op: str, x: Value, axis: Integers | None, keepdims: bool, *rest: float) -> Value:
    return record(op, *lift(op, x), _axes(op, axis), int(bool(keepdims)), *rest)


def _reduce_as(op: str, x: Value, axis: Integers | None, dtype: DTypeLike, keepdims: bool) -> Value:
    if dtype is None:
        return _reduce(op, x, axis, keepdims)
    return _reduce(op, lift(op, x)[0].astype(dtype), axis, keepdims).astype(dtype)


def _correction(op: str, correction: Operand) -> float:
    number = correction if isinstance(correction, Value) else as_number(correction)
    if number is None:
        raise Error(f"{op}: correction must be a number, and not {correction!r}")
    return float(number)


@explains_its_parameters
def sum(
    x: Value, /, *, axis: Integers | None = None, dtype: DTypeLike = None, keepdims: bool = False
) -> Value:
    """The sum. With a `dtype`, x is converted first and the result has that dtype."""
    return _reduce_as("sum", x, axis, dtype, keepdims)


@explains_its_parameters
def prod(
    x: Value, /, *, axis: Integers | None = None, dtype: DTypeLike = None, keepdims: bool = False
) -> Value:
    """The product. With a `dtype`, x is converted first and the result has that dtype."""
    return _reduce_as("prod", x, axis, dtype, keepdims)


@explains_its_parameters
def max(x: Value, /, *, axis: Integers | None = None, keepdims: bool = False) -> Value:
    """The largest element, or NaN if there is one."""
    return _reduce("max", x, axis, keepdims)


@explains_its_parameters
def min(x: Value, /, *, axis: Integers | None = None, keepdims: bool = False) -> Value:
    """The smallest element, or NaN if there is one."""
    return _reduce("min", x, axis, keepdims)


@explains_its_parameters
def any(x: Value, /, *, axis: Integers | None = None, keepdims: bool = False) -> Value:
    """Whether any element is nonzero. False if there are none."""
    return _reduce("any", x, axis, keepdims)


@explains_its_parameters
def all(x: Value, /, *, axis: Integers | None = None, keepdims: bool = False) -> Value:
    """Whether every element is nonzero. True if there are none."""
    return _reduce("all", x, axis, keepdims)


@explains_its_parameters
def argmax(x: Value, /, *, axis: SupportsIndex | None = None, keepdims: bool = False) -> Value:
    """The position of the first largest element, or of the first NaN. With no axis, x is flat."""
    return _reduce("argmax", x, None if axis is None else as_integer("argmax", axis), keepdims)


@explains_its_parameters
def argmin(x: Value, /, *, axis: SupportsIndex | None = None, keepdims: bool = False) -> Value:
    """The position of the first smallest element, or of the first NaN. With no axis, x is flat."""
    return _reduce("argmin", x, None if axis is None else as_integer("argmin", axis), keepdims)


@explains_its_parameters
def mean(x: Value, /, *, axis: Integers | None = None, keepdims: bool = False) -> Value:
    """The sum over the count."""
    return _reduce("mean", x, axis, keepdims)


@explains_its_parameters
def var(
    x: Value, /, *, axis: Integers | None = None, correction: Operand = 0.0, keepdims: bool = False
) -> Value:
    """The sum of squared distances from the mean, over the count less `correction`."""
    return _reduce("var", x, axis, keepdims, _correction("var", correction))


@explains_its_parameters
def std(
    x: Value, /, *, axis: Integers | None = None, correction: Operand = 0.0, keepdims: bool = False
) -> Value:
    """The square root of `var`."""
    return _reduce("std", x, axis, keepdims, _correction("std", correction))


def _scan(
    op: str, x: Value, axis: SupportsIndex | None, dtype: DTypeLike, include_initial: bool
) -> Value:
    (x,) = lift(op, x)
    settings = axis_or_only(op, x, axis), int(bool(include_initial))
    if dtype is None:
        return record(op, x, *settings)
    return record(op, x.astype(dtype), *settings).astype(dtype)


@explains_its_parameters
def cumulative_sum(
    x: Value,
    /,
    *,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike = None,
    include_initial: bool = False,
) -> Value:
    """The running sums, after a 0 if `include_initial`. `dtype` is as in `sum`."""
    return _scan("cumulative_sum", x, axis, dtype, include_initial)


@explains_its_parameters
def cumulative_prod(
    x: Value,
    /,
    *,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike = None,
    include_initial: bool = False,
) -> Value:
    """The running products, after a 1 if `include_initial`. `dtype` is as in `prod`."""
    return _scan("cumulative_prod", x, axis, dtype, include_initial)


@explains_its_parameters
def cumsum(x: Value, /, axis: SupportsIndex | None = None, dtype: DTypeLike = None) -> Value:
    """NumPy's form of `cumulative_sum`. With no axis, x is flat."""
    return cumulative_sum(reshape(x, -1) if axis is None else x, axis=axis, dtype=dtype)


@explains_its_parameters
def softmax(x: Value, /, axis: SupportsIndex = -1) -> Value:
    """exp(x) over its sum along an axis, without overflow."""
    return record("softmax", *lift("softmax", x), as_integer("softmax", axis))


@explains_its_parameters
def log_softmax(x: Value, /, axis: SupportsIndex = -1) -> Value:
    """The logarithm of `softmax`, without underflow."""
    return record("log_softmax", *lift("log_softmax", x), as_integer("log_softmax", axis))


def _norm(op: str, x: Value, axis: Integers | None, eps: Operand, *affine: Operand | None) -> Value:
    value, epsilon, *parameters = lift_optional(op, [x, eps], [*affine])
    return record(op, value, _axes(op, axis), *parameters, epsilon)


@explains_its_parameters
def rms_norm(
    x: Value, /, weight: Operand | None = None, *, axis: Integers | None = -1, eps: Operand = 1e-5
) -> Value:
    """x * rsqrt(mean(x * x) + eps) * weight, in x's dtype."""
    return _norm("rms_norm", x, axis, eps, weight)


@explains_its_parameters
def layer_norm(
    x: Value,
    /,
    weight: Operand | None = None,
    bias: Operand | None = None,
    *,
    axis: Integers | None = -1,
    eps: Operand = 1e-5,
) -> Value:
    """(x - mean(x)) * rsqrt(var(x) + eps) * weight + bias, in x's dtype."""
    return _norm("layer_norm", x, axis, eps, weight, bias)
