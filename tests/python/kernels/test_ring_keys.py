"""What the keys of circular buffering print, refuse and apply to."""

import ast
import re

import numpy as np
import pytest
import warpfuse as wf

from layouts import lay_out
from numerics import F16, assert_same, whole
from pinned import assert_pinned, pins

pytestmark = pytest.mark.gpu_schedule

X = lay_out(whole(24, 512))


def double(x):
    return 2 * x


def row_sums(x):
    return wf.sum(x, axis=1)


def column_sums(x):
    return wf.sum(x, axis=0)


def both_sums(x):
    h = x - wf.max(x, axis=1, keepdims=True)
    return h, wf.sum(h, axis=0)


def kernels_of(program, schedule, x=X, target="sm_90a"):
    return wf.jit(program, device="sim", schedule=schedule).explain(x, target=target).kernels


def refusal_of(program, schedule, x=X, target="sm_90a"):
    with pytest.raises(wf.Error) as caught:
        kernels_of(program, schedule, x, target)
    assert caught.value.code == wf.ErrorCode.SCHEDULE
    return str(caught.value)


@pytest.mark.parametrize("buffering", ["pipelined", "warp_specialized"])
@pytest.mark.parametrize("load", ["plain", "cp_async"])
def test_the_threads_own_loads_compile_for_sm_80(buffering, load):
    (kernel,) = kernels_of(row_sums, {"buffering": buffering, "load": load}, target="sm_80")
    assert kernel.registers > 0
    assert ("cp.async.cg" in kernel.ptx) == (load == "cp_async")
    assert ("mbarrier.test_wait" in kernel.ptx) == (buffering == "warp_specialized")


@pytest.mark.parametrize("prefetch", [1, 4])
def test_an_epilogue_waits_for_one_group_fewer_in_each_step(prefetch):
    schedule = {"load": "cp_async", "stages": 5, "prefetch": prefetch, "tail": "epilogue"}
    (kernel,) = kernels_of(double, schedule)
    counts = [int(count) for count in re.findall(r"cp\.async\.wait_group (\w+);", kernel.ptx)]
    assert set(counts) == set(range(prefetch + 1))
    printed = re.findall(r"await_moves<(\d+)>\(\);", kernel.source)
    assert list(map(int, printed)) == list(range(prefetch, -1, -1))


@pytest.mark.parametrize("axis, elects", [("x", False), ("y", True)])
def test_only_a_warp_of_one_role_elects_its_issuer(axis, elects):
    (kernel,) = kernels_of(double, {"load": "bulk", "threads": (32, 16, 1), "specialize_on": axis})
    assert "cp.async.bulk" in kernel.ptx
    assert ("elect.sync" in kernel.ptx) == elects


def test_each_role_sets_its_registers():
    (kernel,) = kernels_of(row_sums, {"threads": 256, "registers": (40, 232)})
    assert re.findall(r"setmaxnreg\.dec\S* (\d+)", kernel.ptx) == ["40"]
    assert re.findall(r"setmaxnreg\.inc\S* (\d+)", kernel.ptx) == ["232"]
    assert (kernel.threads, kernel.registers) == (384, 168)


@pytest.mark.parametrize(
    "threads, registers, words",
    [
        (
            256,
            (32, 240),
            "needs 65536 registers for 128 + 256 threads, and the block is launched with 64512",
        ),
        (256, (176, 176), "either side of the 168"),
        (256, (40, 160), "either side of the 168"),
        (512, (40, 232), "launched with 61440"),
        (128, (232, 40), "either side of"),
        (896, (40, 232), "launched with 65536"),
    ],
    ids=lambda value: "" if isinstance(value, str) else str(value).replace(" ", ""),
)
def test_registers_that_would_hang_are_refused_with_counts_that_work(threads, registers, words):
    message = refusal_of(double, {"threads": threads, "registers": registers})
    assert f"registers={registers}" in message
    assert words in message
    schedule = {"threads": threads, "registers": ast.literal_eval(message.split("; try ")[1])}
    assert_same(wf.jit(double, device="sim", schedule=schedule)(X), 2 * X)


@pytest.mark.parametrize(
    "schedule, words",
    [
        ({"stages": 3, "prefetch": 3}, "with stages=3, prefetch=3 must be from -3 to 2"),
        ({"stages": 3, "prefetch": -4}, "with stages=3, prefetch=-4 must be from -3 to 2"),
        ({"buffering": "none", "stages": 3}, "only with buffering=pipelined or warp_specialized"),
        ({"buffering": "none", "load": "tma"}, "only with buffering=pipelined or warp_specialized"),
        (
            {"buffering": "pipelined", "registers": (40, 232)},
            "only with buffering=warp_specialized",
        ),
        ({"buffering": "pipelined", "compute_groups": 2}, "only with buffering=warp_specialized"),
        ({"buffering": "warp_specialized", "tail": "epilogue"}, "only with buffering=pipelined"),
        ({"specialize_on": "x", "slot_release": "mbarrier"}, "only with buffering=pipelined"),
        ({"load": "cp_async", "slot_release": "mbarrier"}, "only with load=bulk or load=tma"),
        ({"load": "plain", "issuers": 1}, "only with load=bulk or load=tma"),
        ({"issuers": (0, 1)}, "each of the 2 issuers needs a bulk or tma load of its own"),
        ({"issuers": 2, "threads": 64}, "among the 2 warps that load, from 0; try issuers=1"),
        (
            {"issuers": 4, "specialize_on": "x"},
            "among the 4 warps that load, from 0; try issuers=3",
        ),
        ({"compute_groups": 2, "threads": 96}, "needs whole warps in each, and there are 96"),
        ({"buffering": "warp_specialized", "threads": 1024}, "1024 compute threads and 128 async"),
        ({"buffering": "warp_specialized", "cluster": 2}, "with cluster=2 no warp can run ahead"),
        ({"cluster": 2, "blocks": 3}, "blocks=3 must be whole clusters of 2; try blocks=4"),
        ({"stages": 32, "threads": 1024, "unroll": 2}, "bytes of shared memory"),
        ({"family": "general", "stages": 2}, "the general family has no rings"),
    ],
    ids=lambda value: re.sub(r"[ '{}]", "", str(value)) if isinstance(value, dict) else "",
)
def test_keys_that_cannot_be_honoured_are_refused_with_the_rule(schedule, words):
    assert words in refusal_of(row_sums, schedule)


@pytest.mark.parametrize(
    "key, value, words",
    [
        ("buffering", "double", "choose from none, pipelined, warp_specialized"),
        ("load", "dma", "choose from plain, cp_async, bulk, tma"),
        ("stages", 1, "from 2 to 32"),
        ("stages", 33, "from 2 to 32"),
        ("prefetch", 32, "from -32 to 31"),
        ("cache_in_registers", "maybe", "choose from false, true"),
        ("tail", "none", "choose from epilogue, predicated"),
        ("slot_release", "never", "choose from block_sync, mbarrier"),
        ("issuers", (1, 1), "different warps"),
        ("issuers", -1, "from 0 to 31"),
        ("specialize_on", "w", "choose from x, y, z"),
        ("registers", 40, "give async,compute"),
        ("registers", (41, 232), "a multiple of 8 from 24 to 256"),
        ("registers", (16, 232), "a multiple of 8 from 24 to 256"),
        ("registers", (40, 264), "a multiple of 8 from 24 to 256"),
        ("compute_groups", 3, "from 1 to 2"),
        ("blocks", 0, "from 1 to"),
    ],
)
def test_a_bad_value_is_refused_with_the_good_ones(key, value, words):
    message = refusal_of(double, {key: value})
    assert f"{key}=" in message
    assert words in message


@pytest.mark.parametrize(
    "schedule, words",
    [
        ({"load": "bulk"}, "need sm_90 or later, and this is sm_80; try load=cp_async"),
        ({"load": "tma"}, "need sm_90 or later, and this is sm_80; try load=cp_async"),
        ({"registers": (40, 232)}, "registers needs sm_90a, and this is sm_80"),
    ],
    ids=["bulk", "tma", "registers"],
)
def test_sm_80_refuses_what_it_lacks(schedule, words):
    assert words in refusal_of(double, schedule, target="sm_80")


@pytest.mark.parametrize(
    "load, layout, words",
    [
        ("bulk", "misaligned", "multiples of 16 bytes; try load=plain"),
        ("tma", "gaps", "multiples of 16 bytes; try load=plain"),
        ("tma", "rows_reversed", "rising strides"),
        ("cp_async", "misaligned", "4 aligned bytes or more; try load=plain"),
    ],
)
def test_a_layout_that_a_load_cannot_take_is_refused_with_one_that_can(load, layout, words):
    x = lay_out(whole(24, 512, dtype=F16), layout)
    message = refusal_of(row_sums, {"load": load}, x)
    assert words in message
    other = {"buffering": "pipelined", "load": message.split("try load=")[1]}
    assert_pinned(kernels_of(row_sums, other, x)[0], other)


def test_kernels_with_nothing_to_stream_refuse_a_ring():
    ring = {"buffering": "pipelined"}
    assert "the transpose family has no rings" in refusal_of(
        lambda x: 2 * x.T, ring, lay_out(whole(256, 512))
    )
    assert "no load that streams" in refusal_of(lambda x: wf.arange(x.shape[1]), ring)


@pytest.mark.parametrize(
    "program", [double, row_sums, column_sums, both_sums], ids=lambda f: f.__name__
)
@pytest.mark.parametrize(
    "ring",
    [
        pins(buffering="pipelined"),
        pins(buffering="warp_specialized"),
        pins(load="cp_async", prefetch=-2, tail="epilogue", cache_in_registers=True),
        pins(load="tma", issuers=3, threads=256, compute_groups=2, registers=(40, 232)),
    ],
)
def test_a_kernels_schedule_pins_the_same_kernel(program, ring):
    kernels = kernels_of(program, ring)
    assert_pinned(kernels[0], ring)
    again = kernels_of(program, {i: kernel.schedule for i, kernel in enumerate(kernels)})
    assert [(k.schedule, k.source) for k in again] == [(k.schedule, k.source) for k in kernels]


def test_blocks_changes_the_launch_and_not_the_kernel(runner):
    runner.compile_for, compiles = (), []
    for blocks in (1, 2, 5, 1000):
        schedule = {"load": "cp_async", "threads": 64, "unroll": 1, "stages": 3, "blocks": blocks}
        function = runner.jit(double, schedule=schedule)
        assert_same(function(X), 2 * X)
        assert function.plan.kernels[0].blocks == min(blocks, X.size // 256)
        compiles.append(wf.stats().compiles)
    assert len(set(compiles)) == 1


def test_a_pin_for_all_kernels_goes_to_those_that_can_take_it(runner):
    def program(x, y):
        return wf.sum(x, axis=1), 2 * y.T

    y = lay_out(whole(200, 136))
    function = runner.jit(program, schedule={"load": "cp_async", "stages": 3})
    sums, doubled = function(X, y)
    assert_same(sums, X.sum(1))
    assert_same(doubled, 2 * y.T)
    stages = {kernel.family: kernel.schedule.get("stages") for kernel in function.plan.kernels}
    assert stages == {"row": 3, "transpose": None}
    with pytest.raises(wf.Error, match=r"kernel \d cannot be buffered: the transpose family"):
        runner.run(program, X, y, schedule={function.families.index("transpose"): {"stages": 3}})


def test_a_kernel_may_opt_out_of_a_ring_for_all():
    def program(x):
        return wf.sum(x, axis=1), 2 * x[::2, :256]

    kernels = kernels_of(program, {"stages": 3, 0: {"buffering": "none"}})
    assert [kernel.schedule.get("stages") for kernel in kernels] == [None, 3]


@pytest.mark.parametrize("buffering", ["pipelined", "warp_specialized"])
def test_a_ring_for_each_pass_fits_in_shared_memory(buffering):
    def program(x):
        a, b, c = x[0], x[1], x[2]
        for _ in range(3):
            a = a * b - wf.max(a * c, axis=1, keepdims=True)
        return a

    x = np.empty((3, 600, 200000), np.float32)
    (kernel,) = kernels_of(program, {"buffering": buffering, "resident": "reread"}, x)
    assert kernel.schedule["buffering"] == buffering


def test_a_ring_is_the_default_only_where_few_loads_would_be_in_flight():
    def buffering(program, width, schedule=None, target="sm_90a"):
        x = np.empty((4096, width), np.float32)
        return kernels_of(program, schedule or {}, x, target)[0].schedule.get("buffering")

    def three_sums(x):
        h = x - wf.max(x, axis=1, keepdims=True)
        return h, wf.sum(h, axis=0), wf.sum(h * h, axis=0), wf.sum(x, axis=0)

    assert buffering(three_sums, 4096) == "pipelined"
    assert buffering(three_sums, 2048) == "warp_specialized"
    assert buffering(three_sums, 4096, {"buffering": "none"}) == "none"
    assert buffering(three_sums, 4096, target="sm_80") is None
    assert buffering(three_sums, 4095) is None
    assert buffering(row_sums, 4096) is None
