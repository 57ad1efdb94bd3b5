"""Elementwise ops, on tensors and on scalars."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import warpfuse as wf
from warpfuse import Value

from ._builder import Builder
from ._dtypes import DataType, Kind, kind_of, native, widened
from ._operands import Number, Op, Operand, apply, as_kind, result_dtype, value_of

Function: TypeAlias = Callable[..., Value]
Rule: TypeAlias = Callable[[Sequence[Operand]], wf.DType]  # the dtype that operands are given


def _own(operands: Sequence[Operand]) -> wf.DType:
    return operands[0].dtype


def _arithmetic(operands: Sequence[Operand]) -> wf.DType:
    return widened(result_dtype(operands))


def _floating(operands: Sequence[Operand]) -> wf.DType:
    dtype = _arithmetic(operands)
    return dtype if kind_of(dtype) is Kind.FLOAT else wf.float32


def _logical(operands: Sequence[Operand]) -> wf.DType:
    return wf.bool


def _unary(function: Function, rule: Rule) -> Op:
    def op(b: Builder, arg: Operand) -> Operand:
        return apply(function, rule([arg]), arg)

    return op


def _binary(function: Function, rule: Rule) -> Op:
    def op(b: Builder, arg1: Operand, arg2: Operand) -> Operand:
        return apply(function, rule([arg1, arg2]), arg1, arg2)

    return op


def _same(x: Value) -> Value:
    """A new value, so that what is noted about it does not hold for x."""
    return x if x._is_number else x.astype(x.dtype)


def _div(a: Value, b: Value) -> Value:
    floats = Kind.FLOAT in (kind_of(a.dtype), kind_of(b.dtype))
    return wf.divide(a, b) if floats else wf.trunc_divide(a, b)


def _as_tensors(a: Value, b: Value) -> tuple[Value, Value]:
    dtype = (b if a._is_number else a).dtype
    return a.astype(dtype), b.astype(dtype)


def _logical_right_shift(x: Value, count: Value) -> Value:
    if kind_of(x.dtype) is not Kind.INTEGER or kind_of(count.dtype) is not Kind.INTEGER:
        raise wf.Error(
            f"takes integers, and got {x.dtype.name} and {count.dtype.name}", wf.ErrorCode.DTYPE
        )
    x, count = _as_tensors(x, count)
    unsigned = wf.uint64 if x.dtype.itemsize == 8 else wf.uint32
    return (x.astype(unsigned) >> count.astype(unsigned)).astype(x.dtype)


def nextafter(b: Builder, arg1: Operand, arg2: Operand) -> Operand:
    def step(x: Value, towards: Value) -> Value:
        x, towards = _as_tensors(x, towards)
        bits = wf.bitcast(abs(x), wf.int64 if x.dtype is wf.float64 else wf.int32)
        inwards = (x != 0) & ((towards < x) == (x > 0))
        magnitude = wf.bitcast(wf.where(inwards, bits - 1, bits + 1), x.dtype)
        moved = wf.copysign(magnitude, wf.where(x == 0, towards, x))
        return wf.where(
            x == towards, towards, wf.where((x < towards) | (x > towards), moved, math.nan)
        )

    dtype = result_dtype([arg1, arg2])
    if dtype not in (wf.float32, wf.float64):
        raise wf.Error(f"takes Float or Double, and got {dtype.name}", wf.ErrorCode.DTYPE)
    if isinstance(arg1, Number) and isinstance(arg2, Number):
        stepped = step(arg1.value.astype(dtype), arg2.value)
        return Number(as_kind(stepped, Kind.FLOAT), dtype)
    return apply(step, dtype, arg1, arg2)


def _with_alpha(function: Function) -> Op:
    def op(b: Builder, arg1: Operand, arg2: Operand, alpha: Number) -> Operand:
        dtype = _arithmetic([arg1, arg2])
        return apply(function, dtype, arg1, apply(wf.multiply, dtype, arg2, alpha))

    return op


def addcmul(b: Builder, arg1: Operand, arg2: Operand, arg3: Operand, value: Number) -> Operand:
    dtype = _arithmetic([arg1, arg2, arg3])
    product = apply(wf.multiply, dtype, arg2, apply(wf.multiply, dtype, arg3, value))
    return apply(wf.add, dtype, arg1, product)


def lerp(b: Builder, arg1: Operand, arg2: Operand, arg3: Operand) -> Operand:
    def between(start: Value, end: Value, weight: Value) -> Value:
        # Measured from the nearer end, so that weights of 0 and 1 are exact.
        span = end - start
        return wf.where(weight < 0.5, start + weight * span, end - span * (1 - weight))

    operands = [arg1, arg2, arg3]
    dtype = _floating(operands)
    if any(isinstance(x, Value) for x in operands):
        operands = [value_of(x).astype(dtype) for x in operands]
    return apply(between, dtype, *operands)


def where(b: Builder, arg1: Operand, arg2: Operand, arg3: Operand) -> Operand:
    if arg1.dtype is not wf.bool:
        raise wf.Error(f"the condition must be Bool, and is {arg1.dtype.name}", wf.ErrorCode.DTYPE)
    dtype = result_dtype([arg2, arg3])
    choices = (arg2, arg3)
    if isinstance(arg1, Value):
        return wf.where(arg1, *(value_of(x).astype(dtype) for x in choices))
    return apply(lambda x, y: wf.where(arg1.value, x, y), dtype, *choices)


def clamp(
    b: Builder, arg: Operand, min_val: Number | None = None, max_val: Number | None = None
) -> Operand:
    for function, bound in ((wf.maximum, min_val), (wf.minimum, max_val)):
        if bound is not None:
            arg = apply(function, arg.dtype, arg, bound)
    return apply(_same, arg.dtype, arg)


def threshold(b: Builder, arg: Operand, min_val: Number, max_val: Number) -> Operand:
    """`max_val` where `arg` is at most `min_val`."""
    return apply(lambda x, t, fill: wf.where(x <= t, fill, x), arg.dtype, arg, min_val, max_val)


def cast(b: Builder, arg: Operand, dtype: DataType) -> Operand:
    target = native(dtype)
    if isinstance(arg, Number):
        rounded = arg.value if widened(target) is target else arg.value.astype(target)
        return Number(as_kind(rounded, kind_of(target)), target)
    result = arg.astype(target)
    if id(arg) in b.positions:
        b.positions[id(result)] = b.positions[id(arg)]
    return result


_FLOATING = (
    "acos acosh asin asinh atan atanh cos cosh erf erfc exp exp2 expm1 log log10 log1p log2 "
    "reciprocal rsqrt sigmoid sin sinh sqrt tan tanh"
)
_KEEPING = "abs ceil floor isfinite isinf isnan relu round sign signbit silu trunc"
_ARITHMETIC = (
    "add bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor fmod maximum "
    "minimum pow remainder"
)

OPS: dict[str, Op] = {
    **{name: _unary(getattr(wf, name), _floating) for name in _FLOATING.split()},
    **{name: _unary(getattr(wf, name), _own) for name in _KEEPING.split()},
    **dict.fromkeys(["real", "segment_set", "set"], _unary(_same, _own)),
    "bitwise_not": _unary(wf.bitwise_invert, _own),
    "frac": _unary(lambda x: x - wf.trunc(x), _own),
    "isneginf": _unary(lambda x: wf.isinf(x) & (x < 0), _own),
    "isposinf": _unary(lambda x: wf.isinf(x) & (x > 0), _own),
    "isreal": _unary(lambda x: wf.logical_or(x, True), _own),
    "logical_not": _unary(wf.logical_not, _logical),
    "neg": _unary(wf.negative, _arithmetic),
    **{name: _binary(getattr(wf, name), _arithmetic) for name in _ARITHMETIC.split()},
    "atan2": _binary(wf.atan2, _floating),
    "div": _binary(_div, _arithmetic),
    "eq": _binary(wf.equal, _arithmetic),
    "ge": _binary(wf.greater_equal, _arithmetic),
    "gt": _binary(wf.greater, _arithmetic),
    "le": _binary(wf.less_equal, _arithmetic),
    "logical_and": _binary(wf.logical_and, _logical),
    "logical_or": _binary(wf.logical_or, _logical),
    "logical_right_shift": _binary(_logical_right_shift, _arithmetic),
    "lt": _binary(wf.less, _arithmetic),
    "mod": _binary(wf.fmod, _arithmetic),
    "mul": _binary(wf.multiply, _arithmetic),
    "ne": _binary(wf.not_equal, _arithmetic),
    "sub": _binary(wf.subtract, _arithmetic),
    "truediv": _binary(wf.divide, _floating),
    "add_alpha": _with_alpha(wf.add),
    "sub_alpha": _with_alpha(wf.subtract),
    **{op.__name__: op for op in (addcmul, cast, clamp, lerp, nextafter, threshold, where)},
}
