"""Whole vectors for rows of odd width and for unaligned bases."""

import re

import numpy as np
import pytest
import warpfuse as wf

import programs
from layouts import allocate, lay_out
from numerics import (
    BF16,
    F32,
    F64,
    assert_rounded_once,
    assert_same,
    layer_norm,
    normal,
    softmax,
    whole,
)
from pinned import assert_as_in_numpy, each_program, pinned_jit, pins, run_pinned

pytestmark = pytest.mark.gpu_schedule

SKEWED = [
    pins(realign="skew"),
    pins(realign="skew", threads=32, unroll=16),
    pins(realign="skew", vector=2),
    pins(realign="skew", vector=8),
    pins(realign="skew", resident="registers", cluster=2),
    pins(realign="skew", resident="shared", threads=32, unroll=1),
    pins(realign="skew", resident="shared", threads=32, unroll=1, cluster=3),
    pins(realign="skew", resident="reread", threads=32, unroll=2),
]
STAGED = [pins(realign="staged"), pins(realign="staged", threads=64, unroll=40)]
each_row_schedule = pytest.mark.parametrize("schedule", SKEWED + STAGED)


def widest_moves(kernel):
    """For each tensor, the most elements that one of its accesses moves."""
    widths = {}
    for line in kernel.ir["tidy"].splitlines():
        if move := re.search(r"move .*?\b((?:in|out)\d+)\[.* x(\d+)$", line):
            widths[move[1]] = max(widths.get(move[1], 0), int(move[2]))
    return widths


@each_row_schedule
@pytest.mark.parametrize(("width", "dtype"), [(3, BF16), (197, BF16), (511, F32)], ids=str)
def test_softmax_and_layer_norm_take_odd_rows(runner, schedule, width, dtype):
    x, w = normal(11, width, dtype=dtype), normal(width, dtype=dtype)
    (weights, normed), (kernel,) = run_pinned(
        runner, lambda x, w: (wf.softmax(x, axis=-1), wf.layer_norm(x, w, eps=1e-5)), schedule, x, w
    )
    assert_rounded_once(weights, softmax(x))
    assert_rounded_once(normed, layer_norm(x) * w.astype(F64))
    if width > 3:
        whole_vector = 16 // x.itemsize
        vector = (
            min(schedule.get("vector", 4), whole_vector)
            if schedule["realign"] == "skew"
            else whole_vector
        )
        assert sorted(widest_moves(kernel).values()) == [1, vector, vector, vector]


def three_phases(xp, x, w):
    shifted = x - xp.max(x * w + 1, axis=-1, keepdims=True)
    total = xp.sum(shifted, axis=-1, keepdims=True)
    return [shifted * w + total, total]


def scans(xp, x, w):
    """What lies before a row loads as 0, which is not the term's identity."""
    return [xp.cumsum(x * w + 1, axis=-1)]


def searches(xp, x, w):
    return [xp.argmin(x * x + 1 + w * w, axis=-1)]


def updates(xp, x, w):
    x[...] = x * w - xp.min(x + 9, axis=-1, keepdims=True)
    return []


def reads_backwards(xp, x, w):
    return [x * xp.flip(w) + xp.sum(xp.flip(x, axis=-1) * w, axis=-1, keepdims=True)]


@each_row_schedule
@each_program(three_phases, scans, searches, updates, reads_backwards)
def test_an_odd_row_is_computed_exactly(runner, schedule, program):
    assert_as_in_numpy(runner, program, schedule, whole(9, 301), whole(301))


@pytest.mark.parametrize("schedule", [SKEWED[0], SKEWED[5], STAGED[0]])
def test_rows_may_end_anywhere_near_the_end_of_a_tile(runner, schedule):
    for width in [*range(2, 12), *range(122, 135), *range(251, 260)]:
        assert_as_in_numpy(runner, three_phases, schedule, whole(5, width), whole(width))


@pytest.mark.parametrize("schedule", STAGED)
def test_short_rows_run_on_through_several_blocks_and_axes(runner, schedule):
    def program(xp, x, scale):
        return [x - xp.sum(x * scale, axis=-1, keepdims=True)]

    (kernel,) = assert_as_in_numpy(runner, program, schedule, whole(7, 101, 9), whole(7, 1, 1))
    assert kernel.blocks > 1
    assert sorted(widest_moves(kernel).values()) == [1, 4, 4]
    assert "shuffle" not in kernel.ir["tidy"]


@pytest.mark.parametrize("dtype", [np.dtype(np.int8), BF16, F32, F64], ids=str)
@pytest.mark.parametrize("shape", [(700,), (3, 259), (3, 272)], ids=str)
def test_one_kernel_takes_a_base_at_any_offset(runner, dtype, shape):
    def program(x):
        x[...] = x - wf.max(x, axis=-1, keepdims=True) if x.ndim > 1 else x + x
        return []

    function = pinned_jit(runner, program, {"realign": "skew", "vector": 16 // dtype.itemsize})
    values, sources = whole(*shape).astype(dtype), set()
    for offset in range(1, 16 // dtype.itemsize):
        x = allocate(shape, dtype, offset)
        x[...] = values
        function(x)
        assert_same(x, values - values.max(-1, keepdims=True) if x.ndim > 1 else values + values)
        (kernel,) = function.plan.kernels
        assert widest_moves(kernel) == {"out0": 16 // dtype.itemsize}
        if offset % 2 == 1:
            sources.add(kernel.source)
    assert len(sources) == 1


@pytest.mark.parametrize("layout", ["misaligned", "odd_row_stride", "rows_reversed", "gaps"])
def test_operands_that_lie_differently_move_by_elements(runner, layout):
    x, y = whole(6, 203), whole(6, 203)
    function = pinned_jit(
        runner, lambda x, y: x - wf.sum(x * y, axis=-1, keepdims=True), {"realign": "skew"}
    )
    assert_same(function(lay_out(x), lay_out(y, layout)), x - (x * y).sum(-1, keepdims=True))
    assert sorted(widest_moves(function.plan.kernels[0]).values()) == [1, 4, 4]


def broadcasts(xp, x, w, scale):
    return [x * w + scale]


def masks(xp, x, w, scale):
    return [xp.tril(x) + w * scale]


def pads(xp, x, w, scale):
    return [xp.pad(x * w, ((1, 2), (0, 0)), constant_values=3)]


@each_program(broadcasts, masks, pads)
@pytest.mark.parametrize("width", [3, 10, 131])
def test_flat_vectors_run_from_row_to_row(runner, program, width):
    arguments = whole(37, width), whole(width), whole(37, 1)
    (kernel,) = assert_as_in_numpy(runner, program, {"realign": "flat", "unroll": 2}, *arguments)
    assert max(widest_moves(kernel).values()) == 4


def column_sums(xp, x, w):
    return [xp.sum(x * w + 1, axis=0), xp.max(x, axis=0)]


def centres_columns(xp, x, w):
    return [x - xp.min(x * w + 1, axis=0)]


@each_program(column_sums, centres_columns)
@pytest.mark.parametrize("realign", ["flat", "skew"])
@pytest.mark.parametrize(("rows", "width", "split"), [(3, 7, 4), (90, 9, 8), (77, 134, 6)])
def test_columns_are_folded_in_phases(runner, program, realign, rows, width, split):
    schedule = {0: {"realign": realign, "split": split, "threads": (8, 4, 1)}}
    x, w = whole(rows, width), whole(width)
    function = pinned_jit(runner, lambda x, w: program(wf, x, w), schedule)
    for got, want in zip(function(lay_out(x), lay_out(w)), program(np, x, w), strict=True):
        assert_same(got, want)
    assert widest_moves(function.plan.kernels[0])["in0"] == 4


@pytest.mark.parametrize("realign", ["flat", "skew"])
@pytest.mark.parametrize("rows", [44, 45, 48])
def test_a_columns_variance_counts_the_rows_of_each_phase(runner, realign, rows):
    x = normal(rows, 21) + 2
    variance, _ = run_pinned(
        runner, lambda x: wf.var(x, axis=0), {"realign": realign, "split": 8}, x
    )
    assert_rounded_once(variance, x.astype(F64).var(axis=0))


def backward(xp, dy, x, w):
    return [dy * w - x * xp.sum(dy * w * x, axis=-1, keepdims=True), xp.sum(dy * x + 1, axis=0)]


@pytest.mark.parametrize("more", [pins(split=4), pins(split=8, group=3), pins(split=4, cluster=2)])
@pytest.mark.parametrize("width", [5, 253, 386])
def test_rows_and_columns_are_folded_in_phases(runner, more, width):
    schedule = {"family": "row_column", "realign": "skew", **more}
    arguments = whole(23, width), whole(23, width), whole(width)
    partial, _ = assert_as_in_numpy(runner, backward, schedule, *arguments)
    assert width == 5 or sorted(widest_moves(partial).values())[1:] == [4] * 4


def explain(program, *shapes, dtype=BF16, **options):
    arrays = [allocate(shape, dtype) for shape in shapes]
    return wf.jit(program, **options).explain(*arrays, target="sm_90a").kernels


@pytest.mark.parametrize(
    ("program", "shapes", "realign", "vector"),
    [
        (programs.softmax, [(1 << 20, 33)], "staged", 8),
        (programs.softmax, [(4096, 4097)], "skew", 4),
        (programs.softmax, [(64, 200003)], "skew", 4),
        (programs.rms_norm, [(4096, 4098), (4098,)], "skew", 4),
        (programs.layer_norm, [(4096, 4097), (4097,), (4097,)], "skew", 4),
        (programs.bias_gelu, [(4096, 4097), (4097,)], "flat", 8),
        (programs.column_sum, [(4099, 4097)], "flat", 8),
        (programs.column_sum, [(1 << 20, 9)], "flat", 8),
        # These are as fast by elements.
        (programs.rms_norm_backward, [(4099, 4097), (4099, 4097), (4097,), (4099, 1)], None, 1),
        (programs.softmax, [(65536, 197)], None, 1),
        # Eight bytes are enough, and small tensors need no second kernel or barrier.
        (programs.softmax, [(4096, 4100)], None, 4),
        (programs.softmax, [(16, 197)], None, 1),
        (programs.column_sum, [(64, 197)], None, 1),
    ],
    ids=lambda value: getattr(value, "__name__", None) or str(value).replace(" ", ""),
)
def test_the_heuristics_realign_where_it_pays(program, shapes, realign, vector):
    kernel = explain(program, *shapes)[0]
    assert kernel.schedule.get("realign") == realign
    assert widest_moves(kernel)["in0"] == vector
    assert kernel.spill_bytes <= 64


@pytest.mark.parametrize("offset", [0, 1])
@pytest.mark.parametrize("shape", [(4096, 1023), (4100, 1023), (1 << 20, 33)], ids=str)
@pytest.mark.parametrize("axis", [0, 1])
def test_a_realigned_schedule_can_be_pinned_as_it_is(offset, shape, axis):
    def first_kernel(**options):
        function = wf.jit(lambda x: wf.var(x, axis=axis), **options)
        return function.explain(allocate(shape, BF16, offset), target="sm_90a").kernels[0]

    kernel = first_kernel()
    assert "realign" in kernel.schedule or (offset == 1 and shape[1] == 33)
    assert first_kernel(schedule={0: kernel.schedule}).source == kernel.source


def dropped(x):
    wide = x.astype(wf.float32)
    return wf.dropout(wide - wf.sum(wide, axis=-1, keepdims=True), 0.25, seed=3, offset=0)


def test_the_neighbours_in_a_skewed_vector_share_their_random_bits(runner):
    x = lay_out(whole(5, 301))
    skewed = pinned_jit(runner, dropped, {"realign": "skew"})
    assert_same(skewed(x), pinned_jit(runner, dropped, {"realign": "none"})(x))

    def multiplies(width):
        (kernel,) = explain(dropped, (64, width), dtype=F32, schedule={"threads": 256, "unroll": 4})
        return kernel.ptx.count("mul.wide.u32") + kernel.ptx.count("mul.hi.u32")

    assert 0 < multiplies(4001) <= 1.25 * multiplies(4000)


def test_batch_invariance_skews_no_row():
    (kernel,) = explain(programs.softmax, (4096, 4097), batch_invariant=True)
    assert "realign" not in kernel.schedule


def test_a_fold_that_rows_share_is_not_taken_in_each_rows_own_order():
    (kernel,) = explain(lambda x, w: x * wf.sum(w * w) + w, (64, 1001), (1001,), dtype=F32)[-1:]
    assert kernel.schedule.get("realign") != "skew"


def test_only_a_rows_first_and_last_vectors_are_tested_for_its_ends():
    (kernel,) = explain(
        programs.softmax, (64, 50257), schedule={"vector": 8, "realign": "skew", "cluster": 1}
    )
    assert kernel.schedule["unroll"] == 13
    assert len(re.findall(r"ld\.global\.nc\.[ub]16", kernel.ptx)) <= 2 * 8


def test_a_skew_that_overflows_32_bits_takes_64():
    rows = np.lib.stride_tricks.as_strided(allocate(8, BF16), (3, 9), (2 * (2**29 + 1), 2))
    function = wf.jit(lambda x: wf.sum(x, axis=-1), schedule={"realign": "skew"})
    assert "indices: int64" in function.explain(rows, target="sm_90a").kernels[0].region


@pytest.mark.parametrize(
    ("program", "schedule", "message"),
    [
        (
            programs.column_sum,
            {"realign": "skew", "split": 3},
            "multiple of the elements in 16 bytes",
        ),
        (programs.column_sum, {"realign": "staged"}, "applies to the row family"),
        (programs.softmax, {"realign": "flat"}, "realign=flat with vector=8 needs"),
        (programs.softmax, {"realign": "staged", "resident": "reread"}, "resident=registers"),
        (programs.softmax, {"realign": "skew", "stages": 2}, "a ring takes rows as they lie"),
        (programs.column_sum, {"realign": "flat", "family": "general"}, "realign applies to"),
    ],
)
def test_a_realignment_that_cannot_be_made_is_refused(program, schedule, message):
    with pytest.raises(wf.Error, match=message):
        explain(program, (64, 197), schedule=schedule)
