"""Each of these ends in a clear error or a clean exit, and never in a wrong result."""

import shutil

import pytest

import compiles
import exits
import forks
import shortages


def on(*names):
    """The case "fake" runs the code of "cuda" with a driver that does nothing."""
    cases = [pytest.param(name, marks=[pytest.mark.gpu] * (name == "cuda")) for name in names]
    return pytest.mark.parametrize("device", cases, indirect=True)


on_a_driver = on("fake", "cuda")
everywhere = on("cpu", "sim", "fake", "cuda")


@pytest.fixture
def compiler_script(tmp_path, monkeypatch):
    """Makes WARPFUSE_CXX a shell script, in which $real is the compiler."""

    def install(commands):
        real = next(filter(None, map(shutil.which, ["c++", "g++", "clang++"])))
        script = tmp_path / "compiler"
        script.write_text(f"#!/bin/sh\nreal='{real}'\n{commands}\n")
        script.chmod(0o700)
        monkeypatch.setenv("WARPFUSE_CXX", str(script))

    return install


@everywhere
def test_no_memory_for_a_buffer_an_output_or_scratch(alone, device):
    alone(shortages.ask_for_too_much, device)


@on_a_driver
def test_no_memory_at_any_step_of_a_first_call_launches_nothing(alone, device, scarce_driver):
    alone(shortages.run_short_in_each_call_of_the_driver, scarce_driver)


def test_a_broken_compiler_can_be_mended(alone, tmp_path):
    broken = [(str(tmp_path / "missing"), "is no program"), ("false", "cannot build")]
    alone(compiles.mend_the_setting, "cpu", "WARPFUSE_CXX", broken)


@on_a_driver
def test_a_broken_nvrtc_can_be_mended(alone, device, tmp_path):
    alone(compiles.mend_nvrtc, str(tmp_path / "missing"))


def test_a_compiler_killed_midway_leaves_nothing_behind(
    alone, compiler_script, disk_cache, tmp_path
):
    compiler_script(
        f"""$real "$@" || exit
        if mkdir '{tmp_path}/killed'; then truncate -s 2000 kernel.so; kill -KILL $$; fi"""
    )
    alone(compiles.outlive_the_compiler)
    assert [file.suffix for file in disk_cache.iterdir()] == [".wfcache"]
    assert not list(tmp_path.glob("warpfuse-*"))


@on("cpu", "fake", "cuda")
def test_a_cache_outlives_writers_that_are_killed(alone, device, disk_cache):
    alone(compiles.follow_killed_writers, device)


@everywhere
def test_a_forked_child_can_use_the_host_and_its_parent_goes_on(alone, device, disk_cache):
    alone(forks.fork_after_calls, device)


@on_a_driver
def test_a_child_is_told_why_when_another_library_started_cuda(alone, device):
    alone(forks.fork_after_another_library_started_cuda)


def test_a_child_does_not_wait_for_its_parents_compile(alone, compiler_script, tmp_path):
    held = tmp_path / "held"
    compiler_script(
        f"""if mkdir '{held}'; then while [ -d '{held}' ]; do sleep 0.02; done; fi
        exec $real "$@" """
    )
    alone(forks.fork_during_a_compile, str(held))


@everywhere
def test_exit_with_live_handles_and_kernels_in_flight(alone, device, disk_cache):
    alone(exits.leak_handles_and_then_release_them, device)


@everywhere
def test_exit_while_threads_call_and_compile(alone, device, tmp_path):
    alone(exits.leave_threads, device)
    assert not list(tmp_path.glob("warpfuse-*"))


@pytest.mark.parametrize(
    "scenario",
    [
        exits.leave_threads_in_warm_calls_on_numpy,
        exits.leave_a_thread_on_the_tensor_cores,
        exits.leave_a_thread_in_nvrtcs_first_compile,
        exits.exit_from_another_thread_during_a_compile,
    ],
    ids=lambda scenario: scenario.__name__,
)
def test_exit_while_a_thread_is_deep_in_a_call(alone, scenario):
    alone(scenario)
