"""The benchmarks' PyTorch programs, through the backend."""

import pytest
import torch
import warpfuse as wf
from warpfuse.torch import Report

import programs
from agreement import check
from compiling import MATMULS, compile_for, each_device
from contest import results_of
from workloads import WORKLOADS

ONE_OF_EACH = {w.program.__name__: w for w in WORKLOADS}


def launches(function, workload, inputs):
    before = wf.stats().launches
    results = results_of(function, workload, inputs)
    return results, wf.stats().launches - before


@each_device
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_workload_matches_eager_in_as_few_kernels_as_through_jit(name, device):
    workload = ONE_OF_EACH[name]
    torch.manual_seed(0)
    with torch.device(device):
        inputs = workload.make(*(2, 3, 24, 40)[-len(workload.shape) :])
    compiled = compile_for(device, workload.program, simulate=False)
    with Report() as report:
        results, kernels = launches(compiled, workload, inputs)
    check(results, results_of(workload.program, workload, inputs))

    if workload.family == "matmul":
        assert {each.op for each in report.fallbacks} <= MATMULS
        assert kernels == (name != "linear")
    else:
        assert (report.programs, report.fallbacks) == (1, ())
        direct = wf.jit(getattr(programs, name))
        assert kernels == launches(direct, workload, inputs)[1]


class Planned(Exception):
    """Ends a call before it touches memory."""


FUSED = [w for w in WORKLOADS if w.program.__name__ != "linear"]


@pytest.mark.parametrize("workload", FUSED, ids=lambda w: w.name)
def test_at_full_size_an_h100_gets_the_schedules_that_it_does_through_jit(workload, monkeypatch):
    def kernels(function, inputs):
        plan = function.explain(*inputs, target="sm_90a")
        return [(kernel.schedule, kernel.blocks, kernel.bytes) for kernel in plan.kernels]

    def plan_instead(program, inputs, keywords):
        raise Planned(kernels(program, inputs))

    with torch.device("meta"):
        shapes = workload.make(*workload.shape)
    inputs = [torch.empty_like(x, device="cpu") for x in shapes]
    monkeypatch.setattr(wf.Program, "_call", plan_instead)
    with Report() as report, pytest.raises(Planned) as planned:
        compile_for("cpu", workload.program, options={"device": "sim"})(*inputs)
    assert (report.programs, report.fallbacks) == (1, ())
    assert planned.value.args[0] == kernels(
        wf.jit(getattr(programs, workload.program.__name__)), inputs
    )
