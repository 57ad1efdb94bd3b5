"""Applies the rules to FX nodes, and so builds a warpfuse graph."""

import functools
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import torch
from torch import fx
from torch.utils._sympy.functions import FloorDiv

import warpfuse as wf

from . import _factories, _movement, _pointwise, _reductions  # noqa: F401 (they fill RULES)
from ._grouping import Group
from ._nodes import SYMBOLIC, example, fixed, is_update, memory_order, tensors
from ._rules import RULES, Op, Trait, Unsupported


class Size(NamedTuple):
    """An integer that must reach the program as a shape, since only shapes decide shapes there."""

    number: fx.Node | int


Argument = fx.Node | Size


def carrier_shape(number: int) -> tuple[int, ...]:
    return max(number, 0), max(-number, 0), 0


def carry_size(number: int, device: torch.device) -> torch.Tensor:
    """The argument for a Size. It holds no memory."""
    return torch.empty(carrier_shape(number), dtype=torch.uint8, device=device)


class Lowering:
    """A graph for one device, which reads the tensors among `inputs`."""

    def __init__(self, device: torch.device, inputs: Iterable[fx.Node]) -> None:
        self.graph = wf.Graph()
        self.device = device
        self.arguments: list[Argument] = []  # for each of the graph's inputs
        self.orders: dict[fx.Node, list[int]] = {}  # each output is dense with its axes so ordered
        self._values: dict[fx.Node, Any] = {}
        self._axes: dict[Any, tuple[wf.Value, int]] = {}  # one of each symbolic size
        # One value for each expression, so that equal reshapes of a tensor are seen to be equal.
        self._sizes: dict[Any, Any] = {}
        for node in inputs:
            if isinstance(example(node), torch.Tensor):
                self._values[node] = self._tensor_input(node, device)

    @classmethod
    def of(cls, group: Group) -> Self:
        device = tensors(group.nodes[-1])[0].device
        lowering = cls(device, group.inputs)
        if not any(tensor.device == device for node in group.inputs for tensor in tensors(node)):
            lowering._carry(0)  # a program takes its device from its arguments
        for node in group.nodes:
            lowering.add(node)
        for node in group.outputs:
            if not is_update(node):
                lowering._output(node)
        return lowering

    def add(self, node: fx.Node) -> None:
        """Raises Unsupported or warpfuse.Error for a node that it cannot express."""
        if node.target is operator.getitem:
            results, position = fx.map_arg(node.args, self._values.__getitem__)
            self._values[node] = results[position]  # type: ignore[index]
            return
        rule = RULES[node.target]
        read = functools.partial(self._operand, shaping=Trait.SHAPING in rule.traits)
        args, kwargs = fx.map_arg(node.args, read), fx.map_arg(node.kwargs, read)
        result = rule.lower(Op(node, self.graph), *args, **kwargs)
        if isinstance(result, list):
            pairs = zip(result, example(node), strict=True)
            self._values[node] = [self._checked(*pair) for pair in pairs]
        else:
            self._values[node] = self._checked(result, example(node))

    def _output(self, node: fx.Node) -> None:
        order = self.orders[node] = memory_order(example(node))
        value = self._values[node]
        self.graph.output(value if order == sorted(order) else wf.permute_dims(value, order))

    def _carry(self, number: fx.Node | int) -> wf.Value:
        self.arguments.append(Size(number))
        above, below, _ = self.graph.input((None, None, 0), wf.uint8).shape
        size: wf.Value = above - below
        return size

    def _tensor_input(self, node: fx.Node, device: torch.device) -> wf.Value:
        tensor = example(node)
        self.arguments.append(node)
        if tensor.device != device:
            # A tensor of no axes on the host, beside those on a GPU, is passed by value.
            whole = wf.bool if tensor.dtype == torch.bool else wf.int64
            kind = wf.float64 if tensor.dtype.is_floating_point else whole
            return self.graph.scalar(kind).astype(tensor.dtype)
        shape = [fixed(size) for size in tensor.shape]
        return self._checked(self.graph.input(shape, tensor.dtype), tensor)

    def _checked(self, value: wf.Value, tensor: torch.Tensor) -> wf.Value:
        """The value, with every size fixed that PyTorch knows to be."""
        shape, wanted = value.shape, [fixed(size) for size in tensor.shape]
        pairs = list(zip(shape, wanted, strict=False))
        differ = any(isinstance(own, int) and size not in (None, own) for own, size in pairs)
        if differ or value.dtype != tensor.dtype or len(shape) != len(wanted):
            raise Unsupported(f"warpfuse would give {value!r} for {tensor.dtype}{[*tensor.shape]}")
        if any(size is not None and not isinstance(own, int) for own, size in pairs):
            value = wf.broadcast_to(value, [own if size is None else size for own, size in pairs])
        for axis, size in enumerate(tensor.shape):
            if isinstance(size, torch.SymInt):
                self._axes.setdefault(size.node.expr, (value, axis))
        return value

    def _operand(self, node: fx.Node, *, shaping: bool) -> Any:
        number = example(node)
        if isinstance(number, bool | int | float):
            return number
        if isinstance(number, torch.SymInt):
            expression = number.node.expr
            if self._sizes.get(expression) is None:
                size = self._from_shapes(expression)
                self._sizes[expression] = self._carry(node) if size is None and shaping else size
            if self._sizes[expression] is not None:
                return self._sizes[expression]
        if node not in self._values:
            kind = (wf.int64, wf.float64, wf.bool)[SYMBOLIC.index(type(number))]
            self.arguments.append(node)
            self._values[node] = self.graph.scalar(kind)
        return self._values[node]

    def _from_shapes(self, expression: Any) -> Any:
        """A SymPy expression in terms of the shapes at hand, or None."""
        if expression.is_Integer:
            return int(expression)
        if expression in self._axes:
            value, axis = self._axes[expression]
            return value.shape[axis]
        if expression.is_Add:
            combine = operator.add
        elif expression.is_Mul:
            combine = operator.mul
        elif isinstance(expression, FloorDiv):
            combine = operator.floordiv
        else:
            return None
        terms = [self._from_shapes(term) for term in expression.args]
        return None if any(term is None for term in terms) else functools.reduce(combine, terms)
