"""The grid of circular buffering against NumPy: a pairwise cover, or with WARPFUSE_RING_SEEDS=N
all of it under N seeds."""

import functools
import itertools
import os

import numpy as np
import pytest
import warpfuse as wf

import ring_grid
from layouts import lay_out
from numerics import assert_same
from pinned import assert_pinned
from runner import Runner

pytestmark = pytest.mark.gpu_schedule

SEEDS = int(os.environ.get("WARPFUSE_RING_SEEDS", "0"))
PARTS = 16
# NVRTC takes far longer than the simulator.
COMPILE_EVERY = 8

cover = functools.cache(ring_grid.pairwise_cover)


def check(runner, point, seed):
    arguments = point.arguments()
    function = ring_grid.jit(runner, point, seed)
    try:
        results = function(*map(lay_out, arguments))
        assert_pinned(function.plan.kernels[0], point.pins())
        for result, expected in zip(results, point.program(np, *arguments), strict=True):
            if result.dtype == expected.dtype:
                assert_same(result, expected)
            else:
                np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-4)
    except Exception as failure:
        failure.add_note(f"Seed {seed}: {point}")
        raise


def test_the_cover_has_300_points_and_every_value():
    assert len(cover()) >= 300
    for name, values in ring_grid.FACTORS.items():
        assert {getattr(point, name) for point in cover()} == set(values)


@pytest.mark.parametrize("part", range(PARTS))
def test_a_pairwise_cover_agrees_with_numpy(runner, part):
    compiles = bool(runner.compile_for)
    for number, point in enumerate(cover()[part::PARTS]):
        sampled = compiles and (number + part) % COMPILE_EVERY == 0
        runner.compile_for = ("sm_90a",) if sampled else ()
        check(runner, point, seed=number)


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_whole_grid_agrees_with_numpy(seed, part):
    for point in itertools.islice(ring_grid.whole_grid(seed), part, None, PARTS):
        check(Runner("sim", compile_for=()), point, seed)


def test_only_the_hardware_refuses_a_point():
    refused = set()
    for point in ring_grid.block_points():
        function = ring_grid.jit(Runner("sim", compile_for=()), point)
        if point.refusal() is None:
            function.explain(*point.arguments())
            continue
        with pytest.raises(wf.Error, match=f"{point.refusal()}.*; try ") as caught:
            function.explain(*point.arguments())
        assert caught.value.code == wf.ErrorCode.SCHEDULE
        refused.add(point)
    # Two blocks cannot be padded, four cannot share registers, and two of those share warps.
    assert len(refused) == 2 * 5 * 2 + 4 * 5 + 2 * 4
