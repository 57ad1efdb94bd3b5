"""Reading at indices that are data."""

import numpy as np
import pytest
import torch
import warpfuse as wf

from agreeing import expect, expect_out_of_range
from layouts import LAYOUTS, lay_out
from numerics import (
    BF16,
    BOOL,
    E4M3,
    F64,
    I32,
    I64,
    INTEGERS,
    assert_rounded_once,
    assert_same,
    normal,
    rms_norm,
    whole,
)
from runner import from_torch, to_torch
from subscripts import FAR, indices


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("shape", [(), (9,), (2, 3)], ids=str)
def test_take_puts_the_indices_axes_in_place_of_one(runner, axis, shape):
    x = normal(5, 6, 8)
    at = indices(x.shape[axis], *shape)
    expect(runner, lambda x, at: wf.take(x, at, axis=axis), (x, at), np.take(x, at, axis))


@pytest.mark.parametrize("dtype", [BOOL, E4M3, BF16, I64, F64], ids=str)
def test_any_dtype_can_be_taken(runner, dtype):
    table, at = (whole(7, 16) - 4).astype(dtype), indices(7, 3, 2)
    expect(runner, wf.embedding, (at, table), table[at])


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_indices_may_have_any_integer_dtype(runner, dtype):
    x = normal(300)
    at = np.array([0, 127, -1, -128] if dtype.kind == "i" else [0, 127, 128, 255], dtype)
    expect(runner, wf.take, (x, at), x[at])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_both_operands_may_have_any_strides(runner, layout):
    x, at = lay_out(normal(6, 24), layout), lay_out(indices(6, 4, 24, dtype=I32), layout)
    want = np.take_along_axis(x, at, 0) + x[at[:, 0]]

    def program(x, at):
        return wf.take_along_axis(x, at, axis=0) + wf.take(x, at[:, 0], axis=0)

    expect(runner, program, (x, at), want)


@pytest.mark.parametrize(
    ("x_shape", "shape", "axis"),
    [((4, 9), (4, 20), -1), ((4, 9), (1, 3), 1), ((1, 9), (4, 3), 1), ((3, 4, 5), (3, 7, 1), 1)],
    ids=str,
)
def test_take_along_axis_broadcasts_on_the_other_axes(runner, x_shape, shape, axis):
    x, at = normal(*x_shape), indices(x_shape[axis], *shape)
    want = np.take_along_axis(x, at, axis)
    expect(runner, lambda x, at: wf.take_along_axis(x, at, axis=axis), (x, at), want)


@pytest.mark.parametrize("at", [[2, 0, 2], 3], ids=str)
def test_index_select_is_pytorchs(runner, at):
    x, at = normal(3, 5), np.array(at)
    want = from_torch(torch.index_select(to_torch(x), 1, torch.from_numpy(at)))
    expect(runner, lambda x, at: wf.index_select(x, 1, at), (x, at), want)


@pytest.mark.parametrize("op", [wf.take, wf.take_along_axis])
@pytest.mark.parametrize("mode", ["clamp", "ignore"])
def test_an_index_far_outside_is_clamped_or_reads_zero(runner, op, mode):
    x = lay_out(np.arange(1.0, 6.0))
    want = [1, 1, 1, 1, 5, 1, 5, 5, 5, 5] if mode == "clamp" else [0, 0, 0, 1, 5, 1, 5, 0, 0, 0]

    def program(x, at):
        return op(x, at, out_of_range=mode)

    expect(runner, program, (x, np.array(FAR)), np.array(want, F64))
    huge = np.array([2**64 - 1, 2**63, 1], np.uint64)
    expect(runner, program, (x, huge), np.array([want[-1], want[-1], 2], F64))


@pytest.mark.parametrize("op", [wf.take, wf.take_along_axis])
@pytest.mark.parametrize(
    ("bad", "shown"), [(5, "5"), (-6, "-6"), (2**32 + 1, r"2147483647 \(or beyond\)")]
)
def test_an_index_outside_is_an_error_that_names_it(runner, op, bad, shown):
    x, at = normal(5), indices(5, 700)
    good = at.copy()
    at[613] = bad
    message = f"{op.__name__}: index {shown} is out of range for an axis of size 5"
    expect_out_of_range(runner, op, (x, at), message)
    assert_same(runner.run(op, x, good), x[good])


def test_an_index_is_checked_even_where_its_element_is_not_used(runner):
    arguments = normal(5), np.array([0, 1, 9])
    expect_out_of_range(runner, lambda x, at: wf.take(x, at)[:2], arguments, "index 9")


@pytest.mark.parametrize("position", [lambda x, n: n, lambda x, n: 7, lambda x, n: x.shape[0] + 2])
def test_an_index_that_the_host_knows_fails_before_any_launch(runner, position):
    launches = wf.stats().launches
    with pytest.raises(wf.OutOfRangeError, match="take: index 7 is out of range"):
        runner.run(lambda x, n: wf.take(x, position(x, n)), normal(5), 7)
    assert wf.stats().launches == launches


def test_empty_tensors_can_be_indexed(runner):
    none, two = np.zeros(0, I64), np.array([0, -1])
    for x, at in [(normal(3, 4), none), (normal(0, 4), none), (normal(3, 0), two)]:
        expect(runner, wf.embedding, (at, x), x[at])
    arguments, zeros = (two[:1], normal(0, 4)), np.zeros((1, 4), np.float32)
    expect(runner, lambda at, x: wf.embedding(at, x, out_of_range="clamp"), arguments, zeros)
    expect(runner, lambda at, x: wf.embedding(at, x, out_of_range="ignore"), arguments, zeros)
    expect_out_of_range(runner, wf.embedding, arguments, "index 0 .* axis of size 0")


@pytest.mark.parametrize("passed", [int, np.array], ids=["number", "tensor"])
@pytest.mark.parametrize(
    ("mode", "windows"),
    [
        ("error", {0: [1, 2, 3], 2: [3, 4, 5], -4: [2, 3, 4]}),
        ("clamp", {1: [2, 3, 4], 3: [3, 4, 5], -1: [3, 4, 5], -9: [1, 2, 3], 2**63 - 1: [3, 4, 5]}),
        ("ignore", {1: [2, 3, 4], 3: [4, 5, 0], -1: [5, 0, 0], -7: [0, 0, 1], 2**63 - 1: [0] * 3}),
    ],
)
def test_a_dynamic_slice_starts_where_each_call_says(runner, passed, mode, windows):
    x = np.outer([1, 10], np.arange(1, 6))

    def program(x, start):
        return wf.dynamic_slice(x, start, 3, axis=1, out_of_range=mode)

    for start, want in windows.items():
        expect(runner, program, (x, passed(start)), np.outer([1, 10], want))


@pytest.mark.parametrize("passed", [int, np.array], ids=["number", "tensor"])
def test_a_dynamic_slice_that_runs_off_its_axis_is_an_error(runner, passed):
    def program(x, start):
        return wf.dynamic_slice(x, start, x.shape[0] - 2)

    message = "dynamic_slice: the slice from index 3 runs off an axis of size 5"
    expect_out_of_range(runner, program, (normal(5), passed(3)), message)


@pytest.mark.parametrize("mode", ["error", "clamp", "ignore"])
def test_a_slice_longer_than_its_axis_is_a_shape_error(runner, mode):
    def program(x):
        return wf.dynamic_slice(x, 0, 4, out_of_range=mode)

    for function in (wf.reference(program), runner.jit(program)):
        with pytest.raises(wf.Error, match="a slice of 4 elements does not fit"):
            function(normal(3))


def test_new_sizes_and_indices_compile_nothing(runner):
    function = runner.jit(wf.embedding)
    function(indices(50, 33), normal(50, 64))
    runner.compile_for, compiles = (), wf.stats().compiles
    for rows, count in [(7, 35), (1001, 47)]:
        table, at = normal(rows, 64), indices(rows, count)
        assert_same(function(at, table), table[at])
    assert wf.stats().compiles == compiles


def test_an_embedding_fuses_with_its_neighbours(runner):
    def program(tokens, table, positions):
        return wf.rms_norm(wf.embedding(tokens - 1, table) * 8 + positions[: tokens.shape[1]])

    tokens, table, positions = indices(50, 2, 7) + 1, normal(50, 64), normal(16, 64)
    want = rms_norm(table[tokens - 1].astype(F64) * 8 + positions[:7])
    function = expect(runner, program, (tokens, table, positions), want, assert_rounded_once)
    assert function.families == ["row"]


def test_what_is_gathered_from_is_computed_only_where_it_is_read(runner):
    table, at = whole(500, 16), indices(500, 3)
    function = expect(runner, lambda at, x: wf.embedding(at, x + 1), (at, table), table[at] + 1)
    assert (function.families, function.plan.scratch_bytes) == (["pointwise"], 0)


def test_a_gather_from_a_row_that_is_also_reduced_is_one_kernel(runner):
    def program(x, target):
        return wf.sum(x, axis=-1, keepdims=True) - wf.take_along_axis(x, target[:, None])

    x, target = whole(5, 1000), indices(1000, 5)
    want = x.sum(-1, keepdims=True) - np.take_along_axis(x, target[:, None], -1)
    assert expect(runner, program, (x, target), want).families == ["row"]


def test_indices_may_come_from_a_reduction_or_another_gather(runner):
    def program(xp, x, order, table):
        return xp.take(table, xp.take(order, xp.argmax(x, axis=1)), axis=0)

    arguments = normal(6, 40), indices(9, 40), normal(9, 8)
    expect(runner, lambda *values: program(wf, *values), arguments, program(np, *arguments))
