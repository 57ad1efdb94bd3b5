"""The functions, operators, builder and reports that users see."""

import functools
import inspect
import operator
import pickle
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import torch
import warpfuse as wf
from numpy.testing import assert_array_equal
from warpfuse import _capi

OPS = {_capi.wf_op_name(i): _capi.wf_op_get_kind(i) for i in range(_capi.wf_op_count())}
INDEXING = {"slice", "select", "update"}
SHORTHANDS = {"full_like", "ones", "ones_like", "split", "zeros", "zeros_like"}
SHORTHANDS |= {"cumsum", "embedding", "index_select", "matrix_transpose", "stack"}
OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le gt ge eq ne"
X = np.arange(24, dtype=np.int32).reshape(2, 3, 4)

# For the tests that make many kernels, as the simulator compiles none.
on_sim = functools.partial(wf.jit, device="sim")


def test_every_op_in_the_table_has_a_documented_function():
    exported = {name for name in wf.__all__ if inspect.isfunction(getattr(wf, name))}
    others = {"cpu_threads", "devices", "jit", "reference", "set_cpu_threads", "stats", "to_device"}
    assert exported - others - SHORTHANDS == OPS.keys() - INDEXING
    assert all(getattr(wf, name).__doc__ for name in exported)


def test_each_elementwise_function_applies_the_op_of_its_name():
    x = wf.Graph().input([4], wf.int32)
    arities = {_capi.WF_OP_UNARY: 1, _capi.WF_OP_BINARY: 2}
    for name, kind in OPS.items():
        if kind in arities:
            assert getattr(wf, name)(*[x] * arities[kind])._op == name


@pytest.mark.parametrize("name", OPERATORS.split())
def test_operators_agree_with_numpy_on_either_side(name):
    op = getattr(operator, name)
    a, b = np.array([1, 2, 4, 8], np.int32), np.array([4, 2, 1, 2], np.int32)

    def forms(a, b):
        return op(a, b), op(a, 2), op(3, b), op(np.int32(3), b)

    for got, expected in zip(on_sim(forms, math="precise")(a, b), forms(a, b), strict=True):
        assert_array_equal(got, expected)


@pytest.mark.parametrize("scalar", [np.float32, np.float64, ml_dtypes.bfloat16])
def test_a_numpy_scalar_on_the_left_is_a_number(scalar):
    x = X.astype("f4")
    product, below = wf.jit(lambda x: (scalar(2) * x, scalar(2) < x))(x)
    assert_array_equal(product, 2 * x, strict=True)
    assert_array_equal(below, x > 2, strict=True)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[1],
        lambda x: x[-1, ::-1],
        lambda x: x[..., 1::2],
        lambda x: x[:, None, 2:0:-1, ..., None],
        lambda x: x[0, np.int64(1), 2],
        lambda x: x[None, ..., -100:100:3],
        lambda x: x[:, 5:],
        lambda x: x[()],
        lambda x: x.T,
        lambda x: x[0] * x.ndim + x.size + len(x),
        lambda x: sum(x),
        lambda x: abs(-x) + (+x) - ~x,
        lambda x: divmod(x, 5)[1],
    ],
)
def test_indexing_and_attributes_agree_with_numpy(view):
    for evaluate in (on_sim, wf.reference):
        assert_array_equal(evaluate(view)(X), np.asarray(view(X)), strict=True)


@pytest.mark.parametrize(
    ("ours", "numpys"),
    [
        (lambda x: x.mT, lambda x: x.swapaxes(1, 2)),
        (lambda x: wf.reshape(x, (-1, x.shape[0])), lambda x: x.reshape(-1, 2)),
        (lambda x: wf.broadcast_to(x[:, :1], x.shape), lambda x: x[:, [0, 0, 0]]),
        (lambda x: wf.squeeze(wf.expand_dims(x, axis=(0, -1)), axis=0), lambda x: x[..., None]),
        (lambda x: wf.permute_dims(x, (1, 2, 0)), lambda x: x.transpose(1, 2, 0)),
        (lambda x: wf.concat([x, x[:, :1]], axis=1), lambda x: x[:, [0, 1, 2, 0]]),
        (lambda x: wf.concat((x, x), axis=None), lambda x: np.tile(x.ravel(), 2)),
        (lambda x: wf.stack([x, -x], axis=-1), lambda x: np.stack([x, -x], axis=-1)),
        (lambda x: wf.stack((x[0], x[1], x[0])), lambda x: x[[0, 1, 0]]),
        (
            lambda x: wf.where(x > 3, x, -wf.inf)[wf.newaxis],
            lambda x: np.where(x > 3, x.astype("f4"), -np.inf)[None],
        ),
        (lambda x: wf.clip(x, max=7), lambda x: x.clip(None, 7)),
        (lambda x: wf.clip(x, min=3, max=x[0]), lambda x: np.minimum(np.maximum(x, 3), x[0])),
        (lambda x: wf.sum(x * 9, dtype=wf.int8), lambda x: (x * 9).sum(dtype=np.int8)),
        (lambda x: wf.max(x, axis=(0, 2), keepdims=True), lambda x: x.max((0, 2), keepdims=True)),
        (lambda x: wf.prod(x, axis=0), lambda x: x.prod(0)),
        (lambda x: wf.var(x, axis=0, correction=1), lambda x: x.var(0, ddof=1, dtype="f4")),
        (lambda x: wf.bitcast(-x, torch.uint32), lambda x: (-x).view("u4")),
    ],
)
def test_functions_pass_their_arguments_on(ours, numpys):
    for evaluate in (on_sim(math="precise"), wf.reference):
        assert_array_equal(evaluate(ours)(X), np.asarray(numpys(X)), strict=True)


def test_another_librarys_name_gets_ours():
    with pytest.raises(AttributeError, match=r"no attribute 'cat'; write warpfuse\.concat"):
        _ = wf.cat
    with pytest.raises(wf.Error, match=r"'static_argnums'.* static=\(\)"):
        wf.jit(wf.exp, static_argnums=0)


@pytest.mark.parametrize(("name", "ours"), [("bool_", "bool"), ("float", "float32")])
def test_another_librarys_dtype_gets_ours(name, ours):
    with pytest.raises(AttributeError, match=rf"write warpfuse\.{ours}$"):
        getattr(wf, name)


@pytest.mark.parametrize(
    ("stacked", "message"),
    [
        (lambda x: wf.stack([x, x[0]]), r"stack: .* ranks \[3, 2\]"),
        (lambda x: wf.stack([x, x], axis=4), "stack: axis 4 .* use -4 to 3"),
        (lambda x: wf.stack([x, x], axis=None), "stack: expected an integer"),
    ],
)
def test_a_bad_stack_is_an_error_in_its_own_name(stacked, message):
    with pytest.raises(wf.Error, match=message):
        wf.reference(stacked)(X)


def test_each_frameworks_dtypes_stand_for_ours():
    x = wf.Graph().input([], wf.float32)
    for theirs in [torch.bfloat16, ml_dtypes.bfloat16, np.dtype(ml_dtypes.bfloat16)]:
        assert x.astype(theirs).dtype is wf.bfloat16
        assert wf.bfloat16 == theirs
        assert wf.float16 != theirs
    assert pickle.loads(pickle.dumps(wf.float8_e5m2)) is wf.float8_e5m2


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_a_graph_compiles_to_a_program(convert):
    graph = wf.Graph()
    x, scale = graph.input((None, 4), wf.int32, name="x"), graph.scalar(wf.int64)
    graph.output(wf.where(graph.scalar(wf.bool), x * scale, graph.constant(-1)))
    one = graph.compile()
    graph.output(wf.sum(x, axis=1))
    two = graph.compile()

    assert x.shape[1] == 4
    for factor, keep in [(2, True), (3, True), (3, False)]:
        expected = np.where(keep, X[0] * factor, -1)
        assert_array_equal(one(convert(X[0]), factor, keep), expected)
        assert_array_equal(two(convert(X[0]), factor, keep)[1], X[0].sum(1))
    assert_array_equal(one(convert(X[0]), convert(np.array(5)), True), X[0] * 5)
    assert one.explain(X[0], 1, True).kernels[0].family == "pointwise"


def test_explain_describes_the_kernel_and_runs_nothing():
    x = np.empty((64, 1024), np.float32)
    launches = wf.stats().launches
    plan = wf.jit(wf.softmax).explain(x, target="sm_90a")
    (kernel,) = plan.kernels
    assert (kernel.family, kernel.bytes, plan.scratch_bytes) == ("row", 2 * x.nbytes, 0)
    assert all(kernel.name in text for text in (str(plan), kernel.source, kernel.ptx))
    assert ".target sm_90a" in kernel.ptx
    assert kernel.threads == np.prod(kernel.schedule["threads"])
    assert (kernel.spill_bytes, kernel.registers > 0, kernel.blocks > 0) == (0, True, True)
    assert kernel.reason == ""
    assert all([kernel.region, kernel.ir, *kernel.ir.values()])
    assert wf.stats().launches == launches


def test_a_kernels_schedule_can_be_passed_back():
    x = np.empty((64, 1024), np.float32)
    pins = {"vector": 4, 0: {"vector": 2, "threads": (64, 1, 1)}}
    (kernel,) = on_sim(wf.softmax, schedule=pins).explain(x).kernels
    assert (kernel.schedule["vector"], kernel.threads) == (2, 64)
    (again,) = on_sim(wf.softmax, schedule=kernel.schedule).explain(x).kernels
    assert again.source == kernel.source


def test_devices_are_listed_from_the_fastest():
    names = [device.name for device in wf.devices()]
    assert names == [*(f"cuda:{i}" for i in range(len(names) - 2)), "cpu", "sim"]


@pytest.mark.parametrize(
    ("convert", "named", "expected"),
    [
        (np.asarray, None, "cpu"),
        (torch.from_numpy, None, "cpu"),
        (np.asarray, torch.device("cpu"), "cpu"),
        (np.asarray, torch.device("cpu", 0), "cpu"),
        (np.asarray, "sim", "sim"),
        (lambda x: wf.to_device(x, "cpu"), None, "cpu"),
        (lambda x: wf.to_device(x, "sim"), None, "sim"),
        (lambda x: wf.to_device(x, "sim"), "cpu", "cpu"),
    ],
)
def test_a_call_runs_where_it_is_explained(convert, named, expected):
    f, x = wf.jit(wf.negative, device=named), convert(X)
    assert str(f.explain(x)).startswith(f"1 kernel for {wf.Device(expected).target}")
    result = f(x)
    assert_array_equal(result, -X)
    assert not isinstance(result, wf.Array) or result.device.name == expected
    # Only a device with a GPU's kernels takes a GPU's pins.
    pinned = wf.jit(wf.negative, device=named, schedule={"threads": 64})
    if expected == "sim":
        assert_array_equal(pinned(x), -X)
    else:
        with pytest.raises(wf.Error, match="threads"):
            pinned(x)


def test_math_is_an_option_by_either_spelling():
    def source(**settings):
        return wf.jit(wf.exp, **settings).explain(X).kernels[0].source

    assert source(math="precise") == source(options={"math": "precise"}) != source()


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


def test_no_framework_is_imported():
    script = (
        "import sys, numpy, warpfuse; warpfuse.jit(warpfuse.exp)(numpy.ones(3));"
        "print(sorted({'torch', 'jax', 'cupy', 'scipy'} & sys.modules.keys()))"
    )
    assert python("-c", script).stdout == "[]\n"


def test_info_lists_what_it_found():
    lines = python("-m", "warpfuse", "info").stdout.splitlines()
    assert lines[0].split() == ["warpfuse", wf.__version__]
    assert {"driver", "NVRTC", "cpu", "sim"} <= {line.split()[0] for line in lines}


def test_info_says_how_to_get_nvrtc(monkeypatch, tmp_path):
    monkeypatch.setenv("WARPFUSE_NVRTC", str(tmp_path))
    assert "pip install 'warpfuse[cuda]'" in python("-m", "warpfuse", "info").stdout
