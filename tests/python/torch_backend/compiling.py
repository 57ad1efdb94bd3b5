"""Runs a function through the backend, and holds it against eager PyTorch."""

import os

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from warpfuse.torch import Report

each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
)
EVERYTHING = bool(os.environ.get("WARPFUSE_ALL_OPS"))
MATMULS = {"aten.mm.default", "aten.addmm.default", "aten.bmm.default"}


def compile_for(device, function, *, simulate=True, options=(), **settings):
    """On the host, the simulator builds a kernel far sooner than the C++ compiler does.
    WARPFUSE_ALL_OPS=1 does without it."""
    torch.compiler.reset()
    simulated = {"device": "sim"} if simulate and device == "cpu" and not EVERYTHING else {}
    options = simulated | dict(options)
    return torch.compile(function, backend="warpfuse", fullgraph=True, options=options, **settings)


def copies(inputs):
    """With the same strides, even where those leave gaps."""

    def copy(x):
        memory = torch.empty(0, dtype=x.dtype, device=x.device)
        memory.set_(x.untyped_storage().clone(), x.storage_offset(), x.shape, x.stride())
        return memory.requires_grad_(x.requires_grad)

    return tree_map_only(torch.Tensor, copy, inputs)


def layout(x):
    return [stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1]


def assert_same(got, expected, **tolerances):
    torch.testing.assert_close(got, expected, equal_nan=True, **tolerances)
    for a, b in zip(tree_leaves(got), tree_leaves(expected), strict=True):
        if isinstance(a, torch.Tensor) and a.numel():
            assert layout(a) == layout(b)


def outcome(function, inputs):
    """The results, the inputs afterwards, and the inputs' gradients."""
    inputs = copies(inputs)
    results = function(*inputs)
    tracked = [x for x in tree_leaves(results) if getattr(x, "requires_grad", False)]
    if tracked:
        # Quarters from -1 to 1.5, which every dtype holds exactly.
        weights = [(torch.arange(x.numel()) * 4 % 11 / 4 - 1).to(x).view(x.shape) for x in tracked]
        torch.autograd.backward(tracked, weights)
    return results, inputs, [getattr(x, "grad", None) for x in tree_leaves(inputs)]


def agree(compiled, function, *inputs, **tolerances):
    with Report() as report:
        got = outcome(compiled, inputs)
    assert_same(got, outcome(function, inputs), **tolerances)
    return report


def check(device, function, *inputs, left=(), dynamic=False, **tolerances):
    """Also asserts that just the ops in `left` stayed with PyTorch."""
    report = agree(compile_for(device, function, dynamic=dynamic), function, *inputs, **tolerances)
    assert {each.op for each in report.fallbacks} == set(left), str(report)
    return report
