"""Arguments that are updated in place."""

import random

import numpy as np
import pytest
import warpfuse as wf

from layouts import LAYOUTS, lay_out
from numerics import BF16, F32, assert_same, whole
from pinned import pins_for

I64 = np.dtype(np.int64)


def check(runner, program, *arrays, **options):
    """Runs the program on the arrays, and in NumPy on copies, and returns the jit function."""
    copies = [array.copy() for array in arrays]
    function = runner.jit(lambda *values: program(wf, *values), **options)
    got, want = function(*arrays), program(np, *copies)
    for ours, theirs in zip([*(got or ()), *arrays], [*(want or ()), *copies], strict=True):
        assert_same(ours, np.asarray(theirs))
    return function


def step(xp, p, g, m):
    m[...] = 2 * m + g
    p[:] = p - m


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_optimizer_step_is_one_kernel(runner, layout):
    p, g, m = (lay_out(whole(37, 24), layout) for _ in range(3))
    plan = check(runner, step, p, g, m).plan
    assert (len(plan.kernels), plan.scratch_bytes) == (1, 0)


def test_the_value_is_cast_and_broadcast(runner):
    def fill(xp, x, y, row):
        x[...] = row
        y[:, :] = 3
        return [x + y]

    x, y = lay_out(whole(5, 8, dtype=BF16)), lay_out(whole(5, 8, dtype=BF16))
    check(runner, fill, x, y, lay_out(whole(8, dtype=F32)))


@pytest.mark.parametrize("resident", ["registers", "reread"])
def test_a_row_is_overwritten_after_its_last_phase(runner, resident):
    def centre(xp, x, residual):
        h = x + residual
        residual[...] = h
        x[...] = h - xp.sum(h - xp.max(h, axis=-1, keepdims=True), axis=-1, keepdims=True)

    x, residual = lay_out(whole(3, 700)), lay_out(whole(3, 700))
    schedule = pins_for(runner, {"resident": resident, "threads": 64})
    assert check(runner, centre, x, residual, schedule=schedule).families == ["row"]


@pytest.mark.parametrize("shape", [(), (24,)], ids=str)
def test_threads_that_hold_the_same_element_read_it_before_it_changes(runner, shape):
    def double(xp, x):
        x[...] = x + xp.sum(x)

    check(runner, double, lay_out(np.asarray(whole(*shape))))


def test_every_block_sees_the_old_value_of_a_counter(runner):
    def count(xp, c, x):
        c[...] = c + 1
        return [x * c]

    check(runner, count, lay_out(np.array(2, F32)), lay_out(whole(20_000)))


@pytest.mark.parametrize("view", [lambda x: x.T, lambda x: x[::-1], lambda x: x[:1]])
def test_an_argument_read_at_other_positions_goes_through_scratch(runner, view):
    def mix(xp, x):
        x[...] = x + 2 * view(x)

    plan = check(runner, mix, lay_out(whole(70, 70))).plan
    assert plan.scratch_bytes > 0
    assert "updated in place" in plan.kernels[-1].reason


def test_two_arguments_can_trade_places(runner):
    def swap(xp, x, y):
        old = x[::-1] * 1
        x[...] = y[::-1]
        y[...] = old

    check(runner, swap, lay_out(whole(3000)), lay_out(whole(3000)))


def test_an_empty_argument_needs_no_kernel(runner):
    assert check(runner, step, *(lay_out(whole(0, 4)) for _ in range(3))).families == []


MOVES = [
    lambda xp, a, b: a + b,
    lambda xp, a, b: a.T - b,
    lambda xp, a, b: a[::-1] + b[:, ::-1],
    lambda xp, a, b: a - xp.max(b, axis=0, keepdims=True),
    lambda xp, a, b: a + xp.sum(b, axis=1, keepdims=True),
    lambda xp, a, b: a[:1] + b + xp.min(a),
    lambda xp, a, b: a * 1,
]


@pytest.mark.parametrize("part", range(12))
def test_updates_in_any_order_agree_with_numpy(runner, part):
    for seed in range(part, 120, 12):

        def program(xp, *arguments, seed=seed):
            draw = random.Random(seed)
            values = list(arguments)
            for _ in range(draw.randint(2, 9)):
                values.append(draw.choice(MOVES)(xp, *draw.choices(values, k=2)))
                if draw.random() < 0.5:
                    draw.choice(arguments)[...] = draw.choice(values)
            return draw.sample(values, draw.randint(1, 2))

        arrays = [lay_out(whole(40, 40, dtype=I64)) for _ in range(3)]
        targets, runner.compile_for = runner.compile_for, ()
        check(runner, program, *arrays)
        runner.compile_for = targets


def test_an_updated_argument_may_not_overlap_another(runner):
    memory, g = lay_out(whole(100)), lay_out(whole(60))
    with pytest.raises(wf.Error, match=r"input \d .* may overlap input \d"):
        runner.run(lambda p, g, m: step(wf, p, g, m), memory[:60], g, memory[40:])


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("pins", [{}, {"split": 3}, {"family": "general"}], ids=str)
def test_a_sum_is_added_in_place_by_the_kernel_that_finishes_it(runner, axis, pins):
    def accumulate(xp, total, x):
        total[...] = total + xp.sum(x, axis=axis)

    x = lay_out(whole(70, 200))
    total = lay_out(whole(x.shape[1 - axis]))
    function = check(runner, accumulate, total, x, schedule=pins_for(runner, pins))
    assert "pointwise" not in function.families
