"""Where warpfuse's own ops differ from PyTorch's, the backend gives PyTorch's answer."""

import math

import pytest
import torch
import torch.nn.functional as F
import warpfuse as wf

from compiling import check, compile_for, each_device

pytestmark = each_device
EXACT = {"rtol": 0, "atol": 0}
EDGES = [0.0, -0.0, 0.1, -1.5, 2.5, 448, 464, 465, -480, 1e6, math.inf, -math.inf, math.nan]


def test_fp8_casts_overflow_as_in_pytorch(device):
    def casts(x):
        return [x.to(dtype).float() for dtype in (torch.float8_e4m3fn, torch.float8_e5m2)]

    check(device, casts, torch.tensor(EDGES, device=device), **EXACT)


@pytest.mark.parametrize(
    ("clamp", "may_overflow"),
    [
        (lambda x: x.clamp(-448, 448), False),
        (lambda x: x.clamp(max=464.0).clamp_min(-1).bfloat16()[1:], False),
        (lambda x: x.clamp(-448, 465), True),
        (lambda x: x.clamp_max(448), True),
        (lambda x: x.clamp(-448, 448).clamp_min(500), True),
        (lambda x: x.clamp(-448, 448) * 2, True),
    ],
)
def test_an_fp8_cast_tests_for_overflow_unless_a_clamp_rules_it_out(
    clamp, may_overflow, device, monkeypatch
):
    def recording(program, *arguments):
        texts.append(program.graph.to_text())
        return first_call(program, *arguments)

    texts, first_call = [], wf.Program._call
    monkeypatch.setattr(wf.Program, "_call", recording)
    x = torch.tensor(EDGES, device=device)
    check(device, lambda x: clamp(x).to(torch.float8_e4m3fn).float(), x, **EXACT)
    assert ["where" in text for text in texts] == [may_overflow]


def test_float64_rounds_twice_on_its_way_to_16_bits(device):
    x = torch.tensor([1 + 2**-8 + 2**-40, 1 + 2**-11 + 2**-40], dtype=torch.float64, device=device)
    check(device, lambda x: (x.bfloat16(), x.half()), x, **EXACT)


def test_a_negative_float_wraps_into_uint8(device):
    check(device, lambda x: x.byte(), torch.tensor([-1.5, -200, 3.9, 255], device=device))


def test_a_comparison_rounds_its_number_to_the_tensors_dtype(device):
    x = torch.tensor([0.1, 0.3, 0.7], dtype=torch.bfloat16, device=device)
    check(device, lambda x: (x == 0.1, x > 0.1, x <= 0.3, x < 0.7), x)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_a_host_scalar_is_rounded_to_16_bits_only_where_pytorch_rounds_it(dtype, device):
    def scale(x, large, small):
        return x * large, x * small, small * x, x + small, small - x, x / 2**17 / small

    x = torch.linspace(-0.5, 0.5, 200, dtype=dtype, device=device)
    # On a GPU, PyTorch divides by a host scalar by multiplying with its reciprocal.
    tolerances = EXACT if device == "cpu" else {}
    check(device, scale, x, torch.tensor(100_001), torch.tensor(0.1234567), **tolerances)


def test_infinities_and_nan_pass_through_as_in_pytorch(device):
    def ops(x):
        rounded = x.round(), x // 2, x % 2, x.fmod(2), x.div(2, rounding_mode="trunc")
        return *rounded, x.sign(), x.relu(), x.clamp(-1, 1), x.max(0), x.argmin(), x**0, x**0.5

    check(device, ops, torch.tensor(EDGES, device=device))


def test_only_a_constant_divides_integers(device):
    x = torch.arange(-4, 5, device=device)
    check(device, lambda x: (x // 3, x % -3, x.div(2, rounding_mode="trunc")), x)
    check(device, lambda x: x % (x + 9), x, left=["aten.remainder.Tensor"])
    if device == "cpu":
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            compile_for(device, lambda x: 7 // x)(x)


def test_empty_tensors_stay_with_pytorch(device):
    def reductions(x):
        return x.sum(0) + 1, x.mean(0)

    x = torch.ones(0, 3, device=device)
    check(device, reductions, x, left=["aten.sum.dim_IntList", "aten.mean.dim"])


def test_an_empty_piece_does_not_keep_a_concatenation_from_fusing(device):
    def extend(cache, x):
        return torch.cat([cache, x.t()], 1) * 2

    check(device, extend, torch.ones(0, device=device), torch.rand(3, 4, device=device).half())


@pytest.mark.parametrize(
    ("lookup", "takes_negative"),
    [
        (lambda x, i: F.embedding(i, x), False),
        (lambda x, i: x.index_select(0, i), False),
        (lambda x, i: x.gather(0, i[:, None]), False),
        (lambda x, i: x[i], True),
    ],
    ids=["embedding", "index_select", "gather", "subscript"],
)
def test_an_index_is_an_error_where_it_is_in_pytorch(lookup, takes_negative, device):
    compiled, x = compile_for(device, lookup), torch.rand(4, 3, device=device)

    def call(index):
        result = compiled(x, torch.tensor([0, index], device=device))
        if device == "cuda":
            wf.Device("cuda").synchronize(torch.cuda.current_stream().cuda_stream)
        return result

    for index in (4, -5) if takes_negative else (4, -5, -1):
        with pytest.raises(IndexError):
            call(index)
    assert torch.equal(call(-1 if takes_negative else 3), lookup(x, x.new_tensor([0, 3]).long()))
