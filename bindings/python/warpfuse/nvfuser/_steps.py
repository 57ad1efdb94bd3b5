"""A fusion as plain data: a list of calls, which can be printed and carried out."""

import functools
import inspect
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import warpfuse as wf

from . import _boundary, _elementwise, _factories, _indexing, _reductions, _shapes
from ._builder import Builder
from ._dtypes import DataType
from ._operands import Number, Numbers, Op
from .pytorch_utils import python_scalar_to_nvfuser_dtype

OPS = _elementwise.OPS | _factories.OPS | _indexing.OPS | _reductions.OPS | _shapes.OPS

# By what follows "fd." in a script.
CALLS: dict[str, Op] = {
    **{f"ops.{name}": op for name, op in OPS.items()},
    "add_output": _boundary.add_output,
    "define_scalar": _boundary.define_scalar,
    "define_tensor": _boundary.define_tensor,
    "define_vector": _boundary.define_vector,
}


@functools.cache
def signature_of(call: str) -> inspect.Signature:
    """Less the builder."""
    return inspect.Signature(list(inspect.signature(CALLS[call]).parameters.values())[1:])


@dataclass(frozen=True)
class Reference:
    """To an earlier step's result."""

    name: str


@dataclass(frozen=True)
class Literal:
    """A Python number in the place of a scalar."""

    number: float


class Step(NamedTuple):
    call: str
    # References, literals, plain numbers, DataTypes, None, and lists of these. There is no text.
    arguments: dict[str, Any]
    results: list[str]
    unpacked: bool  # whether the call returns a tuple or a list of its results


def carry_out(call: str, arguments: dict[str, Any], b: Builder, values: dict[str, Any]) -> Any:
    def resolve(argument: Any) -> Any:
        if isinstance(argument, Reference):
            return values[argument.name]
        if isinstance(argument, Literal):
            dtype: DataType = python_scalar_to_nvfuser_dtype(argument.number)
            return _boundary.define_scalar(b, argument.number, dtype)
        return [*map(resolve, argument)] if isinstance(argument, list) else argument

    try:
        return CALLS[call](b, **{name: resolve(each) for name, each in arguments.items()})
    except wf.Error as failure:
        reason = str(failure).removeprefix(f"{call.removeprefix('ops.')}: ")
        failure.args = (f"fd.{call}: {reason}",)
        raise


def results_of(returned: Any) -> list[Any]:
    if isinstance(returned, wf.Value | Number | Numbers):
        return [returned]
    return list(returned or [])


def replay(steps: Iterable[Step], b: Builder) -> None:
    values: dict[str, Any] = {}
    for step in steps:
        results = results_of(carry_out(step.call, step.arguments, b, values))
        values.update(zip(step.results, results, strict=True))


def source_of(argument: Any) -> str:
    if isinstance(argument, Reference):
        return argument.name
    if isinstance(argument, Literal):
        return source_of(argument.number)
    if isinstance(argument, list):
        return f"[{', '.join(map(source_of, argument))}]"
    if isinstance(argument, float) and not math.isfinite(argument):
        return f'float("{argument}")'
    return repr(argument)


def line_of(step: Step) -> str:
    """The leading operands go by position, and the rest by keyword."""
    parameters = signature_of(step.call).parameters.values()
    items: list[str] = []
    by_position = True
    for parameter in parameters:
        if parameter.name not in step.arguments:
            by_position = False
            continue
        argument = step.arguments[parameter.name]
        is_operand = not items or isinstance(argument, Reference | Literal)
        by_position &= is_operand and parameter.kind is not parameter.KEYWORD_ONLY
        items.append(("" if by_position else f"{parameter.name}=") + source_of(argument))
    call = f"fd.{step.call}({', '.join(items)})"
    if not step.results:
        return call
    comma = "," if step.unpacked and len(step.results) == 1 else ""
    return f"{', '.join(step.results)}{comma} = {call}"
