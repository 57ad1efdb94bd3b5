"""`x[...] = value`, as the binding presents it."""

import copy
import operator

import numpy as np
import pytest
import torch
import warpfuse as wf


def bump(x, by):
    x[...] = x + by


def test_warm_calls_update_a_tensor_and_tell_autograd():
    function, x = wf.jit(bump), torch.zeros(8)
    for calls in range(1, 4):
        assert function(x, 2) is None
        assert (x.tolist(), x._version) == ([2 * calls] * 8, calls)


def test_values_made_earlier_keep_the_old_contents():
    def before_and_after(x):
        view = x[1:]
        bump(x, 10)
        return view, x

    for function in (wf.jit(before_and_after), wf.reference(before_and_after)):
        x = np.arange(3.0)
        view, after = function(x)
        assert (view.tolist(), after.tolist(), x.tolist()) == ([1, 2], [10, 11, 12], [10, 11, 12])


@pytest.mark.parametrize(
    ("shape", "whole"),
    [((3,), lambda x: x[:]), ((), lambda x: x[...]), ((), lambda x: wf.pad(x, 1))],
)
def test_so_does_a_value_that_takes_everything(shape, whole):
    def before(x):
        old = whole(x)
        bump(x, 10)
        return old

    assert wf.jit(before)(np.ones(shape)).tolist() == np.ones(shape).tolist()


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_and_its_original_are_assigned_to_apart(duplicate):
    def both(x):
        changed, kept = duplicate(x), duplicate(x)
        changed[0] = 7
        x[1] = 9
        return changed, kept

    x = np.zeros(2)
    changed, kept = wf.jit(both, device="sim")(x)
    assert (changed.tolist(), kept.tolist(), x.tolist()) == ([7, 0], [0, 0], [0, 9])


def test_a_graph_may_have_updates_alone():
    graph = wf.Graph()
    bump(graph.input([None], wf.int32), graph.scalar(wf.int64))
    x = np.arange(3, dtype=np.int32)
    assert graph.compile()(x, 5) == ()
    assert x.tolist() == [5, 6, 7]


def test_a_read_only_array_is_refused():
    x = np.zeros(4)
    x.flags.writeable = False
    with pytest.raises(wf.Error, match=r"input 0 is updated in place.*read-only"):
        wf.jit(bump)(x, 1)


def test_an_expanded_tensor_is_refused():
    with pytest.raises(wf.Error, match=r'input 0 \("x"\) may overlap itself'):
        wf.jit(bump)(torch.zeros(1).expand(4), 1)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: bump(x[0], 1), "update: .*whole input tensor.*result of select"),
        (lambda x: bump(x.shape[0], 1), "update: .*a number"),
        (lambda x: x.__setitem__(..., wf.concat([x[None]] * 2)), r"has 3 axes, and x\[key\] has 2"),
        (lambda x: x.__setitem__(..., x[:, :2]), r"update: .*\[2, 2\].*\[2, 3\]"),
        (lambda x: x.__setitem__((slice(None),) * 3, 0), "3 indices are too many"),
    ],
)
def test_a_bad_update_is_an_error(function, message):
    with pytest.raises(wf.Error, match=message):
        wf.jit(function)(np.zeros((2, 3)))


@pytest.mark.parametrize(
    "name", ["iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow", "ior", "ilshift"]
)
def test_an_operator_that_was_meant_to_update_an_argument_is_an_error(name):
    def step(state, g):
        state["p"] = getattr(operator, name)(state["p"], g)
        return wf.sum(g)

    with pytest.raises(wf.Error, match=r"write state\['p'\]\[\.\.\.\] \+= y"):
        wf.jit(step, device="sim")({"p": np.ones(3, "i4")}, np.ones(3, "i4"))


def test_an_operator_whose_result_is_used_only_rebinds_the_name():
    def add(x, total, n):
        n += 1
        x += 1
        x *= 3
        total[...] += x

    x, total = np.ones(3), np.ones(3)
    wf.jit(add, device="sim")(x, total, 1)
    assert (x.tolist(), total.tolist()) == ([1] * 3, [7] * 3)


def test_a_counter_may_take_a_last_step_that_nothing_uses():
    def factorial(x, n):
        for _ in range(3):
            x = x * n
            n += 1
        return x

    assert wf.jit(factorial, device="sim")(np.ones(1), np.array([2.0])).tolist() == [24]


def test_a_caller_may_drop_what_a_jit_function_rebinds_and_returns():
    @wf.jit
    def block(x, residual):
        residual += x
        return 2 * x, residual

    last = wf.jit(lambda x, residual: block(x, residual)[0], device="sim")
    assert last(np.ones(1), np.ones(1)).tolist() == [2]

    @wf.jit
    def step(p, g):
        p -= g
        return wf.sum(g)

    with pytest.raises(wf.Error, match="nothing uses the result"):
        wf.jit(lambda p, g: step(p, g), device="sim")(np.ones(1), np.ones(1))
