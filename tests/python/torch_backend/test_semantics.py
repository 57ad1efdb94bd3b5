"""What PyTorch promises beyond values: symbolic sizes, mutation, seeds, strides and aliasing."""

import pytest
import torch
import torch.nn.functional as F
import warpfuse as wf
from torch._dynamo.utils import counters
from torch.utils.checkpoint import checkpoint

from compiling import agree, assert_same, check, compile_for, each_device

pytestmark = each_device


@pytest.fixture
def randn(device):
    torch.manual_seed(0)
    return lambda *shape, **settings: torch.randn(shape, device=device, **settings)


def counted(call):
    before = wf.stats()
    call()
    after = wf.stats()
    return after.launches - before.launches, after.compiles - before.compiles


# Symbolic sizes -----------------------------------------------------------------------------------


def test_new_sizes_trace_and_compile_nothing(device, randn):
    def block(x, w):
        y = F.layer_norm(x, w.shape, w).flatten(0, 1)
        return F.gelu(y) / y.shape[0]

    compiled, w = compile_for(device, block, dynamic=True), randn(16, requires_grad=True)
    assert not agree(compiled, block, randn(3, 5, 16, requires_grad=True), w).fallbacks
    graphs = counters["aot_autograd"]["total"]
    for shape in [(5, 3, 16), (2, 7, 16)]:
        x = randn(*shape, requires_grad=True)
        launches, compiles = counted(lambda x=x: agree(compiled, block, x, w))
        assert launches > 0 and compiles == 0
    assert counters["aot_autograd"]["total"] == graphs


def test_integers_that_no_tensor_has_as_a_size_may_decide_shapes(device, randn):
    def cut(x, n):
        y = torch.cat([x.exp()[-n:], x[: n - 1]]) * n
        return F.pad(y, (n, -1)) + torch.arange(2 * n - 1, device=x.device)[:, None]

    compiled = compile_for(device, cut, dynamic=True)
    assert not agree(compiled, cut, randn(9, 4), 3).fallbacks
    graphs = counters["aot_autograd"]["total"]
    for rows, n in [(8, 5), (12, 6)]:
        agree(compiled, cut, randn(rows, 4), n)
    assert counters["aot_autograd"]["total"] == graphs


def test_a_changing_float_and_a_host_scalar_are_passed_by_value(device, randn):
    def scale(x, factor, shift):
        return x * factor + shift

    compiled = compile_for(device, scale, dynamic=True)
    for factor in (0.5, 1.25, -3.0):
        agree(compiled, scale, randn(4, 6), factor, torch.tensor(factor))


def test_sizes_that_depend_on_data_stay_with_pytorch(device, randn):
    def positives(x):
        return x.sin()[x > 0].exp().sum() * 2

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        report = agree(compile_for(device, positives), positives, randn(20))
    assert "a size or a number depends on data" in {each.reason for each in report.fallbacks}


# Mutation -----------------------------------------------------------------------------------------


def swap(a, b):
    old = a.clone()
    a.copy_(b)
    b.copy_(old)


def transpose_in_place(a, b):
    a.copy_(a.t() + b)


def write_through_views(a, b):
    a[1:3].mul_(2)
    a[:, 0] = b[2]
    return a[1], a.sum()


def read_old_and_new(a, b):
    old = a.double()
    product = a @ b
    a.add_(1)
    return (a @ b).double() + old, product


def return_the_new_value(a, b):
    new = a + b
    a.copy_(new)
    return new, new @ b


def read_through_a_view_that_warpfuse_lacks(a, b):
    a.add_(a.diagonal()[None, :] * b)


@pytest.mark.parametrize(
    "function",
    [
        swap,
        transpose_in_place,
        write_through_views,
        read_old_and_new,
        return_the_new_value,
        read_through_a_view_that_warpfuse_lacks,
    ],
)
def test_inputs_are_mutated_as_in_eager(function, device, randn):
    assert agree(compile_for(device, function), function, randn(4, 4), randn(4, 4)).programs


def test_a_result_does_not_share_the_input_that_it_was_copied_to(device, randn):
    a = randn(4, 4)
    new, _ = compile_for(device, return_the_new_value)(a, randn(4, 4))
    assert torch.equal(new, a) and new.data_ptr() != a.data_ptr()


def test_interleaved_inputs_may_be_mutated(device, randn):
    def mix(a, b):
        a.add_(1)
        b.mul_(a)

    compiled, x = compile_for(device, mix), randn(12)
    compiled(randn(12)[::2], randn(12)[::2])
    expected = x.clone()
    mix(expected[::2], expected[1::2])
    compiled(x[::2], x[1::2])
    torch.testing.assert_close(x, expected)


def test_a_cache_is_written_in_place_before_pytorch_reads_it(device, randn):
    def append(cache, position, row, query):
        cache[position] = row * 2
        return cache @ query

    inputs = randn(64, 8), torch.tensor([5], device=device), randn(1, 8), randn(8, 2)
    check(device, append, *inputs, left=["aten.mm.default"])
    compiled = compile_for(device, append)
    compiled(*inputs)
    with torch.profiler.profile(profile_memory=True) as profile:
        compiled(*inputs)
    largest = max(max(e.cpu_memory_usage, e.device_memory_usage) for e in profile.events())
    assert 0 < largest < inputs[0].nbytes


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("step", [1, 2])
def test_a_gradient_comes_from_the_old_contents_of_a_mutated_input(step, dynamic, device, randn):
    def track(average, x):
        y = (x * (average + 1)).sin() + (x[0] * average[1].exp()).cos()
        average.lerp_(x.detach(), 0.5)
        return y

    inputs = randn(3, 4 * step)[:, ::step], randn(3, 4, requires_grad=True)
    agree(compile_for(device, track, dynamic=dynamic), track, *inputs)


def test_batch_norm_trains_and_keeps_its_statistics(device, randn):
    def norm(x, mean, variance, weight):
        return F.batch_norm(x, mean, variance, weight, training=True).relu()

    x, weight = randn(4, 3, 5, requires_grad=True), randn(3, requires_grad=True)
    check(device, norm, x, randn(3), randn(3).abs(), weight)


# Random numbers -----------------------------------------------------------------------------------


def test_random_ops_follow_the_seed_and_differ_from_each_other(device, randn):
    def noise(x):
        uniform = [torch.rand_like(x), torch.rand(x.shape, device=x.device)]
        normal = [torch.randn_like(x), torch.randn(x.shape, device=x.device)]
        return torch.stack([F.dropout(x, 0.25), F.dropout(x, 0.25), *uniform, *normal])

    compiled, x = compile_for(device, noise), torch.ones(4000, device=device)
    runs = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        with wf.torch.Report() as report:
            runs += [compiled(x), compiled(x)]
    assert not report.fallbacks
    assert torch.equal(runs[0], runs[2]) and torch.equal(runs[1], runs[3])
    rows = torch.cat([runs[0], runs[1], runs[4]]).cpu()
    # Five standard errors are 0.08 for a correlation, and at most that for a mean or a deviation.
    assert (rows.corrcoef() - torch.eye(len(rows))).abs().max() < 0.08
    means, deviations = [1, 1, 0.5, 0.5, 0, 0], [3**-0.5] * 2 + [12**-0.5] * 2 + [1, 1]
    assert rows.mean(1).tolist() == pytest.approx(means * 3, abs=0.08)
    assert rows.std(1).tolist() == pytest.approx(deviations * 3, abs=0.08)


@pytest.mark.parametrize("recomputed", [False, True])
def test_dropouts_gradient_uses_the_forward_mask(recomputed, device):
    def drop(x):
        return F.dropout(x * x, 0.5)

    def function(x):
        return checkpoint(drop, x, use_reentrant=False) if recomputed else drop(x)

    x = torch.ones(500, device=device, requires_grad=True)
    y = compile_for(device, function)(x)
    y.sum().backward()
    assert set(y.tolist()) == {0, 2}
    assert torch.equal(x.grad, 2 * y)


# Strides and aliasing -----------------------------------------------------------------------------


@pytest.mark.parametrize("dynamic", [False, True])
def test_results_have_eager_strides(dynamic, device, randn):
    def layouts(image, x):
        y = image.relu()
        flat = y.permute(0, 2, 3, 1).view(-1, y.shape[1])
        last = image.contiguous().cos().to(memory_format=torch.channels_last)
        return y, flat, last, x.t() * 2, x.t().contiguous(), x[::2] + 1, x.sum(0).expand(3, -1)

    image = randn(2, 3, 4, 5).to(memory_format=torch.channels_last).requires_grad_()
    check(device, layouts, image, randn(6, 7, requires_grad=True), dynamic=dynamic)


def test_an_axis_of_size_1_keeps_the_stride_that_tells_the_memory_format(device, randn):
    def formats(gray, pooled):
        return gray * 2, pooled.to(memory_format=torch.channels_last, copy=True)

    inputs = randn(2, 1, 4, 5).to(memory_format=torch.channels_last), randn(2, 3, 1, 1)
    got, expected = compile_for(device, formats)(*inputs), formats(*inputs)
    assert_same(got, expected)
    assert [x.stride() for x in got] == [x.stride() for x in expected]


def test_views_share_memory_and_copies_do_not(device, randn):
    def results(x):
        y = x + 1
        return x[1], y, y.t(), y.clone(), x.clone(), x + 1

    x = randn(3, 4)
    memories = [t.untyped_storage().data_ptr() for t in (x, *compile_for(device, results)(x))]
    assert [memories.index(each) for each in memories] == [0, 0, 2, 2, 4, 5, 6]


def test_a_transposed_result_may_be_changed_in_place_under_autograd(device, randn):
    x = randn(3, 4, requires_grad=True)
    compile_for(device, lambda x: x.t() * 3)(x).mul_(2).sum().backward()
    assert torch.equal(x.grad, torch.full_like(x, 6))


def test_a_view_that_warpfuse_lacks_sees_eager_memory(device, randn):
    def windows(x):
        return (x.t() + 1).as_strided((2, 3), (1, 2), 1) * 2

    check(device, windows, randn(3, 4), left=["aten.as_strided.default"])


def test_autocast_and_control_flow_work(device, randn):
    def branch(x, w):
        with torch.autocast(device, torch.bfloat16):
            y = F.linear(x, w).relu()
        return torch.cond(y.sum() > 0, torch.sin, torch.cos, (y,)) + 1

    agree(compile_for(device, branch), branch, randn(4, 8), randn(5, 8))
