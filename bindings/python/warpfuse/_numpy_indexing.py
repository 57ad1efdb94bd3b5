"""What the indexing ops compute, in NumPy, for `reference`."""

from collections.abc import Callable, Sequence

import numpy as np

from . import _capi
from ._numpy_ops import Data, cast, is_float

# An index this far out is outside any axis, and sums with sizes cannot overflow.
_FAR = 2**61


class OutOfRange(Exception):
    """In the "error" mode."""


class TooLong(Exception):
    """A slice that fits its axis from no start, in any mode."""


def _positions(indices: Data, size: int, mode: int, reach: int = 1) -> Data:
    """Counted from the front, for runs that end `reach` elements on, or back if it is negative."""
    given = np.minimum(indices, np.uint64(_FAR)) if indices.dtype == np.uint64 else indices
    given = np.clip(given.astype(np.int64), -_FAR, _FAR)
    first = np.where(given < 0, given + size, given)
    lowest, highest = max(-reach - 1, 0), size - max(reach, 1)
    if mode == _capi.WF_OUT_OF_RANGE_CLAMP:
        return np.minimum(np.maximum(first, lowest), highest)
    outside = (first < lowest) | (first > highest)
    if mode == _capi.WF_OUT_OF_RANGE_ERROR and reach != 0 and outside.any():
        subject = "index" if abs(reach) == 1 else "the slice from index"
        raise OutOfRange(
            f"{subject} {indices[outside][0]} is out of range for an axis of size {size}"
        )
    return first


def _run(start: Data, length: int, step: int, size: int, mode: int) -> Data:
    """The positions of a slice."""
    reach = (length - 1) * abs(step) + 1 if length else 0
    if length < 0:
        raise ValueError(f"a length of {length} is negative")
    if reach > size:
        raise TooLong(f"a slice of {length} elements does not fit an axis of size {size}")
    first = _positions(start, size, mode, reach if step > 0 else -reach)
    return first + np.arange(length) * step


def _along(positions: Data, axis: int, rank: int) -> Data:
    return positions.reshape([positions.size if each == axis else 1 for each in range(rank)])


def _gather(function: Callable[..., Data], x: Data, positions: Data, axis: int) -> Data:
    """Whatever is out of range reads a 0 that is put behind the axis."""
    size = x.shape[axis]
    padded = np.insert(x, size, np.zeros((), x.dtype), axis)
    return function(padded, np.where((positions < 0) | (positions > size), size, positions), axis)


def _take(x: Data, indices: Data, axis: int, mode: int) -> Data:
    return _gather(np.take, x, _positions(indices, x.shape[axis], mode), axis)


def _take_along_axis(x: Data, indices: Data, axis: int, mode: int) -> Data:
    return _gather(np.take_along_axis, x, _positions(indices, x.shape[axis], mode), axis)


def _dynamic_slice(x: Data, axis: int, start: Data, length: Data, mode: int) -> Data:
    return _gather(np.take, x, _run(start, int(length), 1, x.shape[axis], mode), axis)


def _targets(x: Data, values: Data, positions: Sequence[Data]) -> tuple[Data, Data]:
    """For the values that land in x, in order: their places in it once it is flat, and they."""
    places, inside = np.zeros(values.shape, np.int64), np.ones(values.shape, bool)
    for size, along in zip(x.shape, positions, strict=True):
        along = np.broadcast_to(along, values.shape)
        inside &= (along >= 0) & (along < size)
        places = places * size + along
    return np.asarray(places)[inside], cast(values, x.dtype)[inside]


def _replace(x: Data, values: Data, positions: Sequence[Data]) -> Data:
    places, landing = _targets(x, values, positions)
    distinct, last = np.unique(places[::-1], return_index=True)
    result = x.flatten()
    result[distinct] = landing[::-1][last]
    return result.reshape(x.shape)


def _add(x: Data, values: Data, positions: Sequence[Data]) -> Data:
    places, landing = _targets(x, values, positions)
    wide = np.dtype(np.float64) if is_float(x.dtype) else x.dtype
    result = x.flatten()
    sums = cast(result, wide).copy()
    np.add.at(sums, places, cast(landing, wide))
    result[places] = cast(sums[places], x.dtype)
    return result.reshape(x.shape)


def _on_one_axis(x: Data, values: Data, axis: int, positions: Data) -> tuple[Data, list[Data]]:
    """The values in full, and their positions on every axis: their own, but for one."""
    shape = [*x.shape]
    shape[axis] = positions.shape[axis]
    everywhere = [*np.indices(shape, sparse=True)]
    everywhere[axis] = positions
    return np.broadcast_to(values, shape), everywhere


def _listed(x: Data, indices: Data, values: Data, axis: int, mode: int) -> tuple[Data, list[Data]]:
    positions = _positions(indices, x.shape[axis], mode)
    if positions.ndim <= 1:
        positions = _along(positions, axis % x.ndim, x.ndim)
    return _on_one_axis(x, values, axis, positions)


def _update_slice(x: Data, values: Data, axis: int, start: Data, mode: int) -> Data:
    positions = _run(start, values.shape[axis], 1, x.shape[axis], mode)
    return _replace(x, *_on_one_axis(x, values, axis, _along(positions, axis % x.ndim, x.ndim)))


def _scatter(x: Data, indices: Data, values: Data, axis: int, _unique: int, mode: int) -> Data:
    return _replace(x, *_listed(x, indices, values, axis, mode))


def _scatter_add(x: Data, indices: Data, values: Data, axis: int, mode: int) -> Data:
    return _add(x, *_listed(x, indices, values, axis, mode))


def _assign(
    x: Data, values: Data, starts: list[Data], steps: tuple[int, ...], _unique: int, mode: int
) -> Data:
    positions = [
        _along(_run(start, values.shape[axis], step, x.shape[axis], mode), axis, x.ndim)
        if step
        else _positions(start, x.shape[axis], mode)
        for axis, (start, step) in enumerate(zip(starts, steps, strict=True))
    ]
    return _replace(x, values, positions)


# These take their arguments as they are.
INDEXING: dict[str, Callable[..., Data]] = {
    "take": _take,
    "take_along_axis": _take_along_axis,
    "dynamic_slice": _dynamic_slice,
    "update_slice": _update_slice,
    "scatter": _scatter,
    "scatter_add": _scatter_add,
    "assign": _assign,
}
