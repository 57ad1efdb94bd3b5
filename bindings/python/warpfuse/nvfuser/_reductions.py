"""Reductions, scans, statistics and matrix products."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import warpfuse as wf
from warpfuse import Value

from ._builder import Builder
from ._dtypes import DataType, native, widened
from ._operands import Ints, Number, Op, axis_of


def _axes(x: Value, dims: int | Ints | None) -> list[int]:
    if dims is None:
        return list(range(x.ndim))
    listed = [dims] if isinstance(dims, int) else dims
    if x.ndim == 0 and all(dim in (0, -1) for dim in listed):
        return []
    if not listed:
        raise wf.Error("dims is empty; name the axes to reduce", wf.ErrorCode.SHAPE)
    return [axis_of(x, dim) for dim in listed]


def _reduction(function: Callable[..., Value]) -> Op:
    def op(
        b: Builder,
        arg: Value,
        dims: int | Ints | DataType | None = None,
        keepdim: bool = False,
        dtype: DataType = DataType.Null,
        *,
        dim: int | None = None,
    ) -> Value:
        if isinstance(dims, DataType):  # the form sum(arg, dtype)
            dtype = dims
            dims = None
        if dims is not None and dim is not None:
            raise wf.Error("takes dim or dims, and got both")
        axes = _axes(arg, dims if dim is None else dim)
        if dtype is DataType.Null:
            return function(arg, axis=axes, keepdims=keepdim)
        target = native(dtype)
        return function(arg.astype(target), axis=axes, keepdims=keepdim).astype(target)

    return op


def _scan(function: Callable[..., Value]) -> Op:
    def op(b: Builder, arg: Value, dim: int) -> Value:
        if arg.ndim == 0:
            return wf.sum(arg, axis=_axes(arg, dim))
        return function(arg, axis=dim)

    return op


def _wide(x: Value) -> Value:
    return x.astype(widened(x.dtype))


def _count(x: Value, axes: Ints) -> Any:
    return math.prod(x.shape[axis] for axis in axes)


def var(b: Builder, arg: Value, dims: Ints, correction: int = 1, keepdim: bool = False) -> Value:
    return wf.var(_wide(arg), axis=_axes(arg, dims), correction=correction, keepdims=keepdim)


def var_mean(
    b: Builder, arg: Value, dims: Ints, correction: int = 1, keepdim: bool = False
) -> tuple[Value, Value]:
    mean = wf.mean(_wide(arg), axis=_axes(arg, dims), keepdims=keepdim)
    return var(b, arg, dims, correction, keepdim), mean


def welford(b: Builder, arg: Value, dims: Ints) -> tuple[Value, Value, Value]:
    """The mean, the sum of squared distances from it, and the count."""
    variance, mean = var_mean(b, arg, dims, correction=0)
    count = _count(arg, _axes(arg, dims))
    return mean, variance * count, wf.full_like(mean, count, dtype=wf.int64)


def batch_norm(
    b: Builder,
    arg: Value,
    weight: Value | None,
    bias: Value | None,
    running_mean: Value | None,
    running_var: Value | None,
    momentum: Number,
    eps: Number,
    training: bool,
    channels_last: bool = False,
) -> tuple[Value, Value, Value]:
    """The result, the mean and 1 / std. In training it updates the running statistics in place."""
    if (running_mean is None) != (running_var is None):
        raise wf.Error("takes both running_mean and running_var, or neither")
    channel = axis_of(arg, -1 if channels_last else 1)
    axes = [axis for axis in range(arg.ndim) if axis != channel]
    if running_mean is None or running_var is None:
        variance, mean = var_mean(b, arg, axes, correction=0)
    elif training:
        variance, mean = var_mean(b, arg, axes, correction=0)
        count = b.constant(1.0) * _count(arg, axes)
        for old, new in ((running_mean, mean), (running_var, variance * (count / (count - 1)))):
            b.update(old, _wide(old) * (1 - momentum.value) + new * momentum.value)
    else:
        variance, mean = _wide(running_var), _wide(running_mean)

    def spread(x: Value) -> Value:
        return wf.expand_dims(_wide(x), axes)

    invstd = wf.rsqrt(variance + eps.value)
    result = (_wide(arg) - spread(mean)) * spread(invstd)
    if weight is not None:
        result = result * spread(weight)
    return result if bias is None else result + spread(bias), mean, invstd


def matmul(b: Builder, arg1: Value, arg2: Value) -> Value:
    return wf.matmul(arg1, arg2)


def linear(b: Builder, arg1: Value, arg2: Value, bias: Value | None = None) -> Value:
    return wf.linear(arg1, arg2, bias)


OPS: dict[str, Op] = {
    **{function.__name__: _reduction(function) for function in (wf.max, wf.min, wf.prod, wf.sum)},
    "cumprod": _scan(wf.cumulative_prod),
    "cumsum": _scan(wf.cumulative_sum),
    **{op.__name__: op for op in (batch_norm, linear, matmul, var, var_mean, welford)},
}
