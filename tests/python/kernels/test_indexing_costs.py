"""What indexing costs: the vectors that survive it, and the bytes that an update moves."""

import re

import numpy as np
import pytest
import warpfuse as wf

from layouts import lay_out
from numerics import F32, assert_same, whole


def widths_of(kernel):
    moves = re.findall(r"move .*\b(?:in|out)\d+\[.* x(\d+)", kernel.ir["tidy"])
    return {int(width) for width in moves}


@pytest.mark.gpu_schedule
def test_a_start_that_is_a_multiple_keeps_its_vectors(runner):
    def program(x, y, block):
        y[:, block * 32 : block * 32 + 32] = 1
        return x[:, block * 32 : block * 32 + 32] * 2

    function = runner.jit(program)
    for block in (2, 0, -2):
        x, y, expected = (
            lay_out(whole(6, 128)),
            lay_out(np.zeros((6, 128), F32)),
            np.zeros((6, 128), F32),
        )
        assert_same(function(x, y, block), program(x, expected, block))
        assert_same(y, expected)
        assert [widths_of(kernel) for kernel in function.plan.kernels] == [{4}]


def test_a_multiple_that_is_clamped_to_an_odd_end_is_not_trusted(runner):
    function = runner.jit(lambda x, i: wf.dynamic_slice(x, i * 8, 16, out_of_range="clamp"))
    for size in (64, 63, 62):
        x = lay_out(whole(size))
        assert_same(function(x, 100), x[-16:])
        assert_same(function(x, 3), x[24:40])


@pytest.mark.gpu_schedule
def test_a_sum_of_gathered_rows_reads_along_the_rows(runner):
    table, ids = lay_out(whole(50, 64)), np.arange(60).reshape(12, 5) * 7 % 50
    function = runner.jit(lambda table, ids: wf.sum(table[ids], axis=1))
    assert_same(function(table, ids), table[ids].sum(1))
    (kernel,) = function.explain(table, np.tile(ids, (1000, 1)), target="sm_90a").kernels
    assert (kernel.family, kernel.schedule["vector"]) == ("column", 4)


def test_an_update_stays_in_place_when_the_old_contents_are_read_after_it(runner):
    def program(x, position, values):
        updated = wf.update_slice(x, values, position)
        first = x[0] * 2
        x[...] = updated
        return first

    x, values = lay_out(whole(500, 16)), whole(2, 16) + 1
    old = x.copy()
    function = runner.jit(program)
    assert_same(function(x, 0, values), old[0] * 2)
    assert_same(x, np.concat([values, old[2:]]))
    assert sum(kernel.bytes for kernel in function.plan.kernels) == 2 * (16 + 32) * 4


def test_kernels_that_share_nothing_say_why_they_are_two():
    function = wf.jit(lambda x, y, z: (wf.cumulative_sum(x, axis=1), y[z]))
    plan = function.explain(whole(40, 9), whole(30, 50), np.arange(7), target="sm_90a")
    assert plan.kernels[1].reason.startswith("the graph is not one kernel because")


@pytest.mark.parametrize("shape", [(3000, 70), (500, 300), (200, 1000), (100000, 3)], ids=str)
def test_rows_and_columns_plan_however_small_their_parts_are(shape):
    def program(x, y, z):
        v = x * y + z
        return wf.sum(v, axis=0), wf.sum(v, axis=1)

    plan = wf.jit(program).explain(*[np.empty(shape)] * 3, target="sm_90a")
    assert [kernel.family for kernel in plan.kernels] == ["row_column", "column"]
