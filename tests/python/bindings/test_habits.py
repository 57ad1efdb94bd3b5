"""What a user brings from NumPy and PyTorch either works, or says what to write instead."""

import math
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import warpfuse as wf
from numpy.testing import assert_array_equal

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def descend(x):
    x -= 1


@pytest.mark.parametrize(
    ("function", "kind", "advice"),
    [
        (lambda x: x.sum(), AttributeError, "'sum'; call warpfuse.sum(x, /, *, axis=None"),
        (lambda x: x.float(), AttributeError, "'float'; write x.astype(dtype)"),
        (lambda x: x.unsqueeze(0), AttributeError, "write warpfuse.expand_dims"),
        (lambda x: x.add_(1), AttributeError, "x[key] = value"),
        (lambda x: x.sort(), AttributeError, "dir(warpfuse)"),
        (lambda x: wf.sum(x, dim=1, keepdim=True), TypeError, "axis= for dim=; write keepdims="),
        (lambda x: wf.softmax(x, dim=1), TypeError, "write axis= for dim=; it takes (x, /, axis"),
        (lambda x: wf.concat([x, x], 1), TypeError, "it takes (arrays, /, *, axis=0)"),
        (lambda x: wf.dropout(x, 0.5), TypeError, "it takes (x, /, p, *, seed, offset=0)"),
        (torch.exp, TypeError, "PyTorch's exp cannot take a traced value; call warpfuse.exp("),
        (lambda x: torch.cat([x, x]), TypeError, "write warpfuse.concat("),
        (lambda x: F.softmax(x, dim=-1), TypeError, "call warpfuse.softmax("),
        (torch.nn.Linear(3, 3), TypeError, 'torch.compile(backend="warpfuse")'),
        (lambda x: torch.ones(9, 9)[x, :], wf.Error, "index: got a torch.Tensor that the function"),
        (lambda x: x + torch.arange(x.shape[1]), wf.Error, "add: got a torch.Tensor that the"),
        (lambda x: 0 < x < 1, wf.Error, "join conditions with &"),
        (lambda x: round(x), wf.Error, "use warpfuse.round"),
        (lambda x: math.exp(x), wf.Error, "not those of Python or its math module"),
        (lambda x: f"{x:.2f}", wf.Error, "not known while tracing"),
        (lambda x: x * [1, 2, 3], wf.Error, "make an array of it, and pass that as an argument"),
        (lambda x: x[[0, 1]], wf.Error, "pass an array of the indices"),
        (descend, wf.Error, "write x[...] += y"),
    ],
)
def test_a_habit_that_fails_says_what_to_write(function, kind, advice):
    with pytest.raises(wf.Error, match=re.escape(advice)) as caught:
        wf.jit(function)(X)
    assert isinstance(caught.value, kind)


def test_a_type_error_from_within_an_op_is_not_blamed_on_its_parameters():
    class Undecided:
        def __bool__(self):
            raise TypeError("undecided")

    with pytest.raises(TypeError, match=r"^undecided$"):
        wf.jit(lambda x: wf.sum(x, keepdims=Undecided()))(X)


def test_a_symbolic_number_does_where_pythons_own_would():
    def uses(x, scale):
        rows = x.shape[0]
        assert rows not in [None, (2,), "2"]
        return x, f"{scale:.2f} {rows:03d}", math.trunc(scale), torch.empty(x.shape).stride()

    assert wf.jit(uses, device="sim")(X, -1.5)[1:] == ("-1.50 002", -1, (3, 1))


def test_numpy_takes_our_dtypes():
    assert_array_equal(np.ones(2, wf.int16), np.ones(2, np.int16), strict=True)
    assert X.astype(wf.bfloat16).dtype.name == "bfloat16"


def test_info_says_that_the_cpu_lacks_a_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("WARPFUSE_CXX", str(tmp_path / "c++"))
    said = subprocess.check_output([sys.executable, "-m", "warpfuse", "info"], text=True)
    assert "C++       unavailable: cpu: WARPFUSE_CXX" in said
