"""Users' text stays text, and kernels can be told apart by their names."""

import itertools
import re
from collections import defaultdict

import numpy as np
import pytest
import warpfuse as wf

from numerics import assert_same, whole

NAMES = ['a*/"; #error', "a\n#error x", "a\\", "threadIdx", "float", "{}%s", "größe"]


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_any_name_compiles_and_runs(runner, name):
    def program(arrays):
        return {name: wf.sum(arrays[name], axis=1)}

    program.__name__ = name
    x = whole(3, 8)
    assert_same(runner.run(program, {name: x})[name], x.sum(1))


@pytest.mark.parametrize("name", NAMES[:3], ids=ascii)
def test_a_name_starts_no_line_of_source_dump_or_report(name):
    graph = wf.Graph()
    graph.output(wf.sum(graph.input((None, 8), wf.float32, name=name), axis=1), name=name)
    plan = graph.compile().explain(whole(3, 8), target="sm_90a")
    (kernel,) = plan.kernels
    for text in [str(plan), kernel.source, kernel.region, *kernel.ir.values()]:
        lines = [line.strip() for line in text.splitlines()]
        assert not any(line.startswith("#error") or line.endswith("\\") for line in lines)
    assert kernel.registers > 0


def names_of(program, x):
    return [kernel.name for kernel in wf.jit(program).explain(x, target="sm_90a").kernels]


def standardise(x):
    return (x - wf.mean(x, axis=0)) / wf.std(x, axis=0)


def long_formula(x):
    return wf.tanh(wf.sum(wf.exp((-x + 1) * x / 3 - 2), axis=1))


@pytest.mark.parametrize(
    ("program", "stems"),
    [
        (wf.softmax, ["row_softmax"]),
        (lambda x: x.T, ["transpose_copy"]),
        (lambda x: wf.sum(x, axis=0), ["column_sum_partial", "column_sum_finish"]),
        (long_formula, ["row_negative_exp_sum_tanh"]),
    ],
)
def test_a_kernel_is_named_for_its_family_and_the_users_ops(program, stems):
    names = names_of(program, np.empty((8192, 4096), "f4"))
    assert [re.fullmatch(r"(\w+)_[0-9a-f]{6}", name)[1] for name in names] == stems


def test_kernels_have_one_name_only_if_they_are_one_kernel():
    sources = defaultdict(set)
    shapes = itertools.product([3, 4096, 8192], [96, 4096, 4099], ["f2", "f4"])
    for (*shape, dtype), program in itertools.product(shapes, [wf.softmax, standardise]):
        for kernel in wf.jit(program).explain(np.empty(shape, dtype), target="sm_90a").kernels:
            sources[kernel.name].add(kernel.source)
    assert {len(each) for each in sources.values()} == {1}
    assert names_of(wf.softmax, np.empty((4096, 512))) == names_of(
        wf.softmax, np.empty((8192, 512))
    )
