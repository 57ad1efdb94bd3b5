"""Which matmuls the backend takes, and what they give. The simulator stands for an sm_90 GPU."""

import pytest
import torch
import torch.nn.functional as F
import warpfuse as wf
from warpfuse.torch import Report, _products

from compiling import agree, compile_for, each_device
from workloads import gated_linear, linear, linear_bias_gelu

BF16 = torch.bfloat16
SIM = {"device": "sim"}
LARGE = (4096, 4096, 512)


def inputs_for(function, rows, columns, depth, make=torch.empty, dtype=BF16):
    """By the names of its parameters: x, weights w..., a bias b, and a tensor r like the result."""
    shapes = {"x": (rows, depth), "w": (columns, depth), "b": (columns,), "r": (rows, columns)}
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    return [make(shapes[name[0]], dtype=dtype) for name in names]


class Stop(Exception):
    """Ends a call before it touches memory."""


def reasons(function, inputs, monkeypatch, options=(), **settings):
    def stop(summary):
        raise Stop([reason for _, reason in summary.fallbacks])

    monkeypatch.setattr("warpfuse.torch._backend.note_run", stop)
    with pytest.raises(Stop) as stopped:
        compile_for("cpu", function, options=SIM | dict(options), **settings)(*inputs)
    return stopped.value.args[0]


def two_results(x, w):
    y = linear(x, w)
    return y, y.relu()


def update_between(x, w):
    y = linear(x, w)
    x.mul_(2)
    return y.relu()


def relu(x, w):
    return linear(x, w).relu()


@pytest.mark.parametrize(
    ("function", "shape", "reason"),
    [
        (linear, LARGE, "no elementwise work follows it"),
        (lambda x, w, b: F.linear(x, w, b), LARGE, "no elementwise work follows it"),
        (relu, (4096, 2048, 512), "it is too small to gain from fusing"),
        (relu, (512, 32768, 512), "it is too small to gain from fusing"),
        (relu, (4096, 4096, 8192), "it is too deep to gain from fusing"),
        (relu, (4096, 4096, 516), "its factors would not be loaded by TMA"),
        (two_results, LARGE, "it or a step of its epilogue must be stored anyway"),
        (lambda x, w, r: linear(x, w) + r, LARGE, "its epilogue reads another large tensor"),
        (lambda x, w: relu(x, w).sum(1), LARGE, "its epilogue fuses with the work after it anyway"),
        (update_between, LARGE, "an op with an effect comes before the end of its epilogue"),
    ],
)
def test_a_product_that_would_not_gain_stays_with_its_reason(function, shape, reason, monkeypatch):
    assert reasons(function, inputs_for(function, *shape), monkeypatch) == [reason]


def test_the_choice_follows_the_dtype_the_device_and_the_options(monkeypatch):
    def why(dtype=BF16, **settings):
        return reasons(relu, inputs_for(relu, *LARGE, dtype=dtype), monkeypatch, **settings)

    elsewhere = ["warpfuse's matmuls gain only in 16 bits on sm_90"]
    assert why() == why(torch.float16) == []
    assert why(torch.float32) == why(options={"device": "cpu"}) == elsewhere
    assert why(dynamic=True) == ["its factors may be misaligned in a later call"]
    assert why(options={"matmuls": "never"}) == ['the option matmuls is "never"']
    assert why(options={"batch_invariant": True}) == [
        "it would not be one kernel on the tensor cores"
    ]


def test_training_keeps_a_product_that_the_backward_pass_needs(monkeypatch):
    inputs = [x.requires_grad_() for x in inputs_for(gated_linear, *LARGE)]
    stored = "it or a step of its epilogue must be stored anyway"
    assert reasons(gated_linear, inputs, monkeypatch) == [stored] * 2


def mlp(x, w_gate, w_up, b, r):
    """A norm before it, batch axes, and a product after it."""
    y = F.rms_norm(x.float(), x.shape[-1:]).round().to(x.dtype).unflatten(0, (2, -1))
    return (F.linear(y, w_gate, b).relu() * F.linear(y, w_up)).sign() @ r.t()


def batched(x, w):
    """Its epilogue has a fill, a cast and a slice of a large tensor."""
    y = x.unflatten(0, (2, -1)) @ w.t().expand(2, -1, -1).contiguous()
    return torch.where(y > w[:, 0], y / 4, torch.zeros_like(y)).float()


def whole_numbers(device):
    """Their sums are exact in any order."""
    torch.manual_seed(0)
    return lambda shape, dtype: torch.randint(-2, 3, shape, device=device).to(dtype)


def needs_sm_90(device):
    if device == "cuda" and wf.Device("cuda").target != "sm_90a":
        pytest.skip("the backend takes no product on this GPU")


@each_device
@pytest.mark.parametrize(("function", "programs", "left"), [(mlp, 2, 1), (batched, 2, 0)])
def test_a_product_with_its_epilogue_matches_eager(function, programs, left, device, monkeypatch):
    needs_sm_90(device)
    monkeypatch.setattr(_products, "_MIN_RESULTS", 1)
    monkeypatch.setattr(_products, "_MIN_SIDE", 1)
    compiled = compile_for(device, function, options=SIM if device == "cpu" else {})
    for rows in (32, 48):  # the second is traced as symbolic
        inputs = inputs_for(function, rows, 64, 16, whole_numbers(device))
        report = agree(compiled, function, *inputs, rtol=0, atol=0)
        assert report.programs == programs, str(report)
        assert sum(each.count for each in report.fallbacks) == left, str(report)


@each_device
def test_always_takes_every_product_forward_and_backward(device):
    def layers(x, w, b):
        y = F.linear(x, w, b).relu().unflatten(0, (2, -1))
        return y @ y.mT, torch.addmm(b, x, w.t(), alpha=2)

    inputs = inputs_for(layers, 6, 5, 4, whole_numbers(device), torch.float32)
    compiled = compile_for(device, layers, options={"matmuls": "always"})
    report = agree(compiled, layers, *(x.requires_grad_() for x in inputs), rtol=0, atol=0)
    assert [(f.reason, f.count) for f in report.fallbacks] == [("its alpha or beta is not 1", 1)]


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [BF16, torch.float16], ids=str)
@pytest.mark.parametrize("function", [linear_bias_gelu, gated_linear])
def test_a_large_fused_product_is_one_launch_and_matches_eager(function, dtype):
    needs_sm_90("cuda")
    inputs = [x / 8 for x in inputs_for(function, 4100, 4104, 520, whole_numbers("cuda"), dtype)]
    compiled, before = compile_for("cuda", function), wf.stats().launches
    with Report() as report:
        result = compiled(*inputs)
    assert (report.programs, report.fallbacks, wf.stats().launches - before) == (1, (), 1)
    # The sums are exact. An activation may round the other way, and the gate then rounds again.
    steps = 2 * torch.finfo(dtype).eps
    torch.testing.assert_close(result, function(*inputs), rtol=steps, atol=1e-5)
