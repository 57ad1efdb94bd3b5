"""Whole scripts in nvFuser's style, against PyTorch. The example is one more."""

import runpy
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
import warpfuse as wf
from torch.testing import assert_close
from warpfuse.nvfuser import DataType, FusionDefinition

from fusing import on_each_device, randn

pytestmark = on_each_device

EPS = 1e-5


def test_the_example_of_a_layer_norm(device, capsys):
    example = Path(__file__).parents[3] / "examples/python/nvfuser_layer_norm.py"
    runpy.run_path(str(example))["main"](device)
    assert "kernels launched: 1\n" in capsys.readouterr().out


def test_layer_norm_backward(device):
    with FusionDefinition() as fd:
        dy = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Float)
        x = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Float)
        mean = fd.define_tensor(shape=[-1, 1], contiguity=[True, None], dtype=DataType.Float)
        invstd = fd.define_tensor(shape=[-1, 1], contiguity=[True, None], dtype=DataType.Float)
        weight = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.Float)
        share = fd.ops.reciprocal(x.size(1))
        normed = fd.ops.mul(fd.ops.sub(x, mean), invstd)
        scaled = fd.ops.mul(dy, fd.ops.broadcast_in_dim(weight, x.shape(), [1]))
        drift = fd.ops.sum(scaled, dims=[1], keepdim=True)
        tilt = fd.ops.sum(fd.ops.mul(scaled, normed), dims=[1], keepdim=True)
        fd.add_output(invstd * (scaled - (drift + normed * tilt) * share))
        fd.add_output(fd.ops.sum(dy * normed, dims=[0]))
        fd.add_output(fd.ops.sum(dy, dims=[0]))

    leaves = [randn(*shape, device=device).requires_grad_() for shape in [(6, 32), (32,), (32,)]]
    x, weight, bias = leaves
    dy = randn(6, 32, device=device, seed=1)
    y, mean, invstd = torch.native_layer_norm(x, [32], weight, bias, EPS)
    assert_close(fd.execute([dy, x, mean, invstd, weight]), torch.autograd.grad(y, leaves, dy))


def nvfuser_fusion_id0(fd: FusionDefinition) -> None:
    """An RMS norm as a generated script has it: every step spelt out, with fixed sizes."""
    T0 = fd.define_tensor(
        shape=[1, 6, 64],
        contiguity=[None, True, True],
        dtype=DataType.BFloat16,
        is_cpu=False,
        stride_order=[2, 1, 0],
    )
    T1 = fd.define_tensor(shape=[64], contiguity=[True], dtype=DataType.BFloat16, stride_order=[0])
    T2 = fd.ops.cast(T0, dtype=DataType.Float)
    S3 = fd.define_scalar(2.00000, dtype=DataType.Double)
    T4 = fd.ops.pow(T2, S3)
    T5 = fd.ops.sum(T4, dims=[2], keepdim=False, dtype=DataType.Null)
    S6 = fd.define_scalar(1, dtype=DataType.Int)
    S7 = fd.define_scalar(6, dtype=DataType.Int)
    V8 = fd.define_vector([S6, S7, S6], dtype=DataType.Int)
    T9 = fd.ops.broadcast_in_dim(T5, shape=V8, broadcast_dims=[0, 1])
    S10 = fd.define_scalar(64.0000, dtype=DataType.Double)
    T11 = fd.ops.mul(T9, fd.ops.reciprocal(S10))
    S12 = fd.define_scalar(None, dtype=DataType.Double)
    T13 = fd.ops.rsqrt(fd.ops.add(T11, S12))
    T14 = fd.ops.broadcast_in_dim(T13, shape=[1, 6, 64], broadcast_dims=[0, 1, 2])
    T15 = fd.ops.broadcast_in_dim(T1, shape=[1, 6, 64], broadcast_dims=[2])
    T16 = fd.ops.mul(fd.ops.mul(T2, T14), fd.ops.cast(T15, dtype=DataType.Float))
    fd.add_output(fd.ops.cast(T16, dtype=DataType.BFloat16))
    fd.add_output(T13)


def test_rms_norm_forward(device):
    with FusionDefinition() as fd:
        nvfuser_fusion_id0(fd)

    x = randn(1, 6, 64, dtype=torch.bfloat16, device=device)
    weight = randn(64, dtype=torch.bfloat16, device=device)
    launches = wf.stats().launches
    y, scale = fd.execute([x, weight, EPS])
    assert wf.stats().launches == launches + 1
    assert_close(y, F.rms_norm(x.float(), [64], weight.float(), EPS).bfloat16())
    assert_close(scale, (x.float().square().mean(2, keepdim=True) + EPS).rsqrt())


def test_rms_norm_backward_in_a_subclass(device):
    class Backward(FusionDefinition):
        def definition(self):
            dy, x = (self.define_tensor([-1, -1], True, DataType.Half) for _ in range(2))
            weight = self.define_tensor([-1], True, DataType.Half)
            width = self.ops.size(x, dim=-1)
            scale = self.ops.rsqrt(self.ops.sum(x * x, [1], True) / width + self.define_scalar(EPS))
            normed, scaled = x * scale, dy * weight
            dx = scale * (scaled - normed * self.ops.sum(scaled * normed, [1], True) / width)
            self.add_output(self.ops.cast(dx, DataType.Half))
            self.add_output(self.ops.cast(self.ops.sum(dy * normed, [0]), DataType.Half))

    shapes = [(6, 32), (6, 32), (32,)]
    inputs = [randn(*s, dtype=torch.half, device=device, seed=i) for i, s in enumerate(shapes)]
    dy, x, weight = (each.float().requires_grad_() for each in inputs)
    expected = torch.autograd.grad(F.rms_norm(x, [32], weight, EPS), [x, weight], dy)
    assert_close(Backward().execute(inputs), [each.half() for each in expected])


def test_rope(device):
    q = randn(2, 5, 3, 16, dtype=torch.bfloat16, device=device).transpose(1, 2)
    angles = randn(5, 8, device=device).repeat(1, 2)
    inputs = [q, angles.cos(), angles.sin()]
    with FusionDefinition() as fd:
        t, cos, sin = map(fd.from_pytorch, inputs)
        batch, heads, length, width = t.shape()
        half = fd.ops.div(width, fd.define_scalar(2))
        front = fd.ops.slice(t, [0, 0, 0, 0], [batch, heads, length, half])
        back = fd.ops.slice(t, [0, 0, 0, half], [batch, heads, length, width])
        turned = fd.ops.cat([fd.ops.cast(fd.ops.neg(back), DataType.BFloat16), front], dim=-1)
        cos, sin = (fd.ops.broadcast_in_dim(each, t.shape(), [2, 3]) for each in (cos, sin))
        result = fd.ops.add(fd.ops.mul(t, cos), fd.ops.mul(turned, sin))
        fd.add_output(fd.ops.cast(result, DataType.BFloat16), stride_order=[3, 1, 2, 0])

    (got,) = fd.execute(inputs)
    turned = torch.cat([-q[..., 8:], q[..., :8]], -1)
    assert_close(got, (q * angles.cos() + turned * angles.sin()).bfloat16())
    assert got.stride() == q.stride()


def test_bias_dropout_and_residual(device):
    with FusionDefinition() as fd:
        x, residual = (fd.define_tensor([-1, -1], [True, True]) for _ in range(2))
        bias = fd.define_tensor([-1], [True])
        keep = fd.ops.sub(fd.define_scalar(1.0), fd.define_scalar(dtype=DataType.Double))
        zero, one = fd.define_scalar(0.0), fd.define_scalar(1.0)
        mask = fd.ops.lt(fd.ops.uniform(zero, one, shape=x.shape(), dtype=DataType.Float), keep)
        dropped = fd.ops.mul(fd.ops.mul(fd.ops.add(x, bias), mask), fd.ops.reciprocal(keep))
        fd.add_output(fd.ops.add(dropped, residual))
        fd.add_output(mask)

    x, residual = (randn(32, 32, device=device, seed=seed) for seed in range(2))
    inputs = [x, residual, randn(32, device=device), 0.25]
    torch.manual_seed(1)
    (y, mask), (_, next_mask) = fd.execute(inputs), fd.execute(inputs)
    assert_close(y, (x + inputs[2]) * mask / 0.75 + residual)
    assert mask.float().mean().item() == pytest.approx(0.75, abs=5 * (0.75 * 0.25 / 1024) ** 0.5)
    assert not torch.equal(mask, next_mask)
    torch.manual_seed(1)
    assert torch.equal(fd.execute(inputs)[1], mask)


def test_batch_norm_with_running_statistics_in_place(device):
    x = randn(4, 3, 2, 5, device=device).contiguous(memory_format=torch.channels_last)
    statistics = [torch.zeros(3, device=device), torch.ones(3, device=device)]
    with FusionDefinition() as fd:
        t, running_mean, running_var = map(fd.from_pytorch, [x, *statistics])
        momentum = fd.define_scalar(0.1)
        var, mean = fd.ops.var_mean(t, dims=[0, 2, 3], correction=0, keepdim=False)
        count = fd.ops.cast(t.size(0) * t.size(2) * t.size(3), DataType.Double)
        unbiased = var * count / (count - fd.define_scalar(1.0))
        fd.add_output(fd.ops.lerp(running_mean, mean, momentum), alias_input=running_mean)
        fd.add_output(fd.ops.lerp(running_var, unbiased, momentum), running_var)
        flags = [True, False, True, True]
        scale = fd.ops.broadcast(fd.ops.rsqrt(var + fd.define_scalar(EPS)), flags)
        fd.add_output((t - fd.ops.broadcast(mean, flags)) * scale)

    expected = [each.clone() for each in statistics]
    for batch in (x, 2 * x + 1):
        assert_close(
            fd.execute([batch, *statistics]), [F.batch_norm(batch, *expected, training=True)]
        )
        assert_close(statistics, expected)


def test_group_norm_with_a_dynamic_reshape(device):
    with FusionDefinition() as fd:
        x = fd.define_tensor(shape=[-1, -1, -1], contiguity=True)
        groups = fd.define_scalar(dtype=DataType.Int)
        final_shape = fd.define_vector(2)
        grouped = fd.ops.reshape(x, new_shape=[x.size(0), groups, -1])
        var, mean = fd.ops.var_mean(grouped, [2], correction=0, keepdim=True)
        normed = (grouped - mean) * fd.ops.rsqrt(var + fd.define_scalar(EPS))
        fd.add_output(fd.ops.reshape(normed, final_shape))

    x = randn(2, 6, 4, device=device)
    for groups, shape in [(3, [2, 24]), (2, (-1, 4))]:
        assert_close(fd.execute([x, groups, shape]), [F.group_norm(x, groups).reshape(shape)])


def test_cross_entropy_with_an_ignored_label(device):
    logits, labels = randn(4, 10, device=device), torch.tensor([3, -100, 9, 0], device=device)
    with FusionDefinition() as fd:
        x, y = fd.from_pytorch(logits), fd.from_pytorch(labels)
        counted = fd.ops.ne(y, fd.define_scalar(-100))
        column = fd.ops.broadcast(fd.ops.where(counted, y, fd.define_scalar(0)), [False, True])
        peak = fd.ops.max(x, dims=[1], keepdim=True)
        log_sum = peak + fd.ops.log(fd.ops.sum(fd.ops.exp(x - peak), dims=[1], keepdim=True))
        losses = fd.ops.squeeze(log_sum - fd.ops.take_along_axis(x, column, dim=1), dims=[1])
        total = fd.ops.sum(fd.ops.where(counted, losses, fd.define_scalar(0.0)))
        fd.add_output(fd.ops.div(total, fd.ops.sum(counted)))

    assert_close(fd.execute([logits, labels]), [F.cross_entropy(logits, labels)])


def test_an_adam_step_in_place(device):
    parameter = torch.nn.Parameter(randn(40, device=device))
    twin = torch.nn.Parameter(parameter.detach().clone())
    state = [torch.zeros(40, device=device) for _ in range(2)]
    with FusionDefinition() as fd:
        p, grad, m, v = map(fd.from_pytorch, [parameter, parameter, *state])
        step = fd.define_tensor(shape=[], contiguity=[], dtype=DataType.Double, is_cpu=True)
        rate = fd.define_scalar(dtype=DataType.Double)
        beta1, beta2, one = map(fd.define_scalar, [0.9, 0.999, 1.0])
        new_m = fd.ops.lerp(grad, m, beta1)
        new_v = fd.ops.addcmul(v * beta2, grad, grad, one - beta2)
        spread = fd.ops.sqrt(new_v / (one - beta2**step)) + fd.define_scalar(1e-8)
        new_p = fd.ops.sub_alpha(p, new_m / (one - beta1**step) / spread, rate)
        for new, old in [(new_p, p), (new_m, m), (new_v, v)]:
            fd.add_output(new, alias_input=old)

    optimizer = torch.optim.Adam([twin], lr=0.01)
    for step in (1, 2, 3):
        twin.grad = randn(40, device=device, seed=step)
        count = torch.tensor(step, dtype=torch.float64)
        assert fd.execute([parameter, twin.grad, *state, count, 0.01]) == []
        optimizer.step()
    assert_close(parameter, twin)
