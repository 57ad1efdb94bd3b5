"""f.profile(), with real clocks. Nothing here depends on how fast a kernel is."""

import numpy as np
import pytest
import torch
import warpfuse as wf


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


def centre(x, steps):
    steps[...] += 1
    y = x - wf.mean(x, axis=0)
    return y - wf.mean(y, axis=1, keepdims=True)


def test_each_kernel_is_timed_against_the_copy_and_no_array_changes(device):
    f = wf.jit(centre)
    x, steps = torch.rand(512, 1024, device=device), torch.zeros(2, device=device)
    out = torch.full_like(x, 7)
    plan = f.profile(x, steps, out=out)
    assert (out == 7).all() and (steps == 0).all()

    explained = f.explain(x, steps, out=out)
    assert [k.source for k in plan.kernels] == [k.source for k in explained.kernels]
    assert len(plan.kernels) > 1 and plan.seconds > 0 and plan.copy_bandwidth > 0
    for kernel in plan.kernels:
        assert kernel.seconds > 0
        assert kernel.bandwidth == kernel.bytes / kernel.seconds
        assert kernel.copy_share == kernel.bandwidth / plan.copy_bandwidth
        for text in str(plan), plan.to_html():
            assert f"{kernel.copy_share:.0%} of the copy's bandwidth" in text
    assert plan.to_html().count("<meter") == len(plan.kernels)
    assert wf.Device(device).description in str(plan)

    y = x - x.mean(0)
    torch.testing.assert_close(f(x, steps), y - y.mean(1, keepdim=True))
    assert (steps == 1).all()


def test_a_program_profiles_too_and_keeps_its_bad_indices_to_itself(device):
    graph = wf.Graph()
    graph.output(wf.take(graph.input((None,), wf.float32), graph.input((None,), wf.int64)))
    arrays = (wf.to_device(x, device) for x in (np.ones(4, "f4"), np.array([9, 1])))
    assert graph.compile().profile(*arrays).kernels[0].seconds > 0
    wf.Device(device).synchronize()


def test_a_tuned_function_is_profiled_as_it_will_run():
    f, x = wf.jit(wf.negative, tune=True), np.ones(7, "f4")
    note = str(f.profile(x)).splitlines()[1]
    assert note.startswith("tuned") and note == str(f.explain(x)).splitlines()[1]


def test_a_call_with_nothing_to_do_has_no_kernel():
    assert wf.jit(wf.negative).profile(np.ones(0)).kernels == []


def test_an_explanation_has_no_times():
    plan = wf.jit(wf.negative).explain(np.ones(4))
    for ask in [lambda: plan.seconds, lambda: plan.kernels[0].copy_share]:
        with pytest.raises(wf.Error, match="is measured by profile"):
            ask()


def test_what_cannot_be_timed_is_refused():
    x = np.ones(4)
    with pytest.raises(wf.Error, match=r"times on sim say nothing.* cpu or cuda"):
        wf.jit(wf.negative, device="sim").profile(x)
    with pytest.raises(wf.Error, match="has shape"):
        wf.jit(wf.negative).profile(x, out=np.ones(5))


@pytest.mark.gpu
def test_a_capture_refuses_a_profile_and_goes_on():
    f, x, graph = wf.jit(wf.negative), torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(wf.Error, match="being captured"):
            f.profile(x)
        y = f(x)
    graph.replay()
    assert y.tolist() == [-1] * 4
