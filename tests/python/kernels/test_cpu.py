"""What is peculiar to the CPU's kernels: edges, prefetches, threads and keys."""

import ctypes
import mmap
import re

import numpy as np
import pytest
import torch
import warpfuse as wf

import programs
from agreement import check
from contest import results_of
from cpu import float32_inputs, scaled_shape
from numerics import F32, assert_same, normal, whole
from workloads import WORKLOADS


def on_cpu(program, **schedule):
    return wf.jit(program, device="cpu", schedule=schedule)


def source_of(program, *arrays):
    (kernel,) = on_cpu(program).explain(*arrays).kernels
    return kernel.source


def beside_a_fence(values, side):
    """A copy that begins just after, or ends just before, a page that may not be touched."""
    inner = -(-values.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * mmap.PAGESIZE), np.uint8)
    for fence in (0, mmap.PAGESIZE + inner):
        address = ctypes.c_void_p(memory.ctypes.data + fence)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE + (inner - values.nbytes if side == "end" else 0)
    array = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    array[...] = values
    return array


FAMILIES = {
    "pointwise": lambda xp, x: xp.concat([x[:, 3:], -x[:, :3]], axis=1),
    "transpose": lambda xp, x: x.T + 1,
    "row": lambda xp, x: x - xp.sum(x, axis=1, keepdims=True),
    "column": lambda xp, x: x - xp.sum(x, axis=0),
    "general": lambda xp, x: x - xp.max(x, axis=1, keepdims=True),
    "matmul": lambda xp, x: x @ x.T,
}


@pytest.mark.parametrize("family", FAMILIES)
def test_whole_and_ragged_tiles_touch_only_their_own_memory(family):
    program = FAMILIES[family]
    function = on_cpu(lambda x: program(wf, x), family=family)
    for shape in [(128, 256), (127, 255), (129, 257), (100, 225)]:
        want = program(np, whole(*shape))
        for side in ("start", "end"):
            out = beside_a_fence(np.zeros(want.shape, F32), side)
            function(beside_a_fence(whole(*shape), side), out=out)
            assert_same(out, want, f"{shape} at the {side}")


def test_a_whole_tile_tests_no_lane():
    source = source_of(lambda x, y: x + y, whole(1001), whole(1001))
    whole_tile, ragged = re.split(r"\n    } else {\n", source)
    assert "v0 < n0" not in whole_tile
    assert "v0 < n0" in ragged


def prefetched(source):
    return set(re.findall(r"prefetch<\d>\(&(\w+)\[", source))


def test_what_streams_is_prefetched_and_what_rows_share_is_not():
    assert prefetched(source_of(programs.rms_norm, normal(9, 512), normal(512))) == {"in0", "out2"}


def test_the_gap_between_rows_is_not_prefetched():
    assert prefetched(source_of(lambda x: x + 1, whole(9, 4096)[:, :128])) == {"out1"}


@pytest.fixture
def threads():
    yield wf.set_cpu_threads
    wf.set_cpu_threads(0)


ONE_OF_EACH = {w.program.__name__: w for w in WORKLOADS if not w.flops}


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_workload_has_the_same_bits_on_any_count_of_threads(threads, name):
    workload, function = ONE_OF_EACH[name], on_cpu(getattr(programs, name))
    torch.manual_seed(0)
    inputs = float32_inputs(workload, scaled_shape(workload, megabytes=8))
    threads(1)
    first = results_of(function, workload, inputs)
    check(first, results_of(workload.program, workload, inputs))
    for count in (2, 7):
        threads(count)
        for got, want in zip(results_of(function, workload, inputs), first, strict=True):
            assert got.float().numpy().tobytes() == want.float().numpy().tobytes()


@pytest.mark.parametrize(("shape", "axis"), [((2**24,), 0), ((2**19, 32), 0), ((16, 2**20), 1)])
def test_a_long_sum_keeps_its_digits(shape, axis):
    """One after another, 2^24 tenths add up to 15% too much."""
    got = on_cpu(lambda x: wf.sum(x, axis=axis))(np.full(shape, 0.1, F32))
    assert np.allclose(got, shape[axis] * float(F32.type(0.1)), rtol=2e-5, atol=0)


def test_a_long_product_keeps_its_digits():
    """In one block, 2^22 tenths would come out 0.06% off."""
    tenths, ones = np.full((2**22, 2), 0.1, F32), np.ones((2**22, 3), F32)
    got = on_cpu(lambda a, b: a.T @ b)(tenths, ones)
    assert np.allclose(got, 2**22 * float(F32.type(0.1)), rtol=2e-5, atol=0)


@pytest.mark.parametrize(("depth", "pins"), [(8192, {}), (5003, {}), (100, {"split": 3})])
def test_a_product_of_few_tiles_is_split_along_its_depth(depth, pins):
    a, b, bias = whole(70, depth), whole(depth, 100, seed=1), whole(100)
    function = on_cpu(lambda a, b, bias: a @ b + bias, **pins)
    assert_same(function(a, b, bias), a @ b + bias)
    parts, _ = function.explain(a, b, bias).kernels
    assert parts.schedule["family"] == "matmul"


@pytest.mark.parametrize("dtype", [F32, np.dtype(np.int32)])
def test_the_factors_past_the_end_of_a_split_product_count_for_nothing(dtype):
    a, b = whole(2, 5, 101, dtype=dtype), whole(2, 101, 9, dtype=dtype, seed=1)

    def product(a, b):
        return (840 // a) @ (b + 1)

    assert_same(on_cpu(product, split=4)(a, b), product(a, b))


def test_the_work_of_a_chain_of_norms_grows_with_its_length_and_not_its_square():
    def chain(x):
        for _ in range(8):
            x = wf.layer_norm(wf.tanh(x), eps=1e-5)
        return x

    x = expected = normal(20, 96)
    for _ in range(8):
        centred = np.tanh(expected, dtype=float)
        centred -= centred.mean(axis=1, keepdims=True)
        expected = centred / np.sqrt(centred.var(axis=1, keepdims=True) + 1e-5)
    function = on_cpu(chain)
    np.testing.assert_allclose(function(x), expected, atol=1e-4)
    kernels = function.explain(x).kernels
    assert sum(kernel.region.count("tanh") for kernel in kernels) <= 16
    assert max(kernel.region.count("tanh") for kernel in kernels) <= 2


def test_one_kernel_serves_every_batch_and_any_wide_row():
    shapes = [(2, 512), (3, 768), (17, 1001), (4096, 4096), (20, 50257)]
    sources = {source_of(programs.softmax, np.empty(shape, F32)) for shape in shapes}
    assert len(sources) == 1


def test_wide_indices_reach_elements_past_2_to_the_31():
    a, b = whole(3, 1, dtype=np.int8), whole(1, 32768, dtype=np.int8)
    out = np.zeros((65537, 32768), np.int8)[::32768]  # the other rows get no memory
    function = on_cpu(lambda a, b: a + b)
    assert_same(function(a, b, out=out), a + b)
    assert "indices: int64" in function.explain(a, b, out=out).kernels[0].region


@pytest.mark.parametrize(
    "pin", [{"threads": 64}, {"resident": "shared"}, {"cluster": 2}, {"stages": 3}], ids=str
)
def test_a_gpus_key_is_refused_with_the_way_to_run_it(pin):
    with pytest.raises(wf.Error, match=f"{next(iter(pin))}=.* is for a GPU.*the device sim"):
        on_cpu(programs.softmax, **pin)(normal(4, 64))


def test_a_gpu_refuses_the_cpus_widest_vector():
    with pytest.raises(wf.Error, match="vector=32 is for the device cpu"):
        wf.jit(programs.softmax, device="sim", schedule={"vector": 32})(normal(4, 64))
