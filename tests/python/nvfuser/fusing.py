"""Defines and runs a fusion in one line."""

import pytest
import torch
from warpfuse.nvfuser import FusionDefinition
from warpfuse.nvfuser.pytorch_utils import python_scalar_to_nvfuser_dtype

on_each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
)


def randn(*shape, dtype=torch.float32, device="cpu", seed=0):
    """The same numbers on every device, whatever the global generator's state."""
    generator = torch.Generator().manual_seed(seed + sum(shape))
    return torch.randn(shape, generator=generator).to(device, dtype)


def declare(fd, given):
    if isinstance(given, torch.Tensor):
        return fd.from_pytorch(given)
    return fd.define_scalar(python_scalar_to_nvfuser_dtype(given))


def define(body, *inputs):
    """`body` takes the definition and a handle for each input, and returns the outputs."""
    with FusionDefinition() as fd:
        results = body(fd, *(declare(fd, given) for given in inputs))
        for result in results if isinstance(results, list | tuple) else [results]:
            fd.add_output(result)
    return fd


def redefine(fd):
    """From its `repr`."""
    scope = {}
    exec(f"from warpfuse.nvfuser import DataType, FusionDefinition\n{fd}", scope)
    with FusionDefinition() as again:
        scope[f"nvfuser_fusion_id{fd.id()}"](again)
    return again


def run(body, *inputs):
    """Every fusion that passes through here also shows that its `repr` defines it again."""
    fd = define(body, *inputs)
    assert repr(redefine(fd)) == repr(fd)
    return fd.execute(inputs)


def check(cases, *inputs, **tolerances):
    """Runs all cases as one fusion. Each is a function for `run`, and what it should give."""
    outputs = run(lambda *handles: [body(*handles) for body, _ in cases.values()], *inputs)
    got = {name: output.cpu() for name, output in zip(cases, outputs, strict=True)}
    expected = {name: result.cpu() for name, (_, result) in cases.items()}
    torch.testing.assert_close(got, expected, equal_nan=True, **tolerances)
