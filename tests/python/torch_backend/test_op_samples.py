"""PyTorch's own samples for the ops that the backend claims.

WARPFUSE_ALL_OPS=1 takes every op, in each of FORMS.
"""

import itertools
import math
from typing import NamedTuple

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from warpfuse.torch import Report

from compiling import EVERYTHING, compile_for, copies, each_device, layout, outcome

pytest.importorskip("expecttest")

SAMPLES = 10
QUICK = "add div.floor_rounding clamp var_mean gather constant_pad_nd nn.functional.layer_norm"
CLAIMED = """
    abs acos acosh asin asinh atan atan2 atanh ceil cos cosh erf erfc exp exp2 expm1 floor hypot
    isinf isnan isfinite log log10 log1p log2 logaddexp logical_and logical_not logical_or
    logical_xor maximum minimum reciprocal round rsqrt sigmoid signbit sin sinh sqrt tan tanh trunc
    neg bitwise_not where mul div.no_rounding_mode div.floor_rounding div.trunc_rounding copysign
    bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift add sub rsub eq ne lt
    le gt ge floor_divide remainder fmod pow __rpow__ square sign sgn clamp clamp_min clamp_max
    clone contiguous bool byte char short int long half bfloat16 float double addcmul addcdiv lerp
    masked_fill nan_to_num
    sum mean prod amax amin argmax argmin any all max.reduction_with_dim max.reduction_no_dim
    min.reduction_with_dim min.reduction_no_dim var std var_mean cumsum cumprod logsumexp
    view reshape permute t transpose unsqueeze squeeze squeeze.multiple select expand narrow split
    split_with_sizes unbind tril triu flip cat stack repeat constant_pad_nd slice_scatter
    select_scatter index_select gather __getitem__ index_put nn.functional.embedding
    full full_like fill zeros zeros_like ones ones_like new_zeros new_ones new_full scalar_tensor
    arange softmax log_softmax softmax.with_dtype _softmax_backward_data native_dropout_backward
    native_layer_norm nn.functional.layer_norm nn.functional.rms_norm nn.functional.group_norm
    nn.functional.batch_norm nn.functional.nll_loss nn.functional.cross_entropy
    nn.functional.mse_loss nn.functional.huber_loss nn.functional.smooth_l1_loss
    nn.functional.binary_cross_entropy_with_logits nn.functional.relu nn.functional.silu
    nn.functional.gelu nn.functional.threshold nn.functional.elu nn.functional.leaky_relu
    nn.functional.hardtanh nn.functional.hardsigmoid nn.functional.hardswish nn.functional.softplus
    nn.functional.mish nn.functional.glu _native_batch_norm_legit nn.functional.pad.constant slice
    max.binary min.binary log_softmax.with_dtype split.list_args std.unbiased var.unbiased
    var_mean.unbiased isneginf isposinf linalg.vector_norm nn.functional.normalize
    nn.functional.logsigmoid true_divide mm bmm addmm.decomposed
"""
# A view alone is PyTorch's. Behind a copy and before another, it is inside a program.
VIEWS = """view reshape permute t transpose unsqueeze squeeze squeeze.multiple select expand narrow
    slice split split.list_args split_with_sizes unbind __getitem__ contiguous float"""


class Form(NamedTuple):
    dtype: torch.dtype
    gradients: bool = False
    symbolic: bool = False
    strided: bool = False


FORMS = {
    "bfloat16": Form(torch.bfloat16, gradients=True),
    "strided": Form(torch.float32, strided=True),
    "float32": Form(torch.float32, gradients=True),
    "symbolic": Form(torch.float32, gradients=True, symbolic=True),
    "float16": Form(torch.float16),
    "float64": Form(torch.float64),
    "int64": Form(torch.int64),
    "uint8": Form(torch.uint8),
    "bool": Form(torch.bool),
}


def op_info(name):
    from torch.testing._internal.common_methods_invocations import op_db  # takes seconds

    return next(op for op in op_db if op.full_name == name)


def spread_out(samples):
    """Neighbouring samples are much alike."""
    samples = list(itertools.islice(samples, 50 * SAMPLES))
    return samples[:: max(1, len(samples) // SAMPLES)][:SAMPLES]


def all_at_once(name, op, samples):
    """One function for all the samples, since most of the time goes to starting a compile."""
    function = op.op

    def call(first, args, kwargs):
        if name not in VIEWS.split():
            return function(first, *args, **kwargs)
        result = function(first.clone(), *args, **kwargs)
        return [x.clone() for x in result] if isinstance(result, tuple | list) else result.clone()

    def run(*tensors):
        remaining = iter(tensors)
        given = tree_map_only(torch.Tensor, lambda _: next(remaining), samples)
        return [call(*sample) for sample in given]

    return run, [x for x in tree_leaves(samples) if isinstance(x, torch.Tensor)]


def widened(x):
    return x.detach().double().requires_grad_(x.requires_grad) if x.is_floating_point() else x


def assert_as_good(got, eager, exact):
    """Equal to eager's result, or else at most twice as far from the float64 one as eager's is."""
    assert (got.dtype, got.shape, got.device) == (eager.dtype, eager.shape, eager.device)
    try:
        torch.testing.assert_close(got, eager, equal_nan=True)
    except AssertionError:
        if not got.is_floating_point() or got.dtype == torch.float64:
            raise
        finite = eager.isfinite()
        torch.testing.assert_close(got[~finite], eager[~finite], equal_nan=True)
        ours, theirs = ((x.double() - exact())[finite].abs().max() for x in (got, eager))
        if not ours <= 2 * theirs < math.inf:
            raise


@each_device
@pytest.mark.parametrize("name", (CLAIMED if EVERYTHING else QUICK).split())
@pytest.mark.parametrize("form", FORMS if EVERYTHING else ["float32"])
def test_samples_match_eager_in_values_strides_and_gradients(form, name, device):
    op, (dtype, gradients, symbolic, strided) = op_info(name), FORMS[form]
    if dtype not in op.supported_dtypes(device):
        pytest.skip("PyTorch lacks this op in this dtype")
    torch.manual_seed(0)
    differentiable = gradients and dtype in op.supported_backward_dtypes(device)
    made = spread_out(op.sample_inputs(device, dtype, requires_grad=differentiable))
    made = [sample.noncontiguous() if strided else sample for sample in made]
    run, inputs = all_at_once(name, op, [(s.input, s.args, s.kwargs) for s in made])
    inputs = copies(inputs)

    # Dynamo hands over the whole function, whatever Python the samples and the op are written in.
    whole = torch.compiler.allow_in_graph(run)
    settings = {"simulate": False, "dynamic": symbolic, "options": {"matmuls": "always"}}
    compiled = compile_for(device, lambda *tensors: whole(*tensors), **settings)
    with Report() as report:
        got = outcome(compiled, inputs)
    eager = outcome(run, inputs)
    for at, (a, b) in enumerate(zip(tree_leaves(got), tree_leaves(eager), strict=True)):
        assert (a is None) == (b is None)
        if a is not None:
            assert_as_good(
                a, b, lambda at=at: tree_leaves(outcome(run, [*map(widened, inputs)]))[at]
            )
    for a, b in zip(tree_leaves(got[0]), tree_leaves(eager[0]), strict=True):
        assert not a.numel() or layout(a) == layout(b)
    if strided and name.endswith("_scatter"):  # PyTorch gives these their input's very strides
        assert {each.reason for each in report.fallbacks} == {"its result has gaps in memory"}
    elif dtype == torch.float32:
        assert report.programs, str(report)
