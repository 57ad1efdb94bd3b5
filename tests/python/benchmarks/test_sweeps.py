"""The sweeps over widths and batches, on tiny host tensors with a clock that counts."""

import functools
import itertools
import json
import os
import types
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
import warpfuse as wf

import batches
import contest
import figures
import programs
import sweep
import timing
import widths
from cases import DTYPES, PROGRAMS, Case
from contest import Entry, Result
from test_benchmarks import Counter

Capture = pytest.CaptureFixture[str]

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


@pytest.fixture
def tiny(monkeypatch: pytest.MonkeyPatch) -> None:
    """Sweeps run on the simulator, and each contender is called only a few times."""
    monkeypatch.setattr(wf, "jit", functools.partial(wf.jit, device="sim"))
    monkeypatch.setattr(sweep, "Gpu", Counter)
    monkeypatch.setattr(sweep, "_device", simulator)
    monkeypatch.setattr(timing, "ROUNDS", 1)
    monkeypatch.setattr(widths, "MATRIX_BYTES", 1024)
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")


def simulator() -> tuple[str, str]:
    return "counter", "sm_90a"


def save(path: Path, case: Case, device: str = "card", **seconds: float | None) -> None:
    entries = {name: Entry(s, failure=None if s else "wrong") for name, s in seconds.items()}
    figures.append(path, device, case, Result(case.name, 1000, {"copy": Entry(1.0), **entries}))


def texts_in(drawing: Path) -> set[str | None]:
    return {node.text for node in ElementTree.parse(drawing).findall(".//{*}text")}


def test_the_full_sweep_has_sixty_widths_of_256_megabytes() -> None:
    cases = widths.parse([]).cases
    assert len(set(cases)) == len(cases) == len(widths.WIDTHS) * 8 >= 480
    assert (widths.WIDTHS[0], widths.WIDTHS[-1]) == (8, 262144)
    assert sum(width % 2 for width in widths.WIDTHS) > 10
    for case in cases:
        assert case.rows * case.width * DTYPES[case.dtype].itemsize == pytest.approx(
            2**28, rel=4e-3
        )


def test_the_drawn_widths_come_beside_the_chosen_ones() -> None:
    cases = widths.parse(["softmax", "--dtypes", "f32", "--drawn"]).cases
    assert [case.width for case in cases] == sorted(widths.WIDTHS + widths.DRAWN)


def test_filters_narrow_the_sweep() -> None:
    options = widths.parse(
        ["softmax", "--dtypes", "f32", "--between", "9", "200", "--odd", "--every", "2"]
    )
    assert [case.name.partition("x ")[2] for case in options.cases] == [
        f"f32 {2**26 // width}x{width}" for width in (9, 33, 127)
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("gelu", "'gelu' is not one of rms_norm"),
        ("--widths 0", "'0' is not a whole number above 0"),
        ("--schedule threads", "key=value"),
        ("--schedule warps=2", "unknown key"),
        ("--between 10 11", "leave none of the widths"),
    ],
)
def test_a_bad_argument_is_named(arguments: str, cause: str, capsys: Capture) -> None:
    with pytest.raises(SystemExit):
        widths.parse(arguments.split())
    assert cause in capsys.readouterr().err


def test_every_program_agrees_with_pytorch_and_is_drawn(tiny: None, tmp_path: Path) -> None:
    assert widths.main(["--widths", "9", "--peers", "eager", "--out", str(tmp_path)]) == 0
    saved = figures.read([tmp_path / "widths.jsonl"])
    assert len(saved.of("warpfuse")) == len(saved.of("eager")) == 8
    titles = {f"{program}, {dtype}" for program in PROGRAMS for dtype in DTYPES}
    assert texts_in(tmp_path / "widths.svg") >= {*titles, "warpfuse", "eager PyTorch", "copy"}


def test_a_sweep_outlives_a_crash_and_resumes(
    tiny: None, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: Capture
) -> None:
    arguments = ["softmax", "column_sum", "--dtypes", "f32", "--widths", "8"]
    arguments += ["--schedule", "resident=reread", "--out", str(tmp_path)]
    with monkeypatch.context() as broken:
        broken.setattr(programs, "softmax", lambda x: os._exit(1))
        assert widths.main(arguments) == 1
    said = capsys.readouterr().out
    assert "8 (FAILED)" in said and "refused" in said

    assert widths.main([*arguments, "--resume"]) == 0
    lines = (tmp_path / "widths.jsonl").read_text().splitlines()
    records = [json.loads(line) for line in lines]
    assert [record["case"]["program"] for record in records] == ["softmax", "column_sum", "softmax"]
    assert "resident=reread" in records[2]["entries"]["resident=reread"]["kernels"][0]["schedule"]


def test_a_sweep_that_runs_out_of_time_draws_what_it_has(
    tiny: None, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: Capture
) -> None:
    monkeypatch.setattr(
        sweep, "time", types.SimpleNamespace(monotonic=itertools.count(0, 60).__next__)
    )
    assert widths.main(["--widths", "8", "--seconds", "100", "--out", str(tmp_path)]) == 0
    assert "Out of time after 2 of 8 cases" in capsys.readouterr().out
    assert {"rms_norm, f32", "softmax, f32"} & texts_in(tmp_path / "widths.svg") == {
        "rms_norm, f32"
    }


def test_later_figures_replace_only_their_own_contenders(tmp_path: Path) -> None:
    path, case = tmp_path / "widths.jsonl", Case("softmax", "f32", 4, 8)
    save(path, case, warpfuse=2.0, compile=4.0, library=5.0)
    with path.open("a") as file:
        file.write('{"case": {"prog')
    save(path, case, warpfuse=1.25, library=None)
    saved = figures.read([path])
    assert saved.of("warpfuse") == {case: figures.Figure(1.25, 800.0, 1.25)}
    assert saved.covers(case, ["warpfuse", "compile"]) and not saved.covers(case, ["library"])

    save(path, case, device="another", warpfuse=1.0)
    with pytest.raises(ValueError, match="from another, and earlier ones are from card"):
        figures.read([path])


def test_saved_figures_are_held_to_their_goals_with_no_gpu(tmp_path: Path, capsys: Capture) -> None:
    path = tmp_path / "old.jsonl"
    for width, seconds in [(8, 1.25), (32768, 1.6), (32769, 1.6), (65536, 2.0)]:
        save(path, Case("layer_norm_backward", "bf16", 4, width), warpfuse=seconds, compile=3.0)
    assert widths.main(["--plot", str(path), "--out", str(tmp_path)]) == 0
    assert "4     1.59     2.00  32768 (1.60), 65536 (2.00)\n" in capsys.readouterr().out
    assert "torch.compile" in texts_in(tmp_path / "widths.svg")
    with pytest.raises(SystemExit, match=r"missing\.jsonl"):
        widths.main(["--plot", str(tmp_path / "missing.jsonl")])


def test_the_kernels_compiled_ahead_are_those_that_the_case_runs(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("WARPFUSE_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("WARPFUSE_CACHE_SIZE", "16M")
    case = Case("layer_norm_backward", "f32", 4096, 96)
    known = sweep.compile_ahead(case, ["warpfuse", "resident=reread"], "sm_90a")
    inputs = case.workload().make(case.rows, case.width)
    kernels = wf.jit(programs.layer_norm_backward).explain(*inputs, target="sm_90a").kernels
    assert known == {kernel.source: contest.report_on(kernel) for kernel in kernels}
    assert len(list(tmp_path.iterdir())) >= len(kernels) == 2


def test_a_small_batch_gets_few_sets_of_inputs() -> None:
    assert len(timing.input_sets(Counter(), lambda: (torch.ones(1),), most=64)) == 64


def test_batches_are_compared_with_torch_compile(
    tiny: None, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: Capture
) -> None:
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend="eager"))
    assert batches.main(["softmax", "--widths", "8", "--out", str(tmp_path)]) == 0
    timed = figures.read([tmp_path / "batches.jsonl"]).of("compile")
    assert [case.rows for case in timed] == [1, 16, 512]
    assert "geometric mean of 3" in capsys.readouterr().out

    slow, quick = Case("softmax", "bf16", 1, 8), Case("softmax", "bf16", 16, 8)
    save(tmp_path / "made.jsonl", slow, warpfuse=3e-6, compile=2e-6)
    save(tmp_path / "made.jsonl", quick, warpfuse=1e-6, compile=6e-6)
    *_, first, second, mean = batches.summary(
        figures.read([tmp_path / "made.jsonl"]), [slow, quick]
    )
    assert first.endswith("3.00 us  2.00 us     1.50  slower")
    assert second.endswith("0.17") and mean.endswith("0.50")
