"""The pages that list things agree with the library."""

import re
import subprocess
import sys

import numpy as np
import pytest
import warpfuse as wf
from warpfuse import _capi

from manual import PAGES, ROOT, needs_sources, page

GENERATOR = "scripts/generate-ops-page.py"
REGENERATE = f"docs/ops.md is stale; run: .venv/bin/python {GENERATOR} > docs/ops.md"


def first_cells(text):
    return re.findall(r"^\| (.+?) \|", text, re.MULTILINE)


@needs_sources
def test_the_page_of_ops_is_up_to_date():
    generated = subprocess.check_output([sys.executable, ROOT / GENERATOR], text=True)
    assert generated == page("ops.md").text, REGENERATE


def test_the_page_of_ops_has_every_op():
    listed = set(re.findall(r"^(?:\||###) `(\w+)`", page("ops.md").text, re.MULTILINE))
    assert listed == {_capi.wf_op_name(i) for i in range(_capi.wf_op_count())}, REGENERATE


def test_every_error_code_has_a_row():
    header = (ROOT / "capi/include/warpfuse/warpfuse.h").read_text(encoding="utf-8")
    codes = [f"`{code}`" for code in re.findall(r"WF_ERROR_(\w+) =", header)]
    assert first_cells(page("errors.md").section("Codes"))[1:] == codes


def test_every_option_is_described():
    spans = {re.split("[=:]", span)[0] for each in PAGES for span in each.spans()}
    keys = {_capi.wf_option_key(i) for i in range(_capi.wf_option_count())}
    assert {key.removeprefix("schedule.") for key in keys} <= spans


@needs_sources
def test_the_environment_variables_are_those_that_the_library_reads():
    sources = [path for folder in ("runtime", "capi") for path in ROOT.glob(f"{folder}/**/*.cpp")]
    code = "".join(path.read_text(encoding="utf-8") for path in sources)
    read = set(re.findall(r'environment\("(\w+)"\)', code)) | {"HOME", "XDG_CACHE_HOME"}
    section = page("deployment.md").section("Environment variables")
    assert set(re.findall(r"`([A-Z_]+)`", section)) - {"CUDA_VISIBLE_DEVICES"} == read


def test_the_targets_are_those_that_the_library_knows():
    with pytest.raises(wf.Error) as refusal:
        wf.jit(wf.exp).explain(np.ones(1), target="sm_1")
    listed = set(re.findall(r"sm_\w+", page("saving.md").section("Preparing")))
    assert listed == set(re.findall(r"sm_\w+", str(refusal.value))) - {"sm_1"}


def tensor(*shape):
    return wf.Graph().input(shape, wf.float32)


def product(rank=2, side=1):
    x = tensor(*[1] * (rank - 2), side, side)
    return x @ x


def launch(blocks):
    exp = wf.jit(wf.exp, schedule={"threads": 32, "vector": 1, "unroll": 1})
    return exp.explain(np.broadcast_to(np.float32(1), (32 * blocks,)), target="sm_90a")


def concat_line(pieces):
    operands = ", ".join(["%0"] * pieces)
    lines = f"%0: float32[?] = input 0\n%1: float32[?] = concat({operands}) [0]\nend\n"
    return wf.Graph.from_text(f"warpfuse graph 1\n{lines}")


# The limits that are quick to reach, and the most that each allows. limits_test.cpp has others.
@pytest.mark.parametrize(
    ("row", "build", "most"),
    [
        ("axes of a tensor | 16", lambda rank: tensor(*[1] * rank), 16),
        ("factor | 15", product, 15),
        ("nonzero sizes | below 2^60", lambda size: tensor(0, size), 2**60 - 1),
        ("one matrix product | below 2^60", lambda side: product(side=side), 2**20 - 1),
        ("one launch | 2^31 - 1", launch, 2**31 - 1),
        ("in stages | 16", concat_line, 16),
    ],
)
def test_a_limit_is_where_the_manual_says(row, build, most):
    assert f"{row} |" in page("errors.md").section("Limits")
    build(most)
    with pytest.raises(wf.Error) as refusal:
        build(most + 1)
    assert refusal.value.code == wf.ErrorCode.LIMIT


def test_the_sample_of_graph_text_runs_and_its_errors_are_as_shown():
    sample, errors = (block.code for block in page("text.md").blocks("text"))
    total = wf.Graph.from_text(sample).compile(device="sim")(np.ones((2, 4), "f4"), 0.5)
    assert total.tolist() == [[2], [2]]
    mistakes = [("sum(%3)", "sum(%9)"), ("multiply(%0, %2)", "multiply(%0, %1)")]
    for mistake, message in zip(mistakes, errors.splitlines(), strict=True):
        with pytest.raises(wf.Error) as refusal:
            wf.Graph.from_text(sample.replace(*mistake))
        assert str(refusal.value) == message
