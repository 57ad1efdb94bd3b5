"""How a graph is cut into programs, what a call costs, and the report."""

import subprocess
import sys
import weakref
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
import warpfuse as wf
from torch.utils._python_dispatch import TorchDispatchMode
from warpfuse.torch import Fallback, Report

from compiling import MATMULS, agree, check, compile_for, each_device

ROOT = Path(__file__).parents[3]
MM = ["aten.mm.default"]


def matrices(device, count, **settings):
    torch.manual_seed(0)
    return [
        torch.randn(8, 8, device=device).div(3).requires_grad_(**settings) for _ in range(count)
    ]


@each_device
def test_a_gated_mlp_is_one_program_forward_and_two_backward(device):
    def mlp(x, gate, up, down):
        return (F.silu(x @ gate) * (x @ up)) @ down

    assert check(device, mlp, *matrices(device, 4), left=MM).programs == 3


@each_device
def test_work_on_both_sides_of_a_matmul_shares_a_program(device):
    def around(x, w):
        y = x.sin()
        return y @ w, y.sum(0)

    inputs = matrices(device, 2, requires_grad=False)
    assert check(device, around, *inputs, left=MM).programs == 1


@each_device
def test_the_unchecked_splits_and_indices_in_pytorchs_own_layers_fuse(device):
    def layers(x):
        first, second = x.unsafe_chunk(2, 1)
        return F.interpolate((first * second)[None, None], scale_factor=2, mode="bilinear")

    assert check(device, layers, *matrices(device, 1, requires_grad=False)).programs == 1


@each_device
def test_views_alone_need_no_program(device):
    def views(x, w):
        return (x.t()[2:] @ w.view(4, 16).view(8, 8)).unsqueeze(0)

    assert check(device, views, *matrices(device, 2, requires_grad=False), left=MM).programs == 0


launches_at_marks = []


@torch.library.custom_op("warpfuse_tests::mark", mutates_args=())
def mark(label: int) -> None:
    launches_at_marks.append(wf.stats().launches)


mark.register_fake(lambda label: None)
torch.fx.node.has_side_effect(torch.ops.warpfuse_tests.mark.default)


@each_device
def test_no_work_moves_past_an_op_that_is_there_for_its_effect(device):
    """PyTorch's ops that change the stream, or wait for an event, are of this kind."""

    def marked(x):
        mark(0)
        y = x.sin()
        mark(1)
        y = y.cos()
        mark(2)
        return y

    launches_at_marks.clear()
    (x,) = matrices(device, 1, requires_grad=False)
    torch.testing.assert_close(compile_for(device, marked)(x), x.sin().cos())
    assert [count - launches_at_marks[0] for count in launches_at_marks] == [0, 1, 2]


class Products(TorchDispatchMode):
    """Counts the most results of matmuls that are alive at once."""

    def __init__(self):
        super().__init__()
        self.memories, self.most = [], 0

    @classmethod
    def ignore_compile_internals(cls):
        return True

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if str(function) in MATMULS:
            self.memories.append(weakref.ref(result.untyped_storage()))
            self.most = max(self.most, sum(each() is not None for each in self.memories))
        return result


@each_device
@pytest.mark.parametrize(("reduce", "most"), [(torch.sum, 1), (torch.sin, 4)])
def test_a_program_does_not_hoard_its_inputs(reduce, most, device):
    def accumulate(*weights):
        return sum(reduce(w @ w) for w in weights)

    compiled, inputs = compile_for(device, accumulate), matrices(device, 12, requires_grad=False)
    agree(compiled, accumulate, *inputs)
    with Products() as products:
        compiled(*inputs)
    assert len(products.memories) == 12 and products.most <= most


@each_device
def test_a_saved_tensor_is_freed_during_the_backward_pass(device):
    def chain(x, w):
        for _ in range(4):
            x = x @ w
        return x

    compiled, inputs = compile_for(device, chain), matrices(device, 2)
    compiled(*inputs).sum().backward()
    with Products() as products:
        compiled(*inputs).sum().backward()
    # Three are saved. Each step back makes two, and frees the last step's and one that was saved.
    assert len(products.memories) == 12 and products.most <= 7


@each_device
def test_a_loss_saves_its_narrow_logits_and_not_their_float32_softmax(device):
    def loss(x, w, labels):
        return F.cross_entropy((x @ w).float(), labels)

    x, w = (torch.ones(shape, device=device).bfloat16() for shape in [(16, 2), (2, 64)])
    compiled, sizes = compile_for(device, loss), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.nbytes), id):
        compiled(x, w.requires_grad_(), torch.arange(16, device=device))
    assert max(sizes) == 16 * 64 * x.itemsize


@each_device
def test_warm_calls_run_none_of_warpfuses_python(device, monkeypatch):
    def step(state, x, *others):
        state.mul_(0.5)
        return (x.t() * sum(others)).softmax(0)

    compiled = compile_for(device, step)
    inputs = [torch.ones(8, device=device), *matrices(device, 70)]
    assert agree(compiled, step, *inputs).programs <= 5
    monkeypatch.setattr(wf.Program, "_call", None)
    agree(compiled, step, *inputs)


@each_device
@pytest.mark.parametrize("dynamic", [False, True])
def test_kernels_are_built_with_the_graph_and_equal_layers_share_a_program(
    dynamic, device, monkeypatch
):
    def layers(state, x, w, rows):
        state.add_(x[:rows].sum(0))
        for _ in range(3):
            x = (x.t() @ w).atan().cumsum(0) * (3 + dynamic)
        return x

    def counting(program, *arguments):
        before = wf.stats()
        results = first_call(program, *arguments)
        calls.append((program, before, wf.stats()))
        return results

    calls, first_call, start = [], wf.Program._call, wf.stats()
    monkeypatch.setattr(wf.Program, "_call", counting)
    inputs = torch.ones(8, device=device), *matrices(device, 2, requires_grad=False), 5
    assert check(device, layers, *inputs, left=MM, dynamic=dynamic).programs == 4
    assert len({program for program, _, _ in calls}) == 2
    assert calls[0][1].compiles > start.compiles and calls[0][1].launches == start.launches
    assert all((a.plans, a.compiles) == (b.plans, b.compiles) for _, a, b in calls)


@each_device
def test_a_kernel_for_a_misaligned_tensor_is_built_with_the_graph(device, monkeypatch):
    def counting(program, *arguments):
        before = wf.stats()
        results = first_call(program, *arguments)
        new.append((wf.stats().plans - before.plans, wf.stats().compiles - before.compiles))
        return results

    new, first_call = [], wf.Program._call
    monkeypatch.setattr(wf.Program, "_call", counting)
    flat = torch.arange(66.0, device=device)
    check(device, lambda x, scale: (x * scale).atan(), flat[1:65], flat[65])
    assert new == [(0, 0)]


@each_device
def test_repeated_ops_run_once_unless_they_are_random_or_returned(device):
    def repeats(x, w):
        noise = torch.rand_like(x) - torch.rand_like(x)
        signs = (x * 0.0).signbit() != (x * -0.0).signbit()
        return (x @ w).sin() * (x @ w).cos(), x @ w, x @ w, noise, signs

    compiled, (x, w) = compile_for(device, repeats), matrices(device, 2)
    with Report() as report:
        y, first, second, noise, signs = compiled(x, w)
    assert [(each.op, each.count) for each in report.fallbacks] == [(*MM, 3)]
    torch.testing.assert_close(y, repeats(x, w)[0])
    assert first.data_ptr() != second.data_ptr() and noise.any() and signs.all()


@pytest.mark.gpu
def test_a_replayed_cuda_graph_drops_other_elements():
    compiled, x = compile_for("cuda", lambda x: F.dropout(x, 0.5)), torch.ones(999, device="cuda")
    compiled(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = compiled(x)
    graph.replay()
    first = y.clone()
    graph.replay()
    assert set(y.tolist()) == {0, 2} and not torch.equal(first, y)


def test_the_report_counts_each_graph_that_ran_once():
    def mixed(x):
        return (x @ x @ x).exp().sort().values, x.cfloat() * 2

    compiled, x = compile_for("cpu", mixed), torch.rand(3, 3)
    with Report() as before:
        pass
    compiled(x)
    with Report() as report:
        compiled(x)
        compiled(x)
    assert (before.programs, before.fallbacks) == (0, ())
    reason = "warpfuse's matmuls gain only in 16 bits on sm_90"
    assert report.fallbacks[0] == Fallback("aten.mm.default", reason, 2)
    assert str(report).splitlines() == [
        "graphs: 1, warpfuse programs: 1, ops left to PyTorch: 5",
        f"    2  aten.mm.default        {reason}",
        "    1  aten.sort.default      warpfuse has no rule for it",
        "    1  aten._to_copy.default  a tensor has dtype torch.complex64",
        "    1  aten.mul.Tensor        a tensor has dtype torch.complex64",
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mode": "max-autotune"}, "no mode 'max-autotune'"),
        ({"options": {"maths": "precise"}}, "maths"),
        ({"options": {"math": "sloppy"}}, "sloppy"),
        ({"options": {"matmuls": True}}, "matmuls cannot be True; the values are auto, always"),
    ],
)
def test_an_unknown_setting_is_an_error(settings, message):
    torch.compiler.reset()
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=message):
        torch.compile(lambda x: x @ x, backend="warpfuse", **settings)(torch.ones(2))


def test_importing_warpfuse_does_not_import_pytorch():
    command = [sys.executable, "-c", "import sys, warpfuse; print('torch' in sys.modules)"]
    assert subprocess.check_output(command, text=True) == "False\n"


def test_dynamo_leaves_alone_the_first_call_of_a_jit_function_in_a_model():
    double = wf.jit(lambda x: x * 2, device="sim")
    breaks, counts = torch._dynamo.utils.counters["graph_break"], []
    for _ in ("cold", "warm"):
        torch.compiler.reset()
        before = breaks.total()
        model = torch.compile(lambda x: double(x + 1) - 1, backend="eager")
        assert model(torch.ones(2)).tolist() == [3, 3]
        counts.append(breaks.total() - before)
    assert counts == [1, 1]
