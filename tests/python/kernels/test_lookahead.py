"""Tiles that ask a cache for the loads of later ones."""

import re

import numpy as np
import pytest
import warpfuse as wf

import programs
from layouts import LAYOUTS, lay_out
from numerics import BF16, F32, F64, assert_same, whole
from pinned import assert_as_in_numpy, pinned_jit, pins

pytestmark = pytest.mark.gpu_schedule


def centred_rows(xp, x, w):
    return [x * w - xp.max(x, axis=-1, keepdims=True)]


def column_sums(xp, x, w):
    return [xp.sum(x * w, axis=0)]


def both(xp, x, w):
    return [*centred_rows(xp, x, w), *column_sums(xp, x, w)]


def updates(xp, x, w):
    x[...] = centred_rows(xp, x, w)[0]
    return []


@pytest.mark.parametrize("width", [520, 517])
@pytest.mark.parametrize(
    ("program", "schedule"),
    [
        (centred_rows, {"resident": "registers"}),
        (centred_rows, {"resident": "registers", "cluster": 2}),
        (centred_rows, {"resident": "shared", "threads": 32, "unroll": 1}),
        (updates, {"resident": "reread", "threads": 32, "unroll": 1}),
        (column_sums, {"threads": (16, 2, 1), "unroll": 2, "split": 2}),
        (both, {"split": 4}),
        (both, {"split": 1, "cluster": 2, "group": 2}),
    ],
    ids=lambda value: getattr(value, "__name__", None) or pins(**value).id,
)
def test_looking_ahead_changes_no_result(runner, program, schedule, width):
    schedule = {**schedule, "lookahead": 2}
    first, *_ = assert_as_in_numpy(runner, program, schedule, whole(23, width), whole(width))
    assert "prefetch" in first.ir["tidy"]


INTO_L1 = {"family": "row_column", "lookahead_cache": "l1"}


def extremes(xp, x, w):
    """Exact in every dtype."""
    higher = xp.maximum(x, w)
    return [xp.minimum(higher, xp.max(x, axis=-1, keepdims=True)), xp.max(higher, axis=0)]


@pytest.mark.parametrize("width", [520, 517])
@pytest.mark.parametrize("dtype", [np.dtype(np.int8), BF16, F32, F64], ids=str)
@pytest.mark.parametrize(
    "schedule",
    [
        pins(split=1, threads=64),
        pins(split=3, threads=32, vector=1, lookahead=3),
        pins(split=2, threads=32, cluster=2),
        pins(split=1, threads=96, vector=1, cluster=3, group=2),
    ],
)
def test_warming_the_l1_cache_changes_no_result(runner, schedule, dtype, width):
    x, w = whole(23, width).astype(dtype), whole(width).astype(dtype)
    first, *_ = assert_as_in_numpy(runner, extremes, INTO_L1 | schedule, x, w)
    assert "async_move<" in first.source and "prefetch(" not in first.source


@pytest.mark.parametrize("layout", sorted(LAYOUTS.keys() - {"transposed"}))
@pytest.mark.parametrize("dtype", [BF16, F32], ids=str)
def test_the_l1_cache_may_be_asked_for_any_layout(runner, dtype, layout):
    x, w = whole(9, 517).astype(dtype), whole(517).astype(dtype)
    function = pinned_jit(runner, lambda x, w: extremes(wf, x, w), INTO_L1 | {"threads": 64})
    for got, want in zip(function(lay_out(x, layout), w), extremes(np, x, w), strict=True):
        assert_same(got, want)


def test_a_tensor_that_is_updated_comes_only_as_far_as_the_l2_cache(runner):
    def program(xp, x, w):
        totals = column_sums(xp, x, w)
        updates(xp, x, w)
        return totals

    first, *_ = assert_as_in_numpy(runner, program, INTO_L1, whole(23, 517), whole(517))
    assert "prefetch(" in first.source and "async_move<" not in first.source


def first_kernel(program, shapes, **schedule):
    function = wf.jit(program, schedule=schedule)
    return function.explain(*(np.empty(s, BF16) for s in shapes), target="sm_90a").kernels[0]


def test_a_block_asks_once_for_each_sector_of_a_later_row_and_not_for_weights():
    kernel = first_kernel(programs.rms_norm, [(999, 4096), (4096,)], unroll=4, lookahead=5)
    assert kernel.ptx.count("prefetch.global.L2") * kernel.schedule["threads"] == 4096 * 2 // 32
    (address,) = re.findall(r"prefetch\(&(.*)\);", kernel.source)
    assert address.startswith("in0[") and address.endswith(f" + {5 * 4096}]")
    assert re.search(r"if \(block < n\d - 5\)", kernel.source)


def test_a_loop_asks_for_each_tensor_that_it_steps_through():
    shapes = [(4096, 1024), (4096, 1024), (1024,), (4096, 1)]
    kernel = first_kernel(programs.rms_norm_backward, shapes, lookahead=1)
    assert len(set(re.findall(r"prefetch\(&(in\d)", kernel.source))) == 3


@pytest.mark.parametrize(
    ("rows", "width", "cache"),
    [(9000, 9001, "l1"), (9000, 20002, "l1"), (9000, 2001, None), (200, 9001, None)],
)
def test_a_block_that_is_alone_for_many_steps_warms_its_l1_cache(rows, width, cache):
    shapes = [(rows, width), (rows, width), (width,), (rows, 1), (rows, 1)]
    kernel = first_kernel(programs.layer_norm_backward, shapes)
    assert kernel.schedule.get("lookahead_cache") == cache
    assert ("cp.async.ca" in kernel.ptx) == (cache == "l1")
    assert kernel.spill_bytes <= 64


def test_the_moves_that_warm_a_cache_wait_until_the_loads_have_been_used():
    shapes = [(9000, 9001), (9000, 9001), (9001,), (9000, 1), (9000, 1)]
    source = first_kernel(programs.layer_norm_backward, shapes).source
    body = source[source.index("__global__") :]
    assert body.index("from_bfloat16(") < body.index("async_move<") < body.index("shuffle_xor(")


def kernel_of_both(**schedule):
    return first_kernel(lambda x, w: both(wf, x, w), [(64, 512), (512,)], **INTO_L1, **schedule)


def test_a_pinned_cache_asks_for_a_lookahead():
    assert kernel_of_both(buffering="none").schedule["lookahead"] == 1


def test_only_a_row_column_kernel_that_looks_ahead_has_a_choice_of_caches():
    rule = "lookahead_cache applies to the row_column family, with a lookahead above 0 and no ring"
    with pytest.raises(wf.Error, match=rule):
        first_kernel(programs.softmax, [(64, 1024)], lookahead=1, lookahead_cache="l1")
    for schedule in [{"lookahead": 0}, {"buffering": "pipelined"}]:
        with pytest.raises(wf.Error, match=rule):
            kernel_of_both(**schedule)


@pytest.mark.parametrize(
    ("program", "schedule"), [(wf.exp, {}), (programs.softmax, {"buffering": "pipelined"})]
)
def test_a_kernel_that_cannot_look_ahead_refuses_to(program, schedule):
    with pytest.raises(wf.Error, match=r"lookahead applies to .*, without a ring"):
        first_kernel(program, [(64, 1024)], lookahead=1, **schedule)
