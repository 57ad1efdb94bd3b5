"""The benchmarks' programs at small sizes: right, and fused as their speed depends on."""

import numpy as np
import pytest
import torch
import warpfuse as wf

import programs
from agreement import as_tuple, check
from contest import results_of
from layouts import lay_out
from pinned import count_loops, global_loads
from runner import NUMPY_DTYPES, from_torch, to_torch
from workloads import WORKLOADS

SMALL_ROWS = 5
SMALL_COLUMN_SHAPE = (75, 136)
MOST_SPILL_BYTES = 64
# The most that a block may have.
SHARED_KIB = {"sm_80": 163, "sm_86": 99, "sm_89": 99, "sm_90a": 227, "sm_100": 227, "sm_120": 99}
SUPPORTED = [w for w in WORKLOADS if not w.flops]  # test_matmul_plans.py has the others


def each_of(workloads):
    return pytest.mark.parametrize("workload", workloads, ids=lambda w: w.name.replace(" ", "-"))


def small_shape(workload):
    """Rows keep their width, since that chooses the schedule."""
    if workload.family == "column" or len(workload.shape) == 1:
        return SMALL_COLUMN_SHAPE[-len(workload.shape) :]
    if workload.program.__name__ == "transpose_add":
        return SMALL_COLUMN_SHAPE
    *outer, width = workload.shape
    return (*[SMALL_ROWS] * len(outer), width)


@each_of(SUPPORTED)
def test_a_workload_matches_eager_pytorch(runner, workload):
    torch.manual_seed(0)
    inputs = workload.make(*small_shape(workload))
    function = runner.jit(getattr(programs, workload.program.__name__))
    arrays = [lay_out(from_torch(x)) for x in inputs]
    results = [*as_tuple(function(*arrays)), *(arrays[i] for i in workload.mutates)]
    check([*map(to_torch, results)], results_of(workload.program, workload, inputs))

    if workload.program.__name__ == "transpose_add":
        assert function.families == ["transpose"]
    elif workload.family in ("pointwise", "row"):
        # The CPU's threads share a few long rows.
        is_split = runner.on_cpu and workload.family == "row" and workload.shape[-1] >= 65536
        assert function.families[0] == workload.family
        assert len(function.families) == (3 if is_split else 1)
    else:
        # A reduction across rows may cost a kernel for each result, and one for the rest.
        assert 1 <= len(function.families) <= len(results) + 1


def full_size_kernels(workload, shape=None, target="sm_90a", schedule=None):
    with torch.device("meta"):
        inputs = workload.make(*(shape or workload.shape))
    arrays = [np.empty(x.shape, NUMPY_DTYPES[x.dtype]) for x in inputs]
    function = wf.jit(getattr(programs, workload.program.__name__), schedule=schedule)
    return function.explain(*arrays, target=target).kernels


ACROSS_BLOCKS = [w for w in SUPPORTED if w.family in ("column", "row+column")]


@each_of(SUPPORTED)
@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
def test_a_workload_is_one_kernel_unless_its_blocks_must_combine(workload, target):
    normalises = workload.program.__name__ == "batch_norm_channels_last"
    wanted = 3 if normalises else 2 if workload in ACROSS_BLOCKS else 1
    assert len(full_size_kernels(workload, target=target)) == wanted


@each_of(SUPPORTED)
def test_a_workload_fits_each_architecture(workload):
    for target, shared_kib in SHARED_KIB.items():
        for kernel in full_size_kernels(workload, target=target):
            assert kernel.spill_bytes <= MOST_SPILL_BYTES, (target, kernel)
            assert kernel.shared_bytes <= shared_kib << 10, (target, kernel)
            assert kernel.registers * kernel.threads <= 65536, (target, kernel)


@each_of(ACROSS_BLOCKS)
def test_the_parts_of_a_workload_read_each_input_once(workload):
    partial, finish, *_ = full_size_kernels(workload)
    loads = global_loads(partial)
    assert (count_loops(partial), len(loads)) == (1, len(set(loads)))
    assert finish.bytes < partial.bytes / 20
    if workload.family == "row+column":
        assert partial.family == "row_column"


@each_of(SUPPORTED)
def test_a_workloads_schedules_can_be_pinned_as_they_are(workload):
    kernels = full_size_kernels(workload)
    again = full_size_kernels(workload, schedule=dict(enumerate(k.schedule for k in kernels)))
    assert [kernel.source for kernel in again] == [kernel.source for kernel in kernels]


@each_of(ACROSS_BLOCKS)
def test_batch_sizes_share_the_kernels_of_a_split(workload):
    full, *rest = workload.shape
    batches = [full // 4 + i * (full // 17 + 8) for i in range(30)]
    plans = [full_size_kernels(workload, (batch, *rest)) for batch in batches]
    for kernels in zip(*plans, strict=True):
        assert len({kernel.source for kernel in kernels}) <= 4
