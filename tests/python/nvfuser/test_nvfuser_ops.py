"""Each op against PyTorch. Ops share fusions, as each kernel takes time to compile."""

import math
import re
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from warpfuse.nvfuser import DataType, FusionDefinition

from fusing import check, define, on_each_device, randn, run

SPECIAL = [0.0, -0.0, 0.3, -0.7, 0.5, 1.0, -1.0, 1.5, 2.5, -3.25, math.inf, -math.inf, math.nan]

UNARY = (
    "abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc exp exp2 expm1 floor frac "
    "isfinite isinf isnan isneginf isposinf isreal log log10 log1p log2 logical_not neg real "
    "reciprocal relu round rsqrt sigmoid signbit sin sinh sqrt tan tanh trunc"
)
OTHER_UNARY = {
    "segment_set": torch.clone,
    "set": torch.clone,
    "sign": lambda x: torch.where(x.isnan(), x, x.sign()),
    "silu": F.silu,
}
BINARY = "add eq fmod ge gt le logical_and logical_or lt maximum minimum mul ne pow remainder sub"
BITWISE = "bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor"


def elementwise(references, *inputs):
    def case(name):
        return lambda fd, *args: getattr(fd.ops, name)(*args), references[name](*inputs)

    return {name: case(name) for name in references}


def as_in_torch(names):
    return {name: getattr(torch, name) for name in names.split()}


@on_each_device
def test_unary_ops(device):
    x = torch.tensor(SPECIAL, device=device)
    check(elementwise(as_in_torch(UNARY) | OTHER_UNARY, x), x)


@on_each_device
def test_binary_ops_on_floats(device):
    x, y = randn(24, device=device), randn(24, device=device, seed=1)
    y[:3] = x[:3]
    others = {"atan2": torch.atan2, "div": torch.div, "mod": torch.fmod, "truediv": torch.div}
    check(elementwise(as_in_torch(BINARY) | others, x, y), x, y)


@on_each_device
def test_ops_on_integers(device):
    x = torch.tensor([7, -7, 9, -9, 0, 3, -(2**31)], dtype=torch.int32, device=device)
    y = torch.tensor([2, 2, 4, 5, 1, 3, 1], dtype=torch.int32, device=device)
    others = {
        "div": lambda x, y: torch.div(x, y, rounding_mode="trunc"),
        "logical_right_shift": lambda x, y: ((x.long() & 0xFFFFFFFF) >> y).int(),
        "mod": torch.fmod,
        "truediv": torch.div,
    }
    cases = elementwise(as_in_torch(f"{BINARY} {BITWISE}") | others, x, y)
    cases["bitwise_not"] = lambda fd, x, y: fd.ops.bitwise_not(x), ~x
    check(cases, x, y)


@on_each_device
def test_nextafter_is_exact(device):
    x, y = torch.cartesian_prod(*[torch.tensor([*SPECIAL, 1e-45, 3.4028235e38])] * 2).T.to(device)
    check(elementwise(as_in_torch("nextafter"), x, y), x, y, rtol=0, atol=0)


@on_each_device
def test_ternary_ops_and_those_with_an_alpha(device):
    x, y, z = (randn(20, device=device, seed=seed) for seed in range(3))
    cases = {
        "add_alpha": (lambda fd, x, y, z, s: fd.ops.add_alpha(x, y, s), x + 0.25 * y),
        "sub_alpha": (lambda fd, x, y, z, s: fd.ops.sub_alpha(s, y, s), 0.25 - 0.25 * y),
        "addcmul": (lambda fd, x, y, z, s: fd.ops.addcmul(x, y, z, s), x + 0.25 * y * z),
        "lerp": (lambda fd, x, y, z, s: fd.ops.lerp(x, y, z), torch.lerp(x, y, z)),
        "lerp by a scalar": (lambda fd, x, y, z, s: fd.ops.lerp(x, y, s), torch.lerp(x, y, 0.25)),
        "where": (lambda fd, x, y, z, s: fd.ops.where(x > y, z, s), torch.where(x > y, z, 0.25)),
        "where on a scalar": (lambda fd, x, y, z, s: fd.ops.where(s > 1, x, y), y),
        "clamp": (lambda fd, x, y, z, s: fd.ops.clamp(x, -s, s), x.clamp(-0.25, 0.25)),
        "clamp above": (lambda fd, x, y, z, s: fd.ops.clamp(x, None, s), x.clamp(max=0.25)),
        "threshold": (lambda fd, x, y, z, s: fd.ops.threshold(x, s, 9), F.threshold(x, 0.25, 9)),
        "cast": (lambda fd, x, y, z, s: fd.ops.cast(x * 9, dtype=DataType.Int32), (x * 9).int()),
    }
    check(cases, x, y, z, 0.25)


@on_each_device
def test_reductions(device):
    x = randn(5, 6, device=device)
    variance, mean = torch.var_mean(x, 1)
    cases = {
        "sum": (lambda fd, x: fd.ops.sum(x, [-1], False, DataType.Double), x.double().sum(1)),
        "prod": (lambda fd, x: fd.ops.prod(x, dim=1), x.prod(1)),
        "max": (lambda fd, x: fd.ops.max(x, 1, keepdim=True), x.amax(1, keepdim=True)),
        "min": (lambda fd, x: fd.ops.min(x, dims=[1], dtype=DataType.Null), x.amin(1)),
        "var": (lambda fd, x: fd.ops.var(x, [1], 0), x.var(1, correction=0)),
        "var_mean's first": (lambda fd, x: fd.ops.var_mean(x, [1])[0], variance),
        "var_mean's second": (lambda fd, x: fd.ops.var_mean(x, [1])[1], mean),
        "welford's mean": (lambda fd, x: fd.ops.welford(x, [1])[0], mean),
        "welford's sum": (lambda fd, x: fd.ops.welford(x, [1])[1], variance * 5),
        "welford's count": (lambda fd, x: fd.ops.welford(x, [1])[2], torch.full([5], 6)),
        "all axes": (lambda fd, x: fd.ops.sum(x, DataType.Double), x.double().sum()),
        "no axes": (lambda fd, x: fd.ops.sum(fd.ops.max(x), [0]), x.max()),
        "cumsum": (lambda fd, x: fd.ops.cumsum(x, -1), x.cumsum(1)),
        "cumprod": (lambda fd, x: fd.ops.cumprod(x, dim=1), x.cumprod(1)),
    }
    check(cases, x)


@on_each_device
def test_views(device):
    x = randn(4, 6, device=device)

    def row(fd, x):
        return fd.ops.slice(x, start_indices=[1, 0], end_indices=[2, 99], strides=[1, 1])

    def halves(fd, x):
        left, right = fd.ops.slice(x, [0, 0], [4, 2]), fd.ops.slice(x, [0, 2], [4, 6])
        return fd.ops.pad(right, [0, 2]), fd.ops.pad(left, [4, 0])

    def resized(fd, x):
        shape = fd.ops.shape(x)
        return fd.ops.reshape(x, [fd.ops.size(x, -2), fd.ops.at(shape, 1)])

    def unexpanded(fd, x):
        wide = fd.ops.broadcast_in_dim(x, [3, *fd.ops.tensor_sizes(x)], [1, 2])
        return fd.ops.squeeze(wide, [0], squeeze_expanded=True)

    rolled = x.roll(-2, 1)
    cases = {
        "expand": (lambda fd, x: fd.ops.expand(row(fd, x), [4, -1]), x[1].expand(4, 6)),
        "broadcast": (
            lambda fd, x: x + fd.ops.broadcast(fd.ops.squeeze(row(fd, x), [0]), [True, False]),
            x + x[1],
        ),
        "permute": (
            lambda fd, x: fd.ops.reshape(fd.ops.permute(x, dims=[1, 0]), new_shape=[4, -1]),
            x.T.reshape(4, 6),
        ),
        "cat": (lambda fd, x: fd.ops.cat([x, row(fd, x)], dim=0), torch.cat([x, x[1:2]])),
        "padded cat": (lambda fd, x: fd.ops.cat(halves(fd, x), 1, manual_padding=True), rolled),
        "pad": (
            lambda fd, x: fd.ops.pad(x, [-1, 1, 2, -2], 7.0),
            F.pad(x, [-1, 1, 2, -2], value=7),
        ),
        "sizes": (resized, x),
        "squeeze_expanded": (unexpanded, x),
        "stride_order": (lambda fd, x: fd.ops.stride_order(x, [0, 1]) * 2, x * 2),
        "triu": (lambda fd, x: fd.ops.triu(x, diagonal=1), x.triu(1)),
    }
    check(cases, x)


@on_each_device
def test_indexing(device):
    x = randn(4, 5, device=device)
    index = torch.tensor([[3, 0, 1]], device=device)
    flat = index[0]

    def listed(fd, i):
        return fd.ops.squeeze(i, [0])

    def accumulated(fd, x, i):
        return fd.ops.index_put_accumulate(x, listed(fd, i) / 2, fd.ops.slice(x, [0, 0], [3, 5]))

    cases = {
        "index_select": (lambda fd, x, i: fd.ops.index_select(x, listed(fd, i), 1), x[:, flat]),
        "take_along_axis": (lambda fd, x, i: fd.ops.take_along_axis(x, i, dim=-1), x[:, flat]),
        "gather": (lambda fd, x, i: fd.ops.gather(x, i, 1), x.gather(1, index)),
        "select": (lambda fd, x, i: fd.ops.select(x, i.size(1), 0), x[3]),
        "embedding_fwd": (lambda fd, x, i: fd.ops.embedding_fwd(i, x, 0), F.embedding(index, x, 0)),
        "scatter": (lambda fd, x, i: fd.ops.scatter(x, i, -x, 1), x.scatter(1, index, -x)),
        "index_put_accumulate": (accumulated, x.index_put([flat // 2], x[:3], accumulate=True)),
    }
    check(cases, x, index)


@on_each_device
def test_fills_and_ranges(device):
    steps = torch.arange(5)
    cases = {
        "full": (
            lambda fd, x, n: fd.ops.full([n], 1.5, DataType.Half),
            torch.full([5], 1.5).half(),
        ),
        "iota": (lambda fd, x, n: fd.ops.iota(n, None, None), steps),
        "iota down": (lambda fd, x, n: fd.ops.iota(5, n, -2, DataType.Int32), 5 - 2 * steps.int()),
        "float iota": (lambda fd, x, n: fd.ops.iota(n, 1.0, 0.5, DataType.Float), 1 + steps / 2),
    }
    check(cases, torch.ones(1, device=device), 5)


@on_each_device
def test_random_ops_have_their_distributions(device):
    def draws(fd, x):
        return [
            fd.ops.rand_like(x),
            fd.ops.randn_like(x),
            fd.ops.uniform(minval=2.0, maxval=4.0, shape=x.shape(), dtype=DataType.BFloat16),
            fd.ops.normal(mean=5.0, std=3.0, shape=x.shape()),
        ]

    torch.manual_seed(0)
    count = 2000
    results = run(draws, torch.empty(count, device=device))
    assert [each.dtype for each in results] == [torch.float] * 2 + [torch.bfloat16, torch.float]
    assert 2 <= results[2].min() < results[2].max() < 4
    moments = [(0.5, 12**-0.5), (0, 1), (3, 3**-0.5), (5, 3)]
    for result, (mean, std) in zip(results, moments, strict=True):
        assert abs(result.float().mean() - mean) < 5 * std / count**0.5
        assert abs(result.float().std() - std) < 5 * std / count**0.5
    assert abs(torch.corrcoef(torch.stack([results[1], results[3]]))[0, 1]) < 5 / count**0.5


@on_each_device
def test_matmul_and_linear(device):
    x, w, bias = randn(3, 8, device=device), randn(4, 8, device=device), randn(4, device=device)
    cases = {
        "matmul": (lambda fd, x, w, b: fd.ops.matmul(x, fd.ops.permute(w, [1, 0])), x @ w.T),
        "linear": (lambda fd, x, w, b: fd.ops.linear(x, w, bias=b), F.linear(x, w, bias)),
    }
    check(cases, x, w, bias)


@pytest.mark.parametrize("training", [True, False])
def test_batch_norm_updates_its_statistics_in_training(training):
    inputs = [randn(6, 3), *(randn(3, seed=seed).abs() for seed in range(4))]
    x, weight, bias, mean, variance = (each.clone() for each in inputs)
    expected = F.batch_norm(x, mean, variance, weight, bias, training, 0.1, 1e-5)
    used_variance, used_mean = torch.var_mean(x, 0, correction=0) if training else (variance, mean)
    results = run(lambda fd, *args: fd.ops.batch_norm(*args, 0.1, 1e-5, training), *inputs)
    torch.testing.assert_close(results, [expected, used_mean, (used_variance + 1e-5).rsqrt()])
    torch.testing.assert_close(inputs[3:], [mean, variance])


def test_ops_on_scalars_alone_give_scalars():
    def computed(fd, x, n, f, flag):
        ops = fd.ops
        return [
            n / 2,
            ops.truediv(n, 2),
            ops.cast(f, DataType.Int) % 2,
            ops.cast(f, DataType.BFloat16),
            ops.where(flag & (n < f), ops.sqrt(abs(f)), n),
            ops.cast(ops.bitwise_not(flag), DataType.Int32),
            ops.clamp(n, -2, 2) * x.size(0),
        ]

    results = define(computed, torch.ones(3), 0, 0.0, True).execute([torch.ones(3), -7, -3.3, True])
    expected = [-3, -3.5, -1, -3.296875, 3.3**0.5, 0, -6]
    assert [each.item() for each in results] == pytest.approx(expected)
    dtypes = "int64 float32 int64 bfloat16 float64 int32 int64"
    assert [each.dtype for each in results] == [getattr(torch, name) for name in dtypes.split()]


def test_every_op_is_tested_here_and_listed_in_the_manual():
    manual = (Path(__file__).parents[3] / "docs/nvfuser.md").read_text(encoding="utf-8")
    have, lack = (set(re.findall(r"`(\w+)", part)) for part in manual.split("## What is missing"))
    ops = set(dir(FusionDefinition().ops))
    assert ops <= have and not ops & lack
    assert ops <= set(re.findall(r"\w+", Path(__file__).read_text(encoding="utf-8")))
