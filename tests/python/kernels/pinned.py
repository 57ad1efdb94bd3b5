"""Runs programs under pins, and checks that the plan has them."""

import functools

import numpy as np
import pytest
import torch
import warpfuse as wf

from layouts import lay_out
from numerics import assert_same

CPU_KEYS = {"family", "vector", "unroll", "group", "split", "tile"}


def pins(**choices):
    return pytest.param(
        choices, id=",".join(f"{k}={v}".replace(" ", "") for k, v in choices.items())
    )


def each_program(*programs):
    return pytest.mark.parametrize("program", programs, ids=lambda program: program.__name__)


def fields_of(kernel):
    """Its schedule, with the values that a plan leaves out."""
    return {"cluster": 1, "split": 1, "exchange": "barrier"} | kernel.schedule


def assert_pinned(kernel, schedule):
    assert {key: fields_of(kernel).get(key) for key in schedule} == schedule, kernel


def pins_for(runner, schedule):
    """Less those that only a GPU has, if the runner is the CPU."""
    if not runner.on_cpu:
        return schedule
    return {
        key: pins_for(runner, value) if isinstance(key, int) else value
        for key, value in schedule.items()
        if isinstance(key, int) or key in CPU_KEYS
    }


def pinned_jit(runner, program, schedule, **options):
    """NVRTC takes far longer than the simulator, so test_tile_programs.py gives it a sample."""
    runner.compile_for = ()
    if (
        runner.on_gpu
        and schedule.get("cluster", 1) > 1
        and torch.cuda.get_device_capability()[0] < 9
    ):
        pytest.skip("this GPU has no clusters")
    return runner.jit(program, schedule=pins_for(runner, schedule), **options)


def run_pinned(runner, program, schedule, *arguments, **options):
    """The results and the kernels, of which the first must have every pin."""
    function = pinned_jit(runner, program, schedule, **options)
    results = function(*map(lay_out, arguments))
    assert_pinned(function.plan.kernels[0], pins_for(runner, schedule))
    return results, function.plan.kernels


def assert_as_in_numpy(runner, program, schedule, *arguments):
    """For `program(xp, ...)`, which returns a list, is exact in any order and may change its
    arguments. Returns the kernels, of which the first must have every pin."""
    ours, theirs = [*map(lay_out, arguments)], [x.copy() for x in arguments]
    function = pinned_jit(runner, functools.partial(program, wf), schedule)
    got, want = [*function(*ours), *ours], [*program(np, *theirs), *theirs]
    for i, (result, expected) in enumerate(zip(got, want, strict=True)):
        assert_same(result, expected, f"array {i}")
    assert_pinned(function.plan.kernels[0], pins_for(runner, schedule))
    return function.plan.kernels


def statements(kernel):
    """The lines of its tile program, less the arithmetic within maps."""
    lines = map(str.strip, kernel.ir["tiles"].split("\nbody\n")[1].splitlines())
    return [line for line in lines if line and not line.startswith("%")]


def count_loops(kernel):
    """Those over the data of one tile, and not a persistent block's over its tiles."""
    return sum(line.startswith("for step ") for line in statements(kernel))


def global_loads(kernel):
    """The tensor that each load from device memory reads."""
    copies = [line.split(" <- ")[1] for line in statements(kernel) if line.startswith("copy ")]
    return [source.split("[")[0] for source in copies if source.startswith(("in", "out"))]
