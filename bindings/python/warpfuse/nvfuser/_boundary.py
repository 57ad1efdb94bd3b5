"""The steps that declare a fusion's inputs, constants and outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

import warpfuse as wf
from warpfuse import Value

from ._builder import Builder, Input, Output
from ._dtypes import DataType, Kind, kind_of, native
from ._layout import memory_order
from ._operands import Ints, Number, Numbers, Operand, Sizes, value_of

Contiguity: TypeAlias = Sequence[bool | None]


def define_tensor(
    b: Builder,
    *,
    shape: Ints,
    contiguity: Contiguity,
    dtype: DataType,
    is_cpu: bool,
    stride_order: Ints | None = None,
) -> Value:
    """Kernels follow each call's real strides, so the declared ones need only be well formed."""
    if min(shape, default=0) < -1:
        raise wf.Error(f"shape={shape} may hold only sizes and -1", wf.ErrorCode.SHAPE)
    if len(contiguity) != len(shape):
        raise wf.Error(
            f"contiguity={contiguity} needs an entry for each axis of shape={shape}, with None "
            "for one that is broadcast",
            wf.ErrorCode.SHAPE,
        )
    memory_order(stride_order or [], len(shape))
    return b.add_input(Input(native(dtype), shape, is_cpu))


def define_scalar(b: Builder, value: float | None, dtype: DataType) -> Number:
    declared = native(dtype)
    if value is None:
        return Number(b.add_input(Input(declared, None)), declared)
    kind = kind_of(declared)
    if kind is Kind.INTEGER and not np.isfinite(value):
        raise wf.Error(f"{value} is not a value of {dtype!r}", wf.ErrorCode.DTYPE)
    with np.errstate(over="ignore"):
        rounded = np.asarray(value).astype(declared.numpy)
    known = (bool, int, float)[kind](rounded)
    return Number(b.constant(known), declared, known)


def define_vector(b: Builder, values: int | Sizes) -> Numbers:
    if isinstance(values, int):
        return Numbers(define_scalar(b, None, DataType.Int) for _ in range(values))
    return Numbers(values)


def add_output(
    b: Builder, output: Operand, alias_input: Value | None = None, stride_order: Ints | None = None
) -> None:
    value = value_of(output)
    if alias_input is None:
        order = b.orders.get(id(value)) if not stride_order else None
        order = order or memory_order(stride_order or [], value.ndim)
        b.outputs.append(Output(value.astype(output.dtype), order))
    elif stride_order:
        raise wf.Error("an aliased output has its input's strides; leave stride_order out")
    else:
        b.update(alias_input, value)
