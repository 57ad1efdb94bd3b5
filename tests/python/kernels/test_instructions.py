"""What lowering keeps off a kernel's common path."""

import re

import numpy as np
import pytest
import warpfuse as wf

import programs
from numerics import BF16, whole
from pinned import assert_as_in_numpy

pytestmark = pytest.mark.gpu_schedule


def first_kernel(program, *shapes, **schedule):
    function = wf.jit(program, schedule=schedule)
    return function.explain(*(np.empty(s, BF16) for s in shapes), target="sm_90a").kernels[0]


def backward(xp, dy, x):
    return [
        dy - xp.max(dy * x, axis=-1, keepdims=True),
        xp.sum(dy * x + 1, axis=0),
        xp.max(x - 9, axis=0),
    ]


@pytest.mark.parametrize("rows", [2, 15, 16, 17, 47, 48, 49, 70])
@pytest.mark.parametrize("split", [1, 3])
def test_a_loop_ends_in_a_whole_step_or_a_ragged_one(runner, rows, split):
    schedule = {"family": "row_column", "threads": 64, "unroll": 1, "group": 4, "split": split}
    assert_as_in_numpy(runner, backward, schedule, whole(rows, 64), whole(rows, 64))


def test_whole_steps_have_a_body_with_no_mask():
    shapes = [(4099, 128), (4099, 128), (128,), (4099, 1), (4099, 1)]
    kernel = first_kernel(programs.layer_norm_backward, *shapes)
    whole_step, ragged_step = kernel.ir["steps"].split("for step ")[1].split("\n    else\n")
    masks = re.compile(r"= .*\bstep\b.* < ")
    assert masks.search(ragged_step)
    assert not masks.search(whole_step)


def test_a_plain_sum_keeps_one_body():
    kernel = first_kernel(programs.column_sum, (4099, 4096))
    assert kernel.ir["steps"] == kernel.ir["lookahead"]


@pytest.mark.parametrize(("width", "is_loose"), [(197, True), (200, False)])
def test_narrow_elements_are_packed_only_if_they_move_as_vectors(width, is_loose):
    kernel = first_kernel(programs.softmax, (65536, width))
    assert ("Loose<bfloat16" in kernel.source) == is_loose
    assert ("keep_packed" in kernel.source) != is_loose


def test_a_long_row_that_moves_by_elements_waits_packed():
    kernel = first_kernel(programs.softmax, (64, 50257), vector=1, resident="registers", cluster=1)
    assert "keep_packed" in kernel.source


def test_only_the_last_vectors_of_a_ragged_row_are_masked():
    assert first_kernel(programs.softmax, (4096, 32000)).ptx.count("selp.f32") <= 4 * 8
