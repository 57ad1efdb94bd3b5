"""Tiles that ask the L2 cache for the loads of later ones."""

import re

import numpy as np
import pytest
import warpfuse as wf

import programs
from numerics import BF16, whole
from pinned import assert_as_in_numpy, pins

pytestmark = pytest.mark.gpu_schedule


def centred_rows(xp, x, w):
    return [x * w - xp.max(x, axis=-1, keepdims=True)]


def column_sums(xp, x, w):
    return [xp.sum(x * w, axis=0)]


def both(xp, x, w):
    return [*centred_rows(xp, x, w), *column_sums(xp, x, w)]


def updates(xp, x, w):
    x[...] = centred_rows(xp, x, w)[0]
    return []


@pytest.mark.parametrize("width", [520, 517])
@pytest.mark.parametrize(
    ("program", "schedule"),
    [
        (centred_rows, {"resident": "registers"}),
        (centred_rows, {"resident": "registers", "cluster": 2}),
        (centred_rows, {"resident": "shared", "threads": 32, "unroll": 1}),
        (updates, {"resident": "reread", "threads": 32, "unroll": 1}),
        (column_sums, {"threads": (16, 2, 1), "unroll": 2, "split": 2}),
        (both, {"split": 4}),
        (both, {"split": 1, "cluster": 2, "group": 2}),
    ],
    ids=lambda value: getattr(value, "__name__", None) or pins(**value).id,
)
def test_looking_ahead_changes_no_result(runner, program, schedule, width):
    schedule = {**schedule, "lookahead": 2}
    first, *_ = assert_as_in_numpy(runner, program, schedule, whole(23, width), whole(width))
    assert "prefetch" in first.ir["tidy"]


def first_kernel(program, shapes, **schedule):
    function = wf.jit(program, schedule=schedule)
    return function.explain(*(np.empty(s, BF16) for s in shapes), target="sm_90a").kernels[0]


def test_a_block_asks_once_for_each_sector_of_a_later_row_and_not_for_weights():
    kernel = first_kernel(programs.rms_norm, [(999, 4096), (4096,)], unroll=4, lookahead=5)
    assert kernel.ptx.count("prefetch.global.L2") * kernel.schedule["threads"] == 4096 * 2 // 32
    (address,) = re.findall(r"prefetch\(&(.*)\);", kernel.source)
    assert address.startswith("in0[") and address.endswith(f" + {5 * 4096}]")
    assert re.search(r"if \(block < n\d - 5\)", kernel.source)


def test_a_loop_asks_for_each_tensor_that_it_steps_through():
    shapes = [(4096, 1024), (4096, 1024), (1024,), (4096, 1)]
    kernel = first_kernel(programs.rms_norm_backward, shapes, lookahead=1)
    assert len(set(re.findall(r"prefetch\(&(in\d)", kernel.source))) == 3


@pytest.mark.parametrize(
    ("program", "schedule"), [(wf.exp, {}), (programs.softmax, {"buffering": "pipelined"})]
)
def test_a_kernel_that_cannot_look_ahead_refuses_to(program, schedule):
    with pytest.raises(wf.Error, match=r"lookahead applies to .*, without a ring"):
        first_kernel(program, [(64, 1024)], lookahead=1, **schedule)
