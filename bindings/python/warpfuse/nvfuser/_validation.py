"""Compares a fusion's results with references."""

from collections.abc import Sequence

import torch

# Of an element's size plus the mean size, or plus 1 if that is more. The first two leave room for
# sums in another order and for approximate instructions. Narrower floats get this many steps.
_TOLERANCES = {torch.float64: 1e-10, torch.float32: 2e-5}
_STEPS = 2


def compare(
    labels: Sequence[str], results: Sequence[torch.Tensor], references: Sequence[torch.Tensor]
) -> None:
    """Raises AssertionError at the first that differs."""
    if len(results) != len(references):
        raise AssertionError(f"there are {len(results)} outputs and {len(references)} references")
    for label, result, reference in zip(labels, results, references, strict=True):
        got, expected, tolerance, floor = result.detach().cpu(), reference.detach().cpu(), 0.0, 0.0
        if got.is_floating_point():
            tolerance = _TOLERANCES.get(got.dtype) or _STEPS * torch.finfo(got.dtype).eps
            got, expected = got.double(), expected.double()
            floor = max(1.0, expected.nan_to_num(0, 0, 0).abs().mean().item())
        torch.testing.assert_close(
            got,
            expected,
            rtol=tolerance,
            atol=tolerance * floor,
            equal_nan=True,
            check_dtype=False,
            msg=f"{label}: {{}}".format,
        )
