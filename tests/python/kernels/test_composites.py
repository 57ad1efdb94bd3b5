"""Softmax, the norms and GELU: one kernel that rounds once, at every width."""

import math

import numpy as np
import pytest
import warpfuse as wf

from layouts import lay_out
from numerics import (
    BF16,
    F16,
    F32,
    F64,
    assert_close,
    assert_rounded_once,
    assert_same,
    layer_norm,
    normal,
    rms_norm,
    softmax,
    whole,
)

each_float = pytest.mark.parametrize("dtype", [F16, BF16, F32, F64], ids=str)


@each_float
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_softmax_and_its_logarithm_round_once(runner, dtype, axis):
    x = normal(5, 6, 72, dtype=dtype)
    shares, logs = runner.run(lambda x: (wf.softmax(x, axis=axis), wf.log_softmax(x, axis=axis)), x)
    assert shares.dtype == logs.dtype == dtype
    assert_rounded_once(shares, softmax(x, axis))
    assert_rounded_once(logs, np.log(softmax(x, axis)))


@each_float
@pytest.mark.parametrize("math", ["fast", "precise"])
def test_norms_round_once(runner, dtype, math):
    x, w, b = normal(7, 264, dtype=dtype), normal(264, dtype=dtype), normal(264, seed=1)
    function = runner.jit(
        lambda x, w, b: (wf.rms_norm(x, w, eps=0.25), wf.layer_norm(x, w, b, eps=0.25)), math=math
    )
    rms, layer = function(x, w, b)
    assert rms.dtype == layer.dtype == dtype
    assert_rounded_once(rms, rms_norm(x, eps=0.25) * w.astype(F64))
    assert_rounded_once(layer, layer_norm(x, eps=0.25) * w.astype(F64) + b)
    assert function.families == ["row"]


@pytest.mark.parametrize("axis", [0, (1, 2), (0, 2)], ids=str)
def test_norms_take_any_axes(runner, axis):
    x = normal(5, 6, 20)
    rms, layer = runner.run(
        lambda x: [norm(x, axis=axis, eps=1e-5) for norm in (wf.rms_norm, wf.layer_norm)], x
    )
    assert_rounded_once(rms, rms_norm(x, axis))
    assert_rounded_once(layer, layer_norm(x, axis))


@each_float
def test_activations_round_once(runner, dtype):
    x = np.linspace(-6, 6, 1000).astype(dtype)
    by_erf, by_tanh, silu = runner.run(
        lambda x: (wf.gelu(x), wf.gelu(x, approximate="tanh"), wf.silu(x)), x
    )
    x = x.astype(F64)
    inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
    assert_rounded_once(by_erf, x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))))
    assert_rounded_once(by_tanh, x / 2 * (1 + np.tanh(inner)))
    assert_rounded_once(silu, x / (1 + np.exp(-x)))


def test_softmax_of_a_huge_scaled_value_is_one_hot(runner):
    x = np.array([1e11, 1, 2, 3], F32)
    got = runner.run(lambda x, s: wf.softmax(x * s, axis=-1), x, 0.3)
    assert got.tolist() == [1, 0, 0, 0]


def test_softmax_of_a_half_masked_row_has_no_nan(runner):
    x = normal(8, 4096)
    x[:, :2048] = -np.inf
    assert_rounded_once(runner.run(lambda x: wf.softmax(x, axis=-1), x), softmax(x))


def test_log_softmax_does_not_underflow(runner):
    x = np.array([[0, -200, -1000]], F32)
    assert_same(runner.run(lambda x: wf.log_softmax(x, axis=-1), x), x)


@pytest.mark.parametrize(("base", "bound"), [(100, 0.005), (10000, 0.25)])
def test_layer_norm_survives_a_large_mean(runner, base, bound):
    x = (base + 0.001 * np.arange(16)).astype(F32)
    got = runner.run(lambda x: wf.layer_norm(x, eps=1e-5), x)
    assert_close(got, layer_norm(x), ulps=0, absolute=bound)


def widths_around_changes(function, dtype):
    """Both sides of a change of schedule between each power of two and the next, and each power.

    Only multiples of 16 are searched, since the vector's width changes with every remainder.
    """

    def schedule(width):
        return function.explain(np.empty((2, width), dtype)).kernels[0].schedule

    for low in (2**power for power in range(4, 17)):
        high = 2 * low
        yield high
        while high - low > 16:
            middle = (low + high) // 32 * 16
            low, high = (middle, high) if schedule(middle) == schedule(low) else (low, middle)
        yield from (low, high)


def assert_softmax_runs(function, width, dtype):
    x = lay_out(normal(2 if width > 2048 else 16, width, dtype=dtype))
    assert_rounded_once(function(x), softmax(x), f"width {width}")
    # The CPU's threads share a few long rows.
    assert len(function.families) == (3 if function.runner.on_cpu and width >= 65536 else 1)


@pytest.mark.parametrize("dtype", [BF16, F32], ids=str)
def test_softmax_runs_on_both_sides_of_each_change_of_schedule(runner, dtype):
    function = runner.jit(lambda x: wf.softmax(x, axis=-1))
    for width in sorted(set(widths_around_changes(function, dtype))):
        assert_softmax_runs(function, width, dtype)


@pytest.mark.parametrize("width", [1, 2, 3, 7, 12, 31, 33, 197, 1023, 1026, 4097, 50257, 65537])
def test_odd_widths_lose_no_element(runner, width):
    assert_softmax_runs(runner.jit(lambda x: wf.softmax(x, axis=-1)), width, BF16)
    x = whole(3, width)
    assert_same(runner.run(lambda x: x - wf.sum(x, axis=1)[:, None], x), x - x.sum(1)[:, None])
