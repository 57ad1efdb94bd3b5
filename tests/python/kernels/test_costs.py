"""Fusion must not multiply a program's work, nor outgrow a block."""

import numpy as np
import pytest
import warpfuse as wf

import programs
from numerics import BF16, F32, F64
from pinned import each_program


def kernels_of(program, *arguments, target="sm_90a"):
    return wf.jit(program).explain(*arguments, target=target).kernels


def test_checking_indices_adds_no_blocks_to_a_sum_of_gathered_rows():
    table, ids = np.empty((50000, 128), F32), np.empty(2**20, np.int64)

    def blocks(mode):
        kernels = kernels_of(
            lambda w, i: wf.sum(wf.take(w, i, axis=0, out_of_range=mode), axis=0), table, ids
        )
        return sum(kernel.blocks for kernel in kernels)

    assert blocks("error") <= 2 * blocks("clamp")


def test_a_reduction_is_not_repeated_for_each_element_of_a_larger_result():
    x, y = np.empty((8, 2**20), F32), np.empty(2**20, F32)
    kernels = kernels_of(lambda x, y: (wf.sum(x, axis=1), y + 1), x, y)
    assert sum(kernel.blocks for kernel in kernels) < 2**14


def scaled_rows(x, y):
    return y * wf.cumsum(x, axis=0)[:, None]


def side_by_side(x, y):
    return wf.cumsum(x, axis=0), wf.exp(y)


@each_program(scaled_rows, side_by_side)
def test_a_scan_does_not_confine_larger_work_to_its_block(program):
    kernels = kernels_of(program, np.empty(2**16, F32), np.empty((2**16, 64), F32))
    assert max(kernel.blocks for kernel in kernels) > 1000


def column_scans(x):
    return [wf.cumsum(x * (i + 2), axis=0) for i in range(4)]


def column_counts(x):
    return [wf.sum(x > i, axis=0) for i in range(8)]


def column_sums(x):
    return [wf.sum(x * (i + 2), axis=0) for i in range(40)]


def rows_and_columns(x):
    y = x * wf.sum(x, axis=1, keepdims=True)
    return [wf.sum(y * (i + 2), axis=0) for i in range(12)]


@pytest.mark.parametrize(
    ("program", "dtype"),
    [
        (column_scans, np.float16),
        (column_counts, np.uint8),
        (column_sums, F64),
        (rows_and_columns, np.float16),
        (rows_and_columns, F64),
    ],
    ids=lambda value: getattr(value, "__name__", None) or str(value),
)
def test_many_folds_fit_the_smallest_shared_memory_and_do_not_spill(program, dtype):
    for shape in [(64, 256), (8192, 256)]:
        kernels = kernels_of(program, np.empty(shape, dtype), target="sm_86")
        assert max(kernel.shared_bytes for kernel in kernels) <= 99 * 1024
    assert kernels[0].spill_bytes == 0


@pytest.mark.parametrize(
    ("program", "statistics", "widths"),
    [
        (programs.layer_norm_backward, 2, [12488, 15360, 22696]),
        (programs.rms_norm_backward, 1, [16436, 18432, 34764]),
    ],
    ids=["layer_norm", "rms_norm"],
)
def test_norm_backward_spills_little_where_a_row_nearly_fills_a_block(program, statistics, widths):
    for width in widths:
        matrices = [np.empty(shape, BF16) for shape in [(4000, width), (4000, width), width]]
        columns = [np.empty((4000, 1), F32) for _ in range(statistics)]
        assert kernels_of(program, *matrices, *columns)[0].spill_bytes <= 64, width


def test_pins_that_outgrow_shared_memory_are_refused():
    function = wf.jit(column_counts, schedule={"threads": (32, 32), "group": 16})
    with pytest.raises(wf.Error, match=r"needs \d+ bytes of shared memory, and a block of sm_90a"):
        function.explain(np.empty((4096, 1024), np.uint8), target="sm_90a")
