"""Gathers warpfuse's nodes into groups, each of which becomes one program.

PyTorch's nodes keep their order. One walk through the graph puts each other node into a waiting
group, with the nodes that it reads and those that read the same tensor. A group runs when PyTorch
needs one of its results, or when waiting would only hold memory. Nothing that has run depends on a
waiting group, so joining two of them never makes a cycle.
"""

import dataclasses
import math
import operator
from collections.abc import Iterable

from torch import fx

from ._dependencies import Dependencies
from ._nodes import elements, is_barrier, is_update, size_in_bytes, tensors

# A warm call has at most 64 arguments, and a few go to numbers and sizes.
_MAX_INPUTS = 56
# A group waits while its inputs are at most this many times its results. Three lets the gradients
# from an attention layer's three projections be added in one kernel.
_MAX_HELD = 3
# Work may run early if it adds results of at most this share of the tensor that it reads, as the
# gradient of a bias does.
_MAX_GROWTH = 1 / 8
# Bounds the search for such work, and so keeps the walk linear.
_MAX_EARLY_NODES = 256


@dataclasses.dataclass(eq=False)
class Group:
    nodes: list[fx.Node]  # in the graph's order, with the views and fills that they read
    inputs: list[fx.Node]
    outputs: list[fx.Node]


@dataclasses.dataclass(eq=False)
class _Waiting:
    members: set[fx.Node] = dataclasses.field(default_factory=set)
    inputs: set[fx.Node] = dataclasses.field(default_factory=set)  # tensors


def group(graph: fx.Graph, claimed: set[fx.Node], given: list[Group]) -> list[fx.Node | Group]:
    """The steps in the order to run them. Views are left out: whatever reads one makes it.

    The groups that are `given` have one output each. Their nodes are not claimed, and so keep their
    order as PyTorch's do. Each runs in the place of its output.
    """
    walk = _Walk(Dependencies(graph, claimed))
    for node in graph.nodes:
        walk.visit(node)
    ends: dict[fx.Node | Group, Group] = {each.outputs[0]: each for each in given}
    inner = {node for each in given for node in each.nodes} - ends.keys()
    return [ends.get(step, step) for step in walk.steps if step not in inner]


class _Walk:
    def __init__(self, graph: Dependencies) -> None:
        self.steps: list[fx.Node | Group] = []
        self._graph = graph
        self._now = 0  # the position of the node in hand
        self._waiting: dict[fx.Node, _Waiting] = {}
        self._done: set[fx.Node] = set()
        self._grown: dict[_Waiting, None] = {}  # since PyTorch's last node
        self._last_reader: dict[fx.Node, fx.Node] = {}

    def visit(self, node: fx.Node) -> None:
        graph = self._graph
        self._now = graph.position[node]
        if node in graph.inlined or node in self._done or node in self._waiting:
            return
        if node in graph.members:
            self._add(node)
            return
        everything = is_barrier(node) or node.op == "output"
        self._run(self._groups_of(list(self._waiting) if everything else graph.sources[node]))
        grown, self._grown = self._grown, {}
        self._run([each for each in grown if each.members and not self._is_worth_waiting(each)])
        self._done.add(node)
        self.steps.append(node)

    def _groups_of(self, nodes: Iterable[fx.Node]) -> list[_Waiting]:
        return list({self._waiting[node]: None for node in nodes if node in self._waiting})

    def _add(self, node: fx.Node) -> None:
        sources = self._graph.sources[node]
        required = self._groups_of([*sources, *self._graph.old_readers(node)])
        if not self._fit(required, sources):
            self._run(required)
            if node in self._done:
                return
            required = []
        large = [each for each in sources if 1 < elements(each) >= elements(node)]
        siblings = self._groups_of(self._last_reader.get(each, node) for each in large)
        joined = list(dict.fromkeys(required + siblings))
        merged = self._merge(joined if self._fit(joined, sources) else required)
        self._extend(merged, _with_items(node))
        self._last_reader.update(dict.fromkeys(large, node))
        self._grown[merged] = None

    def _fit(self, groups: list[_Waiting], sources: list[fx.Node]) -> bool:
        read = {each for each in sources if each not in self._waiting}
        return len(read.union(*(each.inputs for each in groups))) <= _MAX_INPUTS

    def _merge(self, groups: list[_Waiting]) -> _Waiting:
        largest = max(groups, key=lambda each: len(each.members), default=_Waiting())
        for each in groups:
            if each is not largest:
                self._extend(largest, each.members)
                each.members = set()
        return largest

    def _extend(self, waiting: _Waiting, nodes: set[fx.Node]) -> None:
        waiting.members |= nodes
        for node in nodes:
            self._waiting[node] = waiting
            sources = self._graph.sources[node]
            waiting.inputs.update(s for s in sources if s not in waiting.members and tensors(s))

    def _results(self, members: set[fx.Node]) -> list[fx.Node]:
        return [node for node in members if not members.issuperset(self._graph.readers[node])]

    def _is_worth_waiting(self, waiting: _Waiting) -> bool:
        results = self._results(waiting.members)
        readers = {reader for node in results for reader in self._graph.readers[node]}
        may_grow = not self._graph.members.isdisjoint(readers - waiting.members)
        return may_grow and _bytes(waiting.inputs) <= _MAX_HELD * _bytes(results)

    def _run(self, groups: list[_Waiting]) -> None:
        graph = self._graph
        for waiting in groups:
            members = waiting.members
            for result in graph.in_order(self._results(members)):
                for reader in graph.readers[result]:
                    early = self._ready_from(reader, members)
                    if early and self._may_run_early(early, waiting, size_in_bytes(result)):
                        self._extend(waiting, early)
            inputs = {each for node in members for each in graph.sources[node]} - members
            parts = graph.with_inlined(members), inputs, self._results(members)
            self.steps.append(Group(*map(graph.in_order, parts)))
            self._done |= members
            for node in members:
                del self._waiting[node]
            waiting.members = set()

    def _ready_from(self, first: fx.Node, members: set[fx.Node]) -> set[fx.Node]:
        """A later node that could run now, all that could then follow, and all that those need."""
        graph = self._graph
        found: set[fx.Node] = set()
        stack = [(first, True)]
        while stack:
            node, follow = stack.pop()
            if node in found or node in members or node in self._done:
                continue
            if graph.earliest.get(node, math.inf) > self._now:
                continue
            if node in self._waiting or len(found) > _MAX_EARLY_NODES:
                return set()
            found |= {node}
            stack += [(each, False) for each in [*graph.sources[node], *_with_items(node)]]
            stack += [(each, True) for each in graph.readers[node] if follow]
        return found

    def _may_run_early(self, early: set[fx.Node], waiting: _Waiting, read_bytes: int) -> bool:
        def is_inside(node: fx.Node) -> bool:
            return all(r in early or r in waiting.members for r in self._graph.readers[node])

        sources = {each for node in early for each in self._graph.sources[node]} - early
        added = _bytes(node for node in early if not is_inside(node))
        saved = _bytes(node for node in sources & waiting.members if is_inside(node))
        return added - saved <= _MAX_GROWTH * read_bytes and self._fit([waiting], list(sources))


def _with_items(node: fx.Node) -> set[fx.Node]:
    """A node with several results goes with the nodes that pick them out."""
    return {node, *(user for user in node.users if user.target is operator.getitem)}


def _bytes(nodes: Iterable[fx.Node]) -> int:
    return sum(size_in_bytes(node) for node in nodes if not is_update(node))
