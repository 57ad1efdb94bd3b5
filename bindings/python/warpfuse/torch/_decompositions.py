"""The ops that AOTAutograd breaks up, so that it may choose which of their parts to recompute."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._decomp import get_decompositions

from ._nodes import fixed
from ._rules import aten

# PyTorch's own decompositions, of those ops whose parts all have rules. The last two have rules
# too, but the partitioner would not recompute through them, as it does through alias and permute.
_FROM_PYTORCH = """
    _softmax _softmax_backward_data _log_softmax _log_softmax_backward_data _safe_softmax logsumexp
    native_layer_norm native_layer_norm_backward _fused_rms_norm _fused_rms_norm_backward
    native_group_norm native_group_norm_backward native_batch_norm_backward
    _native_batch_norm_legit _native_batch_norm_legit_functional
    _native_batch_norm_legit_no_training native_dropout_backward
    nll_loss_forward mse_loss mse_loss_backward huber_loss huber_loss_backward smooth_l1_loss
    smooth_l1_loss_backward binary_cross_entropy_with_logits
    gelu_backward silu_backward sigmoid_backward tanh_backward threshold threshold_backward
    elu elu_backward leaky_relu leaky_relu_backward hardtanh hardtanh_backward hardsigmoid
    hardsigmoid_backward hardswish hardswish_backward softplus softplus_backward mish mish_backward
    glu glu_backward addcmul addcdiv lerp rsub masked_fill nan_to_num linalg_vector_norm
    stack select_backward slice_backward zeros zeros_like ones ones_like new_zeros new_ones new_full
    log_sigmoid_forward log_sigmoid_backward detach transpose
"""


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = dict(get_decompositions([getattr(aten, name) for name in _FROM_PYTORCH.split()]))
    table[aten.cat.default] = _cat
    table[aten.nll_loss_backward.default] = _nll_loss_backward
    return table


def _cat(pieces: Sequence[torch.Tensor], dim: int = 0) -> Any:
    """Drops empty pieces, with which a key-value cache starts, unless they decide the dtype."""
    kept = [piece for piece in pieces if 0 not in map(fixed, piece.shape)]
    if len(kept) in (0, len(pieces)):
        return NotImplemented
    dtype = functools.reduce(torch.promote_types, (piece.dtype for piece in pieces))
    # An empty piece of another rank makes PyTorch's result contiguous.
    result = torch.cat([piece.to(dtype) for piece in kept], dim)
    return result if all(piece.ndim == result.ndim for piece in pieces) else result.contiguous()


_MEAN = 1  # at::Reduction::Mean


def _nll_loss_backward(
    gradient: torch.Tensor,
    x: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None,
    reduction: int,
    ignore_index: int,
    total_weight: torch.Tensor,
) -> torch.Tensor:
    """A comparison with each class, which fuses, where PyTorch's decomposition has a scatter."""
    if reduction == _MEAN:
        gradient = gradient / total_weight
    target = target.long().reshape(*x.shape[:-1], 1)
    gradient = -(gradient.unsqueeze(-1) if gradient.ndim and x.ndim > 1 else gradient)
    chosen = (torch.arange(x.shape[-1], device=x.device) == target) & (target != ignore_index)
    return torch.where(chosen, gradient if weight is None else gradient * weight, 0)
