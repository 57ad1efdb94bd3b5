"""The dump that shows whether a refactor has changed a kernel."""

import os
import subprocess
import sys

import pytest

import corpus
from workloads import WORKLOADS


def files_in(folder):
    return {file.relative_to(folder): file.read_text() for file in folder.rglob("*.txt")}


def test_two_processes_write_the_same_files(tmp_path):
    parts = ["--parts", "workloads", "rings"]
    corpus.main([str(tmp_path / "here"), *parts])
    command = [sys.executable, corpus.__file__, tmp_path / "there", *parts]
    subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": "1"}, check=True)
    assert files_in(tmp_path / "here") == files_in(tmp_path / "there")


def test_each_workload_has_its_schedules_and_sources_for_each_target(tmp_path):
    assert corpus.dump("workloads", tmp_path) == len(WORKLOADS) * len(corpus.EVERY_KIND)
    text = (tmp_path / "workloads/column_sum_32768x4096_sm_90a.txt").read_text()
    assert text.count("  schedule  family=") == text.count("__global__") == 2


@pytest.mark.parametrize("part", corpus.PARTS)
def test_each_part_has_a_kernel(part):
    entry = next(entry for entry in corpus.PARTS[part]() if part == "rings" or not entry.pins)
    assert "__global__" in corpus.text_of(entry, "sm_90a")


def test_an_earlier_dump_is_never_overwritten(tmp_path, capsys):
    (tmp_path / "kept.txt").write_text("kept")
    with pytest.raises(SystemExit):
        corpus.main([str(tmp_path)])
    assert "is in use" in capsys.readouterr().err
    assert list(files_in(tmp_path).values()) == ["kept"]
