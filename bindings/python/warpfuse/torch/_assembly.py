"""Writes the steps out as a Python function, by way of a new FX graph, whose code drops each tensor
after its last use."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

import warpfuse as wf

from ._grouping import Group
from ._lowering import Argument, Lowering, Size, carry_size
from ._nodes import example, is_update, operand
from ._programs import Programs


def assemble(
    module: fx.GraphModule, steps: Sequence[fx.Node | Group], programs: Programs
) -> Callable[[list[Any]], Any]:
    """The function takes a list of the inputs, and empties it."""
    writer = _Writer(programs)
    inputs = [step for step in steps if isinstance(step, fx.Node) and step.op == "placeholder"]
    writer.unpack(inputs)
    for step in steps:
        if isinstance(step, Group):
            writer.call(step)
            continue
        if step.op == "get_attr":
            name = str(step.target)
            writer.attributes[name] = operator.attrgetter(name)(module)
        writer.copy(step)
    function: Callable[[list[Any]], Any] = fx.GraphModule(writer.attributes, writer.graph).forward
    return function


class _Writer:
    def __init__(self, programs: Programs) -> None:
        self.graph = fx.Graph()
        self.attributes: dict[str, Any] = {}
        self._programs = programs
        self._copies: dict[fx.Node, fx.Node] = {}

    def unpack(self, inputs: list[fx.Node]) -> None:
        arguments = self.graph.placeholder("arguments")
        for position, node in enumerate(inputs):
            self._copies[node] = self._emit(operator.getitem, arguments, position)
        self.graph.call_method("clear", (arguments,))

    def copy(self, node: fx.Node) -> fx.Node:
        """Leaves a node to PyTorch, after any views that it is the first to need."""
        if node not in self._copies:
            self._copies[node] = self.graph.node_copy(node, self.copy)
            self._copies[node].meta = {}
        return self._copies[node]

    def call(self, group: Group) -> None:
        lowering = Lowering.of(group)
        device, orders = lowering.device, lowering.orders
        updates = [node for node in group.nodes if is_update(node)]

        program: Callable[..., Any] = self._programs.make(lowering)
        if updates:
            targets = {operand(node) for node in updates}
            written = [at for at, each in enumerate(lowering.arguments) if each in targets]
            program = _despite_overlap(program, written)
        name = f"program_{len(self.attributes)}"
        self.attributes[name] = program
        arguments = [self._argument(each, device) for each in lowering.arguments]
        results = self._emit(operator.call, self.graph.get_attr(name), *arguments)

        for node in updates:
            self._copies[node] = self.copy(operand(node))
        for position, (node, order) in enumerate(orders.items()):
            result = self._emit(operator.getitem, results, position) if len(orders) > 1 else results
            if order != sorted(order):
                inverse = [order.index(axis) for axis in range(example(node).ndim)]
                result = self._emit(_permuted, result, inverse)
            self._copies[node] = result

    def _argument(self, argument: Argument, device: torch.device) -> fx.Node:
        if isinstance(argument, Size):
            return self._emit(carry_size, fx.map_arg(argument.number, self.copy), device)
        return self.copy(argument)

    def _emit(self, function: Callable[..., Any], *arguments: Any) -> fx.Node:
        return self.graph.call_function(function, arguments)


def _permuted(tensor: torch.Tensor, axes: list[int]) -> torch.Tensor:
    """Detached, since autograd forbids changing a view that a custom function has returned."""
    return tensor.permute(axes).detach()


def _despite_overlap(program: Callable[..., Any], written: list[int]) -> Callable[..., Any]:
    """A program refuses, before any launch, to update an input that may overlap another."""

    def call(*arguments: Any) -> Any:
        try:
            return program(*arguments)
        except wf.Error as error:
            if error.code != wf.ErrorCode.ARGUMENT:
                raise
        apart = [each.clone() if at in written else each for at, each in enumerate(arguments)]
        results = program(*apart)
        for at in written:
            arguments[at].copy_(apart[at])
        return results

    return call
