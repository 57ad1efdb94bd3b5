"""Evaluates a traced function op by op in NumPy. Only the dtypes come from the library."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from . import _capi
from . import _numpy_ops as ops
from ._call import Call
from ._dtypes import BY_CODE
from ._errors import Error, ErrorCode, OutOfRangeError, type_name
from ._numpy_indexing import INDEXING, OutOfRange, TooLong
from ._numpy_ops import Data, cast, compute_dtype, is_float
from ._numpy_random import RANDOM
from ._tensor import Tensor
from ._trace import Arguments, Traceable
from ._value import Value


def reference(fn: Callable[..., Any], *, static: str | Iterable[str] = ()) -> Callable[..., Any]:
    """A function that computes what `jit(fn)` should, slowly, and returns NumPy arrays.

    Reductions and composites are evaluated in float64 and rounded once, so kernels may differ from
    it by their own rounding. `fn` may be a jit function, whose static parameters it keeps.
    """
    traceable = Traceable(fn, static)

    @functools.wraps(fn, updated=())
    def evaluate(*args: Any, **kwargs: Any) -> Any:
        call = Call(None)
        trace = Arguments(traceable, args, kwargs, call).trace(kept=False)
        arrays = (each.framework.to_numpy(each.array) for each in call.arrays)
        inputs = [next(arrays) if isinstance(x, Tensor) else x for x in call.inputs]
        known: dict[int, Data] = {}
        for value in trace.recording.values:
            try:
                with np.errstate(all="ignore"):
                    known[id(value)] = np.asarray(_evaluate(value, inputs, known))
            except OutOfRange as failure:
                raise OutOfRangeError(f"{value._op}: {failure}") from None
            except (IndexError, TooLong, ValueError) as failure:
                outside = value._op == "select" or isinstance(failure, TooLong)
                kind = OutOfRangeError if outside else Error
                raise kind(f"{value._op}: {failure}", ErrorCode.SHAPE) from failure
        outputs = tuple(known[id(output)].copy() for output in trace.outputs)
        updates = {at: known[id(new)].copy() for at, new in sorted(trace.recording.updates.items())}
        for target, contents in zip(call.updated([*updates]), updates.values(), strict=True):
            if not isinstance(target.array, np.ndarray):
                raise Error(f"reference: updates only NumPy arrays, not {type_name(target.array)}")
            target.array[...] = contents
        return trace.pack(outputs)

    return evaluate


def _evaluate(value: Value, inputs: list[Any], known: Mapping[int, Data]) -> Data:
    op, dtype = value._op, value.dtype.numpy

    def arguments(convert: Callable[[Value], Data]) -> list[Any]:
        def each(argument: Any) -> Any:
            if isinstance(argument, list):
                return [convert(item) for item in argument]
            return convert(argument) if isinstance(argument, Value) else argument

        return [each(argument) for argument in value._arguments]

    def as_is(operand: Value) -> Data:
        return known[id(operand)]

    def promoted(operand: Value, common: np.dtype[Any] = dtype) -> Data:
        """A tensor is rounded to the common dtype, and a number only to the compute dtype."""
        data = as_is(operand)
        if op == "clip" and operand._is_number and data.dtype.kind == "i" and common.kind in "iu":
            data = np.clip(data, np.iinfo(common).min, np.iinfo(common).max)
        return cast(data if operand._is_number else cast(data, common), compute_dtype(common))

    if op == "input":
        return inputs[value._arguments[0]]
    if op == "constant":
        return value._arguments[0]
    if op in ops.VIEWS:
        return ops.VIEWS[op](*arguments(as_is))
    if op in INDEXING:
        return INDEXING[op](*arguments(as_is))
    if op in RANDOM:
        return RANDOM[op](*arguments(as_is))
    if op == "update":
        old, new = arguments(as_is)
        return np.broadcast_to(cast(new, dtype), old.shape)
    if op in ops.CONVERTED:
        return cast(ops.CONVERTED[op](*arguments(as_is)), dtype)
    if op == "concat":
        return np.concatenate(*arguments(lambda piece: cast(as_is(piece), dtype)))
    if op == "where":
        condition, a, b = arguments(as_is)
        return np.where(condition, cast(a, dtype), cast(b, dtype))
    if op in ops.TESTS:
        return ops.TESTS[op](*arguments(lambda x: cast(as_is(x), np.dtype(np.float64))))
    if op in ops.COMPARISONS:
        common = _common_dtype(*value._arguments)
        if not is_float(common) and any(x._is_number for x in value._arguments):
            return ops.COMPARISONS[op](*arguments(as_is))  # the number must not wrap
        return ops.COMPARISONS[op](*arguments(lambda x: promoted(x, common)))
    if op in ops.DIVISIONS:
        return cast(ops.DIVISIONS[op](*arguments(promoted)), dtype)
    if op in ops.PRIMITIVES:
        result = ops.PRIMITIVES[op](*arguments(lambda x: _widen(promoted(x))))
        return cast(cast(result, compute_dtype(dtype)), dtype)
    if op in ops.COMPOSITES:
        return cast(ops.COMPOSITES[op](*arguments(lambda x: _widen(promoted(x)))), dtype)
    wide = arguments(lambda x: _widen(cast(as_is(x), compute_dtype(dtype))))
    if op in ops.PRODUCTS:
        factors = [_widen(promoted(x)) for x in value._arguments[:2]]
        return cast(ops.PRODUCTS[op](*factors, *wide[2:]), dtype)
    return cast(ops.REDUCTIONS[op](*wide), dtype)


def _widen(data: Data) -> Data:
    return data.astype(np.float64) if is_float(data.dtype) else data


def _common_dtype(a: Value, b: Value) -> np.dtype[Any]:
    """That in which a comparison's operands meet, which is the result dtype of their maximum."""
    larger = _capi.wf_binary(a._recording.handle, "maximum", a._handle, b._handle)
    return BY_CODE[_capi.wf_value_dtype(larger)].numpy
