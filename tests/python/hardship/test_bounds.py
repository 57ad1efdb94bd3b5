"""The caches in memory keep to the limits of docs/cache.md."""

import numpy as np
import pytest
import warpfuse as wf

import endurance
import growth


def test_once_the_caches_are_full_a_new_shape_takes_no_more_memory(alone):
    alone(growth.meet_new_shapes)


def test_only_the_last_256_kernels_of_released_programs_stay():
    def compiles_for(constant):
        graph, before = wf.Graph(), wf.stats().compiles
        graph.output(graph.input([None], wf.int32) ^ (77_000 + constant))
        assert graph.compile(device="sim")(np.zeros(1, np.int32)) == 77_000 + constant
        return wf.stats().compiles - before

    assert sum(map(compiles_for, range(257))) == 257
    assert (compiles_for(256), compiles_for(0)) == (0, 1)


@pytest.mark.parametrize(("target", "most"), [("sm_90a", 12), ("cpu", 1)])
def test_neighbouring_widths_share_kernels(target, most):
    norm, x = wf.jit(lambda x: wf.rms_norm(x)), np.empty(4 * 8300, np.float32)
    plans = [norm.explain(x[: 4 * n].reshape(4, n), target=target) for n in range(8000, 8300)]
    assert len({kernel.source for plan in plans for kernel in plan.kernels}) <= most


@pytest.mark.parametrize("device", ["sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_endurance_benchmark_makes_its_launches(device, capsys):
    before = wf.stats().launches
    endurance.main(["--device", device, "--launches", "200", "--shapes", "12"])
    assert 200 <= wf.stats().launches - before <= 200 + 12 * 3
    said = capsys.readouterr().out
    assert "growth after warm-up" in said
    assert ("device MB" in said) == (device == "cuda")


def test_the_endurance_benchmark_notices_a_call_that_did_nothing():
    case = endurance.Case(wf.Device("sim"), 5)
    case.call()
    case.check()
    case.calls += 1
    with pytest.raises(AssertionError, match="width 5"):
        case.check()
