"""`wf.reference` against plain NumPy, and against values worked out from the numerical rules."""

import math

import ml_dtypes
import numpy as np
import pytest
import warpfuse as wf
from numpy.testing import assert_allclose, assert_array_equal
from warpfuse import _capi, _numpy_indexing, _numpy_ops, _numpy_random

BF16 = ml_dtypes.bfloat16


def test_every_op_has_one_definition():
    names = vars(_numpy_ops) | vars(_numpy_indexing) | vars(_numpy_random)
    tables = [t for name, t in names.items() if name.isupper() and type(t) is dict]
    defined = [op for table in tables for op in table]
    listed = [_capi.wf_op_name(i) for i in range(_capi.wf_op_count())]
    assert sorted([*defined, "concat", "update", "where"]) == sorted([*listed, "dim"])


def test_it_plans_and_launches_nothing():
    before = wf.stats()
    result = wf.reference(lambda x, s: {"y": [x * s]})(np.ones(3, "f4"), 2)
    assert_array_equal(result["y"][0], np.full(3, 2, "f4"), strict=True)
    assert wf.stats() == before


def test_composites_agree_with_their_formulas():
    random = np.random.default_rng(0)
    x, w, b = random.standard_normal((5, 7)), random.standard_normal(7), random.standard_normal(7)
    share = np.exp(x) / np.exp(x).sum(0)
    centered = x - x.mean(-1, keepdims=True)
    inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
    for function, expected in [
        (lambda x, w, b: wf.softmax(x, axis=0), share),
        (lambda x, w, b: wf.log_softmax(x, axis=0), np.log(share)),
        (
            lambda x, w, b: wf.rms_norm(x, w, eps=0.5),
            x * w / np.sqrt((x * x).mean(1) + 0.5)[:, None],
        ),
        (lambda x, w, b: wf.layer_norm(x, w, b, eps=0), centered / x.std(1)[:, None] * w + b),
        (lambda x, w, b: wf.std(x, axis=0, correction=1), x.std(0, ddof=1)),
        (lambda x, w, b: wf.mean(x, keepdims=True), [[x.mean()]]),
        (lambda x, w, b: wf.gelu(x), x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))),
        (lambda x, w, b: wf.gelu(x, approximate="tanh"), x / 2 * (1 + np.tanh(inner))),
        (lambda x, w, b: wf.silu(x), x / (1 + np.exp(-x))),
    ]:
        assert_allclose(wf.reference(function)(x, w, b), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        # bfloat16 steps by 2 from 256: each op rounds, and a reduction rounds once.
        (lambda x: x + 1 + 1, np.array([256], BF16), [256]),
        (lambda x: wf.sum(x), np.array([256, 1, 1], BF16), 258),
        # The number stays 257, where bfloat16 would make it 256.
        (lambda x: x - 257.0, np.array([256], BF16), [-1]),
        (lambda x: x < 257.0, np.array([256], BF16), [True]),
        # Rounding through float32 would make ties of these, and send them down.
        (lambda x: x.astype(BF16), np.array([257 + 2.0**-30]), [258]),
        (lambda x: x.astype(BF16), np.array([(257 << 54) + 1]), [258 << 54]),
        (lambda x: x.astype(wf.float8_e4m3fn), np.array([1e9, -np.inf]), [448, -448]),
        (lambda x: x.astype(wf.float8_e5m2), np.array([1e9]), [np.inf]),
        (lambda x: x.astype(wf.int8), np.array([300, -1e30, np.nan, -2.9]), [127, -128, 0, -2]),
        (lambda x: x.astype(wf.uint64), np.array([2.0**64, -1]), [2**64 - 1, 0]),
        (lambda x: 7 // x + 7 % x, np.array([0, -2]), [0, -5]),
        (lambda x: wf.trunc_divide(7, x) + wf.fmod(7, x), np.array([0, -2]), [0, -2]),
        (lambda x: x**-3, np.array([1, -1, 2, 0]), [1, -1, 0, 0]),
        (lambda x: -8 >> x, np.array([1, 8, -1], "i1"), [-4, -1, -1]),
        (lambda x: x + 300, np.array([1], "u1"), [45]),
        (lambda x: x < 300, np.array([200], "u1"), [True]),
        (lambda x: 1 / wf.maximum(x, -x), np.array([0.0, -0.0]), [np.inf, np.inf]),
        (lambda x: 1 / wf.min(x), np.array([0.0, -0.0, 0.0]), -np.inf),
    ],
)
def test_it_follows_the_numerical_rules(function, x, expected):
    assert wf.reference(function)(x).tolist() == expected


@pytest.mark.parametrize(("p", "expected"), [(-1.0, 3), (2.0, 0), (math.nan, math.nan)])
def test_a_probability_that_arrives_with_the_call_is_clamped(p, expected):
    for evaluate in (wf.reference, wf.jit):
        result = evaluate(lambda x, p: wf.dropout(x, p, seed=0))(np.full(8, 3.0), p)
        assert_array_equal(result, np.full(8, expected))


def test_shapes_that_do_not_fit_are_an_error():
    with pytest.raises(wf.Error, match=r"add: .*broadcast"):
        wf.reference(wf.add)(np.ones(3), np.ones(4))
