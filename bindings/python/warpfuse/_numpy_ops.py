"""What each op computes, in NumPy. `reference` holds the compiler to these definitions.

Unless said otherwise, a function here gets its floats as float64 and leaves the rounding to `cast`.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

Data: TypeAlias = Any  # an array, or the scalar that NumPy gives in the place of one of no axes
Axes: TypeAlias = tuple[int, ...] | None

_E4M3_LARGEST = 448


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind not in "biu"


def compute_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float32) if is_float(dtype) and dtype.itemsize < 4 else dtype


def cast(x: Data, dtype: np.dtype[Any]) -> Data:
    x = np.asarray(x)
    if x.dtype == dtype:
        return x
    x = x.astype(compute_dtype(x.dtype), copy=False)
    if dtype.kind in "iu" and is_float(x.dtype):
        return _saturate(x.astype(np.float64), dtype)
    if compute_dtype(dtype) != dtype:
        x = _float32_rounded_to_odd(x)
        if dtype == ml_dtypes.float8_e4m3fn:
            x = np.asarray(np.clip(x, -_E4M3_LARGEST, _E4M3_LARGEST))
    return x.astype(dtype)


def _saturate(x: Data, dtype: np.dtype[Any]) -> Data:
    limits = np.iinfo(dtype)
    above = x >= float(limits.max + 1)
    inside = np.where(above | np.isnan(x), 0, np.maximum(x, float(limits.min)))
    return np.where(above, dtype.type(limits.max), inside.astype(dtype))


def _float32_rounded_to_odd(x: Data) -> Data:
    """Rounding the result to a narrower float is then the same as rounding x once."""
    exact = x.astype(np.float64 if is_float(x.dtype) else np.longdouble)
    near = exact.astype(np.float32)
    other = np.nextafter(near, np.where(exact > near, np.float32(np.inf), np.float32(-np.inf)))
    inexact = (exact > near) | (exact < near)
    return np.where(inexact & (near.view(np.uint32) & 1 == 0), other, near)


def _each(function: Callable[[float], float]) -> Callable[[Data], Data]:
    return np.vectorize(function, otypes=[np.float64])


def _on_floats(function: Callable[[Data], Data]) -> Callable[[Data], Data]:
    return lambda x: function(x) if is_float(x.dtype) else x


def _maximum(a: Data, b: Data) -> Data:
    """NumPy leaves open which of two zeros it returns."""
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


def _minimum(a: Data, b: Data) -> Data:
    return np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b))


def _pow(a: Data, b: Data) -> Data:
    if a.dtype.kind != "i":
        return np.power(a, b)
    # A negative power is below 1 in magnitude, unless the base is 1 or -1.
    power = np.power(a, np.where(b < 0, b & 1, b))
    return np.where((b < 0) & (a != 1) & (a != -1), 0, power)


def _trunc_divide(a: Data, b: Data) -> Data:
    return np.trunc(a / b) if is_float(a.dtype) else np.subtract(a, np.fmod(a, b)) // b


def _sigmoid(x: Data) -> Data:
    return 1 / (1 + np.exp(-x))


def _gelu(x: Data, tanh_approximation: int) -> Data:
    if tanh_approximation:  # (1 + tanh(u)) / 2, without its cancellation
        return x * _sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    return 0.5 * x * _each(math.erfc)(-x / math.sqrt(2))


def _clip(x: Data, low: Data | None, high: Data | None) -> Data:
    x = x if low is None else _maximum(x, low)
    return x if high is None else _minimum(x, high)


def _from_numpy(names: str) -> dict[str, Callable[..., Data]]:
    return {name: getattr(np, name) for name in names.split()}


# Rounded to the compute dtype, and then to the result's. For integers, NumPy wraps, gives 0 for a
# division by zero and shifts every bit out for a count that is out of range, as warpfuse does.
PRIMITIVES: dict[str, Callable[..., Data]] = {
    **_from_numpy("abs negative sign add subtract multiply divide fmod sqrt hypot copysign"),
    **_from_numpy("exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh"),
    **_from_numpy("bitwise_and bitwise_or bitwise_xor"),
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sinh", "cosh", "tanh")},
    "pow": _pow,
    "maximum": _maximum,
    "minimum": _minimum,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": _each(math.erf),
    "erfc": _each(math.erfc),
    "floor": _on_floats(np.floor),
    "ceil": _on_floats(np.ceil),
    "round": _on_floats(np.rint),
    "trunc": _on_floats(np.trunc),
    "bitwise_invert": np.invert,
    "bitwise_left_shift": np.left_shift,
    "bitwise_right_shift": np.right_shift,
}

# These round a quotient to a whole number, so they work in the compute dtype itself.
DIVISIONS = {**_from_numpy("floor_divide remainder"), "trunc_divide": _trunc_divide}

COMPOSITES: dict[str, Callable[..., Data]] = {
    **_from_numpy("positive square reciprocal logaddexp"),
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "relu": lambda x: _maximum(x, np.zeros_like(x)),
    "clip": _clip,
    "gelu": _gelu,
}

COMPARISONS = _from_numpy("equal not_equal less less_equal greater greater_equal")

# These look at each operand by itself, so nothing is promoted.
TESTS = _from_numpy("isnan isinf isfinite signbit logical_not logical_and logical_or logical_xor")


def _mean(x: Data, axes: Axes, keepdims: int = True, correction: float = 0) -> Data:
    count = x.size if axes is None else math.prod(x.shape[axis] for axis in axes)
    return np.sum(x, axes, keepdims=bool(keepdims)) / np.float64(max(count - correction, 0))


def _var(x: Data, axes: Axes, keepdims: int, correction: float) -> Data:
    return _mean(np.square(x - _mean(x, axes)), axes, keepdims, correction)


def _extreme(x: Data, axes: Axes, keepdims: int, largest: bool) -> Data:
    result = (np.max if largest else np.min)(x, axes, keepdims=bool(keepdims))
    if not is_float(x.dtype):
        return result
    has_winner = np.any((x == 0) & (np.signbit(x) != largest), axes, keepdims=bool(keepdims))
    return np.where((result == 0) & has_winner, 0.0 if largest else -0.0, result)


def _log_softmax(x: Data, axis: int) -> Data:
    shifted = x - np.max(x, axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))


def _rms_norm(x: Data, axes: Axes, weight: Data | None, epsilon: Data) -> Data:
    y = x / np.sqrt(_mean(x * x, axes) + epsilon)
    return y if weight is None else y * np.broadcast_to(weight, x.shape)


def _layer_norm(x: Data, axes: Axes, weight: Data | None, bias: Data | None, epsilon: Data) -> Data:
    y = _rms_norm(x - _mean(x, axes), axes, weight, epsilon)
    return y if bias is None else y + np.broadcast_to(bias, x.shape)


def _scan(ufunc: np.ufunc, x: Data, axis: int, include_initial: int) -> Data:
    totals = ufunc.accumulate(x, axis)
    if not include_initial:
        return totals
    return np.insert(totals, 0, ufunc.identity, axis)


# Every operand comes in the kind of the result: float64, or the result's own integer dtype.
REDUCTIONS: dict[str, Callable[..., Data]] = {
    "sum": lambda x, axes, keepdims: np.sum(x, axes, keepdims=bool(keepdims)),
    "prod": lambda x, axes, keepdims: np.prod(x, axes, keepdims=bool(keepdims)),
    "max": functools.partial(_extreme, largest=True),
    "min": functools.partial(_extreme, largest=False),
    "mean": _mean,
    "var": _var,
    "std": lambda *arguments: np.sqrt(_var(*arguments)),
    "cumulative_sum": functools.partial(_scan, np.add),
    "cumulative_prod": functools.partial(_scan, np.multiply),
    "softmax": lambda x, axis: np.exp(_log_softmax(x, axis)),
    "log_softmax": _log_softmax,
    "rms_norm": _rms_norm,
    "layer_norm": _layer_norm,
}


def _linear(x: Data, weight: Data, bias: Data | None) -> Data:
    y = np.matmul(x, weight.T)
    return y if bias is None else y + np.broadcast_to(bias, y.shape)


# As the reductions, except that the two factors have been rounded to the result's dtype.
PRODUCTS: dict[str, Callable[..., Data]] = {"matmul": np.matmul, "linear": _linear}


def _along(x: Data, axis: int, index: object) -> Data:
    return x[(slice(None),) * axis + (index, ...)]


def _pad(x: Data, axis: int, before: Data, after: Data, fill: Data) -> Data:
    def margin(width: Data) -> Data:
        return np.full((*x.shape[:axis], int(width), *x.shape[axis + 1 :]), cast(fill, x.dtype))

    return np.concatenate([margin(before), x, margin(after)], axis)


# These take their arguments as they are.
VIEWS: dict[str, Callable[..., Data]] = {
    **_from_numpy("broadcast_to reshape expand_dims squeeze flip tril triu"),
    "permute_dims": np.transpose,
    "slice": lambda x, axis, *ends: _along(x, axis, slice(*ends)),
    "select": lambda x, axis, position: _along(x, axis, int(position)),
    "pad": _pad,
    "dim": lambda x, axis: np.int64(x.shape[axis]),
    "astype": lambda x, dtype: cast(x, dtype.numpy),
    "bitcast": lambda x, dtype: x.view(dtype.numpy),
}


def _arange(start: Data, stop: Data, step: Data, _: object) -> Data:
    if not any(is_float(number.dtype) for number in (start, stop, step)):
        return np.array(range(int(start), int(stop), int(step)), np.int64)
    start, stop, step = (cast(number, np.dtype(np.float64)) for number in (start, stop, step))
    if not np.isfinite(steps := (stop - start) / step):
        raise ValueError("the elements cannot be counted")
    return start + np.arange(math.ceil(steps)) * step


def _search(function: Callable[..., Data]) -> Callable[..., Data]:
    def search(x: Data, axes: Axes, keepdims: int) -> Data:
        axis = axes[0] if axes and function in (np.argmax, np.argmin) else axes
        return function(cast(x, compute_dtype(x.dtype)), axis, keepdims=bool(keepdims))

    return search


# So do these, whose results are then converted to the op's dtype.
CONVERTED: dict[str, Callable[..., Data]] = {
    **{name: _search(getattr(np, name)) for name in ("any", "all", "argmax", "argmin")},
    "arange": _arange,
    "full": lambda sizes, fill, _: np.broadcast_to(fill, sizes),
}
