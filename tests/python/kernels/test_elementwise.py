"""Every elementwise op in every dtype, on edge values, against NumPy and Python's integers.

`wf.reference` is held to the same answers. The ops of one test are outputs of one kernel.
"""

import math
import operator

import numpy as np
import pytest
import warpfuse as wf

from numerics import (
    BF16,
    BOOL,
    DTYPES,
    F32,
    F64,
    FLOATS,
    INTEGERS,
    assert_close,
    assert_same,
    edge_values,
    round_to,
    step_at,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# The loosest bounds in CUDA's tables of maths functions, and for float64 a step for NumPy's own
# error. A narrow float is computed in float32, so only its last rounding can differ.
ULPS = {F32: 4, F64: 6}


def from_numpy(names):
    return {name: getattr(np, name) for name in names.split()}


def maximum(a, b):
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))  # +0 is above -0


PREDICATES = from_numpy("isnan isinf isfinite logical_not")
COMPARISONS = from_numpy(
    "equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor"
)
EXACT_UNARY = {
    **from_numpy("abs negative positive square reciprocal sqrt floor ceil round trunc"),
    "sign": np.sign,
    "relu": lambda x: maximum(x, np.zeros_like(x)),
}
EXACT_BINARY = {
    **from_numpy("add subtract multiply divide floor_divide remainder fmod"),
    "trunc_divide": lambda a, b: np.trunc(a / b),
    "maximum": maximum,
    "minimum": lambda a, b: -maximum(-a, -b),
}
ROUNDED_UNARY = {
    **from_numpy("exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan"),
    **from_numpy("sinh cosh tanh asinh acosh atanh"),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
}
ROUNDED_BINARY = from_numpy("pow atan2 hypot logaddexp")


def trunc_divide(a, b):
    return b and abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def power(a, b):
    return pow(a, b, 2**64) if b >= 0 else pow(a, b % 2) if abs(a) == 1 else 0


# On Python's integers. Results wrap afterwards.
INTEGER_UNARY = {
    **dict.fromkeys(["positive", "floor", "ceil", "round", "trunc"], int),
    "abs": abs,
    "negative": operator.neg,
    "bitwise_invert": operator.invert,
    "square": lambda x: x * x,
    "sign": lambda x: (x > 0) - (x < 0),
    "relu": lambda x: max(x, 0),
}
INTEGER_BINARY = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "pow": power,
    "floor_divide": lambda a, b: b and a // b,
    "remainder": lambda a, b: b and a % b,
    "trunc_divide": trunc_divide,
    "fmod": lambda a, b: b and a - b * trunc_divide(a, b),
    "maximum": max,
    "minimum": min,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_left_shift": lambda a, b: a << (b if 0 <= b < 64 else 64),
    "bitwise_right_shift": lambda a, b: a >> (b if 0 <= b < 64 else 64),
}
BOOL_BINARY = from_numpy("add multiply maximum minimum bitwise_and bitwise_or bitwise_xor")


def operands(dtype, arity):
    """Every combination of edge values."""
    return [axis.ravel() for axis in np.meshgrid(*[edge_values(dtype)] * arity)]


def results(runner, names, inputs, **options):
    """Yields (name, label, result) from the kernel and then from `wf.reference`."""

    def program(*values):
        return {name: getattr(wf, name)(*values) for name in names}

    for source, outputs in [
        (runner.name, runner.run(program, *inputs, **options)),
        ("reference", wf.reference(program)(*inputs)),
    ]:
        for name in names:
            yield name, f"{name} on {source}", outputs[name]


each_arity = pytest.mark.parametrize("arity", [1, 2], ids=["unary", "binary"])


@each_arity
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_exact_float_ops_round_once(runner, dtype, arity):
    ops, inputs = [EXACT_UNARY, EXACT_BINARY][arity - 1], operands(dtype, arity)
    computed = [x.astype(F64 if dtype == F64 else F32) for x in inputs]
    for name, label, got in results(runner, ops, inputs, math="precise"):
        assert_same(got, round_to(ops[name](*computed), dtype), label, inputs)


@each_arity
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_maths_functions_are_within_a_few_steps(runner, dtype, arity):
    ops, inputs = dict([ROUNDED_UNARY, ROUNDED_BINARY][arity - 1]), operands(dtype, arity)
    result = dtype if dtype in FLOATS else F32
    if dtype not in FLOATS and arity == 2:
        ops["divide"] = np.divide
        del ops["pow"]  # stays an integer
    exact = [x.astype(result).astype(F64) for x in inputs]
    for name, label, got in results(runner, ops, inputs, math="precise"):
        assert got.dtype == result, label
        slack = 0.0
        if name in ("sigmoid", "silu"):  # 0 once exp(-x) overflows, as in PyTorch
            slack = float(np.finfo(F64 if dtype == F64 else F32).smallest_normal)
        if name == "logaddexp":  # its last addition, of at most log 2, may cancel
            slack = step_at(np.log(2), F64 if dtype == F64 else F32)
        assert_close(got, ops[name](*exact), ULPS.get(result, 1), slack, label, inputs)


@each_arity
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_predicates_and_comparisons_are_exact(runner, dtype, arity):
    ops, inputs = [PREDICATES, COMPARISONS][arity - 1], operands(dtype, arity)
    wide = [x.astype(F64) if dtype in FLOATS else x for x in inputs]
    for name, label, got in results(runner, ops, inputs):
        assert_same(got, ops[name](*wide), label, inputs)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_signs_are_read_and_copied(runner, dtype):
    a, b = operands(dtype, 2)
    a, b = a[b == b], b[b == b]  # the sign of a NaN is not defined
    signbit, copied = runner.run(lambda a, b: (wf.signbit(b), wf.copysign(a, b)), a, b)
    assert_same(signbit, np.signbit(b.astype(F64)))
    assert_same(copied, round_to(np.copysign(a.astype(F64), b.astype(F64)), dtype))


@each_arity
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_ops_wrap_and_never_trap(runner, dtype, arity):
    ops, inputs = [INTEGER_UNARY, INTEGER_BINARY][arity - 1], operands(dtype, arity)
    for name, label, got in results(runner, ops, inputs):
        unbounded = map(ops[name], *(x.tolist() for x in inputs))
        want = np.array([value % 2**64 for value in unbounded], np.uint64).astype(dtype)
        assert_same(got, want, label, inputs)


def test_ops_on_bool_are_logical(runner):
    inputs = operands(BOOL, 2)
    for name, label, got in results(runner, BOOL_BINARY, inputs):
        assert_same(got, BOOL_BINARY[name](*inputs), label, inputs)
    assert_same(runner.run(lambda x: ~x, inputs[0]), ~inputs[0])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_where_and_clip_keep_their_operands(runner, dtype):
    a, b = operands(dtype, 2)
    pick = np.arange(a.size) % 3 == 0
    chosen, clipped = runner.run(
        lambda pick, a, b: (wf.where(pick, a, b), wf.clip(a, b, b[::-1])), pick, a, b
    )
    assert_same(chosen, np.where(pick, a, b))
    if dtype in FLOATS:
        x, low = a.astype(F64), b.astype(F64)
        assert_same(clipped, round_to(-maximum(-maximum(x, low), -low[::-1]), dtype))
    else:
        assert_same(clipped, np.minimum(np.maximum(a, b), b[::-1]))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.uint64])
def test_clip_does_not_wrap_its_bounds(runner, dtype):
    def program(x, high):
        return wf.clip(x, -200, high)

    x = np.array([0, 100, 127], dtype)
    assert_same(runner.run(program, x, 256), x)
    assert_same(wf.reference(program)(x, 256), x)


def test_the_four_divisions_differ_on_a_negative_constant_divisor(runner):
    names, x = ["floor_divide", "remainder", "trunc_divide", "fmod"], np.arange(16)
    got = runner.run(lambda x: [getattr(wf, name)(x, -2) for name in names], x)
    assert [result[1] for result in got] == [-1, -1, 0, 1]
    for name, result in zip(names, got, strict=True):
        assert result.tolist() == [INTEGER_BINARY[name](i, -2) for i in range(16)], name


@pytest.mark.parametrize("dtype", [F32, BF16], ids=str)
def test_fast_maths_stays_within_its_bounds(runner, dtype):
    a, b = operands(dtype, 2)
    x = np.concatenate([edge_values(dtype), np.linspace(-87, 88, 997).astype(dtype)])
    quotient = runner.run(lambda a, b: a / b, a, b)
    exp, rsqrt = runner.run(lambda x: (wf.exp(x), wf.rsqrt(x)), x)
    a, b, x = (value.astype(F64) for value in (a, b, x))
    # exp rounds x * log2(e) first, which costs more as x grows, and it flushes denormals.
    two, growing = (2, 2 + 1.2 * np.minimum(np.abs(x), 89)) if dtype == F32 else (1, 1)
    assert_close(quotient, a / b, two, label="divide", inputs=[a, b])
    assert_close(rsqrt, 1 / np.sqrt(x), two, label="rsqrt", inputs=[x])
    assert_close(exp, np.exp(x), growing, np.finfo(F32).smallest_normal, "exp", [x])


def test_precise_maths_uses_no_approximate_division(runner):
    x = np.linspace(0.1, 50, 4000, dtype=F32)
    fast, precise = (runner.jit(lambda x: x / x[::-1], math=m) for m in ("fast", "precise"))
    assert_same(precise(x), x / x[::-1])
    assert_close(fast(x), x / x[::-1], ulps=2)
    assert runner.on_cpu or "rcp.approx" in fast.plan.kernels[0].source
    assert "rcp.approx" not in precise.plan.kernels[0].source
