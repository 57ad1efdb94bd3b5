"""Saved programs: the files of every released format, and files that are not whole."""

import os
import struct
import subprocess
import sys

import numpy as np
import pytest
import torch
import warpfuse as wf

from layouts import lay_out
from numerics import assert_same, whole
from runner import Function
from saved_samples import (
    FOLDER,
    WIDTH,
    arguments,
    prepare_scaled_rows,
    scaled_rows,
    scaled_rows_program,
)

SAMPLE = FOLDER / "scaled_rows.wfp"
VERSION_OFFSET = 12


def load_for(runner, path):
    if runner.name == "cpu":
        path = path.with_stem(f"{path.stem}_for_cpu")
    if runner.on_gpu and torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("the file is for sm_90a")
    runner.compile_for = ()
    return Function(runner, wf.Program.load(path, device=runner.name))


def check_scaled_rows(function, layout="dense"):
    compiles = wf.stats().compiles
    for batch in range(6):
        (x, ids, scale, counts), theirs = arguments(batch), arguments(batch)
        counts = lay_out(counts)
        got = function(lay_out(x, layout), lay_out(ids), scale, counts)
        for result, expected in zip(
            [*got, counts], [*scaled_rows(np, *theirs), theirs[3]], strict=True
        ):
            assert_same(result, expected)
    assert wf.stats().compiles == compiles


def refusal(path, **keywords):
    with pytest.raises(wf.Error) as caught:
        wf.Program.load(path, **keywords)
    assert caught.value.code == wf.ErrorCode.FILE
    assert str(path) in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("layout", ["dense", "transposed"])
def test_a_file_of_format_1_runs(runner, layout):
    check_scaled_rows(load_for(runner, SAMPLE), layout)


@pytest.mark.gpu_schedule
def test_a_specialized_kernel_of_format_1_runs(runner):
    x = lay_out(whole(300, WIDTH))
    assert_same(load_for(runner, FOLDER / "specialized.wfp")(x), (x * 2).sum(axis=1))


def test_a_file_of_format_1_keeps_its_graph_and_is_saved_again_unchanged(tmp_path):
    program = wf.Program.load(SAMPLE)
    assert program.graph.input_names == ("x", "ids", "scale", "counts")
    program.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == SAMPLE.read_bytes()


def test_a_program_is_prepared_for_a_gpu_without_one_and_loaded_without_nvrtc(tmp_path):
    path = tmp_path / "new.wfp"
    prepare_scaled_rows(scaled_rows_program(), "sm_90a", range(3, 4)).save(path)
    assert b"\x7fELF" in path.read_bytes()
    script = "import sys, warpfuse as wf; wf.Program.load(sys.argv[1]); print(wf.stats().compiles)"
    environment = os.environ | {"WARPFUSE_NVRTC": str(tmp_path / "none")}
    assert subprocess.check_output([sys.executable, "-c", script, path], env=environment) == b"0\n"
    assert "prepared for sm_90a with (float32[8, 256]" in refusal(path, device="sim")


def test_a_program_with_nothing_prepared_keeps_its_options(tmp_path):
    graph = wf.Graph()
    graph.output(graph.input((None,), wf.float32) + 1)
    graph.compile(schedule={0: {"threads": (32, 2, 1), "load": "cp_async"}}).save(tmp_path / "p")
    program, x = wf.Program.load(tmp_path / "p", device="sim"), lay_out(whole(1000))
    assert_same(program(x), x + 1)
    schedule = program.explain(x).kernels[0].schedule
    assert (schedule["threads"], schedule["load"]) == ((32, 2, 1), "cp_async")


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    whole_file, path = SAMPLE.read_bytes(), tmp_path / "cut"
    for size in [*range(1, 60), len(whole_file) // 2, len(whole_file) - 1]:
        path.write_bytes(whole_file[:size])
        assert "cut short" in refusal(path)


def test_any_altered_byte_is_refused(tmp_path):
    whole_file, path = SAMPLE.read_bytes(), tmp_path / "altered"
    for at in [*range(60), *range(60, len(whole_file), 499)]:
        altered = bytearray(whole_file)
        altered[at] ^= 1
        path.write_bytes(altered)
        assert at < 24 or "has been altered" in refusal(path)
        refusal(path)
    path.write_bytes(whole_file + b"\n")
    assert "has been altered" in refusal(path)


def test_a_newer_file_is_refused(tmp_path):
    newer = bytearray(SAMPLE.read_bytes())
    struct.pack_into("<I", newer, VERSION_OFFSET, 2)
    (tmp_path / "newer").write_bytes(newer)
    assert "has format 2, and this warpfuse reads up to 1" in refusal(tmp_path / "newer")


def test_what_is_no_saved_program_is_refused(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text(scaled_rows_program().graph.to_text())
    assert "it is empty" in refusal(tmp_path / "empty")
    assert "not a saved warpfuse program" in refusal(tmp_path / "text")
    assert "No such file" in refusal(tmp_path / "missing")


def test_a_save_that_fails_names_the_path(tmp_path):
    with pytest.raises(wf.Error, match="no_folder") as caught:
        scaled_rows_program().save(tmp_path / "no_folder" / "p")
    assert caught.value.code == wf.ErrorCode.FILE


@pytest.mark.gpu
def test_without_nvrtc_even_a_program_that_may_compile_takes_any_strides(tmp_path):
    graph = wf.Graph()
    graph.output(graph.input((4, 4), wf.float32) + 1)
    program = graph.compile()
    program.prepare((4, 4))
    program.save(tmp_path / "p")
    script = """if True:
        import sys, torch, warpfuse as wf
        x = torch.arange(16.0).reshape(4, 4).cuda().T
        print(wf.Program.load(sys.argv[1])(x).tolist() == (x + 1).tolist(), wf.stats().compiles)"""
    environment = os.environ | {"WARPFUSE_NVRTC": str(tmp_path / "none")}
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "p"], env=environment)
        == b"True 0\n"
    )
