"""Chooses the matmuls on which warpfuse is faster than PyTorch.

A product alone is no faster here than in cuBLAS. What pays is never to store it, so one is taken
with its epilogue, the elementwise work that follows it, and the two are a program of one kernel.
"""

from typing import Any

import torch
from torch import fx

import warpfuse as wf

from .._device import open_device
from ._grouping import Group
from ._lowering import Lowering
from ._nodes import elements, example, fixed, hint, is_barrier, operand
from ._programs import Programs
from ._rules import CASTS, HALVES, PRODUCTS, Trait, Unsupported, aten, has_trait
from ._settings import Settings

# Fusing saves a write and a read of the product, whose share of the time falls with the depth. On
# an H200 the gain is 24% or more at a depth of 768, and about 5% at this one.
_MAX_DEPTH = 4096
# Four tiles for each multiprocessor. With fewer, or with a shorter side, a plain product is up to
# a fifth slower than cuBLAS's, and one that fits in the L2 cache costs little to store.
_MIN_RESULTS = 2**24
_MIN_SIDE = 1024
# A tensor of up to this share of the product, as a bias or a scale is, costs an epilogue little.
_MAX_SIDE_INPUT = 1 / 8
# One kernel takes two products that share a factor.
_MAX_PRODUCTS = 2

_RESHAPES = (aten.view.default, aten._unsafe_view.default, aten.alias.default)


def choose_products(
    graph: fx.Graph, claimed: set[fx.Node], settings: Settings, programs: Programs
) -> tuple[list[Group], dict[fx.Node, str]]:
    """A group for each product that is taken with its epilogue, and a reason for each that is left.
    The nodes of both leave `claimed`."""
    if settings.matmuls == "always":
        return [], {}
    products = [node for node in graph.nodes if node in claimed and node.target in PRODUCTS]
    claimed.difference_update(products)
    chooser = _Chooser(graph, claimed, set(products), settings, programs)
    groups: list[Group] = []
    reasons: dict[fx.Node, str] = {}
    taken: set[fx.Node] = set()
    for product in products:
        if product in taken:
            continue
        try:
            members, group = chooser.fuse(product)
        except (Unsupported, wf.Error) as refusal:
            reasons[product] = str(refusal)
        else:
            taken |= members
            groups.append(group)
    claimed -= taken
    return groups, reasons


class _Chooser:
    def __init__(
        self,
        graph: fx.Graph,
        claimed: set[fx.Node],
        products: set[fx.Node],
        settings: Settings,
        programs: Programs,
    ) -> None:
        self._position = {node: at for at, node in enumerate(graph.nodes)}
        self._barriers = [at for node, at in self._position.items() if is_barrier(node)]
        self._claimed = claimed
        self._products = products
        self._settings = settings
        self._programs = programs

    def fuse(self, product: fx.Node) -> tuple[set[fx.Node], Group]:
        """The products and their epilogue, and those as a group, with the views that they read."""
        if self._settings.matmuls == "never":
            raise Unsupported('the option matmuls is "never"')
        members = self._with_epilogue(self._checked(product))
        result = self._only_result(members)
        first = min(map(self._position.__getitem__, members))
        if any(first < at < self._position[result] for at in self._barriers):
            raise Unsupported("an op with an effect comes before the end of its epilogue")

        read = {each for node in members for each in node.all_input_nodes} - members
        nodes = members.union(*(self._views_and_base(each)[:-1] for each in read))
        inputs = {each for node in nodes for each in node.all_input_nodes} - nodes
        group = Group(self._in_order(nodes), self._in_order(inputs), [result])
        kernels = self._programs.explain(Lowering.of(group)).kernels
        if [kernel.family for kernel in kernels] != ["matmul"]:
            raise Unsupported("it would not be one kernel on the tensor cores")
        if kernels[0].schedule.get("load") != "tma":
            raise Unsupported("its factors would not be loaded by TMA")
        return members, group

    def _checked(self, product: fx.Node) -> fx.Node:
        left, right = map(example, product.args[-2:])  # type: ignore[arg-type]
        device = self._settings.device_for(left.device)
        if left.dtype not in HALVES or open_device(device).target != "sm_90a":
            raise Unsupported("warpfuse's matmuls gain only in 16 bits on sm_90")
        rows, depth, columns = map(hint, (*left.shape[-2:], right.shape[-1]))
        if elements(product) < _MIN_RESULTS or min(rows, columns) < _MIN_SIDE:
            raise Unsupported("it is too small to gain from fusing")
        if depth > _MAX_DEPTH:
            raise Unsupported("it is too deep to gain from fusing")
        if None in map(fixed, (*right.shape[-2:], *left.stride()[-2:], *right.stride()[-2:])):
            raise Unsupported("its factors may be misaligned in a later call")
        return product

    def _with_epilogue(self, product: fx.Node) -> set[fx.Node]:
        """All that elementwise ops and reshapes join to it, less the reshapes that end it."""
        side_input = _MAX_SIDE_INPUT * elements(product)
        members, stack = {product}, [product]
        while stack:
            node = stack.pop()
            factors = node.args[-2:] if node in self._products else ()
            read = [each for each in node.all_input_nodes if each not in factors]
            large = {
                each for each in read if min(map(elements, self._views_and_base(each))) > side_input
            }
            products = (members | large) & self._products
            if len(products) > _MAX_PRODUCTS or not all(map(self._follows, large - products)):
                raise Unsupported("its epilogue reads another large tensor")
            fresh = large.union(filter(self._follows, node.users)) - members
            members |= fresh
            stack += self._in_order(fresh)
        for node in reversed(self._in_order(members)):
            if node.target in _RESHAPES and members.isdisjoint(node.users):
                members.remove(node)
            elif node in self._products:
                self._checked(node)
        return members

    def _only_result(self, members: set[fx.Node]) -> fx.Node:
        if members <= self._products:
            raise Unsupported("no elementwise work follows it")
        results = [node for node in members if not members.issuperset(node.users)]
        if len(results) != 1:
            raise Unsupported("it or a step of its epilogue must be stored anyway")
        stack = list(results[0].users)
        while stack:
            reader = stack.pop()
            if self._is_view(reader):
                stack += reader.users
            elif reader in self._claimed:
                raise Unsupported("its epilogue fuses with the work after it anyway")
        return results[0]

    def _follows(self, node: fx.Node) -> bool:
        """Whether it may be part of an epilogue."""
        tags: Any = getattr(node.target, "tags", ())
        is_elementwise = torch.Tag.pointwise in tags or node.target in (*CASTS, *_RESHAPES)
        return node in self._claimed and (is_elementwise or has_trait(node, Trait.FILL))

    def _is_view(self, node: fx.Node) -> bool:
        return node in self._claimed and has_trait(node, Trait.VIEW)

    def _views_and_base(self, node: fx.Node) -> list[fx.Node]:
        chain = [node]
        while self._is_view(chain[-1]):
            chain.append(operand(chain[-1]))
        return chain

    def _in_order(self, nodes: set[fx.Node]) -> list[fx.Node]:
        return sorted(nodes, key=self._position.__getitem__)
