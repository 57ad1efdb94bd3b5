"""Writing at indices that are data."""

import numpy as np
import pytest
import torch
import warpfuse as wf

from agreeing import expect, expect_out_of_range, out_of_range
from layouts import LAYOUTS, lay_out, memory_of
from numerics import (
    BF16,
    BOOL,
    DTYPES,
    E4M3,
    F16,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    assert_same,
    normal,
    round_to,
    whole,
)
from subscripts import FAR, indices


def scattered(x, at, values, axis, combine=lambda old, new: new):
    """One element at a time, in row-major order."""
    result = x.copy()
    at = at if at.ndim == x.ndim else np.moveaxis(np.array(at, ndmin=x.ndim), -1, axis)
    shape = [*x.shape]
    shape[axis] = at.shape[axis]
    for source in np.ndindex(*shape):
        place = [*source]
        place[axis] = np.broadcast_to(at, shape)[source]
        result[*place] = combine(result[*place], np.broadcast_to(values, shape)[source])
    return result


SHAPES = pytest.mark.parametrize(
    ("axis", "shape", "value_shape"),
    [
        (0, (9,), (9, 6)),
        (1, (9,), (9,)),
        (0, (1,), (1, 6)),
        (-1, (), (4, 1)),
        (1, (4, 11), (4, 11)),
        (0, (7, 6), ()),
        (0, (7, 1), (7, 6)),
        (0, (0,), (0, 6)),
    ],
    ids=str,
)


@SHAPES
def test_of_several_values_for_one_place_the_last_stays(runner, axis, shape, value_shape):
    x, values = normal(4, 6), normal(*value_shape, seed=1)
    at = indices(x.shape[axis], *shape)
    want = scattered(x, at, values, axis)
    expect(runner, lambda *given: wf.scatter(*given, axis=axis), (x, at, values), want)


@SHAPES
def test_scatter_add_adds_every_value(runner, axis, shape, value_shape):
    x, values = whole(4, 6), whole(*value_shape, seed=1)
    at = indices(x.shape[axis], *shape)
    want = scattered(x, at, values, axis, np.add)
    expect(runner, lambda *given: wf.scatter_add(*given, axis=axis), (x, at, values), want)


@pytest.mark.parametrize("op", [wf.scatter, wf.scatter_add])
def test_both_are_pytorchs(runner, op):
    x, values = whole(5, 8), whole(5, 3, seed=1)
    at = np.argsort(normal(5, 8))[:, :3]
    want = getattr(torch, op.__name__)(torch.from_numpy(x), 1, *map(torch.from_numpy, (at, values)))
    expect(runner, lambda *given: op(*given, axis=1), (x, at, values), want.numpy())


def test_the_last_of_many_blocks_wins(runner):
    at, values = indices(3, 5000, dtype=I32), np.arange(5000, dtype=I32)
    x = np.zeros(3, I32)
    expect(runner, wf.scatter, (x, at, values), scattered(x, at, values, 0))


@pytest.mark.parametrize("dtype", [BOOL, E4M3, BF16, I64], ids=str)
def test_values_are_converted_to_the_targets_dtype(runner, dtype):
    x, at, values = whole(6, 8).astype(dtype), np.array([4, 1], np.uint8), whole(2, 8) - 1
    want = scattered(x, at, values.astype(dtype), 0)
    expect(runner, lambda *given: wf.scatter(*given, unique=True), (x, at, values), want)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_scatter_add_wraps_integers_and_rounds_narrow_floats_once(runner, dtype):
    """At these counts, a sum in 16 bits or fewer would stall."""
    count = 2500 if dtype == F16 else 400
    at = np.array([0] * count + [2, -1, 2], I32)
    x = np.array([1, -0.0, 0, 3]).astype(dtype)
    exact = np.array([1 + count, -0.0, 2, 4])
    want = round_to(exact, dtype) if dtype in FLOATS else exact.astype(I64).astype(dtype)
    expect(runner, wf.scatter_add, (x, at, np.ones(len(at), dtype)), want)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_scatter_in_place_writes_no_other_byte(runner, layout):
    def program(x, y, at, values):
        x[...] = wf.scatter(x, at, values, axis=1)
        y[...] = wf.scatter_add(y, at, values, axis=1)

    x, y, want_x, want_y = (lay_out(whole(6, 16), layout) for _ in range(4))
    at, values = lay_out(indices(16, 6, 8), layout), lay_out(whole(6, 8) + 10, layout)
    want_x[...], want_y[...] = scattered(x, at, values, 1), scattered(y, at, values, 1, np.add)
    runner.run(program, x, y, at, values)
    for got, want in [(x, want_x), (y, want_y)]:
        assert_same(got, want)
        assert sorted(memory_of(got)) == sorted(memory_of(want))


@pytest.mark.parametrize(
    ("op", "mode", "dtype", "want"),
    [
        (wf.scatter, "clamp", F32, [6, 0, 0, 0, 10]),
        (wf.scatter, "ignore", F32, [6, 0, 0, 0, 7]),
        (wf.scatter_add, "clamp", F64, [16, 0, 0, 0, 39]),
        (wf.scatter_add, "ignore", F64, [10, 0, 0, 0, 12]),
        (wf.scatter_add, "clamp", BF16, [16, 0, 0, 0, 39]),
        (wf.scatter_add, "ignore", BF16, [10, 0, 0, 0, 12]),
    ],
)
def test_an_index_far_outside_is_clamped_or_dropped(runner, op, mode, dtype, want):
    arguments = lay_out(np.zeros(5, dtype)), np.array(FAR), np.arange(1, 11)
    expect(runner, lambda *given: op(*given, out_of_range=mode), arguments, np.array(want, dtype))


@pytest.mark.parametrize(
    ("op", "dtype"), [(wf.scatter, F32), (wf.scatter_add, F32), (wf.scatter_add, BF16)]
)
def test_a_bad_index_is_an_error_and_its_write_is_dropped(runner, op, dtype):
    def program(x, at):
        x[...] = op(x, at, 7)

    memory, at = lay_out(np.zeros(15, dtype)), np.array([1, 5, 3])
    message = f"{op.__name__}: index 5 is out of range for an axis of size 5"
    expect_out_of_range(runner, program, (memory[5:10], at), message)
    assert np.flatnonzero(memory).tolist() == [6, 8]


@pytest.mark.parametrize("op", [wf.scatter, wf.scatter_add])
def test_an_empty_axis_takes_no_value(runner, op):
    x, at = normal(0, 4), np.array([0, 0])
    expect(runner, lambda x, at: op(x, at, 1, out_of_range="clamp"), (x, at), x)
    expect_out_of_range(runner, lambda x, at: op(x, at, 1), (x, at), "axis of size 0")


@pytest.mark.parametrize("passed", [int, np.array], ids=["number", "tensor"])
@pytest.mark.parametrize(
    ("mode", "rows"),
    [
        ("error", {0: [1, 2, 3, 0, 0], 2: [0, 0, 1, 2, 3], -4: [0, 1, 2, 3, 0]}),
        ("clamp", {3: [0, 0, 1, 2, 3], -9: [1, 2, 3, 0, 0], 2**63 - 1: [0, 0, 1, 2, 3]}),
        ("ignore", {3: [0, 0, 0, 1, 2], -7: [3, 0, 0, 0, 0], 2**63 - 1: [0] * 5}),
    ],
)
def test_update_slice_starts_where_each_call_says(runner, passed, mode, rows):
    def program(x, values, start):
        return wf.update_slice(x, values, start, axis=1, out_of_range=mode)

    x, values = lay_out(np.zeros((2, 5), I32)), np.array([[1.0, 2.0, 3.0]])
    for start, want in rows.items():
        expect(runner, program, (x, values, passed(start)), np.array([want] * 2, I32))


def test_a_slice_that_runs_off_its_axis_stays_inside_the_tensor(runner):
    def program(x, values, start):
        x[...] = wf.update_slice(x, values, start)

    memory, values = lay_out(np.zeros(15)), np.ones(3)
    message = "update_slice: the slice from index 3 runs off an axis of size 5"
    with out_of_range(runner, message):
        runner.run(program, memory[5:10], values, np.array(3))
    assert not memory[:8].any() and not memory[10:].any()


@pytest.mark.parametrize(
    ("mode", "want"),
    [
        ("clamp", [[0, 0, 0, 0], [0, 2, 0, 1], [0, 4, 0, 3]]),
        ("ignore", [[0] * 4, [0, 2, 0, 1], [0] * 4]),
    ],
)
def test_assign_gives_a_changed_copy_in_each_mode(runner, mode, want):
    def program(x, rows, values):
        return wf.assign(x, np.s_[rows, ::-2], values, out_of_range=mode)

    x = np.zeros((3, 4), I64)
    expect(runner, program, (x, np.array([1, 3]), np.array([[1, 2], [3, 4]])), np.array(want))
    assert not x.any()


def test_a_scattered_value_can_be_used_further(runner):
    def program(x, at, values):
        y = wf.scatter_add(wf.zeros_like(x), at, values * 2)
        return wf.sum(wf.scatter(x + y, at[:1], 0), axis=1)

    x, at, values = whole(5, 12), indices(5, 9), whole(9, 12, seed=1)
    want = scattered(scattered(x, at, values * 2, 0, np.add), at[:1], np.float32(0), 0).sum(1)
    expect(runner, program, (x, at, values), want)


@pytest.mark.parametrize(
    "change",
    [
        lambda x, at, values: wf.scatter(x, at, values, unique=True),
        lambda x, at, values: wf.scatter(x, at[:1], values[:1]),
        lambda x, at, values: wf.scatter_add(x, at, values),
        lambda x, at, values: wf.update_slice(x, values, at[0]),
        lambda x, at, values: wf.assign(x, at, values, unique=True),
    ],
)
def test_a_change_in_place_is_one_kernel_that_touches_only_its_places(runner, change):
    def program(x, at, values):
        x[...] = change(x, at, values)

    def cost(rows):
        plan = runner.jit(program).explain(normal(rows, 32), np.array([3, 1]), normal(2, 32))
        return len(plan.kernels), plan.scratch_bytes, plan.kernels[0].bytes

    assert cost(8) == cost(4000)
    assert cost(8)[:2] == (1, 0)


def test_new_sizes_and_indices_compile_nothing(runner):
    function = runner.jit(wf.scatter_add)
    function(whole(50, 64), indices(50, 33), whole(33, 64))
    runner.compile_for, compiles = (), wf.stats().compiles
    for rows, count in [(37, 35), (61, 47)]:
        x, at, values = whole(rows, 64), indices(rows, count), whole(count, 64, seed=1)
        assert_same(function(x, at, values), scattered(x, at, values, 0, np.add))
    assert wf.stats().compiles == compiles
