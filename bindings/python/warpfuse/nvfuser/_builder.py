"""Where a fusion's inputs come from, and where its outputs go, as its steps are carried out."""

from __future__ import annotations

import abc
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import warpfuse as wf

from .._errors import type_name
from .._value import is_known_to_hold, lift
from ._dtypes import Kind, kind_of
from ._operands import NUMBER_DTYPES, as_kind


class Input(NamedTuple):
    dtype: wf.DType
    shape: Sequence[int] | None  # None for a scalar
    is_cpu: bool = False


class Output(NamedTuple):
    value: wf.Value
    order: list[int]  # the axes, outermost in memory first


class Builder(abc.ABC):
    def __init__(self) -> None:
        self.inputs: list[Input] = []
        self.outputs: list[Output] = []
        self.updates: dict[int, wf.Value] = {}  # by the input's position
        self.draws = 0  # random ops with no seed of their own
        # These two are keyed by a value's id. Its graph keeps it alive.
        self.positions: dict[int, int] = {}  # of tensor inputs, and of their casts
        self.orders: dict[int, list[int]] = {}  # of results of the op stride_order

    def add_input(self, declared: Input) -> wf.Value:
        value = self._input(len(self.inputs), declared)
        self.positions[id(value)] = len(self.inputs)
        self.inputs.append(declared)
        return value

    def update(self, target: wf.Value, contents: wf.Value) -> None:
        position = self.positions.get(id(target))
        if position is None:
            raise wf.Error("only an input tensor, or a cast of one, can be updated in place")
        if position in self.updates:
            raise wf.Error(f"input {position} is already updated in place; alias it only once")
        _check_fit(position, target, contents)
        self.updates[position] = contents

    def next_stream(self) -> tuple[wf.Value, int]:
        """A seed and an offset that no other op has."""
        self.draws += 1
        return self._seed(), self.draws - 1

    @abc.abstractmethod
    def constant(self, number: float) -> wf.Value: ...

    @abc.abstractmethod
    def _input(self, position: int, declared: Input) -> wf.Value: ...

    @abc.abstractmethod
    def _seed(self) -> wf.Value: ...


class Draft(Builder):
    """Gives ranks and dtypes, and finds errors, while a script runs. It is never compiled."""

    def __init__(self) -> None:
        super().__init__()
        self._graph = wf.Graph()

    def constant(self, number: float) -> wf.Value:
        return self._graph.constant(number)

    def _input(self, position: int, declared: Input) -> wf.Value:
        if declared.shape is None:
            # Any scalar may come to decide a shape, which in a Graph only a size can.
            size = self._graph.input([None], wf.bool).shape[0]
            return as_kind(size, kind_of(declared.dtype))
        shape = [None if size == -1 else size for size in declared.shape]
        return self._graph.input(shape, declared.dtype)

    def _seed(self) -> wf.Value:
        return self.constant(0)


class Trace(Builder):
    """Works inside `wf.jit`, on a call's arguments. The seed comes after the inputs."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        super().__init__()
        self._arguments = arguments

    def constant(self, number: float) -> wf.Value:
        return lift("constant", number)[0]

    def _input(self, position: int, declared: Input) -> wf.Value:
        given = self._arguments[position]
        if not isinstance(given, wf.Value | bool):
            raise wf.Error(f"input {position} is a {type_name(given)}; pass a number")
        value = given if isinstance(given, wf.Value) else self.constant(given)
        if declared.shape is None:
            return _scalar(position, declared.dtype, value)
        if value._is_number and declared.is_cpu and not declared.shape:
            return value.astype(declared.dtype)
        _check_tensor(position, declared.dtype, declared.shape, value)
        return value

    def _seed(self) -> wf.Value:
        seed: wf.Value = self._arguments[-1]
        return seed


def _check_fit(position: int, target: wf.Value, contents: wf.Value) -> None:
    """The update itself comes after the last step, where its error could name none."""
    pairs = itertools.zip_longest(contents.shape[::-1], target.shape[::-1], fillvalue=1)
    for back, (new, old) in enumerate(pairs, 1):
        if is_known_to_hold((new != 1) & (new != old)):
            room = f"{int(old)}" if back <= target.ndim else "no such axis"
            raise wf.Error(
                f"the new contents of input {position} do not broadcast to its shape (axis "
                f"{-back}: {int(new)} against {room})",
                wf.ErrorCode.SHAPE,
            )


def _scalar(position: int, dtype: wf.DType, value: wf.Value) -> wf.Value:
    kind = kind_of(dtype)
    if value.ndim or kind_of(value.dtype) > kind:
        wanted = {Kind.BOOL: "a bool", Kind.INTEGER: "an int", Kind.FLOAT: "a float"}[kind]
        raise wf.Error(
            f"input {position} is declared as a scalar of {dtype.name}, and got "
            f"{_describe(value)}; pass {wanted}",
            wf.ErrorCode.DTYPE,
        )
    return value if value.dtype is NUMBER_DTYPES[kind] else as_kind(value, kind)


def _check_tensor(position: int, dtype: wf.DType, shape: Sequence[int], value: wf.Value) -> None:
    """Only the outcome of each comparison becomes a guard, so symbolic sizes stay so."""
    if value._is_number or value.dtype is not dtype:
        code = wf.ErrorCode.DTYPE
    elif value.ndim != len(shape) or any(
        fixed != -1 and size != fixed for size, fixed in zip(value.shape, shape, strict=True)
    ):
        code = wf.ErrorCode.SHAPE
    else:
        return
    raise wf.Error(
        f"input {position} is declared as {dtype.name}{list(shape)}, and got {_describe(value)}",
        code,
    )


def _describe(value: wf.Value) -> str:
    if value._is_number:
        return f"a number of {value.dtype.name}"
    return f"{value.dtype.name}{[int(size) for size in value.shape]}"
