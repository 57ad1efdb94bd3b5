"""Decides which nodes warpfuse takes, and gives a reason for each that it leaves."""

import operator
import re

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._pytree import tree_leaves

import warpfuse as wf

from ._lowering import Lowering
from ._nodes import SYMBOLIC, example, fixed, is_dense, is_update, mutates, operand, tensors
from ._rules import FP8, HALVES, RULES, Trait, Unsupported, has_trait

_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_DTYPES = (torch.bool, *_INTEGERS, *FP8, *HALVES, torch.float32, torch.float64)

_LIBRARY_OPS = {
    r"aten\.\w*attention": "warpfuse has no attention",
    r"aten\.\w*convolution": "warpfuse has no convolution",
}


def claim(graph: fx.Graph) -> tuple[set[fx.Node], dict[fx.Node, str]]:
    """The nodes that warpfuse can run, and why not for those others that are work for PyTorch."""
    claimed: set[fx.Node] = set()
    reasons: dict[fx.Node, str] = {}
    uses_gpu = any(tensor.is_cuda for node in graph.nodes for tensor in tensors(node))
    for node in graph.nodes:
        if node.op != "call_function":
            continue
        if node.target is operator.getitem:
            if operand(node) in claimed:
                claimed.add(node)
            continue
        try:
            _check(node, uses_gpu)
            claimed.add(node)
        except (Unsupported, wf.Error) as refusal:
            if _is_work(node):
                reasons[node] = str(refusal)
    return claimed, reasons


def _is_work(node: fx.Node) -> bool:
    """Views and arithmetic on sizes launch nothing."""
    if has_trait(node, Trait.VIEW) or "aten.sym_" in str(node.target):
        return False
    return any(map(tensors, [node, *node.all_input_nodes]))


def _check(node: fx.Node, uses_gpu: bool) -> None:
    if node.target not in RULES:
        known = (
            why for pattern, why in _LIBRARY_OPS.items() if re.match(pattern, str(node.target))
        )
        raise Unsupported(next(known, "warpfuse has no rule for it"))
    if mutates(node) and not is_update(node):
        raise Unsupported("it writes to a tensor that is no input")
    if not tensors(node):
        raise Unsupported("PyTorch does not say what it gives")
    device = tensors(node)[0].device
    if device.type not in ("cuda", "cpu"):
        raise Unsupported(f"it is on the device {device}")
    if device.type == "cpu" and uses_gpu:
        raise Unsupported("it is on the CPU, in a graph for a GPU")
    _check_arguments(node)
    for each in [*node.all_input_nodes, node]:
        if free_unbacked_symbols(example(each)):
            raise Unsupported("a size or a number depends on data")
        for tensor in tensors(each):
            _check_tensor(node, tensor, device)
    if not has_trait(node, Trait.VIEW) and not is_update(node):
        _check_strides(node)
    # The last word is the rule's, tried in a graph of its own.
    Lowering(device, node.all_input_nodes).add(node)


def _check_arguments(node: fx.Node) -> None:
    if node.kwargs.get("pin_memory"):
        raise Unsupported("it pins memory")
    if any(isinstance(leaf, complex) for leaf in tree_leaves((node.args, node.kwargs))):
        raise Unsupported("an argument is complex")
    for each in node.all_input_nodes:
        if not isinstance(example(each), (torch.Tensor, bool, int, float, *SYMBOLIC)):
            raise Unsupported("an argument is neither a tensor nor a number")


def _check_tensor(node: fx.Node, tensor: torch.Tensor, device: torch.device) -> None:
    if tensor.layout != torch.strided or tensor.is_nested:
        raise Unsupported("a tensor is not strided")
    if tensor.dtype not in _DTYPES:
        raise Unsupported(f"a tensor has dtype {tensor.dtype}")
    if tensor.dtype in FP8 and not has_trait(node, Trait.MOVING):
        raise Unsupported(f"it computes in {tensor.dtype}")
    if tensor.device != device and not (tensor.is_cpu and tensor.ndim == 0):
        raise Unsupported("its tensors are on different devices")
    if 0 in map(fixed, tensor.shape):
        raise Unsupported("a tensor is empty")


def _check_strides(node: fx.Node) -> None:
    """A program's outputs are dense. Other strides do no harm where nothing can observe them."""
    if all(map(is_dense, tensors(node))):
        return
    if any(user.target not in RULES or has_trait(user, Trait.VIEW) for user in node.users):
        raise Unsupported("its result has gaps in memory")
