"""`tune=True` with real clocks. Nothing here depends on which schedule wins."""

import io
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import warpfuse as wf
from warpfuse import _tuning

Capture = pytest.CaptureFixture[str]


class Terminal(io.StringIO):
    def isatty(self) -> bool:
        return True


def count(x: Any) -> Any:
    x[...] = x + 1
    return x * 2


def test_a_first_call_shows_a_search_and_updates_once(capsys: Capture) -> None:
    x = np.zeros(301, "f4")
    f = wf.jit(count, tune=True)
    assert "not tuned yet" in str(f.explain(x))
    np.testing.assert_array_equal(f(x), np.full(301, 2))
    first, last = capsys.readouterr().err.splitlines()
    assert first.startswith("warpfuse: tuning pointwise_add_multiply(float32[301]")
    assert last[last.rindex("tuned") :] in str(f.explain(x))

    before = wf.stats()
    f(x)
    wf.jit(count, tune=True)(x)
    assert (wf.stats().launches, wf.stats().compiles) == (before.launches + 2, before.compiles)
    assert capsys.readouterr().err == ""
    np.testing.assert_array_equal(x, np.full(301, 3))


def test_an_interrupt_cancels_the_call_on_either_path(monkeypatch: pytest.MonkeyPatch) -> None:
    def interrupt(message: str, first: bool, last: bool) -> None:
        if not first:
            raise KeyboardInterrupt

    f, x = wf.jit(count, tune=True), np.zeros(604, "f4")
    f(x[:302])
    monkeypatch.setattr(_tuning, "show", interrupt)
    # New strides alone leave the call in the extension module, and a new shape takes it to Python.
    for view in (x[::2], x[:303]):
        with pytest.raises(KeyboardInterrupt):
            f(view)
    np.testing.assert_array_equal(x, np.arange(604) < 302)


def test_a_second_process_makes_no_search_and_gives_the_same_bits(tmp_path: Path) -> None:
    script = (
        "import numpy as np, warpfuse as wf\n"
        "x = np.random.default_rng(0).standard_normal((4, 500), dtype='f4')\n"
        "f = wf.jit(lambda x: wf.sum(x, axis=-1), tune=True)\n"
        "print(f(x).tobytes().hex(), f.explain(x))"
    )
    cache = {"WARPFUSE_CACHE_DIR": str(tmp_path), "WARPFUSE_CACHE_SIZE": "16M"}
    command, environment = [sys.executable, "-c", script], os.environ | cache
    first, second = (
        subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert "candidates" in first.stderr
    assert (second.stdout, second.stderr) == (first.stdout, "")


def test_the_simulator_and_a_named_target_keep_the_default(capsys: Capture) -> None:
    x = np.zeros(304, "f4")
    f = wf.jit(count, device="sim", tune=True)
    np.testing.assert_array_equal(f(x), np.full(304, 2))
    assert capsys.readouterr().err == ""
    for target in ("sim", "sm_90a"):
        plan, default = (each.explain(x, target=target) for each in (f, wf.jit(count)))
        assert "not tuned, because" in str(plan)
        assert plan.kernels[0].schedule == default.kernels[0].schedule


def test_a_saved_program_keeps_the_option(tmp_path: Path) -> None:
    x = np.zeros(305, "f4")
    wf.Graph.from_text(wf.jit(count).to_text(x)).compile(tune=True).save(tmp_path / "count.wfp")
    program = wf.Program.load(tmp_path / "count.wfp")
    assert "not tuned yet" in str(program.explain(x))


def test_a_value_that_is_no_flag_is_refused() -> None:
    with pytest.raises(wf.Error, match='tune cannot be "yes"; the values are true, false'):
        wf.jit(count, options={"tune": "yes"})


def test_a_terminal_gets_one_line_that_never_wraps(monkeypatch: pytest.MonkeyPatch) -> None:
    terminal = Terminal()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("COLUMNS", "60")
    _tuning.show(f"{'long ' * 30}7 candidates", first=False, last=False)
    _tuning.show("done", first=False, last=True)
    _, during, after = terminal.getvalue().split(_tuning.CLEAR_LINE)
    assert (len(during), during[-12:]) == (59, "7 candidates")
    assert after == "warpfuse: tuning done\n"


def test_a_closed_stderr_does_not_fail_the_call(monkeypatch: pytest.MonkeyPatch) -> None:
    closed = io.StringIO()
    closed.close()
    monkeypatch.setattr(sys, "stderr", closed)
    np.testing.assert_array_equal(wf.jit(count, tune=True)(np.zeros(306, "f4")), np.full(306, 2))


@pytest.mark.gpu
@pytest.mark.parametrize("warm", [False, True])
def test_a_tuned_call_can_be_captured(warm: bool, capsys: Capture) -> None:
    import torch

    f = wf.jit(count, tune=True)
    x = torch.zeros(100_000 + warm, device="cuda")
    if warm:
        f(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = f(x)
    graph.replay()
    assert ("was being captured" in capsys.readouterr().err) != warm
    assert (x == 1 + warm).all() and (y == 2 * x).all()


EXIT_DURING_A_REPORT = """
import sys, threading, time
import numpy as np, warpfuse as wf

class Stuck:
    entered = threading.Event()
    isatty = flush = lambda self: False
    def write(self, text):
        self.entered.set()
        while True:
            time.sleep(0.01)

class SlowToGo:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)

sys.last_to_go, sys.stderr = SlowToGo(), Stuck()
tuned = wf.jit(lambda x: x + 1, tune=True)
threading.Thread(target=tuned, args=[np.ones(999, "f4")], daemon=True).start()
reported = Stuck.entered.wait(60)
sys.stderr = sys.__stderr__
assert reported
"""


def test_python_may_exit_while_a_daemon_thread_reports(tmp_path: Path) -> None:
    environment = os.environ | {"WARPFUSE_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", EXIT_DURING_A_REPORT]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (ended.returncode, ended.stderr) == (0, "")
