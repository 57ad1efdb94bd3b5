"""C, Rust and Java get the bits that Python gets, and those agree with NumPy."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import same_bits
from numerics import BF16, F32, F64, assert_rounded_once, assert_same, rms_norm, round_to

ROOT = Path(__file__).parents[3]
BUILT = ROOT / "build/release/languages"
FIND_NVRTC = ROOT / "scripts/find_nvrtc.py"


@pytest.fixture(scope="module", params=["cpu", "sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="module")
def from_python(device, tmp_path_factory):
    folder = tmp_path_factory.mktemp("python")
    same_bits.main(device, folder)
    return folder


def program_of(language):
    """`make test` and the bundle put the programs on PATH, and plain pytest does not."""
    name = f"same_bits_{language}"
    if found := shutil.which(name) or shutil.which(name, path=BUILT):
        return found
    stop = pytest.fail if os.environ.get("WARPFUSE_ALL_LANGUAGES") else pytest.skip
    return stop(f"{name} is neither on PATH nor in {BUILT}; `make test` builds it")


@pytest.mark.parametrize("language", ["c", "rust", "java"])
def test_each_language_gets_pythons_bits(language, device, from_python, tmp_path):
    nvrtc = subprocess.check_output([sys.executable, FIND_NVRTC], text=True).strip()
    environment = os.environ | {"WARPFUSE_NVRTC": nvrtc}
    subprocess.run([program_of(language), device, tmp_path], env=environment, check=True)

    files = {f"{name}.{at}.bin" for name in same_bits.programs_for(device) for at in range(2)}
    assert {file.name for file in tmp_path.iterdir()} == files
    differing = [f for f in files if (tmp_path / f).read_bytes() != (from_python / f).read_bytes()]
    assert sorted(differing) == []


def matrix_in(file):
    return np.fromfile(file, BF16).reshape(same_bits.ROWS, same_bits.WIDTH)


def test_add_rms_norm_agrees_with_numpy(device, from_python):
    x, residual, weight = (array.astype(F64) for array in same_bits.inputs_of("add_rms_norm"))
    h = round_to(x + residual, BF16)
    for name in same_bits.programs_for(device).keys() - {"norm_backward"}:
        assert_rounded_once(matrix_in(from_python / f"{name}.0.bin"), rms_norm(h) * weight)
        assert_same(matrix_in(from_python / f"{name}.1.bin"), h)


def test_norm_backward_agrees_with_numpy(from_python):
    dy, x, weight, rstd = (array.astype(F64) for array in same_bits.inputs_of("norm_backward"))
    xhat, wg = x * rstd, dy * weight
    dx = (wg - xhat * np.mean(wg * xhat, axis=-1, keepdims=True)) * rstd
    assert_rounded_once(matrix_in(from_python / "norm_backward.0.bin"), dx)
    assert_rounded_once(np.fromfile(from_python / "norm_backward.1.bin", F32), (dy * xhat).sum(0))
