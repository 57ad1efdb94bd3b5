"""Uniform, normal and dropout: bits that only the seed, the offset and the position decide."""

import re

import ml_dtypes
import numpy as np
import pytest
import torch
import warpfuse as wf

from layouts import LAYOUTS, lay_out
from numerics import BF16, F32, F64, FLOATS, INTEGERS, assert_close, assert_same, whole
from pinned import pins_for

SEED, OFFSET = 0x0123_4567_89AB_CDEF, 0x7654_3210_0000_0001
SHAPE = (7, 40)
each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)


def uniform(x, seed=SEED, offset=OFFSET):
    return wf.uniform(x.shape, seed=seed, offset=offset, dtype=x.dtype)


def normal(x, seed=SEED, offset=OFFSET):
    return wf.normal(x.shape, seed=seed, offset=offset, dtype=x.dtype)


def dropout(x, seed=SEED, offset=OFFSET, p=0.3):
    return wf.dropout(x, p, seed=seed, offset=offset)


def blank(count, dtype=F32):
    """An argument that only gives its shape and dtype."""
    return np.broadcast_to(np.zeros(1, dtype), (count,))


def test_the_first_words_are_the_published_ones(runner):
    words = np.array([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8])
    assert_same(runner.run(uniform, blank(4), 0, 0), ((words >> 8) / 2**24).astype(F32))


@each_float
def test_each_op_agrees_with_the_reference(runner, dtype):
    def program(x, seed, offset):
        return uniform(x, seed, offset), dropout(x, seed, offset), normal(x, seed, offset)

    arguments = lay_out(whole(*SHAPE, dtype=dtype)), SEED, OFFSET
    got, want = runner.run(program, *arguments), wf.reference(program)(*arguments)
    assert_same(got[0], want[0], "uniform")
    assert_same(got[1], want[1], "dropout")
    # Each side's log, sqrt, cos and product may be off by 4 steps in all.
    assert_close(got[2], want[2], ulps=8 if dtype in (F32, F64) else 1, label="normal")


@pytest.mark.parametrize(
    "schedule",
    [
        {"vector": 1},
        {"vector": 2, "unroll": 3},
        {"threads": (8, 4, 3), "vector": 8, "unroll": 2},
        {"family": "general"},
    ],
    ids=str,
)
def test_no_schedule_changes_the_bits(runner, schedule):
    def program(x):
        return uniform(x), normal(x), dropout(x)

    x = lay_out(whole(*SHAPE, dtype=BF16))
    pinned = runner.run(program, x, schedule=pins_for(runner, schedule))
    for got, want in zip(pinned, runner.run(program, x), strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_strides_change_the_mask(runner, layout):
    x = whole(*SHAPE)
    assert_same(runner.run(dropout, lay_out(x, layout)), wf.reference(dropout)(x))


FUSIONS = {
    "row": lambda y: y - wf.max(y, axis=-1, keepdims=True),
    "column": lambda y: wf.sum(y, axis=0),
    "transposed": lambda y: y.T,
    "sliced": lambda y: y[1::2, 3:-2],
    "flipped": lambda y: y + wf.flip(y),
    "reshaped": lambda y: wf.reshape(y, (20, 14)).T,
    "joined": lambda y: wf.concat([y[:, :5], y], axis=1),
}


@pytest.mark.parametrize("name", FUSIONS)
def test_no_fusion_changes_the_mask(runner, name):
    def program(x):
        return FUSIONS[name](dropout(x, p=0.5))

    x = lay_out(whole(*SHAPE))
    assert_same(runner.run(program, x), wf.reference(program)(x))


def test_the_mask_is_the_same_in_every_dtype_and_with_precise_math(runner):
    def masks(x):
        return [dropout(x.astype(dtype)).astype(wf.float32) != 0 for dtype in FLOATS]

    x = np.ones(200, F32)
    for math in ("fast", "precise"):
        for got in runner.run(masks, x, math=math):
            assert_same(got, wf.reference(dropout)(x) != 0)


def test_the_mask_is_drawn_before_it_broadcasts(runner):
    function = runner.jit(lambda x, y: dropout(x, 0, 0, p=0.7) * y)
    # Of the published words only the second and third reach 0.7 * 2^32.
    row = np.array([0, 1 / 0.3, 1 / 0.3, 0], F32)
    assert_same(function(np.ones(4, F32), np.ones((4, 4), F32)), np.tile(row, (4, 1)))


def test_a_new_seed_offset_or_probability_compiles_nothing(runner):
    function, x = runner.jit(dropout), lay_out(whole(*SHAPE))
    function(x, 1, 0, 0.5)
    compiles = wf.stats().compiles
    for arguments in [(2, 0, 0.5), (-1, 2**40, 0.5), (1, 1, 0.125)]:
        assert_same(function(x, *arguments), wf.reference(dropout)(x, *arguments))
    assert wf.stats().compiles == compiles


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_a_tensor_of_any_integer_dtype_is_the_seed_that_its_value_is(runner, dtype):
    x, seed = lay_out(whole(40)), -3 if dtype.kind == "i" else 200
    tensors = np.array(seed, dtype), np.array(100, dtype), np.array(0.25, F32)
    assert_same(runner.run(dropout, x, *tensors), runner.run(dropout, x, seed, 100, 0.25))


def test_dropout_is_exact_at_both_ends(runner):
    function = runner.jit(lambda x, p: dropout(x, p=p))
    x = np.array([0.1, -0.0, 1e-45, np.inf, -np.inf, np.nan], F32)
    assert_same(function(x, 0.0), x)
    assert_same(function(x, 1.0), np.zeros_like(x))


def test_the_host_computes_what_follows_from_the_probability():
    (kernel,) = wf.jit(dropout).explain(whole(40), 1, 0, 0.5, target="sm_90a").kernels
    assert "float64" not in kernel.region


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (1, 1)], ids=str)
def test_shapes_with_one_element_or_none(runner, shape):
    x = np.ones(shape, F32)
    for op in (uniform, dropout):
        assert_same(runner.run(op, x), wf.reference(op)(x))


def assert_mean(samples, mean, variance):
    """Five standard errors, which a sound generator passes at all but one seed in a million."""
    assert abs(samples.mean() - mean) < 5 * np.sqrt(variance / samples.size)


def sample_count(runner):
    return 2**22 if runner.is_fast else 2**14


@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
def test_moments(runner, dtype):
    x = blank(sample_count(runner), dtype)
    u, z = runner.run(uniform, x).astype(F64), runner.run(normal, x).astype(F64)
    assert_mean(u, 1 / 2, 1 / 12)
    assert_mean(u**2, 1 / 3, 4 / 45)
    for half in (z[::2], z[1::2]):
        for power, mean, variance in [(1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96)]:
            assert_mean(half**power, mean, variance)
    assert_mean(runner.run(dropout, x + 1).astype(F64), 1, 0.3 / 0.7)


def test_neighbours_seeds_and_offsets_are_independent(runner):
    function, x = runner.jit(normal), blank(sample_count(runner))
    z = function(x, 0, 0).astype(F64)
    others = [function(x, *pair) for pair in [(1, 0), (0, 1), (2**32, 0), (0, 2**32)]]
    others += [np.roll(stream, lag) for stream in (z, others[1]) for lag in (-4, 1, 2, 3)]
    for other in others:
        assert_mean(z * other, 0, 1)
        assert_mean((z**2 - 1) * (other**2 - 1), 0, 4)


@each_float
def test_uniform_is_never_one_and_normal_is_finite(runner, dtype):
    x = blank(2**24 if runner.is_fast else 2**12, dtype)
    steps = runner.run(uniform, x).astype(F64) * 2 ** (ml_dtypes.finfo(dtype).nmant + 1)
    count = 2 ** (ml_dtypes.finfo(dtype).nmant + 1)
    assert steps.min() >= 0 and steps.max() < count and (steps == np.floor(steps)).all()
    assert_mean(steps % 2, 1 / 2, 1 / 4)
    assert np.isfinite(runner.run(normal, x).astype(F64)).all()


@pytest.mark.gpu
def test_a_replayed_graph_draws_from_the_offset_in_its_tensor():
    function, x = wf.jit(dropout), torch.ones(1000, device="cuda")
    offset = torch.zeros((), dtype=torch.int64, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function(x, 5, offset)
    for step in range(1, 3):
        offset += 1
        graph.replay()
        assert_same(result.cpu().numpy(), wf.reference(dropout)(np.ones(1000, F32), 5, step))


# Ten rounds of two products, with Philox's multipliers as PTX prints them, signed or not.
PRODUCTS = 20
PHILOX_PRODUCT = re.compile(r"mul\..*(3528531795|3449720151|-766435501|-845247145);")


def with_bias(x, seed, offset):
    return dropout(x + x[0], seed, offset)


def with_table(x, seed, offset):
    return dropout(x, seed, offset) * x[:, :1]


def before_a_norm(x, seed, offset):
    return wf.layer_norm(dropout(x, seed, offset) + x[::-1])


def after_softmax(x, seed, offset):
    return dropout(wf.softmax(x), seed, offset)


@pytest.mark.parametrize(
    ("program", "shape"),
    [
        (dropout, (1003,)),
        (uniform, (1000,)),
        (normal, (1000,)),
        (with_table, (3, 30, 1000)),
        (with_bias, (30, 3000)),
        (before_a_norm, (30, 4096)),
        (after_softmax, (2, 30, 1000)),
    ],
)
def test_four_neighbours_share_one_run_of_philox(program, shape):
    function = wf.jit(program, schedule={"vector": 8, "unroll": 2})
    x = lay_out(np.zeros(shape, BF16))
    (kernel,) = function.explain(x, 1, 2, target="sm_90a").kernels
    runs = len(PHILOX_PRODUCT.findall(kernel.ptx)) / PRODUCTS
    assert round(runs) == 8 * 2 // 4


@pytest.mark.gpu_schedule
def test_a_compute_role_shares_its_runs_of_philox_too(runner):
    schedule = {"vector": 8, "unroll": 2, "buffering": "warp_specialized"}
    function, x = runner.jit(dropout, schedule=schedule), lay_out(np.ones(9000, BF16))
    assert_same(function(x, 1, 2), wf.reference(dropout)(x, 1, 2))
    (kernel,) = function.explain(x, 1, 2, target="sm_90a").kernels
    assert round(len(PHILOX_PRODUCT.findall(kernel.ptx)) / PRODUCTS) == 8 * 2 // 4
