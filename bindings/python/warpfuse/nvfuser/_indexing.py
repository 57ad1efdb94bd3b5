"""Ops that read and write at indices that are data."""

from __future__ import annotations

import warpfuse as wf
from warpfuse import Value

from ._builder import Builder
from ._operands import Number, Op, Operand, axis_of


def _check_ranks(x: Value, other: Value, parameter: str) -> None:
    if other.ndim != x.ndim:
        raise wf.Error(
            f"{parameter} has {other.ndim} axes, and must have the tensor's {x.ndim}",
            wf.ErrorCode.SHAPE,
        )


def _corner(x: Value, index: Value, whole: int | None = None) -> Value:
    """As much of x as the index covers, and all of the axis `whole`."""
    for axis, size in enumerate(index.shape):
        if axis != whole:
            x = wf.dynamic_slice(x, 0, size, axis=axis)
    return x


def index_select(b: Builder, arg: Value, index: Value, dim: int) -> Value:
    return wf.index_select(arg, dim, index)


def select(b: Builder, arg: Value, index: Number, dim: int) -> Value:
    return wf.take(arg, index.value, axis=dim)


def take_along_axis(b: Builder, arg1: Value, index: Value, dim: int) -> Value:
    return wf.take_along_axis(arg1, index, axis=dim)


def gather(b: Builder, arg1: Value, index: Value, dim: int) -> Value:
    """The result has the shape of the index, which may be smaller than the tensor on any axis."""
    _check_ranks(arg1, index, "index")
    return wf.take_along_axis(_corner(arg1, index, axis_of(arg1, dim)), index, axis=dim)


def scatter(b: Builder, arg1: Value, index: Value, src: Operand, dim: int) -> Value:
    """The index may be smaller, as in `gather`. Unlike `wf.scatter`'s, it never broadcasts."""
    _check_ranks(arg1, index, "index")
    if isinstance(src, Value):
        _check_ranks(arg1, src, "src")
    along = axis_of(arg1, dim)
    values = _corner(src, index) if isinstance(src, Value) else src.value
    key = [
        wf.expand_dims(wf.arange(b.constant(0), size), range(axis + 1 - index.ndim, 0))
        for axis, size in enumerate(index.shape)
    ]
    key[along] = index
    return wf.assign(arg1, tuple(key), values)


def index_put_accumulate(b: Builder, acc: Value, index: Value, value: Value) -> Value:
    rows = wf.reshape(value, (index.size, *acc.shape[1:]))
    return wf.scatter_add(acc, wf.reshape(index, index.size), rows)


def embedding_fwd(
    b: Builder,
    input: Value,
    weight: Value,
    padding_idx: Number | None = None,
    max_norm: Number | None = None,
    norm_type: Number | None = None,
    scale_grad_by_freq: Number | None = None,
    sparse: Number | None = None,
) -> Value:
    """Of the options only `max_norm`, with its `norm_type`, bears on the forward pass."""
    if max_norm is not None:
        raise wf.Error("warpfuse lacks max_norm; renormalize the weight first, and pass None")
    return wf.embedding(input, weight)


def triu(b: Builder, input: Value, diagonal: Number | None = None) -> Value:
    return wf.triu(input, k=0 if diagonal is None else diagonal.value)


_NAMED = (embedding_fwd, gather, index_put_accumulate, index_select, scatter, select)
OPS: dict[str, Op] = {op.__name__: op for op in (*_NAMED, take_along_axis, triu)}
