"""Every failure is a wf.Error that names its cause, and leaves everything usable."""

import pickle
import types

import numpy as np
import pytest
import torch
import warpfuse as wf
from numpy.testing import assert_array_equal

X = np.arange(6, dtype=np.float32).reshape(2, 3)


class Wrapper(torch.Tensor):
    """As DTensor does, it has sizes and an offset, and no memory."""

    def __new__(cls):
        return torch.Tensor._make_wrapper_subclass(cls, (3,), strides=(1,), storage_offset=2)

    @classmethod
    def __torch_dispatch__(cls, *args, **kwargs):
        return NotImplemented


def refusal(function, *args, **kwargs):
    with pytest.raises(wf.Error) as caught:
        function(*args, **kwargs)
    return f"{caught.value.code}: {caught.value}"


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x + X, "argument: add: got a numpy.ndarray that the function captured"),
        (lambda x: X * x, "argument: multiply: got a numpy.ndarray that the function captured"),
        (lambda x: torch.ones(3) - x, "argument: subtract: got a torch.Tensor that the function"),
        (lambda x: (x, X), "argument: result[1]: got a numpy.ndarray"),
        (lambda x: x if x[0, 0] > 0 else -x, "argument: bool: the elements of"),
        (lambda x: np.asarray(x), "argument: a traced value holds no data"),
        (lambda x: np.exp(x), "argument: a traced value holds no data"),
        (lambda x: x[x > 0], "argument: index: takes integers, slices"),
        (lambda x: x[[0, 1]], "argument: index: takes integers, slices"),
        (lambda x: x[..., ...], "argument: index: there may be only one ellipsis"),
        (lambda x: x[0, 0, 0], "shape: index: 3 indices are too many"),
        (lambda x: x[2], "shape: select"),
        (lambda x: x + "1", "argument: add: an operand must be a value or a number, and not str"),
        (lambda x: x + 2**63, "dtype: the integer 9223372036854775808 does not fit"),
        (lambda x: x & x, "dtype: bitwise_and"),
        (lambda x: x.astype(np.complex64), "dtype: <class 'numpy.complex64'> is none of"),
        (lambda x: x.astype(None), "dtype: None is none of"),
        (lambda x: wf.sum(x, axis=2), "shape: sum: axis 2 is out of range"),
        (lambda x: wf.sum(x, axis=0.5), "argument: sum: expected an integer, and got 0.5"),
        (lambda x: wf.gelu(x, approximate="fast"), "argument: gelu: approximate must be"),
        (lambda x: wf.concat([]), "argument: concat: takes a list"),
        (lambda x: x[0].mT, "shape: mT: needs two axes"),
        (lambda x: x == [0, 1, 2], "argument: equal: an operand must be a value or a number"),
        (lambda x: x != (0, 1, 2), "argument: not_equal: an operand must be a value or a number"),
        (lambda x: x == 1j, "argument: equal: an operand must be a value or a number"),
        (lambda x: (x, types.SimpleNamespace(y=-x)), "argument: <lambda>: result[1] is a types."),
        (lambda x: (x, {-x}), "argument: <lambda>: result[1] is a set with traced values"),
        (lambda x: None, "argument: <lambda>: returned None"),
        (lambda x, y: x, "argument: <lambda>: missing a required argument: 'y'"),
    ],
)
def test_a_function_that_cannot_be_traced_says_why(function, expected):
    assert refusal(wf.jit(function), X).startswith(expected)
    assert_array_equal(wf.jit(wf.negative)(X), -X)


@pytest.mark.parametrize(
    ("bad", "expected"),
    [
        (np.ones(4, "f4"), "shape: add: shapes [2, 3] and [4] do not broadcast"),
        (torch.ones(4), "shape: add: shapes [2, 3] and [4] do not broadcast"),
        (np.ones(3, "c8"), "dtype: <lambda>: in the argument 'y', dtype('complex64') is none"),
        (torch.ones(3, dtype=torch.complex64).conj(), "'y', torch.complex64 is none of"),
        (np.ones(3, np.dtype("f4").newbyteorder()), "not in this machine's byte order"),
        (np.ones(3, "f4,u1")["f0"], "strides of [5] bytes, which are not all multiples of 4"),
        (np.ones(13, "u1")[1:].view("f4"), "align"),
        (np.ma.masked_less(X, 1), "a masked array would lose its mask"),
        (np.ones((1,) * 17, "f4"), "limit: "),
        (torch.ones(3, requires_grad=True), "pass x.detach(), or call under torch.no_grad()"),
        (
            torch.ones(3, device="meta"),
            "device: <lambda>: in the argument 'y', a tensor is on meta",
        ),
        (torch.ones(3).to_sparse(), "not dense and strided"),
        (Wrapper(), "Wrapper gives its own meaning to PyTorch's ops"),
        (object(), "the argument 'y' has a object, which is no array, number or constant"),
        (2**70, "does not fit in int64"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_argument_is_named_and_the_next_call_works(bad, expected):
    f = wf.jit(lambda x, y: x + y)
    x, y = torch.from_numpy(X), torch.ones(3)
    f(x, y)
    assert expected in refusal(f, x, bad)
    assert_array_equal(f(x, y), X + 1)


def test_bad_outputs_are_refused():
    f = wf.jit(wf.negative)
    assert "read-only" in refusal(f, X, out=np.broadcast_to(X, X.shape))
    assert "read-only" in refusal(f, X, out=torch._neg_view(torch.ones(2, 3)))
    assert "takes an array for each output" in refusal(f, X, out=3)
    assert "detach" in refusal(f, X, out=torch.ones(2, 3, requires_grad=True))
    assert refusal(f, X, out=X.T.copy()).startswith("shape")
    assert refusal(f, X, out=X.astype("f8")).startswith("dtype")
    assert refusal(f, X, out=[X.copy(), X.copy()]).startswith("argument")


def test_bad_settings_are_refused():
    assert "colour" in refusal(wf.jit, wf.exp, schedule={"colour": 1})
    assert "schedule[0] must be a dict" in refusal(wf.jit, wf.exp, schedule={0: 4})
    assert "sloppy" in refusal(wf.jit, wf.exp, math="sloppy")
    assert "no parameter 'n'" in refusal(wf.jit, wf.exp, static=("n",))
    assert "static: takes a parameter's name" in refusal(wf.jit, wf.exp, static=0)
    assert "hold no array" in refusal(wf.jit(wf.exp, static=("x",)), X)
    assert "expected a function" in refusal(wf.jit, "cuda")
    assert "a device is" in refusal(wf.jit, wf.exp, device=0)
    assert "tpu" in refusal(wf.jit(wf.exp, device="tpu"), X)
    assert refusal(lambda: wf.jit(wf.exp, schedule={"threads": 4096})(X)).startswith("schedule")


def test_host_arrays_are_not_sent_to_a_gpu():
    message = refusal(wf.jit(wf.exp, device="cuda"), X)
    assert message.startswith("device: device='cuda' cannot read a numpy.ndarray in host memory")


def test_an_output_too_large_to_allocate_is_an_error():
    f = wf.jit(lambda x: wf.broadcast_to(x, (2**55, 2, 3)))
    for x in [X, torch.from_numpy(X)]:
        assert refusal(f, x).startswith("out_of_memory: cannot allocate an output of float32")


def test_an_array_that_cannot_be_made_says_why():
    for shape, expected in [
        (5, "argument: Array: a shape is a tuple of integers, and not 5"),
        ((1.5,), "argument: Array: a shape is a tuple of integers"),
        ((2, -1), "shape: Array: shape [2, -1] has a negative size"),
        ((2**40, 2**40), "limit: Array: int8[1099511627776, 1099511627776] spans"),
        ((2**70, 0), "limit: "),
    ]:
        assert refusal(wf.Array, shape, wf.int8, "sim").startswith(expected)
    assert "cannot read this list" in refusal(wf.to_device, [[1], [2, 3]], "sim")
    assert "torch.Tensor" in refusal(wf.to_device, torch.ones(2, requires_grad=True), "sim")


def test_functions_take_only_traced_values():
    assert "under warpfuse.jit" in refusal(wf.exp, X)
    leaked = []
    wf.jit(lambda x: leaked.append(x) or x)(X)
    assert "outlived the trace" in refusal(wf.exp, leaked[0])
    assert "outlived the trace" in refusal(wf.jit(lambda x: x + leaked[0]), X)


def test_a_graph_checks_its_use():
    graph = wf.Graph()
    x = graph.input((None, 3), wf.float32, name="features")
    assert "not known until it is called" in refusal(int, x.shape[0])
    assert "graph" in refusal(wf.add, x, wf.Graph().input((), wf.float32))
    assert "a name is a string, and not 3" in refusal(graph.input, (), wf.float32, name=3)
    graph.output(-x)
    program = graph.compile()
    assert "features" in refusal(program, X.T)
    assert "features" in refusal(program, X.astype("f8"))
    assert refusal(program).startswith("argument")
    assert_array_equal(program(X), -X)


def test_the_functions_own_exception_passes_through():
    with pytest.raises(ZeroDivisionError):
        wf.jit(lambda x: x + 1 // 0)(X)


def test_an_error_keeps_its_code_across_processes():
    error = pickle.loads(pickle.dumps(wf.Error("text", wf.ErrorCode.LIMIT)))
    assert (str(error), error.code) == ("text", wf.ErrorCode.LIMIT)


def test_codes_have_the_librarys_numbers():
    for number, code in enumerate(wf.ErrorCode, start=1):
        assert getattr(wf._capi, f"WF_ERROR_{code.name}") == number
