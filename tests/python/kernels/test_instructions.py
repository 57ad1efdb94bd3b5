"""What lowering keeps off a kernel's common path."""

import operator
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


@pytest.mark.parametrize("width", [4096, 513])
def test_a_whole_step_does_not_mask_the_columns_past_the_end(width):
    kernel = first_kernel(programs.column_sum, (40099, width))
    whole_step = kernel.ir["steps"].split("for step ")[1].split("\n    else\n")[0]
    assert "copy" in whole_step
    assert not re.search(r"%\d+\S* .*= .* < ", whole_step)


@pytest.mark.parametrize("term", [wf.abs, wf.sin])
def test_a_column_sum_is_bound_to_few_registers_only_if_it_needs_few(term):
    kernel = first_kernel(lambda x: wf.sum(term(x.astype(wf.float32)), axis=0), (32768, 4096))
    assert ("__launch_bounds__(256, 4)" in kernel.source) == (term is wf.abs)


def test_a_whole_step_masks_an_edge_that_a_fold_crosses(runner):
    schedule = {"family": "row_column", "threads": 32, "split": 3}

    def program(xp, x):
        return [x - xp.max(x, axis=-1, keepdims=True), xp.sum(x + 1, axis=0), xp.sum(x + 2)]

    assert_as_in_numpy(runner, program, schedule, whole(41, 100))


@pytest.mark.parametrize(
    ("program", "shapes", "unpacks_again"),
    [
        (programs.rms_norm_backward, [(4096, 4096), (4096, 4096), (4096,), (4096, 1)], False),
        (programs.softmax, [(4096, 4096)], True),
    ],
)
def test_computed_values_wait_if_they_are_hardly_larger_than_the_loads(
    program, shapes, unpacks_again
):
    assert ("keep_packed" in first_kernel(program, *shapes).source) == unpacks_again


@pytest.mark.parametrize("width", [1024, 1031])
@pytest.mark.parametrize("compare", [operator.eq, operator.ne, operator.lt, operator.ge])
@pytest.mark.parametrize("order", [1, -1])
def test_positions_compare_exactly_with_any_number(runner, width, compare, order):
    def program(xp, x, label):
        hit = compare(*(xp.arange(x.shape[-1]), label)[::order])
        return [xp.where(hit, x - xp.max(x, axis=-1, keepdims=True), 7)]

    far = [2**30, 2**31, 2**32, 2**32 + 5, 2**62 + 1, 2**63 - 1]
    labels = np.array([0, 5, width - 1, width, -1, -(2**63), *far, *(-n for n in far)])[:, None]
    (kernel,) = assert_as_in_numpy(runner, program, {}, whole(len(labels), width), labels)
    assert kernel.ir["comparisons"] != kernel.ir["distribute"]


def test_many_copies_of_a_library_function_become_calls(runner):
    def program(x):
        return sum(wf.asinh(x * scale) for scale in range(1, 10))

    x = np.linspace(-3, 3, 32 * 64, dtype=np.float32)
    few, many = (runner.jit(program, schedule={"threads": 32, "unroll": n}) for n in (1, 16))
    runner.compile_for = ("sm_90a",)
    assert np.array_equal(few(x), many(x))
    assert "call_asinhf" not in few.plan.kernels[0].source
    assert "call_asinhf" in many.plan.kernels[0].source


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


def test_a_cluster_has_the_ends_of_a_row_in_its_first_and_last_vectors():
    assert first_kernel(programs.softmax, (1024, 131071)).ptx.count("selp.f32") <= 8 * 4


def test_a_load_that_the_compiler_widens_stays_within_shared_memory():
    kernel = first_kernel(lambda x: wf.any(x > 7, axis=-1), (5, 768), threads=96, unroll=1)
    assert "uint8* const exchange" in kernel.source
    assert kernel.shared_bytes == 16
