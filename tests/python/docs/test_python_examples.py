"""Runs each lesson and Python example as a user would. Each checks its own results."""

import os
import runpy
import subprocess
import sys

import pytest
import warpfuse as wf

from manual import ROOT

LESSONS = sorted(ROOT.glob("examples/lessons/[0-9]*.py"))
# What each says when it has gone well.
EXAMPLES = {"add_rms_norm.py": ["__global__", "kernels launched: 1\n", "ms in NumPy"]}
PYTORCH_EXAMPLES = {
    "nvfuser_layer_norm.py": ["kernels launched: 1\n"],
    "torch_compile.py": ["aten.mm.default", "matches eager"],
}

on_host_and_gpu = pytest.mark.parametrize(
    "gpu", [pytest.param(False, id="host"), pytest.param(True, id="gpu", marks=pytest.mark.gpu)]
)


def output_of(script, gpu):
    environment = os.environ | ({} if gpu else {"CUDA_VISIBLE_DEVICES": ""})
    result = subprocess.run(
        [sys.executable, script], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@on_host_and_gpu
@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_passes_its_own_checks(lesson, gpu):
    said = output_of(lesson, gpu)
    if not gpu:
        assert "on cpu" in said or "on sim" in said
    elif wf.Device("cuda").target == "sm_90a":  # on others, some lessons take `sim`
        assert "on cuda:0" in said


@on_host_and_gpu
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_passes_its_own_checks(name, gpu):
    said = output_of(ROOT / "examples/python" / name, gpu)
    assert not [words for words in EXAMPLES[name] if words not in said]


@pytest.mark.parametrize("name", PYTORCH_EXAMPLES)
def test_so_does_one_with_pytorch(name, capsys):
    """In this process, since PyTorch takes seconds to import. They use a GPU if there is one."""
    import torch

    torch.compiler.reset()
    runpy.run_path(str(ROOT / "examples/python" / name), run_name="__main__")
    said = capsys.readouterr().out
    assert not [words for words in PYTORCH_EXAMPLES[name] if words not in said]


def test_no_example_is_left_out():
    assert {path.name for path in ROOT.glob("examples/python/*.py")} == {
        *EXAMPLES,
        *PYTORCH_EXAMPLES,
    }
