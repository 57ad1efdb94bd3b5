"""Every kind of schedule, forced at small ragged sizes, and pins that cannot be honoured."""

import numpy as np
import pytest
import warpfuse as wf

from layouts import lay_out
from numerics import BF16, F32, assert_same, whole
from pinned import assert_pinned, pins

pytestmark = pytest.mark.gpu_schedule


def pointwise(xp, x, w):
    return [x * w + 1]


def two_phases(xp, x, w):
    """Exact in any order of summation."""
    shifted = x.astype(xp.float32) - xp.max(x * w, axis=-1, keepdims=True)
    total = xp.sum(shifted, axis=-1, keepdims=True)
    return [shifted * w + total, total]


def column_sum(xp, x, w):
    return [xp.sum(x.astype(xp.float32), axis=0) * w]


def nested(xp, x, w):
    y = x.astype(xp.float32)
    groups = xp.reshape(y * w - xp.sum(y, axis=-1, keepdims=True), (x.shape[0], -1, 8))
    return [groups - xp.max(groups, axis=-1, keepdims=True)]


def assert_honoured(runner, program, schedule, shape, dtype):
    x, w = lay_out(whole(*shape, dtype=dtype)), lay_out(whole(shape[-1], dtype=dtype))
    function = runner.jit(lambda x, w: program(wf, x, w), schedule=schedule)
    for got, want in zip(function(x, w), program(np, x, w), strict=True):
        assert_same(got, want)
    (kernel,) = function.plan.kernels
    assert_pinned(kernel, schedule)


BLOCKS = [pins(threads=t) for t in (32, 96, 1024, (32, 4, 1), (8, 4, 3), (1, 32, 2))]
each_dtype = pytest.mark.parametrize("dtype", [BF16, F32], ids=str)


@each_dtype
@pytest.mark.parametrize(
    "schedule",
    [
        *BLOCKS,
        *(pins(vector=v, unroll=u) for v, u in [(1, 1), (1, 7), (2, 3), (4, 4), (8, 2)]),
        pins(family="pointwise", threads=64, vector=4, unroll=2),
        pins(family="general"),
        pins(family="general", threads=(16, 2, 2), vector=4, unroll=3),
    ],
)
def test_a_pointwise_kernel_honours_its_pins(runner, schedule, dtype):
    assert_honoured(runner, pointwise, schedule, (37, 72), dtype)


@each_dtype
@pytest.mark.parametrize(
    "schedule",
    [
        *BLOCKS,
        pins(family="row", resident="registers", threads=32, vector=1, unroll=13),
        pins(resident="registers", threads=64, vector=2, unroll=4),
        pins(resident="registers", threads=128, vector=4, unroll=1),
        pins(resident="registers", threads=256, vector=8, unroll=8),
        pins(resident="reread"),
        pins(resident="reread", threads=32, vector=1, unroll=1),
        pins(resident="reread", threads=32, vector=4, unroll=2),
        pins(resident="reread", threads=(16, 2, 3), vector=2, unroll=1),
        pins(threads=32, vector=2, unroll=2),
        pins(family="general"),
        pins(family="general", threads=32, unroll=3),
    ],
)
def test_a_row_kernel_honours_its_pins(runner, schedule, dtype):
    assert_honoured(runner, two_phases, schedule, (11, 392), dtype)


@pytest.mark.parametrize("width", [2, 5, 24, 67])
@pytest.mark.parametrize(
    "schedule", [pins(threads=96, unroll=3), pins(threads=(4, 8, 2)), pins(resident="reread")]
)
def test_short_rows_share_a_block(runner, schedule, width):
    assert_honoured(runner, two_phases, schedule, (53, width), F32)


@pytest.mark.parametrize(
    "schedule", [pins(family="general"), pins(threads=32, vector=4, unroll=3), *BLOCKS[3:]]
)
def test_a_column_kernel_honours_its_pins(runner, schedule):
    assert_honoured(runner, column_sum, schedule, (29, 136), BF16)


@pytest.mark.parametrize(
    "schedule", [pins(vector=1), pins(vector=2, threads=96), pins(vector=8, unroll=3), *BLOCKS[2:]]
)
def test_nested_reductions_honour_their_pins(runner, schedule):
    assert_honoured(runner, nested, schedule, (7, 200), BF16)


def test_a_plans_schedule_can_be_pinned_as_it_is(runner):
    x = lay_out(whole(11, 392))
    (kernel,) = runner.jit(lambda x, w: two_phases(wf, x, w)).explain(x, x[0]).kernels
    assert_honoured(runner, two_phases, kernel.schedule, x.shape, F32)


def test_a_kernels_own_pin_beats_the_one_for_all(runner):
    x = whole(40, 24)
    function = runner.jit(
        lambda x: wf.sum(wf.max(x, axis=0) * x, axis=1),
        schedule={"threads": 64, 1: {"threads": 32}},
    )
    assert_same(function(x), (x.max(0) * x).sum(1))
    assert [kernel.threads for kernel in function.plan.kernels] == [64, 32]


@pytest.mark.parametrize("shape", [(7, 5, 24), (2, 3, 6, 40), (9, 70, 17)], ids=str)
def test_rows_that_share_a_table_unroll_together(runner, shape):
    x, table = lay_out(whole(*shape)), lay_out(whole(*shape[-2:]))
    row = lay_out(whole(shape[-1]))
    function = runner.jit(lambda x, table, row: x * table + row, schedule={"unroll": 4})
    assert_same(function(x, table, row), x * table + row)
    assert "row: 4 registers" in function.plan.kernels[0].ir["tiles"]


def test_a_broadcast_operand_stays_live_across_an_unrolled_loop(runner):
    a, b = lay_out(whole(2048, 1)), lay_out(whole(2048, 32))
    got = runner.run(lambda a, b: a * a + b, a, b, schedule={"unroll": 4, "vector": 4})
    assert_same(got, a * a + b)


def ragged_rows(xp, x, w):
    return x[:, :388] + w[:388]


def running_sum(xp, x, w):
    return xp.cumsum(x, axis=-1)


def total(xp, x, w):
    return xp.sum(x)


def rows_and_columns(xp, x, w):
    y = x - xp.max(x, axis=-1, keepdims=True)
    return y, xp.sum(y, axis=0)


@pytest.mark.parametrize(
    ("program", "schedule", "message"),
    [
        (pointwise, {"family": "row"}, "family=row.*no reduction"),
        (two_phases, {"family": "pointwise"}, "family=pointwise.*reduction"),
        (column_sum, {"family": "row"}, "family=row.*fastest"),
        (pointwise, {"resident": "reread"}, "resident"),
        (two_phases, {"resident": "registers", "threads": 32, "unroll": 1}, "392 elements"),
        (ragged_rows, {"vector": 8}, "vector=8.*try vector=4"),
        (pointwise, {3: {"threads": 64}}, "kernel 3"),
        (pointwise, {"threads": 48}, "threads.*multiple of 32"),
        (pointwise, {"threads": (64, 32, 1)}, "threads.*1024"),
        (pointwise, {"vector": 3}, "vector.*1, 2, 4"),
        (pointwise, {"unroll": 0}, "unroll.*from 1"),
        (pointwise, {"family": "fast"}, "family.*pointwise, transpose, row"),
        (pointwise, {"family": "column"}, "family=column.*no reduction"),
        (nested, {"family": "column"}, "family=column.*different axes"),
        (column_sum, {"family": "row_column"}, "family=row_column.*both rows and columns"),
        (pointwise, {"resident": "cache"}, "resident.*registers, shared, reread"),
        (nested, {"resident": "shared"}, "resident=registers, as nested reductions are"),
        (rows_and_columns, {"resident": "shared"}, "resident applies to the row family"),
        (rows_and_columns, {"threads": 32, "unroll": 1}, "row_column.*392 elements"),
        (two_phases, {"cluster": 9}, "cluster.*from 1 to 8"),
        (column_sum, {"cluster": 2}, "cluster applies.*is column"),
        (
            two_phases,
            {"resident": "registers", "cluster": 3, "threads": 32, "vector": 2, "unroll": 2},
            "392 elements.*32 x 2 x 2 x 3",
        ),
        (column_sum, {"group": 17}, "group.*from 1 to 16"),
        (two_phases, {"group": 2}, "group applies.*is row"),
        (column_sum, {"group": 6, "vector": 4}, "group=6.*vectors of 4"),
        (column_sum, {"threads": (24, 4, 1)}, "x must divide a warp.*24"),
        (column_sum, {"split": 65537}, "split.*from 1 to 65536"),
        (pointwise, {"split": 2}, "split applies.*is pointwise"),
        (running_sum, {"split": 2}, "split applies.*scan"),
        (nested, {"split": 2}, "split applies.*nest"),
        (column_sum, {"split": 2, "family": "general"}, "split applies.*is general"),
        (column_sum, {"split": 2, 1: {"split": 2}}, "split applies.*kernel 1"),
        (column_sum, {"split": 2, 1: {"family": "pointwise"}}, "pointwise cannot run kernel 1"),
        (column_sum, {"split": 2, 2: {"threads": 64}}, "the last kernel is 1"),
        # The finishing kernel has a use for these, but takes no pins for all.
        (total, {"family": "column", "split": 2, "cluster": 2}, "cluster applies"),
        (total, {"family": "column", "split": 2, "resident": "shared"}, "resident applies"),
        (total, {"split": 2, "group": 2, 1: {"family": "column"}}, "group applies"),
    ],
    ids=lambda value: getattr(value, "__name__", None) or str(value).replace(" ", ""),
)
def test_a_pin_that_cannot_be_honoured_is_an_error(runner, program, schedule, message):
    x, w = lay_out(whole(11, 392, dtype=BF16)), lay_out(whole(392, dtype=BF16))
    with pytest.raises(wf.Error, match=message) as caught:
        runner.run(lambda x, w: program(wf, x, w), x, w, schedule=schedule)
    assert caught.value.code == wf.ErrorCode.SCHEDULE


@pytest.mark.parametrize(
    ("program", "schedule", "width", "target", "message"),
    [
        (two_phases, {"cluster": 2}, 392, "sm_80", "cluster=2 needs sm_90.*sm_80"),
        (rows_and_columns, {"cluster": 8}, 392, "sm_80", "cluster=8 needs sm_90"),
        (two_phases, {"resident": "shared"}, 50_000, "sm_80", "bytes of shared.*resident=reread"),
        (two_phases, {"resident": "shared", "cluster": 1}, 60_000, "sm_90a", "cluster=1"),
        (two_phases, {"resident": "shared"}, 500_000, "sm_90a", "500000 elements with cluster=8"),
    ],
    ids=lambda value: getattr(value, "__name__", None) or str(value).replace(" ", ""),
)
def test_a_pin_that_the_target_cannot_honour_is_an_error(program, schedule, width, target, message):
    function, x = (
        wf.jit(lambda x, w: program(wf, x, w), schedule=schedule),
        np.empty((4, width), F32),
    )
    with pytest.raises(wf.Error, match=message) as caught:
        function.explain(x, x[0], target=target)
    assert caught.value.code == wf.ErrorCode.SCHEDULE


def centred(x):
    return x - wf.sum(x, axis=0)


def test_pins_for_all_skip_a_finishing_kernel(runner):
    x, function = whole(40, 24), runner.jit(centred, schedule={"split": 3, "threads": 992})
    assert_same(function(x), x - x.sum(0))
    assert [kernel.threads == 992 for kernel in function.plan.kernels] == [True, False, True]


def test_kernel_numbers_count_the_kernels_of_a_split(runner):
    schedule = {0: {"split": 3, "threads": 32}, 1: {"family": "general"}, 2: {"threads": 96}}
    x, function = whole(40, 24), runner.jit(centred, schedule=schedule)
    assert_same(function(x), x - x.sum(0))
    for kernel, own in zip(function.plan.kernels, schedule.values(), strict=True):
        assert_pinned(kernel, own)


def test_a_split_of_1_keeps_a_large_reduction_whole():
    x = np.empty((65536, 128), F32)
    assert len(wf.jit(centred).explain(x, target="sm_90a").kernels) == 3
    assert len(wf.jit(centred, schedule={"split": 1}).explain(x, target="sm_90a").kernels) == 1


def test_a_vector_pin_refuses_misaligned_memory_and_then_takes_aligned(runner):
    function, x = runner.jit(lambda x: x + 1, schedule={"vector": 4}), whole(1024)
    with pytest.raises(wf.Error, match="vector=4"):
        function(lay_out(x, "misaligned"), out=lay_out(x, "misaligned"))
    assert_same(function(lay_out(x)), x + 1)
