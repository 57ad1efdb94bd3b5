"""Random numbers, which follow from a seed, an offset and each element's position alone.

A seed, an offset or a probability is a number or a tensor of no axes. Each pair of a seed and an
offset names an independent stream, so add 1 to the offset for each op and each step.
"""

from ._advice import explains_its_parameters
from ._dtypes import DTypeLike, as_dtype, float32
from ._value import Operand, Value, as_size, lift, record
from ._views import Integers, items_of


def _draw(op: str, shape: Integers, seed: Operand, offset: Operand, dtype: DTypeLike) -> Value:
    sizes = items_of(shape)
    seed, offset, *_ = lift(op, seed, offset, *(size for size in sizes if isinstance(size, Value)))
    return record(op, [as_size(op, seed, size) for size in sizes], as_dtype(dtype), seed, offset)


@explains_its_parameters
def uniform(
    shape: Integers, *, seed: Value | int, offset: Value | int = 0, dtype: DTypeLike = float32
) -> Value:
    """Floats that are uniform in [0, 1)."""
    return _draw("uniform", shape, seed, offset, dtype)


@explains_its_parameters
def normal(
    shape: Integers, *, seed: Value | int, offset: Value | int = 0, dtype: DTypeLike = float32
) -> Value:
    """Floats that are normal, with mean 0 and variance 1."""
    return _draw("normal", shape, seed, offset, dtype)


@explains_its_parameters
def dropout(x: Value, /, p: Operand, *, seed: Value | int, offset: Value | int = 0) -> Value:
    """0 with probability p, and otherwise x / (1 - p)."""
    return record("dropout", *lift("dropout", x, p, seed, offset))
