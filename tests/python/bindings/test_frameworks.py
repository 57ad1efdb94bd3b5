"""Each framework's arrays go in without a copy, and come out as that framework's own."""

import gc
import os
import re
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import ml_dtypes
import numpy as np
import pytest
import torch
import warpfuse as wf
from numpy.testing import assert_allclose, assert_array_equal
from torch.autograd import forward_ad
from warpfuse import _dispatch

from python_calls import python_calls_in

# JAX would otherwise take most of the GPU's memory from the other tests.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

DTYPES = [getattr(wf, name) for name in wf.__all__ if isinstance(getattr(wf, name), wf.DType)]
X = np.arange(12, dtype=np.float32).reshape(3, 4)

double = wf.jit(lambda x: x + x)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def place(request):
    return request.param


@pytest.fixture
def device(place):
    return wf.Device(place)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_numpy_arrays_of_every_dtype_go_through(dtype):
    x = X.astype(dtype.numpy)
    result = wf.jit(lambda x: x.T, device="sim")(x)
    assert (type(result), result.dtype) == (np.ndarray, x.dtype)
    assert result.tobytes() == x.T.tobytes()


@pytest.mark.parametrize(
    "x", [X[::-1, ::-2], X.T, X[1, 2, ...], X[:0], np.broadcast_to(X[0], (5, 4))]
)
def test_numpy_views_are_read_where_they_lie(x):
    assert_array_equal(double(x), np.asarray(x + x), strict=True)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_torch_tensors_of_every_dtype_go_through(dtype, place):
    x = torch.from_numpy(X).to(getattr(torch, dtype.name))
    f = wf.jit(lambda x: x.T, device="sim" if place == "cpu" else None)
    expected = X.astype(dtype.numpy).T.tobytes()
    for _ in range(2):
        result = f(x.to(place))
        assert (type(result), result.dtype, result.device.type) == (torch.Tensor, x.dtype, place)
        assert result.cpu().view(torch.uint8).numpy().tobytes() == expected
    assert wf.reference(f)(x.to(place)).tobytes() == expected


def test_a_warm_call_runs_no_python(place):
    f = wf.jit(lambda x, w, s, mode, *, shift: (x * w * s, x + shift))
    x = torch.ones(3, 4, device=place)
    w = torch.nn.Parameter(torch.ones(4, device=place))
    with torch.no_grad():
        assert python_calls_in(f, x, w, 2.0, "mode", shift=1)
        assert python_calls_in(f, x + 1, w, 3.0, "mode", shift=2) == []


def test_a_number_stays_warm_where_a_constant_was_once_passed():
    f, x = wf.jit(lambda x, s: x if s is None else x * s), torch.ones(3)
    f(x, None)
    f(x, 2.0)
    assert python_calls_in(f, x, 3.0) == python_calls_in(f, x, None) == []


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # from within make_dual
def test_a_tangent_is_never_dropped():
    x = torch.ones(3)
    double(x)
    with forward_ad.dual_level():
        torch.testing.assert_close(double(x), x + x)
        with pytest.raises(wf.Error, match="has a tangent"):
            double(forward_ad.make_dual(x, x))


def test_a_warm_call_reads_new_strides_and_offsets(place):
    base = torch.arange(40.0, device=place)
    for x in [base[:16].view(4, 4), base[1:17].view(4, 4).T, base[3:7].expand(4, 4)]:
        torch.testing.assert_close(double(x), x + x)


def test_a_warm_call_still_looks_at_gradients_and_signs(place):
    x = torch.arange(4.0, device=place)
    double(x)
    for _ in range(2):
        torch.testing.assert_close(double(torch._neg_view(x)), -2 * x)
    x.requires_grad_()
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            torch.testing.assert_close(double(x), x + x)
    with pytest.raises(wf.Error, match="does not track gradients"):
        double(x)


def test_the_warm_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(_dispatch, "WARM_LIMIT", 3)
    f = wf.jit(wf.negative)
    for size in [*range(1, 6)] * 2:
        torch.testing.assert_close(f(torch.ones(size)), -torch.ones(size))
    assert len(f._warm) == 3


def test_calls_with_more_arguments_or_outputs_than_the_native_path_holds_work():
    many_in = wf.jit(lambda *xs: sum(xs), device="sim")
    many_out = wf.jit(lambda x: [x + i for i in range(70)], device="sim")
    x = torch.ones(2)
    for _ in range(2):
        assert_array_equal(many_in(*[x] * 70), x * 70)
        assert_array_equal(many_out(x)[69], x + 69)


def test_a_call_keeps_no_tensor_alive(place):
    f = wf.jit(wf.negative)
    for _ in range(2):
        x = torch.ones(4, device=place)
        watches = weakref.ref(x), weakref.ref(f(x))
        del x
        assert [watch() for watch in watches] == [None, None]


def test_a_subclass_with_memory_of_its_own_is_read():
    class Tagged(torch.Tensor):
        pass

    assert_array_equal(double(torch.from_numpy(X).as_subclass(Tagged)), X + X)


def test_outputs_are_ordinary_tensors(place):
    for _ in range(2):
        result = double(torch.ones(2, 3, device=place))
        assert result.is_contiguous()
        assert result.resize_(1000)[:6].tolist() == [2] * 6


def test_autograd_notices_that_out_was_written():
    saved = torch.ones(3)
    loss = (torch.ones(3, requires_grad=True) * saved).sum()
    double(torch.ones(3), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_results_are_of_the_first_arrays_kind():
    add = wf.jit(lambda s, a, b: a + b + s)
    for a, b in [(X, torch.from_numpy(X)), (torch.from_numpy(X), X)] * 2:
        assert type(add(1, a, b)) is type(a)
        assert_array_equal(add(1, a, b), X + X + 1)


class Producer:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **kwargs):
        return self.array.__dlpack__(**kwargs)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


@pytest.mark.parametrize("kind", [Producer, OldProducer])
def test_any_dlpack_producer_is_an_input(kind, place):
    result = double(kind(torch.from_numpy(X).to(place)[1:, 1::2]))
    assert type(result) is (np.ndarray if place == "cpu" else wf.Array)
    assert_array_equal(torch.from_dlpack(result).cpu(), 2 * X[1:, 1::2])


@pytest.mark.parametrize("x", [X.T, X[:0], X[0, 1, ...], X.astype(ml_dtypes.bfloat16)])
def test_an_array_goes_to_a_device_and_back(x, device):
    result = double(wf.to_device(x, device))
    assert (result.shape, result.dtype, result.device) == (x.shape, x.dtype, device)
    assert result.numpy().tobytes() == (x + x).tobytes()


def test_numpy_converts_an_array_by_copying_it(device):
    array = wf.to_device(X, device)
    assert_array_equal(np.asarray(array), X, strict=True)
    assert_array_equal(wf.to_device(array, "sim").numpy(), X, strict=True)
    with pytest.raises(ValueError, match="gets a copy"):
        array.__array__(copy=False)


@pytest.mark.parametrize("kind", [Producer, OldProducer])
def test_an_exported_array_shares_its_memory_and_outlives_its_owner(kind, device):
    array = wf.to_device(X, device)
    array.__dlpack__()  # never consumed
    tensor = torch.from_dlpack(kind(array))
    tensor += 1
    assert_array_equal(array.numpy(), X + 1)
    memory = weakref.ref(array._buffer)
    del array
    assert_array_equal(tensor.cpu(), X + 1)
    del tensor
    gc.collect()
    assert memory() is None


@pytest.fixture
def to_jax(place):
    jax = pytest.importorskip("jax")
    try:
        where = jax.devices(place)[0]
    except RuntimeError as error:
        pytest.skip(f"JAX has no {place} backend: {error}")
    return lambda x: jax.device_put(x, where)


@pytest.mark.parametrize("dtype", [np.float32, np.bool_, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_jax_arrays_go_through(to_jax, dtype):
    x = to_jax(X.astype(dtype))
    result = wf.jit(lambda x: x.T)(x)
    assert (type(result), result.dtype, result.devices()) == (type(x), x.dtype, x.devices())
    assert np.asarray(result).tobytes() == X.astype(dtype).T.tobytes()


def test_jax_results_share_no_buffer(to_jax):
    f = wf.jit(lambda x: (wf.sum(x), wf.max(x), wf.sum(x > 0)))
    results = [f(to_jax(X) * scale) for scale in (1, 2)]
    assert [[x.item() for x in result] for result in results] == [[66, 11, 11], [132, 22, 11]]
    assert sys.modules["jax"].numpy.zeros((), "float32") == 0


@pytest.mark.parametrize("dtype", [np.float64, ml_dtypes.bfloat16])
def test_large_jax_results_are_ordinary_arrays(to_jax, dtype):
    jax, f = sys.modules["jax"], wf.jit(lambda x: wf.broadcast_to(x, (2**16, 3, 4)).astype(dtype))
    x = to_jax(X)
    first, second = f(x), f(x + 1)
    gc.collect()
    assert (type(first), first.dtype, first.devices()) == (type(x), dtype, x.devices())
    assert (np.asarray(first) == X).all()
    with jax.enable_x64(True):
        assert (np.asarray(jax.jit(lambda x: x - 1, donate_argnums=0)(second)) == X).all()


def test_jax_arrays_are_never_written_or_traced_through(to_jax):
    with pytest.raises(wf.Error, match="read-only"):
        double(to_jax(X), out=to_jax(X))
    with pytest.raises(wf.Error, match=r"outside jax\.jit"):
        sys.modules["jax"].jit(lambda x: double(x))(to_jax(X))


def test_threads_share_one_trace_and_one_compile(place):
    traces = []

    @wf.jit
    def f(x, y):
        traces.append(None)
        return wf.sin(x) + wf.cos(y) * 0.8125

    start, compiles = Barrier(32), wf.stats().compiles

    def work(number):
        x = torch.full((256,), float(number), device=place)
        start.wait()
        return [f(x, x).cpu() for _ in range(4)]

    with ThreadPoolExecutor(32) as pool:
        for number, results in enumerate(pool.map(work, range(32))):
            assert_allclose(np.stack(results), np.sin(number) + np.cos(number) * 0.8125, atol=1e-6)
    assert (len(traces), wf.stats().compiles) == (1, compiles + 1)


def test_one_threads_trace_does_not_capture_anothers_calls():
    with ThreadPoolExecutor(1) as pool:
        f = wf.jit(lambda x: x + float(pool.submit(double, X).result()[0, 1]))
        assert_array_equal(f(X), X + 2)


def flags_of_the_mapping_at(address):
    mappings = Path("/proc/self/smaps").read_text()
    for start, end, flags in re.findall(r"(?ms)^(\w+)-(\w+) .*?^VmFlags:(.*?)$", mappings):
        if int(start, 16) <= address < int(end, 16):
            return flags.split()


@pytest.mark.skipif(not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="has none")
def test_a_large_host_tensor_asks_for_huge_pages_on_cold_and_warm_calls():
    negate, x = wf.jit(lambda x: -x), torch.ones(9 << 20)
    for result in [negate(x), negate(x)]:
        assert torch.equal(result, -x)
        assert "hg" in flags_of_the_mapping_at(result[len(x) // 2 :].data_ptr())
        result.resize_(10 << 20)
