"""Tensors that disagree on the fastest axis."""

import numpy as np
import pytest
import warpfuse as wf

from layouts import lay_out
from numerics import BF16, F32, F64, assert_same


def numbered(*shape, dtype=F32):
    """Neighbours along every axis differ, so a misplaced element shows."""
    return lay_out((np.arange(np.prod(shape)) % 101).reshape(shape).astype(dtype))


@pytest.mark.parametrize("dtype", [np.dtype(np.int8), BF16, F32, F64], ids=str)
@pytest.mark.parametrize("shape", [(128, 64), (144, 80), (67, 33), (72, 19)], ids=str)
def test_a_transposed_operand_goes_through_a_square(runner, shape, dtype):
    a, b = numbered(*shape, dtype=dtype), numbered(*shape[::-1], dtype=dtype)
    function = runner.jit(lambda a, b: a - b.T)
    assert_same(function(a, b), a - b.T)
    assert function.families == ["transpose"]


def test_results_may_run_either_way(runner):
    def both(x, bias):
        y = x + bias
        return y, wf.permute_dims(y, (0, 2, 1)).astype(wf.bfloat16)

    x, bias = numbered(3, 40, 72), numbered(40, 1)
    function = runner.jit(both)
    straight, turned = function(x, bias)
    assert_same(straight, x + bias)
    assert_same(turned, (x + bias).transpose(0, 2, 1).astype(BF16))
    assert function.families == ["transpose"]


def test_a_square_honours_the_guards_of_a_concatenation(runner):
    a, b = numbered(48, 21), numbered(48, 43)
    function = runner.jit(lambda a, b: wf.concat([a.T, b.T], axis=0))
    assert_same(function(a, b), np.concatenate([a.T, b.T]))


@pytest.mark.gpu_schedule
@pytest.mark.parametrize(
    "pins",
    [{"threads": 32}, {"threads": 1024}, {"unroll": 2}, {"vector": 1}, {"vector": 2}],
    ids=str,
)
def test_a_square_follows_its_pins(runner, pins):
    x = numbered(100, 76)
    function = runner.jit(lambda x: x.T, schedule=pins)
    assert_same(function(x), x.T)
    assert pins.items() <= function.plan.kernels[0].schedule.items()


@pytest.mark.gpu_schedule
def test_pins_that_do_not_cover_the_square_are_an_error(runner):
    with pytest.raises(wf.Error, match="threads x unroll = 1024; try threads=128 unroll=8"):
        runner.run(lambda x: x.T, numbered(100, 76), schedule={"threads": 96})


@pytest.mark.gpu_schedule
def test_a_short_axis_is_left_to_the_pointwise_family(runner):
    x = numbered(500, 3)
    function = runner.jit(lambda x: x.T)
    assert_same(function(x), x.T)
    assert function.families == ["pointwise"]
