"""Ops that read a shape, or give the same elements another one."""

from __future__ import annotations

import functools
from itertools import pairwise
from typing import Any

import warpfuse as wf
from warpfuse import Value

from ._builder import Builder
from ._layout import memory_order
from ._operands import Flags, Ints, Number, Numbers, Op, Sizes, Tensors, axis_of, extents


def _mismatch(x: Value, parameter: str, count: int) -> wf.Error:
    return wf.Error(
        f"{parameter} names {count} axes, and the tensor has {x.ndim}", wf.ErrorCode.SHAPE
    )


def tensor_sizes(b: Builder, arg: Value) -> list[Number]:
    return [Number(b.constant(n) if isinstance(n, int) else n, wf.int64) for n in arg.shape]


def shape(b: Builder, arg: Value) -> Numbers:
    return Numbers(tensor_sizes(b, arg))


def size(b: Builder, arg: Value, dim: int) -> Number:
    return tensor_sizes(b, arg)[axis_of(arg, dim)]


def at(b: Builder, arg: Sizes, index: int) -> Number:
    if not -len(arg) <= index < len(arg):
        raise wf.OutOfRangeError(f"index {index} is out of range for a vector of {len(arg)}")
    return arg[index]


def broadcast(b: Builder, arg: Value, is_broadcast_dim: Flags) -> Value:
    if (kept := is_broadcast_dim.count(False)) != arg.ndim:
        raise _mismatch(arg, "False in is_broadcast_dim", kept)
    return wf.expand_dims(arg, [axis for axis, new in enumerate(is_broadcast_dim) if new])


def expand(b: Builder, arg: Value, shape: Sizes) -> Value:
    """A size of -1 leaves its axis as it is."""
    if len(shape) != arg.ndim:
        raise _mismatch(arg, "shape", len(shape))
    pairs = zip(extents(shape), arg.shape, strict=True)
    return wf.broadcast_to(arg, [old if isinstance(n, int) and n == -1 else n for n, old in pairs])


def broadcast_in_dim(b: Builder, arg: Value, shape: Sizes, broadcast_dims: Ints) -> Value:
    """Axis i of the tensor becomes axis `broadcast_dims[i]` of the result."""
    if len(broadcast_dims) != arg.ndim:
        raise _mismatch(arg, "broadcast_dims", len(broadcast_dims))
    if any(first >= second for first, second in pairwise([-1, *broadcast_dims, len(shape)])):
        raise wf.Error(
            f"broadcast_dims={broadcast_dims} must rise, from 0 to at most {len(shape) - 1}",
            wf.ErrorCode.SHAPE,
        )
    flags = [axis not in broadcast_dims for axis in range(len(shape))]
    return expand(b, broadcast(b, arg, flags), shape)


def reshape(b: Builder, arg: Value, new_shape: Sizes) -> Value:
    return wf.reshape(arg, extents(new_shape))


def permute(b: Builder, arg: Value, dims: Ints) -> Value:
    return wf.permute_dims(arg, dims)


def squeeze(b: Builder, arg: Value, dims: Ints, squeeze_expanded: bool = False) -> Value:
    axes = [axis_of(arg, dim) for dim in dims]
    if squeeze_expanded:
        arg = arg[tuple(slice(1 if axis in axes else None) for axis in range(arg.ndim))]
    return wf.squeeze(arg, axes)


def stride_order(b: Builder, arg: Value, stride_order: Ints) -> Value:
    """Its only effect is on the strides of its own result, if that is an output."""
    result = arg.astype(arg.dtype)
    b.orders[id(result)] = memory_order(stride_order, arg.ndim)
    return result


def slice_(
    b: Builder,
    arg: Value,
    start_indices: Sizes,
    end_indices: Sizes,
    strides: Sizes | None = None,
    manual_normalization: bool = False,
) -> Value:
    """The ends stop at the edges of the axis, so ends that are normalized already stay."""
    steps = [1] * arg.ndim if strides is None else extents(strides)
    lists = {"start_indices": start_indices, "end_indices": end_indices, "strides": steps}
    for parameter, given in lists.items():
        if len(given) != arg.ndim:
            raise _mismatch(arg, parameter, len(given))
    if not all(isinstance(step, int) and step > 0 for step in steps):
        raise wf.Error("strides must be positive constants")
    return arg[tuple(map(slice, extents(start_indices), extents(end_indices), steps))]


def cat(b: Builder, tensors: Tensors, dim: int = 0, manual_padding: bool = False) -> Value:
    """With `manual_padding`, each tensor has been padded with zeros to the result's shape."""
    if not tensors:
        raise wf.Error("takes one tensor or more, and got none")
    if manual_padding:
        return functools.reduce(wf.add, tensors[1:], tensors[0].astype(tensors[0].dtype))
    return wf.concat(list(tensors), axis=dim)


def pad(b: Builder, arg: Value, pad_widths: Sizes, value: Number | None = None) -> Value:
    """The widths come in pairs, last axis first. A negative one crops."""
    if len(pad_widths) % 2 or len(pad_widths) > 2 * arg.ndim:
        raise wf.Error(
            f"pad_widths takes a pair for each of the last axes, of which there are {arg.ndim}, "
            f"and has {len(pad_widths)} entries",
            wf.ErrorCode.SHAPE,
        )
    widths = extents(pad_widths) + [0] * (2 * arg.ndim - len(pad_widths))
    pairs = list(zip(widths[::2], widths[1::2], strict=True))[::-1]
    added = [(_at_least_0(before), _at_least_0(after)) for before, after in pairs]
    fill = 0 if value is None else value.value
    result = wf.pad(arg, added or 0, constant_values=fill)
    for axis, (before, after) in enumerate(pairs):
        if not all(isinstance(width, int) and width >= 0 for width in (before, after)):
            length = arg.shape[axis] + before + after
            result = wf.dynamic_slice(result, _at_least_0(-before), length, axis=axis)
    return result


def _at_least_0(width: Any) -> Any:
    return max(width, 0) if isinstance(width, int) else wf.maximum(width, 0)


_NAMED = (at, broadcast, broadcast_in_dim, cat, expand, pad, permute, reshape, shape, size, squeeze)
OPS: dict[str, Op] = {
    "slice": slice_,
    **{op.__name__: op for op in (*_NAMED, stride_order, tensor_sizes)},
}
