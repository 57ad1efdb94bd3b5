"""Graphs that are far too deep for one kernel."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import warpfuse as wf

from numerics import I64, assert_same, whole

DEPTH = 10_000
STACK_BYTES = 128 * 1024  # less than DEPTH of the smallest frames, which have 16 bytes

STEPS = {
    "adds": lambda x, s: (x + s, s),
    "views": lambda x, s: (wf.flip(x.T, axis=0), s),
    "concatenations": lambda x, s: (wf.concat([x[1:], x[:1]]), s),
    "reductions": lambda x, s: (wf.max(wf.broadcast_to(x, (6, 35)) * s, axis=1, keepdims=True), s),
    "numbers": lambda x, s: (x, s * s),
}


def build_plan_and_free(step):
    graph = wf.Graph()
    x, s = graph.input((None, None), wf.float32), graph.scalar()
    for _ in range(DEPTH):
        x, s = step(x, s)
    graph.output(x * s)
    plan = graph.compile().explain(np.empty((6, 35), np.float32), 1.0, target="sm_90a")
    source = plan.kernels[-1].source
    del graph, x, s, plan
    gc.collect()
    return source


@pytest.mark.parametrize("kind", STEPS)
def test_a_deep_graph_is_built_planned_and_freed_on_a_small_stack(kind):
    usual = threading.stack_size(STACK_BYTES)
    try:
        with ThreadPoolExecutor(1) as pool:
            source = pool.submit(build_plan_and_free, STEPS[kind]).result()
    finally:
        threading.stack_size(usual)
    assert "__global__" in source


def layers(xp, x, y, count):
    for _ in range(count):
        x = (xp.sum(x, axis=1, keepdims=True) ^ y) + y
    return x


def plain(xp, x, y):
    return [layers(xp, x, y, 500)]


def with_links_that_are_wanted_later(xp, x, y):
    returned = layers(xp, x, y, 150)
    reused = layers(xp, returned, y, 150)
    return [returned, layers(xp, reused, y, 150) - reused]


def with_a_turn_that_no_kernel_takes(xp, x, y):
    return [layers(xp, layers(xp, x, y, 250).T, y, 250)]


def with_an_operand_that_changes_in_place(xp, x, y):
    x = layers(xp, x, y, 250)
    y[2] = x[0]
    return [layers(xp, x, y, 250)]


@pytest.mark.parametrize(
    "program",
    [
        plain,
        with_links_that_are_wanted_later,
        with_a_turn_that_no_kernel_takes,
        with_an_operand_that_changes_in_place,
    ],
)
def test_a_long_chain_of_layers_runs_as_a_few_kernels(program):
    ours, theirs = ([whole(3, 3, dtype=I64, seed=seed) for seed in range(2)] for _ in range(2))
    function, launches = wf.jit(lambda x, y: program(wf, x, y), device="sim"), wf.stats().launches
    results = function(*ours), program(np, *theirs)
    for got, want in zip([*results[0], *ours], [*results[1], *theirs], strict=True):
        assert_same(got, want)
    # A kernel takes at most 32 reductions.
    assert wf.stats().launches - launches <= 500 // 32 + 4


def test_a_chain_of_reductions_makes_a_kernel_in_proportion_to_its_length():
    def lines(count):
        def program(x):
            for _ in range(count):
                x = x - wf.max(x, axis=1, keepdims=True)
            return x

        (kernel,) = wf.jit(program).explain(whole(6, 35), target="sm_90a").kernels
        return kernel.source.count("\n")

    assert lines(30) - lines(20) == lines(20) - lines(10)
