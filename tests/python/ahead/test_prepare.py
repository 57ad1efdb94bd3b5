"""Preparing a program for ranges of sizes, and calls that may not compile."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import warpfuse as wf

from layouts import LAYOUTS, lay_out
from numerics import F16, F32, assert_same, whole
from runner import Function
from saved_samples import arguments, prepare_scaled_rows, scaled_rows, scaled_rows_program

NEVER = {"compile": "never"}


def centred(**options):
    graph = wf.Graph()
    x = graph.input((None, None), wf.float32)
    graph.output(x - wf.max(x, axis=1, keepdims=True))
    return graph.compile(**options)


def check_centred(function, x):
    assert_same(function(x), x - x.max(axis=1, keepdims=True))


def on(runner, program):
    runner.compile_for = ()
    return Function(runner, program)


def refusal(call, *inputs, **keywords):
    with pytest.raises(wf.Error) as caught:
        call(*inputs, **keywords)
    return caught.value.code, str(caught.value)


def test_no_call_within_the_ranges_compiles(runner):
    program = centred(device=runner.name, options=NEVER)
    program.prepare(("rows", "width"), sizes={"rows": range(1, 20), "width": range(8, 201, 64)})
    compiles = wf.stats().compiles
    for rows in range(1, 20):
        for width in range(8, 201, 64):
            check_centred(on(runner, program), lay_out(whole(rows, width)))
    assert wf.stats().compiles == compiles


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_runs_with_no_compile(runner, layout):
    program = prepare_scaled_rows(scaled_rows_program(device=runner.name), runner.name, range(5, 6))
    compiles = wf.stats().compiles
    x, ids, scale, counts = arguments(5)
    ours = lay_out(counts, layout) if layout != "rows_reversed" else lay_out(counts)[::-1]
    ours[...] = counts
    out = [lay_out(np.zeros(shape, F32), layout) for shape in [(5, 256), (256,)]]
    on(runner, program)(lay_out(x, layout), lay_out(ids, layout), scale, ours, out=out)
    for got, want in zip(
        [*out, ours], [*scaled_rows(np, x, ids, scale, counts), counts], strict=True
    ):
        assert_same(got, want)
    assert wf.stats().compiles == compiles


def test_a_broadcast_input_runs_with_no_compile(runner):
    program = centred(device=runner.name, options=NEVER)
    program.prepare((6, 64))
    check_centred(on(runner, program), np.broadcast_to(lay_out(whole(64)), (6, 64)))


def test_only_a_tensor_that_does_not_fit_is_copied():
    program = centred(device="sim", options=NEVER)
    program.prepare((6, 64))
    for layout, launches in [("dense", 1), ("padded_rows", 2), ("misaligned", 2)]:
        before = wf.stats().launches
        check_centred(program, lay_out(whole(6, 64), layout))
        assert wf.stats().launches - before == launches


def test_a_call_outside_the_ranges_says_what_was_prepared():
    program = centred(device="sim", options=NEVER)
    assert refusal(program, whole(3, 8))[1].endswith("prepare the program first")
    program.prepare(("n", 8), sizes={"n": range(2, 9, 2)})
    code, message = refusal(program, whole(3, 8))
    assert code == wf.ErrorCode.UNPREPARED
    assert "with (float32[3, 8]) has not been prepared" in message
    assert message.endswith("prepared for sim with (float32[2..8 by 2, 8])")
    assert refusal(program, whole(4, 8, dtype=F16))[0] == wf.ErrorCode.DTYPE


def test_a_program_that_may_compile_does_so_outside_its_ranges():
    program = centred(device="sim")
    program.prepare((4, 64))
    for x in (whole(4, 64), whole(5, 333), lay_out(whole(4, 64), "transposed")):
        before = wf.stats().launches
        check_centred(program, x)
        assert wf.stats().launches - before == 1


def test_preparing_again_adds_shapes_while_other_threads_run():
    program = centred(device="sim", options=NEVER)

    def prepare_and_run(width):
        program.prepare(("n", width), sizes={"n": range(1, 4)})
        check_centred(program, whole(3, width))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(prepare_and_run, range(8, 72, 8)))
    check_centred(program, whole(2, 8))


def test_a_scalar_may_be_of_any_dtype_on_the_host_and_bad_indices_are_still_found():
    program = prepare_scaled_rows(scaled_rows_program(device="sim"), "sim", range(2, 3))
    x, ids, _, counts = arguments(2)
    for scale in (3, True, np.float32(0.5)):
        assert_same(program(x, ids, scale, counts)[0], x[ids] * F32.type(scale * 2 + 1))
    assert refusal(program, x, ids + 100, 1.0, counts)[0] == wf.ErrorCode.INDEX


@pytest.mark.gpu
def test_a_scalar_is_prepared_for_the_host_or_for_the_device():
    import torch

    graph = wf.Graph()
    graph.output(graph.input((4,), wf.float32) * graph.scalar())
    program, x = graph.compile(options=NEVER), torch.ones(4, device="cuda")
    program.prepare((4,), wf.float32)
    assert program(x, torch.tensor(3.0, device="cuda")).tolist() == [3] * 4
    assert refusal(program, x, 3.0)[0] == wf.ErrorCode.UNPREPARED


@pytest.mark.parametrize(
    ("shape", "sizes", "words"),
    [
        (("n", 8), {}, "no range of that name"),
        ((4, 8), {"n": range(3)}, "no input has an axis of range 0"),
        (("n", 8), {"n": range(0)}, "not empty"),
        (("n", 8), {"n": range(-2, 3)}, "from 0 or more"),
        (("n", "m"), {"n": range(2048), "m": range(2048)}, "more than 1048576 combinations"),
        (("n", 8), {"n": range(2**63 - 1)}, "more than 1048576 combinations"),
        ((-1, 8), {}, "not -1"),
        ((8,), {}, "has rank 1"),
        ("n", {}, "a shape or a number"),
    ],
)
def test_bad_ranges_are_refused(shape, sizes, words):
    assert words in refusal(centred().prepare, shape, sizes=sizes, target="sim")[1]


def test_a_shape_that_cannot_be_planned_is_named():
    program = centred(schedule={"load": "bulk"})
    _, message = refusal(program.prepare, (4, "n"), sizes={"n": range(512, 520)}, target="sim")
    assert message.startswith("prepare: with input shapes [4, 513]: schedule: ")


def test_preparing_the_same_again_adds_nothing(tmp_path):
    program = centred()
    for name in ("once", "twice"):
        program.prepare((4, 8), target="sim")
        program.save(tmp_path / name)
    assert (tmp_path / "once").read_bytes() == (tmp_path / "twice").read_bytes()
