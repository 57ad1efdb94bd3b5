"""Kernels that start while the one before them is still running."""

import numpy as np
import pytest
import torch
import warpfuse as wf

from layouts import lay_out
from numerics import assert_same, whole
from pinned import pinned_jit

pytestmark = pytest.mark.gpu_schedule


def centred(x):
    return x - wf.sum(x, axis=0)


def kernels_of(schedule, target="sm_90a"):
    function = wf.jit(centred, schedule=schedule)
    return function.explain(np.empty((4096, 256), np.float32), target=target).kernels


def test_each_kernel_of_a_split_reads_what_the_one_before_wrote(runner):
    if runner.on_gpu and torch.cuda.get_device_capability()[0] < 9:
        pytest.skip("this GPU has no dependent launch")
    function = pinned_jit(runner, centred, {"launch": "dependent", "split": 4})
    for seed in range(50 if runner.is_fast else 1):
        x = whole(40, 64, seed=seed)
        assert_same(function(lay_out(x)), x - x.sum(0))
    assert [kernel.schedule["launch"] for kernel in function.plan.kernels] == ["dependent"] * 3


def test_a_dependent_kernel_touches_no_memory_before_it_has_waited():
    for kernel in kernels_of({"launch": "dependent"}):
        before, after = kernel.ptx.split("griddepcontrol.wait")
        assert not any(access in before for access in ("ld.global", "st.global"))
        assert "griddepcontrol.launch_dependents" in after
        assert "ld.global" in after
        assert "ld.global.nc" not in after


def test_a_leading_kernel_waits_for_nothing_and_keeps_its_loads():
    first, second, _ = kernels_of({1: {"launch": "ordinary"}})
    assert "griddepcontrol.launch_dependents" in first.ptx
    assert "griddepcontrol.wait" not in first.ptx
    assert "ld.global.nc" in first.ptx
    assert "griddepcontrol" not in second.ptx


@pytest.mark.parametrize(
    ("target", "launches"),
    [("sm_90a", ["leading", "dependent", "dependent"]), ("sm_80", [None, None, None])],
)
def test_a_plans_kernels_overlap_where_the_target_allows(target, launches):
    assert [kernel.schedule.get("launch") for kernel in kernels_of({}, target)] == launches


def test_batch_invariance_leaves_the_launch_free():
    function = wf.jit(centred, batch_invariant=True, schedule={"launch": "dependent"})
    kernels = function.explain(np.empty((4096, 256), np.float32), target="sm_90a").kernels
    assert {kernel.schedule["launch"] for kernel in kernels} == {"dependent"}


@pytest.mark.parametrize(("target", "message"), [("sm_80", "needs sm_90"), ("cpu", "is for a GPU")])
def test_a_target_without_dependent_launch_refuses_it(target, message):
    with pytest.raises(wf.Error, match=f"launch=dependent {message}"):
        kernels_of({"launch": "dependent"}, target)
