"""Matrix products. Floats are summed in float32, or float64 for float64, and rounded once."""

from ._value import Operand, Value, apply, lift_optional, record


def matmul(x1: Value, x2: Value, /) -> Value:
    """x1 @ x2. Batch axes broadcast, and an operand of one axis is a vector."""
    return apply("matmul", x1, x2)


def linear(x: Value, /, weight: Value, bias: Operand | None = None) -> Value:
    """x @ weight.T + bias, in the dtype of the product."""
    return record("linear", *lift_optional("linear", [x, weight], [bias]))
