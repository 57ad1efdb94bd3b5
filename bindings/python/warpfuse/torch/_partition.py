"""Cuts a training graph into its forward and its backward graph."""

import operator
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import fx
from torch._functorch import config
from torch._functorch.partitioners import min_cut_rematerialization_partition

from ._nodes import example, is_barrier, is_dense, mutates, storages
from ._rules import aten


def partition(
    joint: fx.GraphModule, inputs: Sequence[Any], *, num_fwd_outputs: int, **settings: Any
) -> tuple[fx.GraphModule, fx.GraphModule]:
    # The partitioner's own pass for repeats imports most of Inductor, which takes over a second.
    if config.cse:
        _merge_repeats(joint.graph)
    with config.patch(cse=False):
        forward, backward = min_cut_rematerialization_partition(
            joint, inputs, num_fwd_outputs=num_fwd_outputs, **settings
        )
    _save_old_contents(forward.graph, num_fwd_outputs)
    forward.recompile()
    return forward, backward


def _merge_repeats(graph: fx.Graph) -> None:
    """Equal ops on the same operands become one. Results stay apart, since a caller may write to
    one of them."""
    returned = {each for node in graph.output_node().all_input_nodes for each in storages(node)}
    first: dict[tuple[Any, str], fx.Node] = {}
    for node in graph.nodes:
        if is_barrier(node):
            first.clear()
        elif _is_repeatable(node) and returned.isdisjoint(storages(node)):
            # A node prints as its name, and the text tells 1 from 1.0 and 0.0 from -0.0.
            kept = first.setdefault((node.target, repr((node.args, node.kwargs))), node)
            if kept is not node:
                node.replace_all_uses_with(kept)
                graph.erase_node(node)


def _is_repeatable(node: fx.Node) -> bool:
    """Whether its operands decide its result."""
    op = node.target
    if not isinstance(op, torch._ops.OpOverload):
        return node.op == "call_function" and op.__module__ == operator.getitem.__module__
    is_random = torch.Tag.nondeterministic_seeded in op.tags
    is_known = op.namespace in ("aten", "prims") and "empty" not in str(op)
    return is_known and not is_random and not node.meta.get("unbacked_bindings")


def _save_old_contents(graph: fx.Graph, result_count: int) -> None:
    """The cut may save an input, to recompute from it, although the forward graph overwrites it.
    Autograd would not notice, so a copy is saved in its place."""
    writes = [node for node in graph.nodes if mutates(node) and node.all_input_nodes]
    written = {storage for node in writes for storage in storages(node.all_input_nodes[0])}
    output = graph.output_node()
    results = list(cast(Sequence[fx.Node], output.args[0]))
    for at, saved in enumerate(results[result_count:], result_count):
        if storages(saved).isdisjoint(written):
            continue
        old = example(saved)
        copy = aten.clone.default if is_dense(old) else _copy_with_gaps
        with graph.inserting_before(_next_op(saved)):
            results[at] = graph.call_function(copy, (saved,))
        with old.fake_mode:
            results[at].meta["val"] = copy(old)
    output.args = (tuple(results),)


def _next_op(node: fx.Node) -> fx.Node:
    while (node := node.next).op == "placeholder":
        pass
    return node


def _copy_with_gaps(x: torch.Tensor) -> torch.Tensor:
    """The backward graph was traced for these strides."""
    reach = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return x.as_strided([reach + 1], [1]).clone().as_strided(x.shape, x.stride())
