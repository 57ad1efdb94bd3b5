"""A script's mistakes, and what is missing, are named where they are made."""

import re

import pytest
import torch
import warpfuse as wf
from warpfuse.nvfuser import DataType, FusionDefinition

from fusing import define

X = torch.ones(2, 3)


def fails(message):
    return pytest.raises(wf.Error, match=re.escape(message))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("fd.ops.topk(x, 1)", "lacks the op fd.ops.topk"),
        ("fd.sched", "lacks fd.sched"),
        ("fd.ops.cast(x, DataType.ComplexFloat)", "no value can be of DataType.ComplexFloat"),
        (
            "fd.ops.cast(x, torch.half)",
            "fd.ops.cast: dtype must be a DataType, and got torch.dtype",
        ),
        ("fd.ops.sum(x, axis=0)", "'axis'; it takes (arg, dims, keepdim, dtype, dim)"),
        ("fd.ops.sum(x, [2])", "fd.ops.sum: dim 2 is out of range"),
        ("fd.ops.sum(x, [])", "dims is empty"),
        ("fd.ops.add(x, 'one')", "arg2 must be a Tensor or a Scalar, and got str"),
        ("fd.ops.add(x, X)", "got torch.Tensor"),
        ("fd.ops.reshape(x, ['6'])", "new_shape must be a Vector, or a list of ints and Scalars"),
        ("fd.ops.where(x, x, x)", "the condition must be Bool"),
        ("fd.ops.pad(x, [1])", "pad_widths takes a pair"),
        ("fd.ops.slice(x, [0], [1])", "start_indices names 1 axes, and the tensor has 2"),
        ("fd.ops.broadcast_in_dim(x, [3, 2], [1, 0])", "broadcast_dims=[1, 0] must rise"),
        ("fd.ops.rand_like(x, rng_seed=1)", "both rng_seed and rng_offset"),
        ("fd.ops.embedding_fwd(x, x, max_norm=1.0)", "lacks max_norm"),
        ("x.shape()[2]", "index 2 is out of range for a vector of 2"),
        ("bool(x > 0)", "has no value until the fusion runs"),
        ("fd.define_tensor([-2])", "may hold only sizes and -1"),
        ("fd.define_tensor([-1, 1], [True])", "needs an entry for each axis"),
        ("fd.define_tensor(sizes=[2])", "or (sizes, strides, dtype"),
        ("fd.define_scalar(1j)", "value must be a real number"),
        ("fd.add_output(x, stride_order=[0, 0])", "must hold each of 0 to 1 once"),
        ("fd.add_output(x, alias_input=x + x)", "only an input tensor"),
        ("fd.add_output(x, x), fd.add_output(x, x)", "input 0 is already updated"),
        (
            "fd.add_output(fd.define_tensor([3]), fd.define_tensor([4]))",
            "fd.add_output: the new contents of input 2 do not broadcast to its shape",
        ),
        ("fd.execute([X])", "has not ended"),
    ],
)
def test_a_mistake_in_a_definition_fails_at_its_line(call, message):
    with FusionDefinition() as fd:
        x = fd.from_pytorch(X)
        with fails(message):
            eval(call, globals(), {"fd": fd, "x": x})


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([X.double(), 1], "input 0 is declared as float32[-1, 3], and got float64[2, 3]"),
        ([X.T, 1], "declared as float32[-1, 3], and got float32[3, 2]"),
        ([X[0], 1], "declared as float32[-1, 3], and got float32[3]"),
        ([X, 1.5], "input 1 is declared as a scalar of int64, and got a number of float64"),
        ([X, X.long()], "and got int64[2, 3]; pass an int"),
        ([X.numpy(), 1], "input 0 is declared as a tensor, and got a numpy.ndarray"),
        ([X, "1"], "input 1 is a str; pass a number"),
        ([X], "the fusion has 2 inputs"),
        (X, "takes a list of inputs"),
    ],
)
def test_inputs_are_held_to_their_declarations_even_after_a_good_call(inputs, message):
    with FusionDefinition() as fd:
        fd.add_output(fd.define_tensor([-1, 3]) + fd.define_scalar(DataType.Int))
    assert torch.equal(fd.execute([X, 1])[0], X + 1)
    with fails(message):
        fd.execute(inputs)


def test_an_axis_declared_to_broadcast_must_have_size_1():
    with fails("declared as float32[1, -1], and got float32[2, 3]"):
        define(lambda fd, x: -x, X[:1]).execute([X])


@pytest.mark.parametrize("method", ["execute", "validate"])
def test_an_aliased_output_must_fit_its_input_in_every_call(method):
    with FusionDefinition() as fd:
        target, source = fd.define_tensor([-1, -1]), fd.define_tensor([-1, -1])
        fd.add_output(-source, target)
    run, x = getattr(fd, method), torch.zeros(2, 3)
    run([x, X[:1]])
    assert torch.equal(x, -X)
    with fails("fd.add_output: the new contents of input 0 do not broadcast to its shape (axis -1"):
        run([x, X.T])


def test_execute_refuses_unknown_options_and_another_device():
    fd = define(lambda fd, x: -x, X)
    with fails("has no option 'devise'"):
        fd.execute([X], devise=0)
    with fails("device is cuda:0, and input 0 is on cpu"):
        fd.execute([X], device=0)


def test_handles_belong_to_one_open_definition():
    with FusionDefinition() as first:
        x = first.from_pytorch(X)
    with fails("is not open"):
        first.ops.neg(x)
    with fails("defined once"), first:
        pass
    with FusionDefinition() as second, fails("of another FusionDefinition"):
        second.ops.neg(x)


def test_a_definition_that_failed_or_is_empty_does_not_run():
    with pytest.raises(KeyError), FusionDefinition() as fd:
        fd.add_output(fd.from_pytorch(X))
        raise KeyError
    with fails("ended in an error"):
        fd.execute([X])
    with fails("nothing is defined"):
        FusionDefinition().execute([])
    with fails("has no output"):
        define(lambda fd, x: [], X).execute([X])


def test_hasattr_tells_whether_an_op_is_there():
    ops = FusionDefinition().ops
    assert hasattr(ops, "add") and not hasattr(ops, "argsort")
