"""The markers, and the `runner` fixture."""

import functools
import os
import sys
import zlib
from collections import defaultdict
from pathlib import Path

import pytest
import warpfuse as wf

CPU_CASES = 1
TESTS = Path(__file__).parent
sys.path += [str(TESTS / "kernels"), str(TESTS.parents[1] / "benchmarks")]
pytest.register_assert_rewrite("numerics", "runner")
# Neither the tests nor the processes that they start may read or fill the user's disk cache.
os.environ["WARPFUSE_CACHE_SIZE"] = "0"


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "gpu_schedule: is about a GPU's schedules, so its runner is never the CPU"
    )


@functools.cache
def why_no_gpu():
    try:
        wf.Device("cuda")
    except wf.Error as error:
        if error.code != wf.ErrorCode.UNAVAILABLE:
            raise
        return str(error)
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (reason := why_no_gpu()):
        pytest.skip(reason)


def is_on_cpu(item):
    return hasattr(item, "callspec") and item.callspec.params.get("runner") == "cpu"


def sample(cases):
    """Each kernel for the CPU costs a run of the C++ compiler, so a test takes few of its cases."""
    if os.environ.get("WARPFUSE_EVERY_CPU_CASE"):
        return cases
    return sorted(cases, key=lambda case: zlib.crc32(case.name.encode()))[:CPU_CASES]


def pytest_collection_modifyitems(config, items):
    by_test = defaultdict(list)
    for item in filter(is_on_cpu, items):
        if not item.get_closest_marker("gpu_schedule"):
            by_test[item.function].append(item)
    wanted = {item for cases in by_test.values() for item in sample(cases)}
    dropped = {item for item in items if is_on_cpu(item)} - wanted
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]


@pytest.fixture(params=["sim", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def runner(request):
    """Runs functions on NumPy data on each device. With no GPU, NVRTC compiles their kernels."""
    from runner import Runner  # imports PyTorch, which takes seconds

    compiles = request.param == "sim" and why_no_gpu()
    return Runner(request.param, compile_for=("sm_80", "sm_90a") if compiles else ())
