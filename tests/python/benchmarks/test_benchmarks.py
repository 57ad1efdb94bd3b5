"""The benchmarks' own logic, on tiny host tensors with a clock that counts."""

import dataclasses
import functools
import json
import os

import pytest
import torch
import warpfuse as wf

import backend
import buffering
import compare
import contest
import cpu
import host
import indexing
import matmul
import numpy_programs
import programs
import table
import timing
from agreement import check
from workloads import WORKLOADS


class Counter:
    """Stands in for the GPU. All work takes a millisecond."""

    name = "counter"
    device = torch.device("cpu")
    cache_bytes = 1024

    def __init__(self):
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork

    def capture(self, work):
        return work

    def seconds(self, works):
        for work in works:
            work()
        return [1e-3] * len(works)

    def wait(self):
        pass


@pytest.fixture
def gpu_kernels(monkeypatch):
    """Host tensors go to the simulator, whose kernels have a GPU's schedules and registers."""
    monkeypatch.setattr(wf, "jit", functools.partial(wf.jit, device="sim"))


@pytest.fixture
def tiny(monkeypatch):
    firsts = {w.program.__name__: w for w in reversed(WORKLOADS)}
    names = ["swiglu", "rms_norm", "softmax"]
    shrunk = [dataclasses.replace(firsts[name], shape=(4, 64)) for name in names]
    shrunk.append(dataclasses.replace(firsts["linear"], shape=(4, 64, 64)))
    monkeypatch.setattr(compare, "WORKLOADS", shrunk)
    monkeypatch.setattr(compare, "Gpu", Counter)
    return shrunk


def test_every_workload_has_a_program():
    for name in {w.program.__name__ for w in WORKLOADS}:
        assert hasattr(programs, name), name


def test_patterns_select_by_name_program_or_family():
    def names(*patterns):
        return [w.name for w in compare.select(patterns)]

    assert names("rms_norm *x4096", "swiglu") == ["swiglu 8192x14336", "rms_norm 32768x4096"]
    assert len(names("row+column")) == 5
    with pytest.raises(ValueError, match="nothing"):
        names("swiglu", "nothing")


@pytest.mark.parametrize("script", [backend, buffering, indexing, matmul])
def test_a_script_says_that_it_needs_a_gpu(script, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")
    with pytest.raises(SystemExit, match="need a GPU"):
        script.main([])


@pytest.mark.parametrize(
    ("script", "arguments", "message"),
    [
        (backend, ["norm"], "no workload matches 'norm'"),
        (buffering, ["rope"], "'rope' is not one of bias_gelu"),
        (matmul, ["--shapes", "4x4"], "'4x4' is not of the form"),
    ],
)
def test_a_script_refuses_a_bad_argument(script, arguments, message, capsys):
    with pytest.raises(SystemExit):
        script.main(arguments)
    assert message in capsys.readouterr().err


def test_pins_may_hold_commas():
    pins = {"threads": "32,4,1", "unroll": "2", "1.vector": "4"}
    assert contest.parse_pins("threads=32,4,1,unroll=2 1.vector=4") == pins
    with pytest.raises(ValueError, match="key=value"):
        contest.parse_pins("threads")


def test_input_sets_total_four_caches():
    sets = timing.input_sets(Counter(), lambda: (torch.ones(100), torch.ones(150)))
    assert len({inputs[0].data_ptr() for inputs in sets}) == 5


@pytest.mark.parametrize("wrong", [1 + 2 * 2.0**-7, float("nan"), float("inf")])
def test_a_result_two_steps_off_is_refused(wrong):
    expected = torch.ones(4, dtype=torch.bfloat16)
    result = expected + 2.0**-7
    check(result, expected)
    result[2] = wrong
    with pytest.raises(AssertionError, match="1 of 4 elements; element 2"):
        check(result, expected)


def test_timing_an_update_does_not_spoil_the_next_contenders_check(gpu_kernels):
    (adamw,) = (w for w in WORKLOADS if w.mutates)
    result = contest.measure(Counter(), dataclasses.replace(adamw, shape=(64,)), ["eager"], [])
    assert not result.failed
    assert result.bytes == 7 * 64 * 4


def test_a_wrong_result_is_not_timed(gpu_kernels, tiny, monkeypatch):
    monkeypatch.setattr(programs, "swiglu", lambda gate, up: gate * up)
    result = contest.measure(Counter(), tiny[0], ["eager"], [])
    assert result.bytes == 3 * 4 * 64 * 2
    assert result.warpfuse_failed
    assert result.entries["warpfuse"].seconds is None
    assert result.entries["eager"].seconds > 0
    assert "warpfuse FAILED: AssertionError: output 0" in "".join(table.rows(result, ["eager"], []))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_table_outlives_a_refusal_and_a_crash(gpu_kernels, tiny, monkeypatch, capsys):
    monkeypatch.setattr(programs, "rms_norm", lambda x, w: os._exit(1))
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")
    pins = "resident=reread,threads=64"
    assert compare.main(["--peers", "eager", "library", "--schedule", pins, "--json"]) == 1

    records, text = capsys.readouterr()
    swiglu, rms_norm, softmax = map(json.loads, records.splitlines())
    assert "resident" in swiglu["entries"][pins]["refusal"]
    assert "BrokenProcessPool" in rms_norm["failure"]
    assert list(softmax["entries"]) == ["copy", "warpfuse", pins, "eager", "library"]
    assert all(entry["times_copy"] > 0 for entry in softmax["entries"].values())
    assert "threads=64" in softmax["entries"][pins]["kernels"][0]["schedule"]
    for words in ("refused", "FAILED", "geometric mean of 2"):
        assert words in text


def test_a_product_is_checked_and_then_timed_against_its_peers(gpu_kernels, tiny, monkeypatch):
    variants = ["tile=64,64,64", "tile=96,64,64"]
    entries = matmul.measure(Counter(), tiny[3], ["eager"], variants)
    assert [name for name, e in entries.items() if e.seconds] == ["warpfuse", variants[0], "eager"]
    assert "multiple of 64 rows" in entries[variants[1]].refusal
    monkeypatch.setattr(programs, "linear", lambda x, w: wf.linear(x[:, 8:], w[:, 8:]))
    entry = matmul.measure(Counter(), tiny[3], [], [])["warpfuse"]
    assert entry.seconds is None
    assert "elements" in entry.failure


def test_there_are_forty_different_layers():
    assert len({workload.shape for workload in matmul.layers()}) == 40


def test_the_cpus_calls_are_timed_with_no_gpu(monkeypatch, capsys):
    monkeypatch.setattr(host, "ROUNDS", 1)
    monkeypatch.setattr(programs, "EPS", programs.EPS * 1.001)  # which no other test has compiled
    host.report_cpu(Counter())
    said = capsys.readouterr().out
    assert (said.count("first call, "), said.count("warm call, ")) == (1, 7)


@pytest.mark.parametrize("workload", [w for w in WORKLOADS if not w.flops], ids=lambda w: w.name)
def test_the_cpus_workloads_move_the_bytes_asked_for_and_numpy_computes_them(workload):
    assert cpu.bytes_moved(workload, cpu.scaled_shape(workload, 100)) == pytest.approx(1e8, rel=0.1)
    inputs = cpu.float32_inputs(workload, cpu.scaled_shape(workload, 2))
    in_numpy = cpu.contender("numpy", workload, {})
    expected = contest.results_of(workload.program, workload, inputs)
    check(contest.results_of(in_numpy, workload, inputs), expected)


def test_a_peers_wrong_result_is_not_timed_on_the_cpu(tiny, monkeypatch):
    monkeypatch.setattr(cpu, "ROUNDS", 1)
    first, ours, numpys = cpu.measure(tiny[0], (4, 64), ["numpy"], {})
    assert min(first, ours, numpys) > 0
    monkeypatch.setattr(numpy_programs, "swiglu", lambda gate, up: gate * up)
    with pytest.raises(AssertionError, match="output 0"):
        cpu.measure(tiny[0], (4, 64), ["numpy"], {})


def test_a_first_call_must_compile(monkeypatch):
    monkeypatch.setattr(programs, "EPS", programs.EPS * 1.002)  # which no other test has compiled
    assert host.first_call_seconds(Counter(), width=88) > 0
    with pytest.raises(RuntimeError, match="compiled before"):
        host.first_call_seconds(Counter(), width=88)
