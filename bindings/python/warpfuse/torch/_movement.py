"""Rules for views, and for ops that rearrange or index elements."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch

import warpfuse as wf

from ._nodes import example, fixed
from ._rules import Op, Trait, Unsupported, aten, convert, rule

_VIEW = Trait.VIEW | Trait.SHAPING | Trait.MOVING
_SHAPING = Trait.SHAPING | Trait.MOVING


def _along(x: wf.Value, dim: int, item: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * (dim % x.ndim), item)


# Views --------------------------------------------------------------------------------------------

rule(aten.alias.default, aten.detach.default, traits=_VIEW)(lambda op, x: x)
rule(aten.view.default, aten._unsafe_view.default, traits=_VIEW)(
    lambda op, x, shape: wf.reshape(x, shape)
)
rule(aten.permute.default, traits=_VIEW)(lambda op, x, dims: wf.permute_dims(x, dims))
rule(aten.t.default, traits=_VIEW)(lambda op, x: x.T)
rule(aten.unsqueeze.default, traits=_VIEW)(lambda op, x, dim: wf.expand_dims(x, dim))
rule(aten.select.int, traits=_VIEW)(lambda op, x, dim, index: x[_along(x, dim, index)])


@rule(aten.transpose.int, traits=_VIEW)
def _transpose(op: Op, x: wf.Value, first: int, second: int) -> wf.Value:
    order = list(range(x.ndim))
    if order:
        order[first], order[second] = order[second], order[first]
    return wf.permute_dims(x, order)


@rule(aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims, traits=_VIEW)
def _squeeze(op: Op, x: wf.Value, dim: int | Sequence[int] | None = None) -> wf.Value:
    named = range(x.ndim) if dim is None or x.ndim == 0 else [dim] if isinstance(dim, int) else dim
    return wf.squeeze(x, [axis for axis in named if fixed(op.example().size(axis)) == 1])


@rule(aten.expand.default, traits=_VIEW)
def _expand(op: Op, x: wf.Value, shape: Sequence[Any], *, implicit: bool = False) -> wf.Value:
    own = [*[1] * (len(shape) - x.ndim), *x.shape]
    pairs = zip(shape, own, strict=True)
    return wf.broadcast_to(x, [old if isinstance(n, int) and n == -1 else n for n, old in pairs])


@rule(aten.slice.Tensor, traits=_VIEW)
def _slice(
    op: Op, x: wf.Value, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> wf.Value:
    return x[_along(x, dim, slice(start, end, step))]


@rule(aten.split_with_sizes.default, traits=_VIEW)
def _split_with_sizes(op: Op, x: wf.Value, sizes: Sequence[Any], dim: int = 0) -> list[wf.Value]:
    return wf.split(x, list(itertools.accumulate(sizes[:-1])), dim)


@rule(aten.split.Tensor, aten.unsafe_split.Tensor, traits=_VIEW)
def _split(op: Op, x: wf.Value, size: Any, dim: int = 0) -> list[wf.Value]:
    return _split_with_sizes(op, x, [size] * len(example(op.node)), dim)


@rule(aten.unbind.int, traits=_VIEW)
def _unbind(op: Op, x: wf.Value, dim: int = 0) -> list[wf.Value]:
    return [x[_along(x, dim, index)] for index in range(len(example(op.node)))]


# Copies -------------------------------------------------------------------------------------------

rule(aten.tril.default)(lambda op, x, diagonal=0: wf.tril(x, k=diagonal))
rule(aten.triu.default)(lambda op, x, diagonal=0: wf.triu(x, k=diagonal))


@rule(aten.flip.default, traits=Trait.MOVING)
def _flip(op: Op, x: wf.Value, dims: Sequence[int]) -> wf.Value:
    return wf.flip(x, axis=dims) if x.ndim else x


@rule(aten.cat.default, traits=Trait.MOVING)
def _cat(op: Op, pieces: Sequence[wf.Value], dim: int = 0) -> wf.Value:
    return wf.concat([convert(piece, op.dtype) for piece in pieces], axis=dim)


@rule(aten.repeat.default, traits=_SHAPING)
def _repeat(op: Op, x: wf.Value, repeats: Sequence[Any]) -> wf.Value:
    pairs = list(zip(repeats, [*[1] * (len(repeats) - x.ndim), *x.shape], strict=True))
    spaced = wf.reshape(x, [n for _, size in pairs for n in (1, size)])
    tiled = wf.broadcast_to(spaced, [n for pair in pairs for n in pair])
    return wf.reshape(tiled, [count * size for count, size in pairs])


@rule(aten.constant_pad_nd.default, traits=Trait.SHAPING)
def _pad(op: Op, x: wf.Value, widths: Sequence[Any], value: Any = 0) -> wf.Value:
    """The widths come last axis first, and a negative one cuts."""
    added: list[tuple[Any, Any]] = [(0, 0)] * x.ndim
    for back, pair in enumerate(zip(widths[::2], widths[1::2], strict=True), 1):
        added[-back] = _at_least_zero(pair[0]), _at_least_zero(pair[1])
        before, after = (_at_least_zero(-width) for width in pair)
        x = x[_along(x, -back, slice(before, x.shape[-back] - after))]
    return wf.pad(x, added, constant_values=convert(op.lift(value), op.dtype)) if x.ndim else x


def _at_least_zero(width: Any) -> Any:
    return wf.maximum(width, 0) if isinstance(width, wf.Value) else max(width, 0)


@rule(aten.slice_scatter.default, traits=_SHAPING)
def _slice_scatter(
    op: Op,
    x: wf.Value,
    source: wf.Value,
    dim: int = 0,
    start: Any = None,
    end: Any = None,
    step: int = 1,
) -> wf.Value:
    return wf.assign(x, _along(x, dim, slice(start, end, step)), convert(source, op.dtype))


@rule(aten.select_scatter.default, traits=_SHAPING)
def _select_scatter(op: Op, x: wf.Value, source: wf.Value, dim: int, index: Any) -> wf.Value:
    return wf.assign(x, _along(x, dim, index), convert(source, op.dtype))


# Indexing -----------------------------------------------------------------------------------------


def _from_the_start(indices: wf.Value, size: Any) -> wf.Value:
    """Puts negative indices out of range, for the ops in which PyTorch refuses them."""
    indices = indices.astype(wf.int64)
    return wf.where(indices < 0, wf.minimum(indices, -1 - size), indices)


@rule(aten.embedding.default, traits=Trait.MOVING)
def _embedding(op: Op, table: wf.Value, indices: wf.Value, *_for_backward: Any) -> wf.Value:
    return wf.embedding(_from_the_start(indices, table.shape[0]), table)


@rule(aten.index_select.default, traits=Trait.MOVING)
def _index_select(op: Op, x: wf.Value, dim: int, indices: wf.Value) -> wf.Value:
    _require_axes(x)
    return wf.index_select(x, dim, _from_the_start(indices, x.shape[dim]))


@rule(aten.gather.default, traits=Trait.MOVING)
def _gather(
    op: Op, x: wf.Value, dim: int, indices: wf.Value, *, sparse_grad: bool = False
) -> wf.Value:
    """On the other axes PyTorch's indices cover a corner of x, and do not broadcast."""
    _require_axes(x, indices)
    corner = [slice(size) for size in indices.shape]
    corner[dim] = slice(None)
    return wf.take_along_axis(x[tuple(corner)], _from_the_start(indices, x.shape[dim]), axis=dim)


def _require_axes(*operands: wf.Value) -> None:
    if any(x.ndim == 0 for x in operands):
        raise Unsupported("an operand has no axes")


def _key(indices: Sequence[wf.Value | None]) -> tuple[Any, ...]:
    if any(x is not None and x.dtype in (torch.bool, torch.uint8) for x in indices):
        raise Unsupported("an index is a mask")
    return tuple(slice(None) if x is None else x for x in indices)


@rule(aten.index.Tensor, aten._unsafe_index.Tensor, traits=Trait.MOVING)
def _index(op: Op, x: wf.Value, indices: Sequence[wf.Value | None]) -> wf.Value:
    return x[_key(indices)]


@rule(aten.index_put.default, aten._unsafe_index_put.default, traits=Trait.MOVING)
def _index_put(
    op: Op,
    x: wf.Value,
    indices: Sequence[wf.Value | None],
    values: wf.Value,
    accumulate: bool = False,
) -> wf.Value:
    if accumulate:
        raise Unsupported("warpfuse would add in an order that varies from run to run")
    return wf.assign(x, _key(indices), values)
