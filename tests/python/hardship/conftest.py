"""Runs a function of this folder in a process of its own, which must end cleanly."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import warpfuse as wf

# For a card that many processes share, under compute-sanitizer.
TIMEOUT_SECONDS = 300


def built(name):
    """A module of the C++ tests, from the build folder or from a bundle's bin."""
    for folder in [Path(wf.__file__).parents[2] / "tests", *map(Path, os.get_exec_path())]:
        if (folder / name).exists():
            return str(folder / name)
    pytest.skip(f"{name} has not been built")


@pytest.fixture
def scarce_driver():
    return built("libscarce_cuda.so")


@pytest.fixture
def device(request, monkeypatch):
    """The name of the device that `on` has chosen. To warpfuse the fake driver's is "cuda"."""
    if request.param != "fake":
        return request.param
    monkeypatch.setenv("WARPFUSE_CUDA_DRIVER", built("libfake_cuda.so"))
    monkeypatch.setenv("DRIVER_IS_FAKE", "1")
    return "cuda"


@pytest.fixture
def disk_cache(tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    folder.mkdir(mode=0o700)
    monkeypatch.setenv("WARPFUSE_CACHE_DIR", str(folder))
    monkeypatch.setenv("WARPFUSE_CACHE_SIZE", "64M")
    return folder


@pytest.fixture
def alone(tmp_path):
    def run(scenario, *arguments):
        name = scenario.__module__
        code = f"import {name}; {name}.{scenario.__name__}(*{arguments!r})"
        # Python warns of a fork beside other threads, and those are what the tests are about.
        command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", code]
        paths = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        settings = {
            "PYTHONPATH": os.pathsep.join(paths),
            "OPENBLAS_NUM_THREADS": "1",
            "TMPDIR": str(tmp_path),
        }
        with subprocess.Popen(
            command,
            env=os.environ | settings,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                said = process.communicate(timeout=TIMEOUT_SECONDS)[1]
            except BaseException:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise
        assert (process.returncode, said) == (0, ""), said

    return run
