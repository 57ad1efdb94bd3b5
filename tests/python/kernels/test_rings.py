"""Buffered kernels on the shapes, layouts and programs that the grid leaves out."""

import functools
import zlib

import numpy as np
import pytest
import torch
import warpfuse as wf

from layouts import LAYOUTS, lay_out
from numerics import BF16, BOOL, E4M3, F16, F32, F64, I32, I64, assert_same, whole
from pinned import assert_pinned, each_program, pinned_jit

pytestmark = pytest.mark.gpu_schedule

INSTRUCTIONS = {"plain": "", "cp_async": "async_move<", "bulk": "bulk_move(", "tma": "tensor_move("}
PIPELINES = [
    {"buffering": "pipelined", "load": "plain", "tail": "epilogue", "cache_in_registers": True},
    {"buffering": "pipelined", "load": "cp_async", "tail": "predicated"},
    {"buffering": "pipelined", "load": "bulk", "tail": "epilogue", "slot_release": "block_sync"},
    {"buffering": "pipelined", "load": "tma", "tail": "predicated", "slot_release": "mbarrier"},
]
SPECIALIZED = [{"buffering": "warp_specialized", "load": load} for load in INSTRUCTIONS]
RINGS = PIPELINES + SPECIALIZED
# Few blocks with small tiles go round their rings several times.
SMALL = {"threads": 64, "unroll": 1, "stages": 3, "blocks": 2}


def loading(*loads):
    return [ring for ring in RINGS if ring["load"] in loads]


@pytest.fixture
def check(runner, request):
    """Compares `program(xp, ...)` and its arguments with NumPy's, under each ring. On a GPU, where
    each kernel takes a compile, every test has its own two. Returns each plan's first kernel."""

    def sample(rings):
        if not runner.on_gpu:
            return rings
        if torch.cuda.get_device_capability()[0] < 9:
            rings = [ring for ring in rings if ring["load"] in ("plain", "cp_async")]
        if not rings:
            pytest.skip("this GPU has no copy engine")
        first = zlib.crc32(request.node.name.encode())
        return [rings[i] for i in {first % len(rings), (first + len(rings) // 2 + 1) % len(rings)}]

    def run(program, arguments, schedule=(), rings=RINGS, layouts=()):
        layouts = [*layouts, *["dense"] * (len(arguments) - len(layouts))]
        theirs = [x.copy() for x in arguments]
        want = [*program(np, *theirs), *theirs]
        kernels = []
        for seed, ring in enumerate(sample(rings)):
            pinned = SMALL | ring | dict(schedule)
            ours = [lay_out(x, layout) for x, layout in zip(arguments, layouts, strict=True)]
            function = pinned_jit(
                runner, functools.partial(program, wf), pinned, options={"sim.seed": seed}
            )
            for i, pair in enumerate(zip([*function(*ours), *ours], want, strict=True)):
                assert_same(*pair, f"array {i} under {pinned}")
            kernels.append(function.plan.kernels[0])
            assert_pinned(kernels[-1], pinned)
            assert INSTRUCTIONS[ring["load"]] in kernels[-1].source
        return kernels

    return run


def pair(*shape, dtype=F32):
    return [whole(*shape, dtype=dtype, seed=seed) for seed in (0, 1)]


def products(xp, x, y):
    return [x * y + x]


def row_sums(xp, x, y):
    return [xp.sum(x * y, axis=-1)]


def column_sums(xp, x, y):
    return [xp.sum(x * y, axis=0)]


def three_passes(xp, x, y):
    h = x + y - xp.max(x + y, axis=-1, keepdims=True)
    return [h - xp.sum(h, axis=-1, keepdims=True)]


def both_sums(xp, x, y):
    h = x - xp.max(x * y, axis=1, keepdims=True)
    return [h, xp.sum(h, axis=0)]


@pytest.mark.parametrize("resident", ["shared", "reread"])
@pytest.mark.parametrize(
    "more, rings",
    [
        ({}, RINGS),
        ({"cluster": 2}, PIPELINES),
        ({"compute_groups": 2, "threads": 128}, SPECIALIZED),
    ],
    ids=["alone", "cluster", "groups"],
)
def test_a_long_row_streams_through_each_pass(check, resident, more, rings):
    check(three_passes, pair(5, 1800), {"resident": resident} | more, rings)


@pytest.mark.parametrize("shapes", [[(4, 900), (900,)], [(1, 900)] * 2], ids=["weight", "one row"])
def test_compute_groups_that_load_the_same_elements_each_keep_their_own(runner, check, shapes):
    if runner.on_gpu:
        pytest.skip("the groups store equal values, so only the simulator can tell")
    schedule = {"resident": "shared", "compute_groups": 2}
    check(three_passes, [whole(*shape) for shape in shapes], schedule, SPECIALIZED)


@each_program(three_passes, both_sums)
def test_a_cluster_shares_rows_that_it_holds_in_registers(check, program):
    schedule = {"cluster": 3, "blocks": 3}
    schedule |= {"resident": "registers"} if program is three_passes else {"split": 2}
    check(program, pair(9, 700), schedule, PIPELINES)


@pytest.mark.parametrize(
    "program, shape, split",
    [
        pytest.param(row_sums, (3, 2200), 3, id="short row"),
        pytest.param(row_sums, (3, 40), 16, id="empty row"),
        pytest.param(both_sums, (23, 72), 3, id="short row_column"),
        pytest.param(both_sums, (9, 200), 7, id="empty row_column"),
        pytest.param(column_sums, (50, 72), 4, id="short column"),
    ],
)
def test_the_last_part_of_a_split_may_be_short_or_empty(check, program, shape, split):
    check(program, pair(*shape), {"split": split}, loading("tma"))


@pytest.mark.parametrize("dtype", [np.dtype("int8"), F16, F64], ids=str)
def test_a_length_need_not_be_a_multiple_of_16_bytes(check, dtype):
    tile = 64 * 16 // dtype.itemsize
    for length in (5 * tile + 1, 6 * tile - 1):
        check(products, pair(length, dtype=dtype), rings=loading("cp_async", "bulk", "tma"))


@each_program(row_sums, column_sums)
def test_padded_rows_may_end_within_16_bytes(check, program):
    rings = loading("cp_async", "bulk", "tma")
    check(program, pair(11, 203), rings=rings, layouts=["odd_row_stride"] * 2)


@pytest.mark.parametrize("layout", [layout for layout in LAYOUTS if layout != "dense"])
def test_a_tensor_that_the_load_cannot_take_streams_beside_one_that_it_can(check, layout):
    schedule = {"family": "row", "vector": 4}
    check(row_sums, pair(11, 200), schedule, layouts=["dense", layout])


@pytest.mark.parametrize(
    "layout, loads",
    [
        ("padded_rows", ["bulk", "tma"]),
        ("rows_reversed", ["cp_async", "bulk"]),
        ("half_aligned", ["cp_async"]),
        ("gaps", ["plain", "cp_async"]),
        ("columns_reversed", ["plain", "cp_async"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_load_takes_the_layouts_that_the_hardware_allows(check, layout, loads):
    check(column_sums, pair(40, 72), rings=loading(*loads), layouts=[layout] * 2)


@pytest.mark.parametrize("axis", [0, 1])
def test_concatenated_tensors_each_fill_their_part_of_a_tile(check, axis):
    def program(xp, x, y, z):
        return [xp.sum(xp.concat([x, y], axis=axis) * z, axis=1)]

    shapes = [[(7, 200), (6, 200), (13, 200)], [(13, 120), (13, 80), (13, 200)]][axis]
    check(program, [whole(*shape) for shape in shapes])


def test_padding_may_cut_the_only_tile_of_a_prologue(check):
    def program(xp, x):
        return [xp.sum(xp.pad(x, [(0, 0), (8, 4)]), axis=1)]

    check(program, [whole(3, 1000)], {"resident": "reread", "prefetch": 1}, loading("tma"))


def test_loads_of_every_width_share_a_ring(check):
    def program(xp, mask, tiny, short, wide, index):
        small = xp.astype(tiny, F32) * xp.astype(short, F32)
        return [xp.where(mask, xp.astype(small, F64), wide) + xp.astype(index, F64)]

    arguments = [whole(3001) > 4, *(whole(3001, dtype=each) for each in (E4M3, BF16, F64, I64))]
    check(program, arguments, {"vector": 4})


@pytest.mark.parametrize("dtype", [BOOL, E4M3], ids=str)
def test_bytes_stream_alone(check, dtype):
    x = (whole(9, 1008) // 3).astype(dtype)
    check(lambda xp, x: [xp.sum(xp.astype(x, F32), axis=1)], [x])


def test_a_pointwise_update_overwrites_only_what_has_been_loaded(check):
    def step(xp, p, g, m):
        m[...] = 2 * m + g
        p[...] = p - m
        return []

    check(step, [*pair(2999), whole(2999, seed=2)])


@pytest.mark.parametrize("resident", ["registers", "shared", "reread"])
def test_a_row_and_its_own_number_are_updated_in_place(check, resident):
    def update(xp, x, y, count):
        x[...] = three_passes(xp, x, y)[0] + count
        count[...] = count + 1
        return []

    length = 200 if resident == "registers" else 1000
    check(update, [*pair(9, length), whole(9, 1)], {"resident": resident})


@pytest.mark.parametrize("length", [200, 1900])
def test_a_scan_carries_its_total_from_slot_to_slot(check, length):
    schedule = {"resident": "registers" if length == 200 else "reread"}
    check(lambda xp, x, y: [xp.cumulative_sum(x * y, axis=1)], pair(7, length), schedule)


def test_a_gather_loads_for_itself_beside_the_streamed_loads(check):
    def program(xp, x, table, rows, elements):
        return [xp.sum(x * xp.take(table, rows, axis=0) + xp.take(table[0], elements), axis=1)]

    indices = [whole(13, dtype=I64), whole(13, 200, dtype=I32) * 20]
    check(program, [whole(13, 200), whole(9, 200), *indices])


@pytest.mark.parametrize(
    "program, shape, schedule",
    [
        (products, (9001,), {"unroll": 5}),
        (row_sums, (7, 1100), {"unroll": 5, "resident": "registers"}),
        (column_sums, (1900, 8), {"threads": (2, 64, 1), "unroll": 5, "split": 1}),
    ],
    ids=["one axis", "along rows", "across rows"],
)
def test_a_tile_with_an_edge_above_256_takes_several_boxes(check, program, shape, schedule):
    for kernel in check(program, pair(*shape), schedule, loading("tma")):
        assert "for box" in kernel.ir["tidy"]


@each_program(three_passes, column_sums)
def test_there_may_be_one_row(check, program):
    check(program, pair(1, 200))


def test_a_step_past_the_end_computes_no_index(check):
    # Its position would need more than 32 bits, and padded rows make it a dividend.
    schedule = {"threads": 512, "stages": 8, "blocks": 1 << 20}
    rings = [ring for ring in PIPELINES if ring["load"] in ("plain", "cp_async")]
    check(products, pair(9, 520), schedule, rings, layouts=["padded_rows"] * 2)


@pytest.mark.parametrize("width", [2048, 4096])
def test_the_default_ring_takes_every_layout_that_it_is_chosen_for(runner, width):
    def program(xp, x):
        h = x - xp.max(x, axis=1, keepdims=True)
        return [h, *(xp.sum(each, axis=0) for each in (h, h * h, x))]

    runner.compile_for, buffered = (), set()
    # In one part, for a loop that is long enough.
    function = runner.jit(functools.partial(program, wf), schedule={"split": 1, "cluster": 1})
    x = whole(17, width)
    for layout in LAYOUTS:
        for got, want in zip(function(lay_out(x, layout)), program(np, x), strict=True):
            assert_same(got, want)
        if "buffering" in function.plan.kernels[0].schedule:
            buffered.add(layout)
    if "sm_90a" in str(function.plan):
        assert {"dense", "padded_rows", "rows_reversed"} <= buffered
