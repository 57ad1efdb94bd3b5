"""Passes over the FX graph that remove dependencies which would keep nodes apart."""

import operator
from collections import defaultdict
from typing import Any

import torch
from torch import fx
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from ._nodes import (
    SYMBOLIC,
    example,
    fixed,
    is_barrier,
    is_update,
    mutates,
    operand,
    storages,
    tensors,
)
from ._rules import Trait, aten, has_trait

_SHAPE_QUERIES = (
    aten.sym_size.int,
    aten.sym_stride.int,
    aten.sym_numel.default,
    aten.sym_storage_offset.default,
)


def _first_op(graph: fx.Graph) -> fx.Node:
    node: fx.Node = next(node for node in graph.nodes if node.op != "placeholder")
    return node


class _Sizes:
    """Computes symbolic sizes from the graph's inputs, ahead of all its ops."""

    def __init__(self, graph: fx.Graph) -> None:
        self._graph = graph
        self._tracer = fx.proxy.GraphAppendingTracer(graph)
        self._symbols: dict[Any, tuple[fx.Node, int | None]] = {}
        self._known: dict[Any, fx.Node] = {}
        for node in graph.find_nodes(op="placeholder"):
            value = example(node)
            if isinstance(value, torch.SymInt):
                self._symbols[value.node.expr] = node, None
            elif isinstance(value, torch.Tensor) and not value.is_nested:
                for axis, size in enumerate(value.shape):
                    if isinstance(size, torch.SymInt):
                        self._symbols.setdefault(size.node.expr, (node, axis))

    def compute(self, size: Any) -> fx.Node | int | None:
        """None if the inputs do not decide it."""
        if (number := fixed(size)) is not None:
            return number
        expression = size.node.expr
        if not expression.free_symbols <= self._symbols.keys():
            return None
        if expression not in self._known:
            with self._graph.inserting_before(_first_op(self._graph)):
                symbols = {symbol: self._read(symbol) for symbol in expression.free_symbols}
                node = sympy_interp(PythonReferenceAnalysis, symbols, expression).node
            node.meta["val"] = size
            self._known[expression] = node
        return self._known[expression]

    def _read(self, symbol: Any) -> Any:
        node, axis = self._symbols[symbol]
        if axis is not None:
            node = self._graph.call_function(aten.sym_size.int, (node, axis))
        return fx.Proxy(node, self._tracer)


def detach_shapes(graph: fx.Graph) -> None:
    """Asking for an intermediate's size would force it into memory, so ask the inputs. Arithmetic
    on sizes then moves to the start, where it holds up nothing."""
    sizes = _Sizes(graph)
    for node in list(graph.nodes):
        if node.target in _SHAPE_QUERIES and operand(node).op != "placeholder":
            size = sizes.compute(example(node)) if "val" in node.meta else None
            if size is not None:
                for user in list(node.users):
                    _replace_operand(user, node, size)
                graph.erase_node(node)

    early = set(graph.find_nodes(op="placeholder"))
    last = _first_op(graph).prev
    for node in list(graph.nodes):
        is_arithmetic = not any(map(tensors, node.all_input_nodes)) and (
            "val" not in node.meta or isinstance(example(node), SYMBOLIC)
        )
        is_pure = node.op == "call_function" and node.all_input_nodes and not node.is_impure()
        is_about_sizes = is_arithmetic or node.target in _SHAPE_QUERIES
        if is_pure and is_about_sizes and early.issuperset(node.all_input_nodes):
            early.add(node)
            if last.next is not node:
                last.append(node)
            last = node


def _replace_operand(user: fx.Node, old: fx.Node, new: fx.Node | int) -> None:
    user.args = fx.map_arg(user.args, lambda node: new if node is old else node)
    user.kwargs = fx.map_arg(user.kwargs, lambda node: new if node is old else node)


def hoist_updates(graph: fx.Graph) -> None:
    """Moves each copy to an input up to the last read of its old contents, where it can fuse with
    the ops that compute the new ones. Later ops then read those from the input."""
    updates = [node for node in graph.nodes if is_barrier(node)]
    if not updates or not all(map(is_update, updates)):
        return
    position: dict[fx.Node, float] = {node: at for at, node in enumerate(graph.nodes)}
    readers = readers_by_storage(graph)
    written = [storage for update in updates for storage in storages(operand(update))]
    read = {storage for update in updates for storage in storages(operand(update, 1))}
    # Copies that share memory, as sources or as targets, must keep their order.
    if len(set(written)) < len(written) or not read.isdisjoint(written):
        return
    for update in updates:
        target, value = operand(update), operand(update, 1)
        before = [node for storage in storages(target) for node in readers[storage]]
        earlier = [value, *(node for node in before if position[node] < position[update])]
        last = max(earlier, key=position.__getitem__)
        if last.op == "placeholder":
            continue
        position[update] = position[last] + 0.5
        if last.next is not update:
            last.append(update)
        escapes = any(node.op == "output" for each in storages(value) for node in readers[each])
        if not escapes and _have_one_layout(example(target), example(value)):
            for user in [user for user in value.users if position[user] > position[update]]:
                user.replace_input_with(value, update)


def readers_by_storage(graph: fx.Graph) -> dict[int, list[fx.Node]]:
    readers: dict[int, list[fx.Node]] = defaultdict(list)
    for node in graph.nodes:
        for storage in storages(node):
            readers[storage] += node.users
    return readers


def _have_one_layout(a: torch.Tensor, b: torch.Tensor) -> bool:
    def layout(x: torch.Tensor) -> list[Any]:
        numbers: list[Any] = [*x.shape, *x.stride(), x.storage_offset()]
        return [x.dtype, x.device, *(n if isinstance(n, int) else n.node.expr for n in numbers)]

    return layout(a) == layout(b)


def skip_unread_operands(graph: fx.Graph, claimed: set[fx.Node]) -> None:
    """Gives ops such as full_like a fill in place of the tensor whose shape they take."""
    sizes = _Sizes(graph)
    for node in list(graph.nodes):
        if node not in claimed or not has_trait(node, Trait.LIKE):
            continue
        model = operand(node)
        shape = [sizes.compute(size) for size in example(model).shape]
        if None in shape or example(model).device != example(node).device:
            continue
        with graph.inserting_before(node):
            fill = graph.call_function(aten.full.default, (shape, 0))
        fill.meta["val"] = example(model)
        claimed.add(fill)
        node.update_arg(0, fill)
    for node in reversed(graph.nodes):
        is_plain = node in claimed or node.target in (operator.getitem, *_ALLOCATIONS)
        if is_plain and not node.users and not mutates(node):
            graph.erase_node(node)


_ALLOCATIONS = (aten.empty.memory_format, aten.empty_like.default, aten.new_empty.default)


def seed_random_ops(graph: fx.Graph, claimed: set[fx.Node]) -> None:
    """Each run draws one seed on each device from PyTorch's generator, and each op has an offset.
    The seed stays on the device, so a replayed CUDA graph draws a new one."""
    seeds: dict[torch.device, fx.Node] = {}
    random = [node for node in graph.nodes if node in claimed and has_trait(node, Trait.RANDOM)]
    for offset, node in enumerate(random):
        tensor = tensors(node)[0]
        if tensor.device not in seeds:
            with graph.inserting_before(_first_op(graph)):
                placement: dict[str, Any] = {"dtype": torch.int64, "device": tensor.device}
                seed = graph.call_function(aten.randint.default, (2**63 - 1, []), placement)
            seed.meta["val"] = tensor.new_empty((), dtype=torch.int64)
            seeds[tensor.device] = seed
        node.update_kwarg("stream", (seeds[tensor.device], offset))
