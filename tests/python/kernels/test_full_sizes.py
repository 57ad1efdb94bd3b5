"""Sizes at which fusion compilers are known to break.

A GPU or a CPU runs each as it is. Where that is too much for the simulator, it runs a smaller call
under the schedules that the full one gets.
"""

import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import warpfuse as wf

from layouts import lay_out
from numerics import (
    BF16,
    F16,
    F32,
    F64,
    I32,
    assert_rounded_once,
    assert_same,
    normal,
    rms_norm,
    softmax,
    whole,
)

I8 = np.dtype(np.int8)
MOST_BLOCKS = 2**31 - 1


def plan_for(program, *arrays):
    return wf.jit(program).explain(*arrays, target="sm_90a")


def scheduled_as(runner, program, *arrays):
    """The program, with the schedules that a call on these arrays gets."""
    if runner.is_fast:
        return runner.jit(program)
    schedules = [kernel.schedule for kernel in plan_for(program, *arrays).kernels]
    for schedule in schedules:
        schedule.pop("launch", None)  # the runner also compiles for sm_80
    return runner.jit(program, schedule=dict(enumerate(schedules)))


def test_a_broadcast_axis_that_is_merged_and_turned_makes_no_misaligned_vector(runner):
    def program(xp, x):
        y = xp.reshape(xp.broadcast_to(x[:, None], (10240, 3, 2)), (10240, 2, 3))
        return xp.reshape(xp.permute_dims(y, (1, 0, 2)), (20480, 3))

    x = lay_out(normal(10240, 2))
    assert_same(runner.run(lambda x: program(wf, x), x), program(np, x))


def test_a_transposed_input_is_copied_once_beside_its_broadcast_product(runner):
    def program(a, b):
        return a[:, None] * b, a[:, None]

    def arguments(heads, length):
        a, b = normal(1, 128, length), normal(1, length, heads, 128)
        return lay_out(a).transpose(0, 2, 1), lay_out(b).transpose(0, 2, 1, 3)

    a, b = arguments(32, 1024)
    assert (a.strides[1:], b.strides[1:]) == ((4, 4 * 1024), (4 * 128, 4 * 4096, 4))
    function = scheduled_as(runner, program, a, b)
    a, b = (a, b) if runner.is_fast else arguments(3, 128)
    for got, want in zip(function(a, b), program(a, b), strict=True):
        assert_same(got, want)


def test_a_long_array_may_move_one_element_between_calls(runner):
    function, x = runner.jit(lambda x: wf.sin(x) + wf.cos(x)), normal(262208)
    for layout in ("dense", "misaligned"):
        got = function(lay_out(x, layout))
        assert_rounded_once(got, np.sin(x.astype(F64)) + np.cos(x.astype(F64)), layout)


@pytest.mark.parametrize("pins", [{}, {"vector": 1}, {"vector": 2}, {"vector": 4}], ids=str)
def test_a_slice_that_starts_one_element_in_is_never_loaded_as_vectors(runner, pins):
    x = lay_out(normal(1025))
    assert_same(runner.run(lambda x: x[1:] + 1, x, schedule=pins), x[1:] + 1)


@pytest.mark.gpu_schedule
@pytest.mark.parametrize("load", ["plain", "cp_async", "bulk", "tma"])
def test_a_slice_that_starts_one_element_in_is_right_or_refused_under_each_load(runner, load):
    x = lay_out(normal(1025))
    function = runner.jit(lambda x: x[1:] + 1, schedule={"load": load, "buffering": "pipelined"})
    if load in ("bulk", "tma"):
        with pytest.raises(wf.Error, match="multiples of 16 bytes"):
            function(x)
    else:
        assert_same(function(x), x[1:] + 1)


@pytest.mark.gpu_schedule
@pytest.mark.parametrize("stages", [2, 4])
def test_a_specialized_norm_ends_on_either_side_of_a_full_card(runner, stages):
    card = torch.cuda.get_device_properties().multi_processor_count if runner.on_gpu else 3
    schedule = {"buffering": "warp_specialized", "stages": stages, "blocks": card}
    function = runner.jit(wf.rms_norm, schedule=schedule)
    for rows in (1, card - 1, card + 1, 2 * card + 1):
        x = normal(rows, 4096, dtype=BF16)
        assert_rounded_once(function(x), rms_norm(x.astype(F64)))


def test_a_last_lone_row_is_all_that_its_block_adds_to_a_column_sum(runner):
    def program(x):
        y = 2 * x.astype(wf.float32) + 0.25
        return wf.max(y, axis=1), wf.sum(y, axis=0)

    x = whole(40961, 129, dtype=BF16)
    function = scheduled_as(runner, program, x)
    x = x if runner.is_fast else x[:257]
    y = 2 * x.astype(F32) + 0.25
    top, total = function(x)
    assert_same(top, y.max(1))
    assert_same(total, y.sum(0))


def test_small_inputs_get_wide_indices_for_a_huge_result():
    a, b = np.empty((65537, 1), I8), np.empty((1, 32768), I8)
    (kernel,) = plan_for(lambda a, b: a + b, a, b).kernels
    assert "indices: int64" in kernel.region
    assert kernel.registers > 0


def test_wide_indices_reach_elements_past_2_to_the_31():
    a, b = whole(3, 1, dtype=I8), whole(1, 32768, dtype=I8)
    (full,) = plan_for(lambda a, b: a + b, np.empty((65537, 1), I8), b).kernels
    function = wf.jit(lambda a, b: a + b, device="sim", schedule=full.schedule)
    out = np.zeros((65537, 32768), I8)[::32768]  # the other rows get no memory
    assert_same(function(a, b, out=out), a + b)


@pytest.mark.gpu
def test_a_result_of_more_than_2_to_the_31_elements_is_written_to_its_end():
    a = (torch.arange(65537, device="cuda") % 61).to(torch.int8)[:, None]
    b = (torch.arange(32768, device="cuda") % 59).to(torch.int8)[None]
    assert torch.equal(wf.jit(lambda a, b: a + b)(a, b), a + b)


def mirrored(shape):
    return pytest.mark.parametrize("shape", [shape, shape[::-1]], ids=str)


@pytest.mark.gpu_schedule
@mirrored((64, 4194368))
def test_a_long_transpose_has_more_squares_than_a_second_grid_axis_holds(runner, shape):
    full = np.empty(shape, F16)
    (kernel,) = plan_for(lambda x: x.T, full).kernels
    assert kernel.family == "transpose"
    assert 2**16 < kernel.blocks <= MOST_BLOCKS
    assert "blockIdx.y" not in kernel.source
    assert "blockIdx.z" not in kernel.source

    function = scheduled_as(runner, lambda x: x.T, full)
    x = lay_out(normal(*(min(size, 576) for size in shape), dtype=F16))
    assert_same(function(x), x.T)
    assert function.explain(x, target="sm_90a").kernels[0].source == kernel.source


@pytest.mark.gpu
@mirrored((64, 4194368))
def test_a_long_transpose_is_written_to_its_end(shape):
    x = torch.randn(shape, dtype=torch.float16, device="cuda")
    got = wf.jit(lambda x: x.T)(x)
    assert got.is_contiguous()
    assert torch.equal(got, x.T)


def sides_of_changes(schedule_at, widths):
    """The neighbours among `widths` whose schedules differ. It halves until both ends agree, but
    goes on while they are far apart, since a schedule may come back."""
    low, middle, high = widths[0], len(widths) // 2, widths[-1]
    if len(widths) == 2:
        return [] if schedule_at(low) == schedule_at(high) else [low, high]
    if high - low < low // 16 and schedule_at(low) == schedule_at(high):
        return []
    halves = widths[: middle + 1], widths[middle:]
    return [width for half in halves for width in sides_of_changes(schedule_at, half)]


@pytest.mark.gpu_schedule
@pytest.mark.parametrize(("first", "step"), [(4, 4), (2, 4), (1, 2)], ids=["by4", "by2", "odd"])
def test_softmax_runs_on_both_sides_of_every_change_of_schedule(runner, first, step):
    def program(x):
        return wf.softmax(x, axis=-1)

    function = wf.jit(program)

    @functools.cache
    def schedule_at(width):
        return function.explain(np.empty((16, width), F32), target="sm_90a").kernels[0].schedule

    widths = sorted(set(sides_of_changes(schedule_at, range(first, 40000, step))))
    assert schedule_at(widths[-1])["cluster"] > 1
    if not runner.is_fast:  # every width has been lowered, and the simulator takes the narrow ones
        widths, runner.compile_for = [width for width in widths if width < 2000], ()
    for width in widths:
        x = lay_out(normal(16 if runner.is_fast or width < 256 else 2, width))
        got = scheduled_as(runner, program, np.empty((16, width), F32))(x)
        assert_rounded_once(got, softmax(x), f"width {width}")


def test_every_block_of_a_large_launch_sees_the_old_value_of_a_counter(runner):
    def count(c, x):
        c[...] = c + 1
        return x * c

    c, x = lay_out(np.array(2, F32)), lay_out(whole(4194304))
    function = scheduled_as(runner, count, c, x)
    x = x if runner.is_fast else x[:16384]
    assert np.array_equal(function(c, x), 3 * x)
    assert c == 3
    assert max(kernel.blocks for kernel in function.plan.kernels) > 1


def test_a_column_sum_is_launched_anew_for_each_width(runner):
    def program(x):
        return wf.sum(x, axis=0)

    function = scheduled_as(runner, program, np.empty((1024, 1024), F32))
    for i in [*range(10)] * 2:
        x = whole(1024 if runner.is_fast else 16, 1024 + 8 * i)
        assert_same(function(x), x.sum(0), f"width {x.shape[1]}")


def total(x):
    return wf.sum(x)


def total_through_scratch(x):
    rows = wf.reshape(x, (-1, 64))
    return wf.sum(wf.sum(rows, axis=0)[:32] + wf.sum(rows, axis=0)[32:])


@pytest.mark.gpu
@pytest.mark.parametrize("program", [total, total_through_scratch])
def test_two_streams_share_no_scratch(program):
    function, streams = wf.jit(program), [torch.cuda.Stream(), torch.cuda.Stream()]
    inputs = [torch.full((2**24,), fill, dtype=torch.int32, device="cuda") for fill in (1, 2)]
    torch.cuda.synchronize()
    totals = []
    for stream, x in [*zip(streams, inputs, strict=True)] * 100:
        with torch.cuda.stream(stream):
            totals.append(function(x))
    torch.cuda.synchronize()
    assert torch.stack(totals).tolist() == [2**24, 2**25] * 100


@pytest.mark.parametrize("program", [total, total_through_scratch])
def test_two_threads_on_the_simulator_share_no_scratch(program):
    function, start = wf.jit(program, device="sim"), threading.Barrier(2)
    assert program is total or function.explain(np.ones(1024, I32)).scratch_bytes > 0

    def totals(fill):
        x = np.full(1024, fill, I32)
        start.wait()
        return {function(x).item() for _ in range(100)}

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(totals, [1, 2])) == [{1024}, {2048}]


def test_the_equal_kernels_of_a_long_chain_are_compiled_once():
    def chain(x, y):
        return functools.reduce(lambda total, _: total + y, range(5000), x)

    # Kernels are shared across the process, and no other test has such a chain in this dtype.
    x, y = whole(100, dtype=np.int16), whole(100, dtype=np.int16, seed=1) % 4
    function, before = wf.jit(chain, device="sim"), wf.stats()
    assert_same(function(x, y), x + 5000 * y)
    regions = [kernel.region for kernel in function.explain(x, y).kernels]
    assert wf.stats().launches - before.launches == len(regions)
    assert wf.stats().compiles - before.compiles == len(set(regions)) < len(regions)
