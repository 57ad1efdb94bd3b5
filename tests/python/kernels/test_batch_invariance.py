"""Under `batch_invariant` a row has the same bits in any batch, any layout and any fusion."""

import os
import random
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import warpfuse as wf

from layouts import LAYOUTS, lay_out
from numerics import BF16, F32, F64, FLOATS, assert_rounded_once, assert_same, normal
from random_cases import Array, make
from random_graphs import random_case, random_reduction
from runner import Function, Runner

BATCH = 5
SLICES = [slice(0, 1), slice(3, 4), slice(1, 3)]
RANDOM_GRAPHS = int(os.environ.get("WARPFUSE_RANDOM_GRAPHS", "240")) // 3
PARTS = 8


def row_sum(x):
    return wf.sum(x, axis=-1)


def row_product(x):
    return wf.prod(1 + x / 64, axis=-1)


def softmax(x):
    return wf.softmax(x, axis=-1)


def layer_norm(x, weight):
    return wf.layer_norm(x, weight)


def running_sum(x):
    return wf.cumulative_sum(x, axis=-1)


def padded_running_sum(x):
    return wf.pad(running_sum(x), ((0, 0), (3, 0)))[:, :-3]


def running_softmax(x):
    return running_sum(softmax(x))


def middle_sum(x):
    return wf.sum(x, axis=1)


def middle_softmax(x):
    return wf.softmax(x, axis=1)


def middle_running_sum(x):
    return wf.cumulative_sum(x, axis=1)


def group_norm(x, weight):
    batch, channels, pixels = x.shape
    groups = wf.layer_norm(wf.reshape(x, (batch, 2, -1)))
    return wf.reshape(groups, (batch, channels, pixels)) * weight


def channel_variance(x):
    return wf.var(x, axis=(1, 3))


def scaled_in_groups(x):
    groups = wf.reshape(wf.rms_norm(x), (x.shape[0], -1, 16))
    return groups / wf.max(wf.abs(groups), axis=-1, keepdims=True)


def linear(x, weight):
    return wf.linear(x, weight)


def matmul(x, weight):
    return x @ weight


def gated(x, gate, up):
    return wf.silu(wf.linear(x, gate)) * wf.linear(x, up)


def attention(x):
    return wf.softmax(x @ wf.permute_dims(x, (0, 2, 1)) / 8, axis=-1) @ x


# A program, the shape of one row, and the shapes of the arguments that all rows share. The lengths
# lie on each side of those at which a row leaves the registers and at which a fold is split.
CASES = [
    *((row_sum, (width,)) for width in (2, 7, 100, 4099, 16384, 16392, 131072, 140001)),
    *((softmax, (width,)) for width in (5, 197, 768, 20001, 131080)),
    *((layer_norm, (width,), (width,)) for width in (24, 1030, 16400)),
    (row_product, (300,)),
    *((running_sum, (width,)) for width in (9, 520, 16500)),
    (padded_running_sum, (200,)),
    (running_softmax, (333,)),
    *((middle_sum, shape) for shape in [(7, 1), (256, 8), (257, 1), (700, 3), (33000, 1)]),
    (middle_softmax, (300, 12)),
    *((middle_running_sum, shape) for shape in [(37, 1), (300, 16)]),
    (group_norm, (6, 35), (6, 1)),
    (channel_variance, (5, 3, 21)),
    (scaled_in_groups, (256,)),
    *((linear, (depth,), (width, depth)) for depth, width in [(3, 40), (300, 1), (130, 36)]),
    *((matmul, (70,), shape) for shape in [(70, 33), (70,)]),
    (gated, (72,), (20, 72), (20, 72)),
    (attention, (9, 16)),
]
each_case = pytest.mark.parametrize(
    "case", CASES, ids=lambda case: "-".join([case[0].__name__, *map(str, sum(case[1:], ()))])
)


def arguments_of(case):
    _, row, *shared = case
    others = [lay_out(normal(*shape, seed=i)) for i, shape in enumerate(shared)]
    return lay_out(normal(BATCH, *row)), *others


def check_case(runner, case):
    function = runner.jit(case[0], batch_invariant=True)
    x, *shared = arguments_of(case)
    together = function(x, *shared)
    exact = wf.reference(case[0])(*(array.astype(F64) for array in (x, *shared)))
    assert_rounded_once(together, exact)
    runner.compile_for = ()
    for rows in SLICES:
        assert_same(function(x[rows], *shared), together[rows], f"rows {rows}")
    assert_same(function(lay_out(x[:2], "transposed"), *shared), together[:2], "transposed")


@each_case
def test_a_row_is_right_and_the_same_in_any_batch(runner, case):
    check_case(runner, case)


@pytest.mark.parametrize(
    "case",
    [
        (softmax, (197,)),
        (middle_sum, (257, 1)),
        (linear, (130,), (36, 130)),
        (matmul, (70,), (70,)),
    ],
    ids=["lanes", "serial", "products", "products_of_a_vector"],
)
def test_each_order_holds_on_the_cpu(case):
    check_case(Runner("cpu", ()), case)


@pytest.mark.parametrize("device", ["sim", "cpu"])
def test_without_the_option_the_batch_does_change_bits(device):
    case = (linear, (130,), (36, 130)) if device == "cpu" else (row_sum, (4099,))
    function, (x, *shared) = wf.jit(case[0], device=device), arguments_of(case)
    alone = [function(lay_out(x[i : i + 1]), *shared) for i in range(BATCH)]
    assert (np.concatenate(alone) != function(x, *shared)).any()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_strides_and_alignment_change_no_bit(runner, layout):
    def program(x):
        return wf.sum(x, axis=0), wf.sum(x, axis=1), wf.sum(x)

    function, x = runner.jit(program, batch_invariant=True), normal(40, 72)
    for got, want in zip(function(lay_out(x, layout)), function(lay_out(x)), strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("width", [512, 20000])
def test_what_a_sum_is_fused_with_changes_no_bit(runner, width):
    def among_others(x, narrow, wide):
        return wf.sum(x, axis=-1), wf.softmax(narrow), wf.max(wide, axis=-1), wf.sum(x, axis=0)

    x, narrow, wide = (lay_out(normal(3, width, dtype=dtype)) for dtype in (F32, BF16, F64))
    fused = runner.run(among_others, x, narrow, wide, batch_invariant=True)
    assert_same(fused[0], runner.run(row_sum, x, batch_invariant=True))


def run_with_fixed_sizes(runner, program, *arrays):
    graph = wf.Graph()
    graph.output(program(*(graph.input(array.shape, wf.float32) for array in arrays)))
    compiled = graph.compile(device=runner.name, batch_invariant=True)
    return Function(runner, compiled)(*arrays)


def test_graphs_with_fixed_batch_sizes_agree(runner):
    def program(x, position, scale):
        return x + position * scale  # a batch of one alone would fuse this product

    x, shared = normal(BATCH, 64), [normal(1, 64, seed=seed) for seed in (1, 2)]
    together = run_with_fixed_sizes(runner, program, x, *shared)
    assert_same(run_with_fixed_sizes(runner, program, x[:1], *shared), together[:1])


# On x and y of [batch, tokens, width], and on w, p and m, which the batch shares.
ROW_STEPS = [
    "wf.softmax(x, axis={axis})",
    "wf.layer_norm(x)",
    "wf.rms_norm(x, w)",
    "x / (1 + wf.var(x, axis={axis}, keepdims=True))",
    "x - wf.mean(x, axis=(1, 2), keepdims=True)",
    "x - wf.max(x, axis={axis}, keepdims=True)",
    "x + wf.sum(x * y, axis={axis}, keepdims=True) / 8",
    "x + wf.sum(p * w, axis={axis}, keepdims=True)",
    "wf.cumulative_sum(x, axis={axis}) / 4",
    "wf.flip(x, axis={axis})",
    "x + p * w",
    "x * w + y",
    "wf.linear(x, m) / 4",
    "wf.softmax(x @ wf.permute_dims(y, (0, 2, 1))) @ x",
    "wf.permute_dims(wf.rms_norm(wf.permute_dims(x, (0, 2, 1))), (0, 2, 1))",
    "wf.reshape(wf.layer_norm(wf.reshape(x, (x.shape[0], -1))), x.shape)",
    "wf.reshape(wf.reshape(x, (-1, x.shape[2])) @ m, x.shape) / 4",
]


@pytest.mark.parametrize("part", range(PARTS))
def test_a_random_chain_gives_a_row_the_same_bits_alone(runner, part):
    runner.compile_for = ()
    for seed in range(part, RANDOM_GRAPHS // 2, PARTS):
        draw = random.Random(seed).choice
        tokens, width = draw([(1, 300), (2, 1), (5, 65), (16, 128), (40, 24), (260, 3)])
        steps = [draw(ROW_STEPS).format(axis=draw([1, 2])) for _ in range(draw([1, 2, 4]))]

        def program(x, y, w, p, m, steps=steps):
            for step in steps:
                x = eval(step, {"wf": wf, "x": x, "y": y, "w": w, "p": p, "m": m})
            return x

        x, y = (normal(BATCH, tokens, width, seed=i) for i in (1, 2))
        shared = normal(width), normal(1, tokens, width), normal(width, width)
        run = partial(run_with_fixed_sizes, runner, program)
        run = draw([run, runner.jit(program, batch_invariant=True)])
        rows = draw(SLICES)
        assert_same(run(x[rows], y[rows], *shared), run(x, y, *shared)[rows], f"{seed}: {steps}")


def schedules_for(program, shape, target):
    function = wf.jit(program, batch_invariant=True)
    kernels = function.explain(np.empty(shape, BF16), target=target).kernels
    return [kernel.schedule for kernel in kernels]


@pytest.mark.parametrize("width", [64, 4096, 50257, 128256, 1 << 20])
@pytest.mark.parametrize("target", ["sm_80", "sm_90a", "cpu"])
def test_large_batches_have_the_schedules_of_one_row(target, width):
    wanted = schedules_for(row_sum, (1, width), target)
    for batch in (2, 131, 133, 4096):
        assert schedules_for(row_sum, (batch, width), target) == wanted


def test_a_norm_and_a_softmax_are_still_one_kernel():
    for program in (softmax, wf.layer_norm):
        for width in (768, 128256):
            assert len(schedules_for(program, (64, width), "sm_90a")) == 1


def test_a_pin_is_refused_where_it_would_change_the_order():
    def program(x, y):
        return row_sum(x), y + 1

    arguments = normal(4, 64), normal(3, 5, 7)
    kernels = wf.jit(program, batch_invariant=True).explain(*arguments, target="sm_90a").kernels
    summing = [kernel.family for kernel in kernels].index("row")

    def plan_under(schedule):
        function = wf.jit(program, batch_invariant=True, schedule=schedule)
        return function.explain(*arguments, target="sm_90a")

    assert plan_under({1 - summing: {"threads": 64}}).kernels[1 - summing].schedule["threads"] == 64
    for schedule in ({"threads": 64}, {summing: {"threads": 64}}):
        with pytest.raises(wf.Error, match=f"threads=64 cannot be pinned in kernel {summing}"):
            plan_under(schedule)


def test_a_saved_program_keeps_the_option(tmp_path):
    x = lay_out(normal(BATCH, 4099))
    graph = wf.Graph.from_text(wf.jit(row_sum).to_text(x))
    graph.compile(batch_invariant=True).save(tmp_path / "sum.wfp")
    loaded = wf.Program.load(tmp_path / "sum.wfp", device="sim")
    assert_same(loaded(x), wf.jit(row_sum, device="sim", batch_invariant=True)(x))


def with_fractions(recipe):
    """Its array, with floats whose sums depend on their order."""
    array = make(recipe)
    if isinstance(recipe, Array) and array.dtype in FLOATS and array.flags.writeable:
        array[...] = normal(*array.shape, dtype=array.dtype, seed=recipe.seed)
    return array


def relaid(array, seed):
    if not isinstance(array, np.ndarray):
        return array
    return lay_out(array, list(LAYOUTS)[seed % len(LAYOUTS)] if array.ndim > 0 else "dense")


def check_layouts_agree(runner, case, seed):
    names = {"np": np, "wf": wf}
    exec(case.source, names)
    function = runner.jit(names["program"], batch_invariant=True)
    arguments = [with_fractions(each) for each in case.calls[0].arguments]
    others = [relaid(each, seed + i) for i, each in enumerate(arguments)]
    try:
        wanted = function(*arguments)
        wf.Device(runner.name).synchronize()
    except wf.OutOfRangeError:
        return
    for got, want in zip(function(*others), wanted, strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("part", range(PARTS))
def test_a_random_program_is_right_and_the_same_in_any_layout(runner, part):
    runner.compile_for = ()
    for seed in range(part, RANDOM_GRAPHS, PARTS):
        case = replace((random_case if seed % 3 == 0 else random_reduction)(seed), schedules=[{}])
        try:
            case.check(runner, batch_invariant=True)
            # Sums at indices have no order, and new data may break a promise of unique indices.
            if "scatter_add" not in case.source and "unique=True" not in case.source:
                check_layouts_agree(runner, case, seed)
        except Exception as failure:
            failure.add_note(f"Seed {seed}:\n\n{case.source}")
            raise
