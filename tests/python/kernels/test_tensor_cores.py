"""The GPU's matmul family. Factors are small whole numbers, so every sum is exact in any order."""

import numpy as np
import pytest
import torch
import warpfuse as wf

import programs
from layouts import lay_out
from matmul_schedules import SCHEDULES, kernel_key
from numerics import (
    BF16,
    E4M3,
    E5M2,
    F16,
    F32,
    F64,
    assert_rounded_once,
    assert_same,
    normal,
    round_to,
)
from pinned import assert_pinned, pins

pytestmark = pytest.mark.gpu_schedule


@pytest.fixture
def hopper(runner):
    if runner.on_gpu and torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("this GPU has no wgmma")
    runner.compile_for = ()
    return runner


def signed(*shape, dtype=BF16, seed=0):
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def exact(x, w):
    return x.astype(F64) @ w.astype(F64).swapaxes(-1, -2) + 0.0


def jit(hopper, program, **schedule):
    return hopper.jit(program, schedule={"family": "matmul", **schedule})


def run(hopper, program, *arguments, **schedule):
    """The results, and the first kernel, which must be of the family and have the pins."""
    function = jit(hopper, program, **schedule)
    results = function(*arguments)
    assert_pinned(function.plan.kernels[0], {"family": "matmul", **schedule})
    return results, function.plan.kernels[0]


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_each_schedule_on_ragged_edges(hopper, schedule):
    x, w = signed(300, 200), signed(328, 200)
    got, _ = run(hopper, wf.linear, x, w, **schedule)
    assert_same(got, round_to(exact(x, w), BF16))


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize(
    ("dtype", "schedule"),
    [
        (BF16, {}),
        (F16, {"tile": (128, 256, 64), "cluster": 2}),
        (BF16, {"tile": (256, 128, 128)}),
        (F16, {"tile": (128, 128, 64), "load": "cp_async"}),
    ],
    ids=str,
)
def test_each_layout(hopper, orders, dtype, schedule):
    x = np.asarray(signed(264, 152, dtype=dtype), order=orders[0])
    w = np.asarray(signed(280, 152, dtype=dtype), order=orders[1])
    got, _ = run(hopper, wf.linear, x, w, **schedule)
    assert_same(got, round_to(exact(x, w), dtype))


@pytest.mark.parametrize(("m", "n", "k"), [(2, 64, 8), (67, 3, 77), (129, 131, 1), (17, 72, 65)])
def test_any_sizes_whose_pitches_are_aligned(hopper, m, n, k):
    x, w = signed(m, 88)[:, 8 : k + 9], signed(n, 80)[:, : k + 1]
    got, _ = run(hopper, wf.linear, x, w)
    assert_same(got, round_to(exact(x, w), BF16))


@pytest.mark.parametrize("orders", ["CC", "CF", "FF"])
@pytest.mark.parametrize(("m", "n", "k"), [(67, 35, 77), (132, 70, 66), (20, 136, 132)])
def test_warps_load_what_the_engine_cannot(hopper, orders, m, n, k):
    x, w = np.asarray(signed(m, k), order=orders[0]), np.asarray(signed(n, k), order=orders[1])
    got, kernel = run(hopper, wf.linear, x, w)
    assert_same(got, round_to(exact(x, w), BF16))
    assert kernel.schedule["load"] == "cp_async"


@pytest.mark.parametrize("orders", ["CC", "FF"])
@pytest.mark.parametrize(
    ("dtype", "sizes", "schedule"),
    [
        (F32, (132, 68, 40), {"tile": (128, 128, 32)}),
        (F32, (67, 35, 77), {"blocks": 1, "stages": 3}),
        (F64, (70, 66, 21), {"tile": (128, 64, 16)}),
    ],
    ids=str,
)
def test_wide_floats_keep_all_their_bits(hopper, orders, dtype, sizes, schedule):
    m, n, k = sizes
    x = np.asarray(signed(m, k, dtype=dtype) * 4097, order=orders[0])
    w = np.asarray(signed(n, k, dtype=dtype), order=orders[1])
    got, _ = run(hopper, wf.linear, x, w, **schedule)
    assert_same(got, exact(x, w).astype(dtype))


def test_a_gated_pair_of_float32(hopper):
    x, a, b = (signed(rows, 40, dtype=F32, seed=i) for i, rows in enumerate([24, 40, 40]))
    got, _ = run(hopper, lambda x, a, b: wf.linear(x, a) - wf.linear(x, b), x, a, b)
    assert_same(got, (exact(x, a) - exact(x, b)).astype(F32))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("rows", [3, 24])
def test_few_rows_take_the_place_of_the_columns(hopper, rows, order):
    def program(x, gate, up, bias):
        return wf.relu(wf.linear(x, gate, bias)) * wf.linear(x, up)

    x, bias = signed(rows, 264), signed(200)
    gate, up = (np.asarray(signed(200, 264, seed=i), order=order) for i in range(2))
    got, kernel = run(hopper, program, x, gate, up, bias)
    want = np.maximum(exact(x, gate) + bias.astype(F64), 0) * exact(x, up)
    assert_same(got, round_to(want, BF16))
    assert kernel.schedule["tile"][0] < 64


def test_a_flipped_factor_at_an_odd_address(hopper):
    x, w = signed(40, 72)[::-1, 1:65], signed(48, 64)
    got, _ = run(hopper, wf.linear, x, w)
    assert_same(got, round_to(exact(x, w), BF16))


@pytest.mark.parametrize(
    ("left", "right", "schedule"),
    [
        (E4M3, E4M3, {}),
        (E4M3, E4M3, {"tile": (128, 128, 128), "cluster": 2, "blocks": 2, "stages": 2}),
        (E5M2, E4M3, {"tile": (64, 128, 256), "ping_pong": True, "blocks": 1}),
        (E4M3, E5M2, {"tile": (64, 24, 128), "buffering": "pipelined"}),
    ],
    ids=str,
)
def test_fp8_with_a_scale_for_each_row_and_column(hopper, left, right, schedule):
    x, w = signed(150, 400, dtype=left), signed(144, 400, dtype=right)
    x_scale, w_scale = np.exp2(signed(150, 1, dtype=F32)), np.exp2(signed(144, dtype=F32))
    got, _ = run(hopper, programs.scaled_linear, x, w, x_scale, w_scale, **schedule)
    assert_same(got, round_to(exact(x, w) * x_scale * w_scale, BF16))


def test_a_long_sum_of_fp8_keeps_its_small_terms(hopper):
    x, w = np.ones((16, 2048), E4M3), np.ones((16, 2048), E4M3)
    x[:, :128] = w[:, :128] = 256
    got, kernel = run(
        hopper, lambda x, w: wf.linear(x.astype(wf.float32), w.astype(wf.float32)), x, w, split=1
    )
    assert kernel.schedule["tile"][2] == 128  # sim keeps every bit of a deeper step
    assert_same(got, np.full((16, 16), 2**23 + 1920, F32))


@pytest.mark.parametrize("rows", [2048, 2049, 4200])
def test_each_tile_is_taken_once_whatever_the_last_bands_height(hopper, rows):
    x, w = signed(rows, 8), signed(24, 8)
    got, _ = run(hopper, wf.linear, x, w, tile=(256, 8, 64))
    assert_same(got, round_to(exact(x, w), BF16))


@pytest.mark.parametrize(
    ("left", "right"), [((3,), (3,)), ((3,), ()), ((), (3,)), ((2, 1), (3,)), ((2, 3), (2, 3))]
)
def test_batch_axes(hopper, left, right):
    a, b = signed(*left, 24, 72), signed(*right, 72, 80)
    got, _ = run(hopper, wf.matmul, a, b, blocks=2)
    assert_same(got, round_to(exact(a, b.swapaxes(-1, -2)), BF16))


def test_heads_that_are_views_of_wider_tensors(hopper):
    def scores(q, k):
        return wf.permute_dims(q, (0, 2, 1, 3)) @ wf.permute_dims(k, (0, 2, 3, 1))

    q, k = signed(2, 40, 3, 32), signed(2, 72, 3, 32)
    got, _ = run(hopper, scores, q, k)
    assert_same(got, round_to(exact(q.swapaxes(1, 2), k.swapaxes(1, 2)), BF16))


@pytest.mark.parametrize("layout", ["gaps", "transposed", "unaligned"])
def test_a_result_is_stored_in_its_own_elements_alone(hopper, layout):
    x, w, whole = signed(72, 64), signed(136, 64), np.full((160, 160), 7, BF16)
    window = {"gaps": np.s_[8:80, 8:144], "unaligned": np.s_[1:73, 3:139]}.get(layout)
    view = (lambda a: a[window]) if window else (lambda a: a[8:144, 8:80].T)
    want = whole.copy()
    view(want)[...] = round_to(exact(x, w), BF16)
    function = jit(hopper, wf.linear, tile=(128, 128, 64))
    function(x, w, out=view(whole))
    assert_same(whole, want)
    assert ("tensor_store(" in function.plan.kernels[0].source) == (layout != "unaligned")


EPILOGUE_SCHEDULES = [
    pins(tile=(128, 256, 64), blocks=2, cluster=2),
    pins(tile=(128, 128, 64), blocks=1, ping_pong=True),
    pins(tile=(64, 32, 64)),
    pins(tile=(128, 128, 64), load="cp_async"),
]


@pytest.mark.parametrize("schedule", EPILOGUE_SCHEDULES)
def test_an_epilogue_with_inputs_and_outputs_of_its_own(hopper, schedule):
    def program(x, w, bias, residual, row_scale, scale):
        y = wf.linear(x.astype(wf.float32), w.astype(wf.float32))
        z = wf.relu(y + bias) * row_scale + residual
        halves = [z.astype(wf.bfloat16), (z + 1).astype(wf.bfloat16), z.astype(wf.float16)]
        return y, (z * scale).astype(wf.float8_e4m3fn), *halves

    x, w, bias, residual = signed(150, 72), signed(264, 72), signed(264), signed(150, 264)
    row_scale = signed(150, 1, dtype=F32)
    got, _ = run(hopper, program, x, w, bias, residual, row_scale, 0.25, **schedule)
    y = exact(x, w)
    z = np.maximum(y + bias.astype(F64), 0) * row_scale + residual.astype(F64)
    wanted = [(y, F32), (z / 4, E4M3), (z, BF16), (z + 1, BF16), (z, F16)]
    for result, (want, dtype) in zip(got, wanted, strict=True):
        assert_same(result, round_to(want, dtype))


@pytest.mark.parametrize("schedule", EPILOGUE_SCHEDULES)
def test_a_product_is_added_in_place(hopper, schedule):
    def program(total, x, w):
        total[...] = total + wf.linear(x, w)

    total, x, w = lay_out(signed(150, 264)), signed(150, 24), signed(264, 24)
    want = round_to(total.astype(F64) + exact(x, w), BF16)
    function = jit(hopper, program, **schedule)
    function(total, x, w)
    assert_same(total, want)
    assert function.families == ["matmul"]


def test_an_epilogue_draws_the_same_random_bits_as_any_kernel(hopper):
    x, w = signed(70, 16), signed(136, 16)
    got, _ = run(hopper, lambda x, w: wf.dropout(wf.linear(x, w), 0.5, seed=3), x, w)
    assert_same(got, hopper.run(lambda y: wf.dropout(y, 0.5, seed=3), round_to(exact(x, w), BF16)))


def test_an_epilogue_may_gather_and_see_its_position(hopper):
    def program(x, w, table, ids):
        return wf.tril(wf.linear(x, w) + wf.take(table, ids, axis=0))

    x, w, table, ids = signed(70, 16), signed(136, 16), signed(5, 136), np.arange(70) % 5
    function = jit(hopper, program, tile=(64, 128, 64))
    want = np.tril(exact(x, w) + table[ids].astype(F64))
    assert_same(function(x, w, table, ids), round_to(want, BF16))
    assert function.families[-1] == "matmul"


@pytest.mark.parametrize("orders", ["CC", "FF", "CF"])
@pytest.mark.parametrize(
    "schedule",
    [
        pins(tile=(128, 128, 64), cluster=2),
        pins(tile=(64, 64, 128), ping_pong=True),
        pins(tile=(128, 64, 64), load="cp_async"),
    ],
)
def test_a_gated_pair_loads_its_shared_factor_once(hopper, orders, schedule):
    x = signed(136, 72)
    gate, up = (np.asarray(signed(200, 72, seed=i), order=o) for i, o in enumerate(orders))
    got, kernel = run(
        hopper, lambda x, a, b: wf.relu(wf.linear(x, a)) * wf.linear(x, b), x, gate, up, **schedule
    )
    assert_same(got, round_to(np.maximum(exact(x, gate), 0) * exact(x, up), BF16))
    assert kernel.ir["tiles"].count("streamed") == 3
    assert kernel.ir["tiles"].count("mma ") == len(set(orders))


def test_a_pair_may_share_the_factor_along_the_columns(hopper):
    a, b, w = signed(72, 40), signed(72, 40, seed=1), signed(136, 40)
    got, _ = run(hopper, lambda a, b, w: wf.linear(a, w) - wf.linear(b, w), a, b, w)
    assert_same(got, round_to(exact(a, w) - exact(b, w), BF16))


@pytest.mark.parametrize(("parts", "order"), [(2, "C"), (5, "C"), (3, "F")])
def test_a_split_depth_is_finished_by_a_second_kernel(hopper, parts, order):
    x, w = (np.asarray(signed(rows, 480), order=order) for rows in (24, 72))
    function = jit(hopper, lambda x, w, b: wf.relu(wf.linear(x, w, b)), split=parts)
    want = np.maximum(exact(x, w) + (b := signed(72)).astype(F64), 0)
    assert_same(function(x, w, b), round_to(want, BF16))
    assert function.families == ["matmul", "column"]


@pytest.mark.parametrize("dtype", [BF16, F16], ids=str)
def test_real_numbers_are_rounded_once(hopper, dtype):
    x, w, b = normal(40, 512, dtype=dtype), normal(72, 512, dtype=dtype), normal(72, dtype=dtype)
    got, _ = run(hopper, wf.linear, x, w, b)
    assert_rounded_once(got, exact(x, w) + b.astype(F64))


def test_what_lies_past_the_depth_is_not_read(hopper):
    x, w = np.full((16, 80), np.nan, BF16), np.full((24, 80), np.inf, BF16)
    x[:, :70], w[:, :70] = signed(16, 70), signed(24, 70)
    got, _ = run(hopper, wf.linear, x[:, :70], w[:, :70])
    assert_same(got, round_to(exact(x[:, :70], w[:, :70]), BF16))


@pytest.mark.parametrize("schedule", [{}, {"load": "cp_async"}, {"split": 2}], ids=str)
def test_rows_that_lie_more_than_2_to_the_31_elements_apart(schedule):
    # Only the pages that are touched take memory.
    x, w = np.empty((18, 2**27), BF16)[:, :96], signed(24, 96)
    x[...] = signed(18, 96)
    function = wf.jit(wf.linear, device="sim", schedule={"family": "matmul", **schedule})
    assert_same(function(x, w), round_to(exact(x, w), BF16))
    assert "indices: int64" in function.explain(x, w).kernels[0].region


def test_two_kernels_serve_every_count_of_parts_and_of_rows(hopper):
    # At some of these, a part's results are as many as a part's depth or as the whole depth.
    w, keys = signed(36, 1152), set()
    for rows, parts in [(5, 3), (4, 8), (8, 4), (32, 2), (7, 36), (16, 2)]:
        x = signed(rows, 1152)
        function = jit(hopper, wf.linear, split=parts, tile=(64, 40, 64))
        assert_same(function(x, w), round_to(exact(x, w), BF16))
        keys.update(map(kernel_key, function.plan.kernels))
    assert len(keys) == 2


def test_the_kernel_that_finishes_a_split_takes_pins_of_its_own(hopper):
    x, w = signed(24, 128), signed(72, 128)
    function = hopper.jit(wf.linear, schedule={0: {"split": 4}, 1: {"vector": 8}})
    assert_same(function(x, w), round_to(exact(x, w), BF16))
    assert function.plan.kernels[1].schedule["vector"] == 8
