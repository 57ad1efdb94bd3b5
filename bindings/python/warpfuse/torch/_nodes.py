"""What the fake tensors on an FX node tell about it. Nothing here adds a guard."""

import math
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def example(node: fx.Node) -> Any:
    """A fake tensor, a number, or a tuple or list of them."""
    return node.meta.get("val")


def tensors(node: fx.Node) -> list[torch.Tensor]:
    value = example(node)
    if isinstance(value, torch.Tensor):
        return [value]
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def fixed(size: Any) -> int | None:
    """The size, unless it may change from call to call."""
    if isinstance(size, int):
        return size
    return int(size.node.expr) if size.node.expr.is_number else None


def hint(size: Any) -> int:
    """The size in the call that was traced. One that depends on data counts as 1."""
    if isinstance(size, int):
        return size
    return 1 if size.node.hint is None else int(size.node.hint)


def elements(node: fx.Node) -> int:
    return sum(math.prod(map(hint, tensor.shape)) for tensor in tensors(node))


def size_in_bytes(node: fx.Node) -> int:
    return sum(math.prod(map(hint, each.shape)) * each.dtype.itemsize for each in tensors(node))


def storages(node: fx.Node) -> set[int]:
    """Nodes that may share memory have one of these in common."""
    return {t.untyped_storage()._cdata for t in tensors(node) if t.layout == torch.strided}


def memory_order(tensor: torch.Tensor) -> list[int]:
    """The axes from the slowest to the fastest. Those of size 1 have their places too, since by
    their strides PyTorch tells a channels-last image of one channel from a contiguous one."""
    axes = range(tensor.ndim)
    return sorted(axes, key=lambda axis: (-hint(tensor.stride(axis)), -hint(tensor.size(axis))))


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether it is a contiguous tensor with its axes in some order."""
    step = 1
    for axis in reversed(memory_order(tensor)):
        size = hint(tensor.size(axis))
        if size != 1 and hint(tensor.stride(axis)) != step:
            return False
        step *= size
    return hint(tensor.storage_offset()) == 0


def mutates(node: fx.Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable


def is_barrier(node: fx.Node) -> bool:
    """Whether no work may move past it. Outside ATen, whose such ops are assertions, an op with no
    result is there for its effect, as one that changes the stream is. A collective may read its
    operand until it is waited for."""
    if not isinstance(op := node.target, torch._ops.OpOverload):
        return False
    is_effect = op.namespace != "aten" and not op._schema.returns
    return mutates(node) or is_effect or op._schema.name == "_c10d_functional::wait_tensor"


def is_update(node: fx.Node) -> bool:
    """AOTAutograd turns each mutation of an input into one final copy to it."""
    return node.target is torch.ops.aten.copy_.default and operand(node).op == "placeholder"


def operand(node: fx.Node, position: int = 0) -> fx.Node:
    argument = node.args[position]
    assert isinstance(argument, fx.Node)
    return argument
