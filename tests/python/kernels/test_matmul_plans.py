"""What the GPU's matmul family chooses and refuses, and what ptxas makes of it. Nothing runs."""

import re

import numpy as np
import pytest
import torch
import warpfuse as wf

import programs
from matmul_schedules import SCHEDULES, kernel_key
from numerics import BF16, E4M3, F16, F32, F64, I32
from workloads import WORKLOADS


def plan_of(program, *shapes, dtype=BF16, target="sm_90a", **schedule):
    arrays = [np.empty(shape, dtype) for shape in shapes]
    function = wf.jit(program, schedule={"family": "matmul", **schedule})
    return function.explain(*arrays, target=target).kernels


@pytest.mark.parametrize("workload", [w for w in WORKLOADS if w.flops], ids=lambda w: w.name)
@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
def test_a_workload_is_one_kernel_that_keeps_to_its_registers(workload, target):
    with torch.device("meta"):
        shapes = [x.shape for x in workload.make(*workload.shape)]
    program = getattr(programs, workload.program.__name__)
    (kernel,) = plan_of(program, *shapes, target=target)
    assert (kernel.family, kernel.spill_bytes) == ("matmul", 0)
    assert "indices: int32" in kernel.region
    assert plan_of(program, *shapes, target=target, **kernel.schedule)[0].source == kernel.source


def wide(x):
    return x.astype(wf.float32)


def swiglu_backward(y, gate, up):
    y, gate, up = wide(y), wide(gate), wide(up)
    s = wf.sigmoid(gate)
    return [part.astype(wf.bfloat16) for part in (y * up * s * (1 + gate * (1 - s)), y * gate * s)]


def batch_norm(y, mean, variance, scale, shift):
    return (y - mean) * wf.rsqrt(variance) * scale + shift


# Each takes a product and further inputs, which have these axes and this dtype.
HEAVY_EPILOGUES = {
    "exact_gelu": (lambda y, b: wf.gelu(y + b), ["n"], BF16),
    "gelu_and_its_input": (lambda y, b: (y + b, wf.gelu(y + b)), ["n"], BF16),
    "gelu_and_residual": (lambda y, b, r: wf.gelu(y + b) + r, ["n", "mn"], BF16),
    "dropout": (lambda y, b, r: wf.dropout(y + b, 0.1, seed=3) + r, ["n", "mn"], BF16),
    "three_matrices": (lambda y, a, b, c: y * a + b * c, ["mn"] * 3, BF16),
    "transposed_residual": (lambda y, r: y + r.T, ["nm"], BF16),
    "swiglu_backward": (swiglu_backward, ["mn"] * 2, BF16),
    "batch_norm": (batch_norm, ["n"] * 4, F32),
}


# These favour ping-pong, the widest tile and one of 192 columns.
@pytest.mark.parametrize(
    ("m", "n", "k"), [(16384, 3072, 768), (8192, 8192, 4096), (512, 6144, 4096)]
)
@pytest.mark.parametrize("name", HEAVY_EPILOGUES)
def test_a_heavy_epilogue_keeps_to_its_registers(name, m, n, k):
    epilogue, axes, dtype = HEAVY_EPILOGUES[name]
    others = [np.empty([{"m": m, "n": n}[axis] for axis in each], dtype) for each in axes]
    function = wf.jit(lambda x, w, others: epilogue(wf.linear(x, w), *others))
    x, w = np.empty((m, k), BF16), np.empty((n, k), BF16)
    (kernel,) = function.explain(x, w, others, target="sm_90a").kernels
    assert kernel.spill_bytes == 0
    assert np.prod(kernel.schedule["tile"][:2]) >= 128 * 128


def test_a_pair_with_a_heavy_epilogue_keeps_two_groups_and_its_registers():
    def program(x, gate, up, gate_bias, up_bias, residual):
        return wf.gelu(wf.linear(x, gate, gate_bias)) * wf.linear(x, up, up_bias) + residual

    square, row = (4096, 4096), (4096,)
    (kernel,) = plan_of(program, square, square, square, row, row, square)
    assert (kernel.schedule["threads"], kernel.spill_bytes) == (256, 0)


@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
def test_the_slots_of_a_ring_share_the_arithmetic_of_the_swizzle(dtype):
    (kernel,) = plan_of(wf.linear, (4096, 4096), (4096, 4096), dtype=dtype)
    swizzled = re.findall(r"swizzled\(factor[^,]*, ([^,;]*)", kernel.source)
    assert swizzled
    assert not any("step" in index or "eight" in index for index in swizzled)


def test_a_result_of_more_than_2_to_the_31_elements_has_wide_indices():
    (kernel,) = plan_of(wf.linear, (20000, 64), (128256, 64))
    assert "indices: int64" in kernel.region
    assert (kernel.family, kernel.spill_bytes) == ("matmul", 0)


def test_a_long_epilogue_gets_a_small_tile_and_many_results_no_maps():
    def program(x, w):
        y = wf.linear(x, w)
        return [y * i + 1 for i in range(40)]

    (kernel,) = plan_of(program, (4096, 64), (4096, 64))
    assert np.prod(kernel.schedule["tile"][:2]) <= 128 * 64
    assert "tensor_store(" not in kernel.source


@pytest.mark.parametrize(
    ("program", "dtype", "schedule"),
    [
        *((programs.linear, BF16, schedule.values[0]) for schedule in SCHEDULES[::3]),
        (programs.linear, BF16, {"tile": (128, 128, 64), "ping_pong": True, "stages": 4}),
        (programs.linear_bias_gelu, BF16, {}),
        (programs.gated_linear, F16, {}),
        (lambda x, w: programs.scaled_linear(x, w, 0.5, 3.0), E4M3, {}),
    ],
)
def test_ptxas_lets_the_products_overlap(program, dtype, schedule):
    shapes = [(4096, 4096)] * program.__code__.co_argcount
    (kernel,) = plan_of(program, *shapes, dtype=dtype, **schedule)
    assert kernel.schedule["load"] == schedule.get("load", "tma")
    assert kernel.registers > 0  # the compilation fails if they are serialised


# Each with its weights' shapes, from the counts of outputs and inputs.
LAYERS = {
    "linear": (programs.linear, lambda n, k: [(n, k)]),
    "bias_gelu": (programs.linear_bias_gelu, lambda n, k: [(n, k), (n,)]),
    "gated": (programs.gated_linear, lambda n, k: [(n, k), (n, k)]),
    "transposed": (wf.matmul, lambda n, k: [(k, n)]),
}
ROW_COUNTS = [*range(1, 18), *range(18, 256, 7), *range(256, 4097, 48)]


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(
    ("n", "k"),
    [(3072, 768), (4096, 14336), (1024, 4096), (256, 8192), (1001, 2048), (8, 4096), (64, 2**17)],
)
def test_any_count_of_rows_needs_few_kernels(layer, n, k):
    program, shapes = LAYERS[layer]
    function, x = wf.jit(program), np.empty((max(ROW_COUNTS), k), BF16)
    weights = [np.empty(shape, BF16) for shape in shapes(n, k)]
    plans = (function.explain(x[:m], *weights, target="sm_90a") for m in ROW_COUNTS)
    assert len({kernel_key(kernel) for plan in plans for kernel in plan.kernels}) <= 8


def test_a_narrow_layer_is_split_for_few_rows_alone():
    few, many = (plan_of(wf.linear, (m, 8192), (256, 8192)) for m in (32, 4096))
    assert (len(few), len(many)) == (2, 1)


def test_a_pin_that_implies_a_pipeline_rules_out_ping_pong():
    shapes = (16384, 768), (3072, 768), (3072,)
    assert plan_of(programs.linear_bias_gelu, *shapes)[0].schedule["ping_pong"]
    (kernel,) = plan_of(programs.linear_bias_gelu, *shapes, tail="epilogue")
    assert "ping_pong" not in kernel.schedule


@pytest.mark.parametrize(
    ("shapes", "options", "reason"),
    [
        ([(64, 64), (64, 64)], {"dtype": E4M3, "target": "sm_89"}, "fp8 needs sm_90a"),
        ([(64, 64), (64, 64)], {"dtype": I32}, "no product of two tensors of one float dtype"),
        ([(8, 64), (256, 64)], {"dtype": F32}, "has a side below 16"),
        ([(64, 60), (64, 60)], {"dtype": E4M3}, "multiples of 16 bytes"),
        ([(1, 64), (256, 64)], {}, "a factor is a vector"),
        ([(8, 64), (8, 64)], {}, "fewer than 128 results"),
    ],
)
def test_the_family_says_why_it_declines(shapes, options, reason):
    with pytest.raises(wf.Error, match=reason):
        plan_of(wf.linear, *shapes, **options)


@pytest.mark.parametrize(("rows", "family"), [(1, "row"), (2, "matmul"), (4096, "matmul")])
def test_a_product_of_matrices_needs_no_pin(rows, family):
    x, w = (np.empty((count, 4096), BF16) for count in (rows, 4096))
    assert wf.jit(wf.linear).explain(x, w, target="sm_90a").kernels[0].family == family


@pytest.mark.parametrize(
    ("schedule", "rule"),
    [
        ({"tile": (96, 128, 64)}, "multiple of 64 rows"),
        ({"tile": (64, 96, 64)}, "of 64 columns"),
        ({"tile": (64, 64, 64), "compute_groups": 2}, "multiple of 128 rows"),
        ({"tile": (256, 256, 64)}, "takes 256 of a thread's registers"),
        ({"tile": (128, 256, 64), "ping_pong": True}, "takes 256 of a thread's registers"),
        ({"tile": (128, 256, 64), "stages": 5}, "bytes of shared memory"),
        ({"cluster": 3}, "power of two"),
        ({"cluster": 2, "blocks": 3}, "whole clusters"),
        ({"cluster": 2, "slot_release": "block_sync"}, "fill each other's slots"),
        ({"ping_pong": True, "buffering": "pipelined"}, "ping_pong applies only"),
        ({"threads": 128, "compute_groups": 2}, "have 256 threads"),
        ({"threads": 96}, "cannot take threads=96"),
        ({"load": "bulk"}, "cannot take load=bulk"),
        ({"load": "cp_async", "cluster": 2}, "only with load=tma"),
        ({"buffering": "none"}, "cannot take buffering=none"),
        ({"vector": 8}, "cannot take vector=8"),
        ({"split": 3}, "equal multiples of 16"),
        ({"registers": (64, 240)}, "needs 69632 registers"),
    ],
    ids=str,
)
def test_a_pin_that_breaks_a_rule_is_refused(schedule, rule):
    with pytest.raises(wf.Error, match=rule) as raised:
        _ = plan_of(wf.linear, (4096, 256), (4096, 256), **schedule)[0].source
    assert raised.value.code == wf.ErrorCode.SCHEDULE


def test_ping_pong_is_for_products_alone():
    with pytest.raises(wf.Error, match="ping_pong applies to the matmul family"):
        plan_of(wf.exp, (64, 64), family="pointwise", ping_pong=True)
