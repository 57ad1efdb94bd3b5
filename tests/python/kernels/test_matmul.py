"""`matmul` and `linear`: their values, their errors, and what shares a kernel with them."""

import itertools
import re

import numpy as np
import pytest
import warpfuse as wf

from numerics import (
    BF16,
    E4M3,
    E5M2,
    F16,
    F32,
    F64,
    I32,
    INTEGERS,
    assert_rounded_once,
    assert_same,
    normal,
    rms_norm,
    round_to,
    softmax,
    whole,
)


@pytest.fixture
def quick(runner):
    """Leaves NVRTC to the tests that take `runner`."""
    runner.compile_for = ()
    return runner


def exact(a, b):
    return a.astype(F64) @ b.astype(F64)


def plan_of(program, *shapes, dtype=F32):
    """With no split, so that each kernel is one that the graph was cut into."""
    function = wf.jit(program, schedule={"split": 1})
    return function.explain(*(np.empty(s, dtype) for s in shapes), target="sm_90a")


def folds_in(plan):
    """For each kernel, how many reductions it has."""
    return [kernel.region.count("= fold ") for kernel in plan.kernels]


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_each_layout_at_ragged_sizes(quick, orders):
    function = quick.jit(wf.matmul)
    for m, k, n in [(16, 32, 8), (13, 37, 19), (1, 70, 5), (7, 3, 1), (5, 1, 6)]:
        a, b = np.asarray(whole(m, k), order=orders[0]), np.asarray(whole(k, n), order=orders[1])
        assert_same(function(a, b), exact(a, b).astype(F32))
        assert len(function.plan.kernels) == 1


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((6,), (6,)),
        ((6,), (6, 5)),
        ((4, 6), (6,)),
        ((6,), (2, 3, 6, 5)),
        ((2, 3, 4, 6), (6,)),
        ((3, 4, 6), (6, 5)),
        ((4, 6), (3, 6, 5)),
        ((3, 4, 6), (3, 6, 5)),
        ((2, 1, 4, 6), (3, 6, 5)),
        ((4, 0), (0, 5)),
        ((0,), (0,)),
        ((0, 6), (6, 5)),
        ((0, 4, 6), (1, 6, 5)),
        ((2, *[1] * 12, 4, 6), (6, 5)),
    ],
    ids=str,
)
def test_batches_vectors_and_empty_axes(quick, left, right):
    a, b = whole(*left), whole(*right, seed=1)
    assert_same(quick.run(lambda a, b: a @ b, a, b), exact(a, b).astype(F32))


@pytest.mark.parametrize(
    "shapes",
    [
        [(6,), (5, 6), (5,)],
        [(2, 3, 6), (5, 6), (5,)],
        [(4, 6), (5, 6), (4, 1)],
        [(4, 6), (6,), ()],
        [(4, 0), (5, 0), (5,)],
    ],
    ids=str,
)
def test_linear_adds_its_bias(quick, shapes):
    x, w, b = (whole(*shape, seed=seed) for seed, shape in enumerate(shapes))
    assert_same(quick.run(wf.linear, x, w, b), (exact(x, w.T) + b).astype(F32))
    assert_same(quick.run(wf.linear, x, w), exact(x, w.T).astype(F32))


@pytest.mark.parametrize("dtype", [F16, BF16, F32, F64, E4M3, E5M2], ids=str)
def test_floats_round_once_after_the_bias(quick, dtype):
    x, w = normal(9, 200, dtype=dtype), normal(10, 200, dtype=dtype)
    got = quick.run(wf.linear, x, w, b := normal(10))
    assert got.dtype == dtype
    assert_rounded_once(got, exact(x, w.T) + b)
    # 256 + 1 lies between two bfloat16, and 2048 + 1 between two float16.
    x, w = np.array([[16, 1], [128, 1]], dtype), np.array([[16, 1], [16, 1]], dtype)
    got = quick.run(wf.linear, x, w, np.array([-256, -2048], F32))
    assert_same(np.diagonal(got), np.ones(2, dtype))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_wrap(quick, dtype):
    draw, limits = np.random.default_rng(0), np.iinfo(dtype)
    x, w, b = (draw.integers(limits.min, limits.max, s, dtype) for s in [(4, 9), (5, 9), 5])
    assert_same(quick.run(wf.linear, x, w, b), x @ w.T + b)


@pytest.mark.parametrize(
    ("left", "right", "result"), [(F16, BF16, F32), (I32, BF16, BF16), ("u1", "i1", "i2")], ids=str
)
def test_factors_are_promoted_as_in_multiply(quick, left, right, result):
    a, b = whole(3, 4, dtype=left), whole(4, 5, dtype=right)
    assert_same(quick.run(wf.matmul, a, b), exact(a, b).astype(result))


def test_fp8_factors_that_are_cast_first_give_a_scaled_result_in_one_kernel(quick):
    def scaled(a, b, scale):
        return ((a.astype(wf.float32) @ b.astype(wf.float32)) * scale).astype(wf.bfloat16)

    a, b, function = whole(12, 40, dtype=E4M3), whole(40, 10, dtype=E5M2), quick.jit(scaled)
    assert_same(function(a, b, 0.5), round_to(exact(a, b) / 2, BF16))
    assert len(function.plan.kernels) == 1


def test_an_epilogue_with_inputs_and_outputs_of_its_own_is_fused(runner):
    def program(x, w, b, residual):
        y = wf.linear(x, w, b)
        return wf.relu(y - 500) + residual, y

    x, w, b, residual = (whole(*s, dtype=F16) for s in [(12, 24), (16, 24), (16,), (12, 16)])
    function, y = runner.jit(program), exact(x, w.T) + b
    activated, plain = function(x, w, b, residual)
    assert_same(plain, y.astype(F16))
    assert_same(activated, (np.maximum(y - 500, 0) + residual).astype(F16))
    assert len(function.plan.kernels) == 1


def test_a_gated_pair_is_one_kernel(runner):
    function = runner.jit(lambda x, a, b: wf.silu(wf.linear(x, a)) * wf.linear(x, b))
    x, a, b = normal(10, 20), normal(12, 20), normal(12, 20, seed=1)
    gate = exact(x, a.T)
    assert_rounded_once(function(x, a, b), gate / (1 + np.exp(-gate)) * exact(x, b.T))
    assert folds_in(function.plan) == [2]


def test_attention_between_a_norm_and_a_residual(quick):
    def program(x, w):
        q, k, v = wf.split(wf.linear(wf.rms_norm(x), w), 3, axis=-1)
        return x + wf.softmax(q @ wf.matrix_transpose(k) / 8) @ v

    x, w = normal(2, 10, 12, dtype=F64), normal(36, 12, dtype=F64) / 4
    q, k, v = np.split(rms_norm(x) @ w.T, 3, axis=-1)
    function = quick.jit(program)
    assert_rounded_once(function(x, w), x + softmax(q @ k.swapaxes(1, 2) / 8) @ v)
    assert len(function.plan.kernels) == 5


def test_a_product_may_update_its_own_factor(quick):
    def program(x, w):
        x[...] = x @ w

    x, w = whole(12, 12), whole(12, 12, seed=1)
    want = exact(x, w).astype(F32)
    quick.run(program, x, w)
    assert_same(x, want)


def test_strided_factors(quick):
    a, b = whole(9, 14)[::-1, ::2], np.broadcast_to(whole(7, 1), (7, 10))
    assert_same(quick.run(wf.matmul, a, b), exact(a, b).astype(F32))


# Plans

SQUARE = (256, 256)


def written_out(a, b):
    return wf.sum(a[:, :, None] * b, axis=1)


PLANS = {
    "views and casts": (lambda mm, x, w: mm(wf.flip(x.T).astype(wf.float64), w), [1]),
    "a computed factor": (lambda mm, x, w: mm(wf.gelu(x), w), [0, 1]),
    "one beside a narrow side": (lambda mm, x, w: mm(wf.gelu(x), w[:, :4]), [1]),
    "a weight scaled for one row": (lambda mm, x, w: mm(x[:1], w * 0.3), [1]),
    "two in a row": (lambda mm, x, w: mm(mm(x, w), w), [1, 1]),
    "two narrow ones in a row": (lambda mm, x, w: mm(mm(x, w)[:4], w[:, :4]), [1, 1]),
    "a norm before": (lambda mm, x, w: mm(wf.rms_norm(x), w), [1, 1]),
    "a softmax after": (lambda mm, x, w: wf.softmax(mm(x, w)), [1, 2]),
    "a sum beside": (lambda mm, x, w: mm(x, w) / wf.sum(x, axis=1, keepdims=True), [1, 1]),
    "two that do not meet": (lambda mm, x, w: (mm(x, w), mm(x, w.T)), [1, 1]),
    "two that are joined": (lambda mm, x, w: wf.concat([mm(x, w), mm(x, w.T)]), [1, 1, 0]),
    "a result spread along k": (lambda mm, x, w: mm(x, w)[:, :, None] * w[0], [1, 0]),
    "a gated layer": (lambda mm, x, w: mm(wf.silu(mm(x, w)) * mm(x, w.T), w), [2, 1]),
}


@pytest.mark.parametrize("name", PLANS)
@pytest.mark.parametrize("mm", [wf.matmul, written_out])
def test_what_shares_a_kernel_with_a_product(name, mm):
    program, sums = PLANS[name]
    assert folds_in(plan_of(lambda x, w: program(mm, x, w), SQUARE, SQUARE)) == sums


@pytest.mark.parametrize(
    "program", [lambda x, w: wf.gelu(x) @ w, lambda x, w: wf.softmax(wf.linear(x, w, w[0]))]
)
def test_what_is_stored_beside_a_product_has_been_rounded(program):
    assert plan_of(program, SQUARE, SQUARE, dtype=BF16).scratch_bytes == 256 * 256 * 2


def test_the_terms_are_not_stored_however_long_a_factor_is():
    def program(x, w, steps):
        for _ in range(steps):
            x = wf.flip(x, axis=0)
        return x @ w, wf.sum(w)

    function = wf.jit(program, static="steps", schedule={"split": 1})
    for steps in range(118, 132):
        plan = function.explain(*[np.empty(SQUARE, F32)] * 2, steps, target="sm_90a")
        assert plan.scratch_bytes < 2 * 256 * 256 * 4


@pytest.mark.parametrize(("rows", "width"), [((64,), 128), ((1,), 128), ((), 128), ((4,), 4)])
@pytest.mark.parametrize("count", [30, 300])
def test_a_chain_of_layers_is_one_kernel_launched_for_each(count, rows, width):
    def program(x, weights, biases):
        for w, b in zip(weights, biases, strict=True):
            x = wf.relu(wf.linear(x, w, b))
        return x

    x, w, b = (np.empty(shape, BF16) for shape in [(*rows, width), (width, width), width])
    plan = wf.jit(program).explain(x, [w] * count, [b] * count, target="sm_90a")
    assert len(plan.kernels) == count
    # A region lists its tensors in the graph's order, and only the first has x before the weight.
    assert len({(kernel.region, str(kernel.schedule)) for kernel in plan.kernels[1:]}) == 1


# Errors

MISMATCHES = [
    (wf.matmul, [(4, 6), (5, 7)], "matmul: shapes [4, 6] and [5, 7] do not multiply"),
    (wf.matmul, [(4, 1), (5, 7)], "[4, 1] and [5, 7] do not multiply (axis -1 has size 1 and"),
    (wf.matmul, [(4, 6), (1, 7)], "[4, 6] and [1, 7] do not multiply"),
    (wf.matmul, [(1,), (3, 5, 7)], "[1] and [3, 5, 7] do not multiply"),
    (wf.matmul, [(4, 6), (1,)], "[4, 6] and [1] do not multiply"),
    (wf.matmul, [(2, 4, 6), (3, 6, 7)], "[2, 4, 6] and [3, 6, 7] have batch axes that do not"),
    (wf.linear, [(4, 1), (5, 6)], "linear: x of shape [4, 1] and a weight of shape [5, 6] do not"),
    (wf.linear, [(6,), (5, 1)], "linear: x of shape [6] and a weight of shape [5, 1] do not"),
    (wf.linear, [(6,), (1,)], "linear: x of shape [6] and a weight of shape [1] do not"),
    (wf.linear, [(4, 6), (5, 6), (3,)], "linear: shape [3] does not broadcast to [4, 5]"),
    (wf.linear, [(1, 6), (5, 6), (4, 5)], "linear: shape [4, 5] does not broadcast to [1, 5]"),
]


@pytest.mark.parametrize(("op", "shapes", "message"), MISMATCHES)
def test_a_mismatch_quotes_the_users_shapes_whether_fixed_or_symbolic(op, shapes, message):
    fixed, symbolic = wf.Graph(), wf.Graph()
    symbolic.output(op(*(symbolic.input([None] * len(s), wf.float32) for s in shapes)))
    arrays = [whole(*shape) for shape in shapes]
    for attempt in [
        lambda: op(*(fixed.input(s, wf.float32) for s in shapes)),
        lambda: symbolic.compile()(*arrays),
        lambda: wf.Graph.from_text(symbolic.to_text()).compile()(*arrays),
    ]:
        with pytest.raises(wf.Error, match=re.escape(message)) as raised:
            attempt()
        assert raised.value.code == wf.ErrorCode.SHAPE


def test_an_equal_multiply_does_not_let_k_broadcast():
    with pytest.raises(wf.Error, match="matmul: shapes"):
        wf.jit(lambda a, b: (a * b, a @ b), device="sim")(whole(4, 6), whole(1))


@pytest.mark.parametrize(
    ("op", "operands", "message"),
    [
        (wf.matmul, [((), F32), ((3,), F32)], "matmul: each factor needs an axis"),
        (lambda x: 2 @ x, [((3,), F32)], "matmul: each factor needs an axis"),
        (wf.matmul, [((3,), bool), ((3,), F32)], "matmul: does not take bool"),
        (wf.matmul, [((3,), E4M3), ((3,), BF16)], "matmul: float8_e4m3fn and bfloat16 have no"),
        (wf.matmul, [((1,) * 16, F32), ((1, 1), F32)], "rank 16 is above the limit of 15"),
        (wf.matmul, [((2**20, 2**20), F32)] * 2, r"1048576\] take 2\^60 multiplications"),
        (wf.linear, [((3,), F32), ((2, 2, 3), F32)], r"linear: the weight has shape \[2, 2, 3\]"),
        (wf.linear, [((3,), I32), ((2, 3), I32), ((2,), F32)], "linear: the bias is float32"),
    ],
)
def test_operands_that_make_no_product_are_refused(op, operands, message):
    graph = wf.Graph()
    with pytest.raises(wf.Error, match=message):
        op(*itertools.starmap(graph.input, operands))
