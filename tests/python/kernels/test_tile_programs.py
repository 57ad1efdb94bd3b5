"""A sample of each kind of kernel: what its family emits, and whether NVRTC takes it."""

import numpy as np
import pytest
import warpfuse as wf

from numerics import BF16, F64
from pinned import assert_pinned, statements

TILE_STATEMENTS = {"for", "copy", "map", "reduce", "prefix"}


def softmax(x):
    return wf.softmax(x, axis=1)


def scan_and_search(x):
    return wf.cumsum(x, axis=1), wf.argmax(x, axis=1), wf.any(x > 0, axis=1)


def batch_norm(x):
    return wf.layer_norm(x, axis=0)


def deviation(x):
    return wf.std(x)


def backward(x):
    y = x * wf.mean(x * x, axis=1, keepdims=True)
    return y, wf.sum(y, axis=0)


SAMPLES = [
    (softmax, BF16, {"resident": "registers", "cluster": 8}),
    (softmax, BF16, {"resident": "shared", "cluster": 1}),
    (softmax, F64, {"resident": "shared", "cluster": 3}),
    (softmax, BF16, {"resident": "reread", "split": 3}),
    (scan_and_search, BF16, {"resident": "reread", "cluster": 2}),
    (batch_norm, BF16, {"family": "column", "group": 16, "split": 5}),
    (deviation, F64, {"family": "column", "group": 3, "threads": (16, 2, 3)}),
    (backward, BF16, {"family": "row_column", "group": 5, "split": 4}),
    (backward, BF16, {"family": "row_column", "group": 2, "cluster": 7}),
]
each_sample = pytest.mark.parametrize(
    ("program", "dtype", "schedule"),
    SAMPLES,
    ids=lambda value: getattr(value, "__name__", None) or str(value).replace(" ", ""),
)


def kernels_of(program, dtype, schedule, target):
    function = wf.jit(program, schedule=schedule | {"unroll": 2})
    kernels = function.explain(np.empty((99, 1000), dtype), target=target).kernels
    assert_pinned(kernels[0], schedule)
    return kernels


@each_sample
def test_a_family_emits_only_tile_statements(program, dtype, schedule):
    for kernel in kernels_of(program, dtype, schedule, "sm_90a"):
        verbs = {line.split()[0] for line in statements(kernel)}
        assert {"copy", "map"} <= verbs <= TILE_STATEMENTS
        body = kernel.ir["tiles"].split("\nbody\n")[1]
        assert not any(word in body for word in ("thread", "lane", "warp", "shuffle", "rank"))


@each_sample
def test_nvrtc_compiles_it_for_every_target_that_can_run_it(program, dtype, schedule):
    has_cluster = schedule.get("cluster", 1) > 1
    for target in ["sm_90a"] if has_cluster else ["sm_90a", "sm_80"]:
        kernels = kernels_of(program, dtype, schedule, target)
        assert all(kernel.registers > 0 for kernel in kernels)
        assert ("barrier.cluster" in kernels[0].ptx) == has_cluster
