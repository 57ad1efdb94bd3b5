"""Who reads whom, seen through the nodes that cost nothing to repeat."""

import math
import operator
from collections.abc import Iterable

from torch import fx

from ._nodes import example, is_barrier, is_update, mutates, operand, storages
from ._rewrites import readers_by_storage
from ._rules import CASTS, Trait, has_trait


class Dependencies:
    """Sorts the claimed nodes into `inlined` ones, which each reader makes for itself, and
    `members`, which run once, in one group."""

    def __init__(self, graph: fx.Graph, claimed: set[fx.Node]) -> None:
        self.position: dict[fx.Node, int] = {node: at for at, node in enumerate(graph.nodes)}
        self.inlined = _inlined(graph, claimed)
        self.members = claimed - self.inlined
        # These two leave out inlined nodes, and look through them.
        self.sources: dict[fx.Node, list[fx.Node]] = {}
        self.readers: dict[fx.Node, list[fx.Node]] = {node: [] for node in graph.nodes}
        # For a member, the first position at which all that it needs from PyTorch has run.
        self.earliest: dict[fx.Node, float] = {}
        self._by_storage = readers_by_storage(graph)

        after_barriers = 0
        for node, at in self.position.items():
            through = (self.sources[n] if n in self.inlined else [n] for n in node.all_input_nodes)
            sources = self.sources[node] = list({n: None for each in through for n in each})
            if node not in self.inlined:
                for source in sources:
                    self.readers[source].append(node)
            if node in self.members:
                waits = (self.earliest.get(each, self.position[each] + 1) for each in sources)
                self.earliest[node] = math.inf if is_update(node) else max([after_barriers, *waits])
            elif is_barrier(node):
                after_barriers = at + 1

    def old_readers(self, node: fx.Node) -> list[fx.Node]:
        """For an update, the nodes that may read what it overwrites."""
        written = storages(operand(node)) if is_update(node) else ()
        return [reader for storage in written for reader in self._by_storage[storage]]

    def in_order(self, nodes: Iterable[fx.Node]) -> list[fx.Node]:
        return sorted(nodes, key=self.position.__getitem__)

    def with_inlined(self, members: set[fx.Node]) -> set[fx.Node]:
        found, stack = set(members), list(members)
        while stack:
            fresh = self.inlined.intersection(stack.pop().all_input_nodes) - found
            found |= fresh
            stack += fresh
        return found


def _inlined(graph: fx.Graph, claimed: set[fx.Node]) -> set[fx.Node]:
    """Views; and fills and widening casts, unless PyTorch needs them in memory."""
    written = {each for node in graph.nodes if mutates(node) for each in storages(node)}
    inlined: set[fx.Node] = set()
    in_memory: set[fx.Node] = set()
    for node in reversed(graph.nodes):
        if node not in claimed:
            in_memory.update(node.all_input_nodes)
        elif has_trait(operand(node) if node.target is operator.getitem else node, Trait.VIEW):
            inlined.add(node)
            if node in in_memory:
                in_memory.update(node.all_input_nodes)
        elif node not in in_memory and (has_trait(node, Trait.FILL) or _widens(node, written)):
            inlined.add(node)
    return inlined


def _widens(node: fx.Node, written: set[int]) -> bool:
    """A cast of an input that is updated cannot wait for its readers."""
    if node.target not in CASTS or not isinstance(node.args[0], fx.Node):
        return False
    source = operand(node)
    if not storages(source) or not written.isdisjoint(storages(source)):
        return False
    return bool(example(node).dtype.itemsize > example(source).dtype.itemsize)
