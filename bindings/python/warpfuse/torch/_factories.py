"""Rules for fills, ranges and random numbers."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

import warpfuse as wf

from ._rules import Op, Trait, Unsupported, aten, convert, rule

_FILL = Trait.FILL | Trait.SHAPING

# A seed and an offset. A node has none until it is known to be warpfuse's.
Stream = tuple[Any, int]
_NO_STREAM: Stream = (0, 0)


@rule(aten.full.default, traits=_FILL)
def _full(op: Op, shape: Sequence[Any], value: Any, **_placement: Any) -> wf.Value:
    return wf.broadcast_to(convert(op.lift(value), op.dtype), shape)


@rule(aten.full_like.default, aten.fill.Scalar, traits=Trait.FILL | Trait.LIKE)
def _full_like(op: Op, x: wf.Value, value: Any, **_placement: Any) -> wf.Value:
    return _full(op, x.shape, value)


rule(aten.fill.Tensor, traits=Trait.LIKE)(_full_like)
rule(aten.zero.default, traits=Trait.FILL | Trait.LIKE)(lambda op, x: _full_like(op, x, 0))
rule(aten.scalar_tensor.default, traits=Trait.FILL)(lambda op, value, **_: _full(op, (), value))


@rule(aten.arange.default, aten.arange.start, aten.arange.start_step, traits=_FILL)
def _arange(op: Op, *bounds: Any, **_placement: Any) -> wf.Value:
    first, *rest = map(op.lift, bounds)
    if any(x.dtype != wf.int64 for x in (first, *rest)):
        raise Unsupported("its bounds are not integers")
    return convert(wf.arange(first, *rest), op.dtype)


def _random(draw: Callable[..., wf.Value]) -> Callable[..., wf.Value]:
    def lower(op: Op, shape: Any, *, stream: Stream = _NO_STREAM, **_placement: Any) -> wf.Value:
        shape = shape.shape if isinstance(shape, wf.Value) else shape
        return draw(shape, seed=op.lift(stream[0]), offset=stream[1], dtype=op.dtype)

    return lower


rule(aten.rand.default, traits=Trait.RANDOM | Trait.SHAPING)(_random(wf.uniform))
rule(aten.randn.default, traits=Trait.RANDOM | Trait.SHAPING)(_random(wf.normal))
rule(aten.rand_like.default, traits=Trait.RANDOM | Trait.LIKE)(_random(wf.uniform))
rule(aten.randn_like.default, traits=Trait.RANDOM | Trait.LIKE)(_random(wf.normal))


@rule(aten.native_dropout.default, traits=Trait.RANDOM)
def _dropout(
    op: Op, x: wf.Value, p: float, train: bool | None, *, stream: Stream = _NO_STREAM
) -> list[wf.Value]:
    if train is False:
        return [x, wf.ones_like(x, dtype=torch.bool)]
    ones = wf.ones_like(x, dtype=torch.float32)
    kept = wf.dropout(ones, p, seed=stream[0], offset=stream[1]) != 0
    # A product, so that an infinity or a NaN that is dropped gives NaN, as in PyTorch.
    return [x * kept * (0.0 if p == 1 else 1 / (1 - p)), kept]
