"""Programs that must be one kernel, though the compiler has no code for any of them."""

import numpy as np
import pytest
import warpfuse as wf

from numerics import (
    BF16,
    E4M3,
    F32,
    F64,
    assert_rounded_once,
    assert_same,
    layer_norm,
    normal,
    rms_norm,
)


def unit_rms(x):
    y = x.astype(wf.float32)
    return y * wf.rsqrt(wf.mean(y * y, axis=-1, keepdims=True) + 1e-5)


def rope(xp, q, cos, sin):
    half = q.shape[-1] // 2
    return q * cos + xp.concat([-q[..., half:], q[..., :half]], axis=-1) * sin


@pytest.mark.parametrize("width", [128, 64, 80, 6])
def test_qk_norm_and_rope_are_one_kernel(runner, width):
    q, w = normal(2, 3, 5, width, dtype=BF16), normal(width, dtype=BF16)
    angles = normal(5, width)
    cos, sin = np.cos(angles), np.sin(angles)
    function = runner.jit(
        lambda q, w, cos, sin: rope(wf, unit_rms(q) * w, cos, sin).astype(q.dtype)
    )
    got = function(q, w, cos, sin)
    assert got.dtype == BF16
    assert_rounded_once(got, rope(np, rms_norm(q) * w.astype(F64), cos, sin))
    assert function.families == ["row"]


@pytest.mark.parametrize(("shape", "groups"), [((2, 32, 8, 8), 8), ((3, 6, 5, 7), 2)], ids=str)
def test_group_norm_is_one_kernel(runner, shape, groups):
    def group_norm(x, weight, bias):
        y = wf.reshape(x.astype(wf.float32), (x.shape[0], groups, -1))
        mean, var = wf.mean(y, axis=-1, keepdims=True), wf.var(y, axis=-1, keepdims=True)
        y = wf.reshape((y - mean) * wf.rsqrt(var + 1e-5), x.shape)
        return (y * weight[:, None, None] + bias[:, None, None]).astype(x.dtype)

    x, weight, bias = normal(*shape, dtype=BF16), normal(shape[1]), normal(shape[1], seed=1)
    function = runner.jit(group_norm)
    want = layer_norm(x.reshape(shape[0], groups, -1)).reshape(shape)
    assert_rounded_once(
        function(x, weight, bias), want * weight[:, None, None] + bias[:, None, None]
    )
    assert function.families == ["row"]


@pytest.mark.parametrize("width", [128, 896, 4096, 7168])
def test_rms_norm_and_block_scaling_are_one_kernel(runner, width):
    def quantize(x, w):
        blocks = wf.reshape(unit_rms(x) * w, (x.shape[0], -1, 128))
        scale = wf.max(wf.abs(blocks), axis=-1, keepdims=True) / 448.0
        return wf.reshape(blocks / scale, x.shape).astype(wf.float8_e4m3fn), scale[..., 0]

    x, w = normal(3, width, dtype=BF16), normal(width, dtype=BF16)
    function = runner.jit(quantize)
    values, scales = function(x, w)
    blocks = (rms_norm(x) * w.astype(F64)).reshape(3, -1, 128)
    scale = np.abs(blocks).max(-1, keepdims=True) / 448
    assert (values.dtype, scales.dtype) == (E4M3, F32)
    assert_rounded_once(scales, scale[..., 0])
    assert_rounded_once(values, (blocks / scale).reshape(x.shape))
    # The CPU does not nest reductions.
    assert function.families == ["row"] * (2 if runner.on_cpu and width > 128 else 1)


def test_a_long_pointwise_chain_is_one_kernel(runner):
    def chain(xp, x, y):
        for i in range(50):
            x, y = xp.maximum(x, y) - i, xp.where(x > y, y + i, -x)
        return x + y

    x, y = normal(5, 33), normal(33)
    function = runner.jit(lambda x, y: chain(wf, x, y))
    assert_same(function(x, y), chain(np, x, y))
    assert function.families == ["pointwise"]


def test_a_norm_returns_its_statistics_from_the_same_kernel(runner):
    def norm(x):
        mean = wf.mean(x, axis=-1, keepdims=True)
        rstd = wf.rsqrt(wf.var(x, axis=-1, keepdims=True) + 1e-5)
        return (x - mean) * rstd, mean[:, 0], rstd[:, 0]

    x = normal(7, 200) + 1
    function = runner.jit(norm)
    y, mean, rstd = function(x)
    assert_rounded_once(y, layer_norm(x))
    assert_rounded_once(mean, x.astype(F64).mean(-1))
    assert_rounded_once(rstd, (x.astype(F64).var(-1) + 1e-5) ** -0.5)
    assert function.families == ["row"]
