"""Where nvFuser's rules differ from warpfuse's own, and what `execute` and `repr` promise."""

import math
import sys

import pytest
import torch
import warpfuse as wf
from torch.testing import assert_close
from warpfuse.nvfuser import DataType, FusionDefinition, _fusion, compute_tensor_descriptor

from fusing import check, define, on_each_device, randn, redefine, run


def test_arithmetic_on_narrow_floats_yields_float_and_is_not_rounded():
    x, y = randn(8, dtype=torch.bfloat16), randn(8, dtype=torch.half, seed=1)
    cases = {
        "mul": (lambda fd, x, y: x * x, x.float() * x.float()),
        "mixed": (lambda fd, x, y: x + y, x.float() + y.float()),
        "scalar": (lambda fd, x, y: y * 0.1, y.float() * 0.1),
        "neg": (lambda fd, x, y: -y, -y.float()),
        "abs keeps the dtype": (lambda fd, x, y: abs(y), y.abs()),
        "so does where": (lambda fd, x, y: fd.ops.where(x > 0, y, 0.1), torch.where(x > 0, y, 0.1)),
    }
    check(cases, x, y, rtol=0, atol=0)


def test_a_scalar_of_a_higher_kind_gives_its_own_dtype():
    n = torch.tensor([1, -2, 3], dtype=torch.int32)

    def choose(dtype):
        return lambda fd, n: fd.ops.where(n > 0, *(fd.define_scalar(v, dtype) for v in (0.1, 2)))

    chosen = torch.tensor([0.1, 2, 0.1], dtype=torch.float64)
    cases = {
        "Double": (lambda fd, n: n * fd.define_scalar(0.1), n.double() * 0.1),
        "Float": (lambda fd, n: n * fd.define_scalar(0.1, DataType.Float), n.float() * 0.1),
        "Int": (lambda fd, n: n * fd.define_scalar(2), n * 2),
        "where Double": (choose(DataType.Double), chosen),
        "where Half": (choose(DataType.Half), chosen.half().float()),
    }
    check(cases, n, rtol=0, atol=0)


def test_operators_are_nvfusers_and_truncate_integers():
    a, b = torch.tensor([7, -7, 6]), torch.tensor([2, 2, 6])
    spelt = "a + b, a - b, a * b, a**b, a & b, a | b, a ^ b, a << b, a >> b, -a, abs(a), "
    spelt += "a < b, a <= b, a > b, a >= b, a == b, a != b, 1 - a, 2 * a, 2**b, "
    spelt += "5 & a, 5 | a, 5 ^ a, 1 << b, 99 >> b"
    results = run(lambda fd, a, b: [a / b, a % b, *eval(spelt)], a, b)
    assert_close(results, [torch.tensor([3, -3, 1]), torch.tensor([1, -1, 0]), *eval(spelt)])


def test_a_flag_given_as_0_is_the_same_definition_as_its_default():
    def summed(**flags):
        return define(lambda fd, x: fd.ops.sum(x, [0], **flags), randn(3))

    assert summed(keepdim=0).id() == summed().id() != summed(keepdim=1).id()


def test_pad_widths_come_last_axis_first_and_may_be_inputs():
    x = randn(2, 3)
    fd = define(lambda fd, x, n: fd.ops.pad(x, [n, 0, 0, 1]), x, 0)
    for width in (2, -1):
        assert_close(fd.execute([x, width]), [torch.nn.functional.pad(x, [width, 0, 0, 1])])


def test_a_size_may_come_from_float_arithmetic_on_sizes(traces):
    def body(fd, x):
        half = fd.ops.cast(fd.ops.floor(fd.ops.truediv(x.size(0), 2)), DataType.Int)
        return fd.ops.pad(x, [0, -half])

    fd = define(body, randn(5))
    for size in (5, 7):
        assert_close(fd.execute([randn(size)]), [randn(size)[: size - size // 2]])
    assert len(traces) == 1


@pytest.mark.parametrize(
    ("tensor", "contiguity", "stride_order"),
    [
        (torch.empty(2, 3, 4), [True, True, True], [2, 1, 0]),
        (torch.empty(2, 3, 4).permute(2, 0, 1), [True, True, True], [0, 2, 1]),
        (torch.empty(2, 3, 4)[..., :2].permute(2, 0, 1), [True, False, True], [0, 2, 1]),
        (torch.empty(2, 1, 4), [True, None, True], [2, 1, 0]),
        (torch.empty(4, 1, 2).expand(4, 3, 2).transpose(0, 2), [True, None, True], [0, 1, 2]),
        (torch.empty(8)[::2], [False], [0]),
    ],
)
def test_contiguity_is_in_memory_order_with_none_for_a_broadcast(tensor, contiguity, stride_order):
    assert compute_tensor_descriptor(tensor.shape, tensor.stride()) == (contiguity, stride_order)


def test_both_forms_of_define_tensor_say_the_same():
    def declared(*args, **kwargs):
        with FusionDefinition() as fd:
            fd.add_output(fd.define_tensor(*args, **kwargs))
        return repr(fd)

    listed = declared([-1, -1, 1], [None, True, True], stride_order=[0, 1, 2])
    assert listed == declared([-1, -1, 1], True, stride_order=[0, 1, 2])
    assert listed == declared(sizes=[4, 5, 1], strides=[1, 4, 20])
    assert "shape=[1, -1], contiguity=[None, True]" in declared([1, 5], [5, 1])
    assert "shape=[1, 5]" in declared(sizes=[1, 5], strides=[5, 1], static_sizes=True)


def test_the_real_strides_count_whatever_was_declared():
    with FusionDefinition() as fd:
        dense = fd.define_tensor([-1, -1], [True, True])
        expanded = fd.define_tensor([-1, -1], [None, True])
        fd.add_output(dense + expanded + fd.define_tensor([-1, 1], [True, None]))
    x, y, column = randn(4, 3).T, randn(3, 4, seed=1), randn(3, 1)
    assert_close(fd.execute([x, y, column]), [x + y + column])


def test_outputs_take_their_stride_order():
    x = randn(2, 3, 4)
    with FusionDefinition() as fd:
        t = fd.from_pytorch(x)
        fd.add_output(t, [0, 2, 1])
        fd.add_output(fd.ops.stride_order(t, [0, 2, 1]))
    results = fd.execute([x])
    assert_close(results, [x, x])
    assert [each.stride() for each in results] == [(1, 8, 2)] * 2


def test_aliased_outputs_are_left_out_and_every_read_sees_the_old_contents():
    x, y = randn(4), randn(4, dtype=torch.half, seed=1)
    old_x, old_y = x.clone(), y.clone()
    with FusionDefinition() as fd:
        a, b = fd.from_pytorch(x), fd.from_pytorch(y)
        fd.add_output(b, alias_input=a)
        fd.add_output(a, alias_input=fd.ops.cast(b, DataType.Float))
        fd.add_output(a)
    assert_close(fd.execute([x, y]), [old_x])
    assert_close([x, y], [old_y.float(), old_x.half()])


@on_each_device
def test_an_explicit_seed_and_offset_decide_the_numbers(device):
    with FusionDefinition() as fd:
        seed, offset = fd.define_scalar(DataType.Int), fd.define_scalar(DataType.Int)
        fd.add_output(fd.ops.uniform(0.0, 1.0, [8], rng_seed=seed, rng_offset=offset))
    (got,) = fd.execute([5, 3], device=device)
    expected = wf.reference(lambda seed: wf.uniform(8, seed=seed, offset=3))(5)
    assert_close(got, torch.from_numpy(expected).to(device), rtol=0, atol=0)


@pytest.mark.gpu
def test_a_captured_execute_draws_new_numbers_in_each_replay():
    x = torch.empty(64, device="cuda")
    fd = define(lambda fd, x: fd.ops.rand_like(x), x)
    fd.execute([x])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        (drawn,) = fd.execute([x])
    graph.replay()
    first = drawn.clone()
    graph.replay()
    assert not torch.equal(drawn, first)


@pytest.fixture
def traces(monkeypatch):
    """Gains an item for each trace."""
    seen, replay = [], _fusion.replay
    monkeypatch.setattr(_fusion, "replay", lambda *args: (seen.append(args), replay(*args)))
    return seen


def test_new_sizes_new_scalars_and_an_equal_definition_trace_nothing(traces):
    def body(fd, x, scale):
        return fd.ops.reshape(x * scale, [x.size(0) * x.size(1), 1])

    for rows, scale in [(3, 2.0), (5, 0.5), (7, -1.0)]:
        x = randn(rows, 4)
        assert_close(define(body, x, scale).execute([x, scale]), [(x * scale).reshape(-1, 1)])
    assert len(traces) == 1


@on_each_device
def test_a_warm_execute_runs_none_of_the_core_packages_python(device):
    inputs = [torch.nn.Parameter(randn(4, device=device)), 2.0]
    fd = define(lambda fd, x, scale: x * scale, *inputs)
    fd.execute(inputs)
    modules = []
    sys.setprofile(lambda frame, *_: modules.append(frame.f_globals["__name__"]))
    try:
        (result,) = fd.execute(inputs)
    finally:
        sys.setprofile(None)
    assert "warpfuse.nvfuser._fusion" in modules
    assert not [name for name in modules if name.startswith("warpfuse._")]
    assert_close(result, inputs[0] * 2)
    assert torch.is_grad_enabled() and not result.requires_grad


def test_repr_keeps_every_bit_of_a_constant():
    numbers = [0.1 + 0.2, -0.0, math.inf, -math.inf, math.nan, 5e-324, -(2**63), True]
    fd = define(lambda fd: [fd.define_scalar(number) for number in numbers])
    results = redefine(fd).execute([], device="cpu")
    assert [repr(each.item()) for each in results] == [repr(number) for number in numbers]


def test_repr_has_no_text_of_the_users():
    class Named(float):
        def __repr__(self):
            return "learning rate"

    fd = define(lambda fd, x: x * Named(2), randn(4))
    assert repr(fd) == (
        f"def nvfuser_fusion_id{fd.id()}(fd: FusionDefinition) -> None:\n"
        "    T0 = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.Float, "
        "is_cpu=False, stride_order=[0])\n"
        "    T1 = fd.ops.mul(T0, 2.0)\n"
        "    fd.add_output(T1)\n"
    )


def test_a_repro_script_runs_on_inputs_like_the_given_ones(capsys):
    inputs = [randn(4, 3, dtype=torch.half).T, torch.tensor([2, 1]), math.inf]
    fd = define(lambda fd, x, i, s: fd.ops.minimum(fd.ops.index_select(x, i, 0), s), *inputs)
    fd.execute(inputs, print_repro=True, _enable_options=["id_model"])
    scope = {}
    exec(capsys.readouterr().out, scope)
    x, index, scalar = scope["inputs"]
    assert (x.shape, x.stride(), x.dtype, scalar) == ((3, 4), (1, 3), torch.half, math.inf)
    assert set(index.tolist()) <= {1, 2} and scope["fd"].id() == fd.id()


def test_validate_compares_with_references_or_with_numpy(monkeypatch):
    x, total = randn(4, dtype=torch.bfloat16), torch.zeros(4)
    with FusionDefinition() as fd:
        a, b = fd.from_pytorch(x), fd.from_pytorch(total)
        fd.add_output(fd.ops.cast(fd.ops.exp(a), DataType.BFloat16))
        fd.add_output(b + fd.ops.rand_like(b), b)
    fd.validate([x, total], [x.exp()])
    fd.validate([x, total])
    for wrong in ([x.exp() * 1.1], [x.exp()[None]], []):
        with pytest.raises(AssertionError, match="output"):
            fd.validate([x, total], wrong)

    monkeypatch.setattr(_fusion.Fusion, "run", lambda self, arguments: [x.exp()])
    with pytest.raises(AssertionError, match="input 1"):
        fd.validate([x, total])
