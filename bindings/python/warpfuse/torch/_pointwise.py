"""Rules for elementwise ops and casts."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

import warpfuse as wf

from ._nodes import example, tensors
from ._rules import (
    CASTS,
    FP8,
    HALVES,
    Op,
    Trait,
    Unsupported,
    aten,
    convert,
    has_trait,
    rule,
    torch_dtype,
)

_SAME_NAME = """abs acos acosh asin asinh atan atan2 atanh ceil cos cosh erf erfc exp exp2 expm1
    floor hypot isinf isnan log log10 log1p log2 logaddexp logical_and logical_not logical_or
    logical_xor maximum minimum reciprocal relu round rsqrt sigmoid signbit silu sin sinh sqrt tan
    tanh trunc"""


def _forms(packet: Any) -> list[Any]:
    """An op's overloads for tensors and numbers."""
    forms = ("Tensor", "Scalar", "Tensor_Tensor", "Tensor_Scalar", "Scalar_Tensor")
    return [getattr(packet, form) for form in forms if form in packet.overloads()]


def _as_it_is(function: Callable[..., wf.Value], *targets: Any) -> None:
    rule(*targets)(lambda op, *args, **kwargs: function(*args, **kwargs))


for _name in _SAME_NAME.split():
    _as_it_is(getattr(wf, _name), getattr(aten, _name).default)
_as_it_is(wf.negative, aten.neg.default)
_as_it_is(wf.bitwise_invert, aten.bitwise_not.default)
_as_it_is(lambda x: wf.isinf(x) & (x < 0), aten.isneginf.default)
_as_it_is(lambda x: wf.isinf(x) & (x > 0), aten.isposinf.default)
_as_it_is(wf.gelu, aten.gelu.default)
_as_it_is(wf.where, aten.where.self)
_as_it_is(wf.copysign, *_forms(aten.copysign))
_as_it_is(wf.bitwise_and, *_forms(aten.bitwise_and))
_as_it_is(wf.bitwise_or, *_forms(aten.bitwise_or))
_as_it_is(wf.bitwise_xor, *_forms(aten.bitwise_xor))
_as_it_is(wf.bitwise_left_shift, *_forms(aten.bitwise_left_shift), *_forms(aten.__lshift__))
_as_it_is(wf.bitwise_right_shift, *_forms(aten.bitwise_right_shift), *_forms(aten.__rshift__))


def _require_fit(dtype: torch.dtype, *operands: Any) -> None:
    """Of a constant outside its dtype, some PyTorch kernels take the low bits and some fail."""
    if dtype.is_floating_point or dtype == torch.bool:
        return
    limits = torch.iinfo(dtype)
    for number in operands:
        if isinstance(number, int) and not limits.min <= number <= limits.max:
            raise Unsupported(f"the constant {number} does not fit in {dtype}")


def _is_host_scalar(argument: Any) -> bool:
    tensor = example(argument) if isinstance(argument, fx.Node) else None
    return isinstance(tensor, torch.Tensor) and tensor.is_cpu and tensor.ndim == 0


def _arithmetic(op: Op, function: Callable[[Any, Any], wf.Value], a: Any, b: Any) -> wf.Value:
    """PyTorch takes a host tensor of no axes as a number, without rounding it to 16 bits first: on
    a GPU always, and on the CPU if it is the second operand of a product or a quotient."""
    if tensors(op.node)[0].is_cuda:
        exact = op.node.args[:2]
    else:
        exact = op.node.args[1:2] if function in (wf.multiply, wf.divide) else ()
    if op.dtype not in HALVES or not any(map(_is_host_scalar, exact)):
        return function(a, b)

    def widened(x: Any, argument: Any) -> Any:
        if not isinstance(argument, fx.Node) or not tensors(argument):
            return x
        is_exact = argument in exact and _is_host_scalar(argument)
        return (x if is_exact else convert(x, op.dtype)).astype(wf.float32)

    return function(*map(widened, (a, b), op.node.args)).astype(op.dtype)


rule(*_forms(aten.mul))(lambda op, a, b: _arithmetic(op, wf.multiply, a, b))
rule(*_forms(aten.div), *_forms(aten.true_divide))(
    lambda op, a, b: _arithmetic(op, wf.divide, a, b)
)


def _scaled(function: Callable[[Any, Any], wf.Value]) -> Callable[..., wf.Value]:
    def lower(op: Op, a: Any, b: Any, alpha: Any = 1) -> wf.Value:
        if not isinstance(alpha, wf.Value) and alpha == 1:
            return _arithmetic(op, function, a, b)
        a, b, alpha = (op.lift(x).astype(op.compute_dtype) for x in (a, b, alpha))
        return function(a, b * alpha).astype(op.dtype)

    return lower


rule(*_forms(aten.add))(_scaled(wf.add))
rule(*_forms(aten.sub))(_scaled(wf.subtract))


def _comparison(function: Callable[[Any, Any], wf.Value]) -> Callable[..., wf.Value]:
    """PyTorch rounds a number to the tensor's dtype first, and warpfuse by itself would not."""

    def lower(op: Op, a: Any, b: Any) -> wf.Value:
        common = torch_dtype(wf.maximum(a, b))
        _require_fit(common, a, b)
        return function(convert(op.lift(a), common), convert(op.lift(b), common))

    return lower


rule(*_forms(aten.eq))(_comparison(wf.equal))
rule(*_forms(aten.ne))(_comparison(wf.not_equal))
rule(*_forms(aten.lt))(_comparison(wf.less))
rule(*_forms(aten.le))(_comparison(wf.less_equal))
rule(*_forms(aten.gt))(_comparison(wf.greater))
rule(*_forms(aten.ge))(_comparison(wf.greater_equal))


def _division(function: Callable[[Any, Any], wf.Value]) -> Callable[..., wf.Value]:
    """For the divisions whose results jump."""

    def lower(op: Op, a: Any, b: Any) -> wf.Value:
        if op.dtype in HALVES:
            raise Unsupported("in 16 bits, PyTorch's kernels round its steps in their own ways")
        if not op.dtype.is_floating_point and (isinstance(b, wf.Value) or b == 0):
            raise Unsupported("an integer divisor may be 0, for which warpfuse raises no error")
        _require_fit(op.dtype, a, b)
        return function(a, b)

    return lower


_ROUNDED = {"floor": _division(wf.floor_divide), "trunc": _division(wf.trunc_divide)}
rule(aten.floor_divide.default)(_ROUNDED["floor"])
rule(*_forms(aten.remainder))(_division(wf.remainder))
rule(*_forms(aten.fmod))(_division(wf.fmod))


@rule(aten.div.Tensor_mode, aten.div.Scalar_mode)
def _div(op: Op, a: Any, b: Any, *, rounding_mode: str | None) -> wf.Value:
    if rounding_mode is None:
        return _arithmetic(op, wf.divide, a, b)
    return _ROUNDED[rounding_mode](op, a, b)


@rule(aten.pow.Tensor_Tensor, aten.pow.Tensor_Scalar, aten.pow.Scalar)
def _pow(op: Op, base: Any, exponent: Any) -> wf.Value:
    if not op.dtype.is_floating_point and not (isinstance(exponent, int) and exponent >= 0):
        raise Unsupported("an integer exponent may be negative")
    _require_fit(op.dtype, base, exponent)
    return wf.pow(base, exponent)


@rule(aten.sign.default, aten.sgn.default)
def _sign(op: Op, x: wf.Value) -> wf.Value:
    """PyTorch's sign of NaN is 0."""
    return x if op.dtype == torch.bool else (x > 0).astype(op.dtype) - (x < 0).astype(op.dtype)


@rule(aten.clamp.default, aten.clamp.Tensor)
def _clamp(op: Op, x: wf.Value, min: Any = None, max: Any = None) -> wf.Value:
    _require_fit(op.dtype, min, max)
    return wf.clip(x, min, max)


rule(aten.clamp_min.default, aten.clamp_min.Tensor)(_clamp)
rule(aten.clamp_max.default, aten.clamp_max.Tensor)(lambda op, x, max: _clamp(op, x, None, max))


def _limits(argument: Any) -> tuple[float, float]:
    """What clamps to constants have left of a tensor's range, NaN aside. A limit may have been
    rounded to 16 bits since, which takes it past no number that 16 bits hold."""
    anything = -math.inf, math.inf
    if not isinstance(argument, fx.Node) or not isinstance(example(argument), torch.Tensor):
        return anything
    if example(argument).dtype not in (*HALVES, torch.float32, torch.float64):
        return anything
    if argument.target in (*CASTS, aten.clone.default) or has_trait(argument, Trait.VIEW):
        return _limits(argument.args[0])
    if argument.target not in _CLAMPS:
        return anything
    given = dict(zip(_CLAMPS[argument.target], argument.args[1:], strict=False), **argument.kwargs)
    if any(isinstance(each, fx.Node) for each in given.values()):
        return anything
    numbers: dict[str, Any] = {key: each for key, each in given.items() if each is not None}
    least, most = numbers.get("min", -math.inf), numbers.get("max", math.inf)
    low, high = (min(max(limit, least), most) for limit in _limits(argument.args[0]))
    return low, high


_CLAMPS = {
    aten.clamp.default: ("min", "max"),
    aten.clamp_min.default: ("min",),
    aten.clamp_max.default: ("max",),
}


@rule(*CASTS, aten.clone.default, aten.lift_fresh_copy.default, traits=Trait.MOVING)
def _cast(op: Op, x: Any, *_dtype: Any, **_placement: Any) -> wf.Value:
    """Code that quantises clamps first, and then needs no test for overflow."""
    if op.dtype not in FP8:
        return convert(op.lift(x), op.dtype)
    return convert(op.lift(x), op.dtype, largest=max(map(abs, _limits(op.node.args[0]))))


@rule(aten.copy.default, traits=Trait.MOVING | Trait.LIKE)
def _copy(op: Op, x: wf.Value, source: Any, non_blocking: bool = False) -> wf.Value:
    return wf.broadcast_to(convert(op.lift(source), op.dtype), x.shape)


@rule(aten.copy_.default, traits=Trait.MOVING)
def _update(op: Op, x: wf.Value, source: wf.Value, non_blocking: bool = False) -> wf.Value:
    if source.dtype != x.dtype:
        source = convert(source, op.dtype)
    x[...] = source
    return x
