"""Rules for reductions, scans and matmuls."""

from collections.abc import Callable, Sequence
from typing import Any

import warpfuse as wf

from ._rules import HALVES, Op, Unsupported, aten, convert, prims, rule

Dims = int | Sequence[int] | None


def _axes(x: wf.Value, dim: Dims) -> Dims:
    """To PyTorch an empty list means every axis, and a tensor of no axes has an axis 0."""
    return None if x.ndim == 0 or (isinstance(dim, Sequence) and not dim) else dim


def _accumulating(function: Callable[..., wf.Value]) -> Callable[..., wf.Value]:
    def lower(
        op: Op, x: wf.Value, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None
    ) -> wf.Value:
        x = x if dtype is None else convert(x, dtype)
        return function(x, axis=_axes(x, dim), keepdims=keepdim).astype(op.dtype)

    return lower


rule(aten.sum.default, aten.sum.dim_IntList)(_accumulating(wf.sum))
rule(aten.mean.default, aten.mean.dim)(_accumulating(wf.mean))
rule(aten.prod.default, aten.prod.dim_int)(_accumulating(wf.prod))
rule(aten.amax.default, aten.max.default)(_accumulating(wf.max))
rule(aten.amin.default, aten.min.default)(_accumulating(wf.min))
rule(aten.argmax.default)(_accumulating(wf.argmax))
rule(aten.argmin.default)(_accumulating(wf.argmin))


def _logical(function: Callable[..., wf.Value]) -> Callable[..., wf.Value]:
    """Here an empty list of axes reduces nothing, and uint8 stays uint8."""

    def lower(op: Op, x: wf.Value, dim: Dims = None, keepdim: bool = False) -> wf.Value:
        return function(x, axis=dim if x.ndim else None, keepdims=keepdim).astype(op.dtype)

    return lower


rule(aten.any.default, aten.any.dim, aten.any.dims)(_logical(wf.any))
rule(aten.all.default, aten.all.dim, aten.all.dims)(_logical(wf.all))


def _with_position(*functions: Callable[..., wf.Value]) -> Callable[..., list[wf.Value]]:
    def lower(op: Op, x: wf.Value, dim: int, keepdim: bool = False) -> list[wf.Value]:
        return [function(x, axis=_axes(x, dim), keepdims=keepdim) for function in functions]

    return lower


rule(aten.max.dim)(_with_position(wf.max, wf.argmax))
rule(aten.min.dim)(_with_position(wf.min, wf.argmin))


def _spread(function: Callable[..., wf.Value]) -> Callable[..., wf.Value]:
    def lower(
        op: Op, x: wf.Value, dim: Dims = None, correction: Any = None, keepdim: bool = False
    ) -> wf.Value:
        correction = 1 if correction is None else correction
        return function(x, axis=_axes(x, dim), correction=correction, keepdims=keepdim)

    return lower


_var = rule(aten.var.correction, prims.var.default)(_spread(wf.var))
rule(aten.std.correction)(_spread(wf.std))


@rule(aten.var_mean.correction)
def _var_mean(
    op: Op, x: wf.Value, dim: Dims = None, *, correction: Any = None, keepdim: bool = False
) -> list[wf.Value]:
    return [_var(op, x, dim, correction, keepdim), wf.mean(x, axis=_axes(x, dim), keepdims=keepdim)]


def _scan(function: Callable[..., wf.Value]) -> Callable[..., wf.Value]:
    def lower(op: Op, x: wf.Value, dim: int, *, dtype: Any = None) -> wf.Value:
        if op.dtype in HALVES:
            raise Unsupported("in 16 bits, PyTorch's kernels round its steps in their own ways")
        x = convert(x, op.dtype)
        return function(x, axis=dim).astype(op.dtype) if x.ndim else x

    return lower


rule(aten.cumsum.default)(_scan(wf.cumulative_sum))
rule(aten.cumprod.default)(_scan(wf.cumulative_prod))


def _require_factors(op: Op, *operands: wf.Value) -> None:
    if not op.dtype.is_floating_point or any(x.dtype != op.dtype for x in operands):
        raise Unsupported("its operands are not floats of one dtype")


@rule(aten.mm.default, aten.bmm.default)
def _mm(op: Op, a: wf.Value, b: wf.Value) -> wf.Value:
    _require_factors(op, a, b)
    return wf.matmul(a, b)


@rule(aten.addmm.default)
def _addmm(
    op: Op, bias: wf.Value, a: wf.Value, b: wf.Value, *, beta: Any = 1, alpha: Any = 1
) -> wf.Value:
    _require_factors(op, bias, a, b)
    if any(isinstance(scale, wf.Value) or scale != 1 for scale in (beta, alpha)):
        raise Unsupported("its alpha or beta is not 1")
    return wf.linear(a, b.T, bias)
