"""Ops that make a tensor from scalars: fills, ranges and random numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import warpfuse as wf
from warpfuse import Value

from ._builder import Builder
from ._dtypes import DataType, Kind, kind_of, native, widened
from ._operands import Number, Op, Sizes, extent, extents


def full(b: Builder, shape: Sizes, fill_value: Number, dtype: DataType) -> Value:
    return wf.full(extents(shape), fill_value.value, dtype=native(dtype))


def iota(
    b: Builder,
    length: Number,
    start: Number | None = None,
    step: Number | None = None,
    dtype: DataType = DataType.Int,
) -> Value:
    target = native(dtype)
    result = wf.arange(b.constant(0), extent(length), dtype=widened(target))
    for function, given in ((wf.multiply, step), (wf.add, start)):
        if given is None:
            continue
        if kind_of(given.dtype) is Kind.FLOAT and kind_of(target) is not Kind.FLOAT:
            raise wf.Error(f"start and step must be integers for {dtype!r}", wf.ErrorCode.DTYPE)
        result = function(result, given.value)
    return result.astype(target)


def _stream(b: Builder, seed: Number | None, offset: Number | None) -> dict[str, Any]:
    if seed is not None and offset is not None:
        return {"seed": seed.value, "offset": offset.value}
    if seed is not None or offset is not None:
        raise wf.Error("takes both rng_seed and rng_offset, or neither")
    return dict(zip(("seed", "offset"), b.next_stream(), strict=True))


def _float_dtype(dtype: DataType) -> wf.DType:
    if kind_of(native(dtype)) is not Kind.FLOAT:
        raise wf.Error(f"draws floats, and got {dtype!r}", wf.ErrorCode.DTYPE)
    return native(dtype)


def uniform(
    b: Builder,
    minval: Number,
    maxval: Number,
    shape: Sizes,
    *,
    rng_seed: Number | None = None,
    rng_offset: Number | None = None,
    dtype: DataType = DataType.Float,
) -> Value:
    target, stream = _float_dtype(dtype), _stream(b, rng_seed, rng_offset)
    if (minval.known, maxval.known) == (0, 1):
        return wf.uniform(extents(shape), dtype=target, **stream)
    unit = wf.uniform(extents(shape), dtype=widened(target), **stream)
    drawn = (unit * (maxval.value - minval.value) + minval.value).astype(target)
    # Rounding can reach the end that the range leaves out.
    return wf.where(drawn == maxval.value.astype(target), minval.value.astype(target), drawn)


def normal(
    b: Builder,
    mean: Number,
    std: Number,
    shape: Sizes,
    *,
    rng_seed: Number | None = None,
    rng_offset: Number | None = None,
    dtype: DataType = DataType.Float,
) -> Value:
    target, stream = _float_dtype(dtype), _stream(b, rng_seed, rng_offset)
    unit = wf.normal(extents(shape), dtype=widened(target), **stream)
    return (unit * std.value + mean.value).astype(target)


def _like(function: Callable[..., Value]) -> Op:
    def op(
        b: Builder, arg: Value, *, rng_seed: Number | None = None, rng_offset: Number | None = None
    ) -> Value:
        return function(arg.shape, dtype=arg.dtype, **_stream(b, rng_seed, rng_offset))

    return op


OPS: dict[str, Op] = {
    "rand_like": _like(wf.uniform),
    "randn_like": _like(wf.normal),
    **{op.__name__: op for op in (full, iota, normal, uniform)},
}
