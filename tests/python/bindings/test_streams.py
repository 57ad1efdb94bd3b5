"""On a GPU, a call is in order with its framework's other work."""

import gc

import numpy as np
import pytest
import torch
import warpfuse as wf
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.gpu

# About 0.1 s: a kernel on the wrong stream would be long over.
DELAY_CYCLES = 200_000_000


def add_one():
    return wf.jit(lambda x: x + 1)


@pytest.mark.parametrize("use_out", [False, True], ids=["native", "python"])
def test_a_call_runs_on_torchs_current_stream(use_out):
    f, x = add_one(), torch.zeros(1024, device="cuda")
    keywords = {"out": torch.empty_like(x)} if use_out else {}
    f(x, **keywords)
    x.fill_(0)  # loading a kernel waits for the device, so it must not happen below
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        result = f(x.fill_(5), **keywords)
        assert_array_equal(result.cpu(), np.full(1024, 6))


def test_the_caching_allocator_honours_record_stream_on_an_output():
    f, x, side = add_one(), torch.zeros(1024, device="cuda"), torch.cuda.Stream()
    f(x)
    gc.collect()
    before = torch.cuda.memory_allocated()
    result = f(x)
    assert torch.cuda.memory_allocated() == before + result.nbytes
    with torch.cuda.stream(side):
        torch.cuda._sleep(DELAY_CYCLES)
    result.record_stream(side)
    address = result.data_ptr()
    del result
    assert f(x).data_ptr() != address
    side.synchronize()


@pytest.mark.parametrize("warm", [True, False], ids=["warm", "first call"])
def test_a_captured_call_replays_on_new_data(warm):
    f = wf.jit(lambda x, scale: (wf.softmax(x * scale), x - wf.sum(x, axis=0) * x.T[0, 0]))
    x = torch.zeros(64, 256, device="cuda")
    if warm:
        f(x, 2.0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        first, second = f(x, 2.0)
    for _ in range(2):
        x.copy_(torch.randint(-4, 4, x.shape))
        graph.replay()
        torch.testing.assert_close(first, torch.softmax(x * 2, -1))
        torch.testing.assert_close(second, x - x.sum(0) * x[0, 0])


def test_a_numpy_scalar_input_does_not_spoil_a_capture():
    graph = wf.Graph()
    graph.output(graph.input([None], wf.float32) * graph.scalar())
    program, x = graph.compile(), torch.zeros(1024, device="cuda")
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        result = program(x, np.array(2.0))
    x.fill_(3)
    captured.replay()
    assert_array_equal(result.cpu(), np.full(1024, 6))


def test_memory_must_be_where_the_device_is():
    x = torch.ones(4, device="cuda")
    with pytest.raises(wf.Error, match="in GPU memory"):
        wf.jit(wf.exp, device="sim")(x)
    with pytest.raises(wf.Error) as caught:
        wf.jit(wf.add)(x, x.cpu())
    assert caught.value.code == wf.ErrorCode.DEVICE


def test_outputs_go_to_the_arguments_gpu_and_not_the_current_one():
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    f, x = add_one(), torch.ones(4, device="cuda:1")
    for _ in range(2):
        torch.testing.assert_close(f(x), x + 1)


def test_a_call_runs_on_cupys_current_stream():
    cupy = pytest.importorskip("cupy")
    f, x = add_one(), cupy.zeros((32, 64), cupy.float32)[::-1, 1::2]
    f(x)
    x.fill(0)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(DELAY_CYCLES)
        x.fill(5)
        result = f(x)
        assert type(result) is cupy.ndarray
        assert_array_equal(result.get(), np.full((32, 32), 6))
        assert_array_equal(wf.reference(f)(x), result.get())


def test_a_call_waits_for_another_frameworks_stream():
    f, x = wf.jit(wf.add), torch.zeros(1024, device="cuda")
    ones = wf.to_device(np.ones(1024, np.float32), "cuda")
    out = f(ones, x.fill_(0))
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        assert_array_equal(f(ones, x.fill_(5), out=out).numpy(), np.full(1024, 6))


@pytest.mark.parametrize("report", ["poll", "synchronize", "call"])
def test_a_bad_index_is_reported_once_and_only_to_its_stream(report):
    f, device, side = wf.jit(wf.take), wf.Device("cuda"), torch.cuda.Stream()
    x = torch.ones(4, device="cuda")
    good, bad = torch.tensor([0, 1], device="cuda"), torch.tensor([0, 4], device="cuda")
    f(x, good)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        f(x, bad)
    side.synchronize()
    f(x, good)
    device.synchronize()
    reports = {"poll": device.poll, "synchronize": device.synchronize, "call": lambda _: f(x, good)}
    with torch.cuda.stream(side), pytest.raises(wf.OutOfRangeError, match="take: index 4"):
        reports[report](side.cuda_stream)
    device.synchronize(side.cuda_stream)


def test_a_replay_sees_the_new_position_and_offset():
    @wf.jit
    def step(cache, pos):
        cache[pos] = wf.uniform(cache.shape[1], seed=7, offset=pos)
        pos[...] = pos + 1

    cache, pos = torch.zeros(4, 64, device="cuda"), torch.tensor(0, device="cuda")
    step(cache, pos)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(cache, pos)
    for _ in range(3):
        graph.replay()
    row = wf.reference(lambda offset: wf.uniform(64, seed=7, offset=offset))
    assert_array_equal(cache.cpu(), [row(offset) for offset in range(4)])
