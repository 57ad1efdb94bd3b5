"""x[key] and x[key] = value, with NumPy's meaning, as views, gathers and one `assign`."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._advice import explains_its_parameters
from ._dtypes import bool_, int64
from ._elementwise import maximum, minimum, where
from ._errors import Error, ErrorCode, SubscriptError
from ._indexing import Mode, as_mode, dynamic_slice, take
from ._keys import (
    Item,
    Key,
    Listed,
    Mask,
    NewAxis,
    Position,
    Slice,
    Window,
    parse,
    refuse_item,
)
from ._patterns import arange, full
from ._value import (
    Operand,
    Value,
    current,
    follows_from_sizes,
    is_known_to_hold,
    lift,
    record,
    record_as_given,
)
from ._views import broadcast_to, expand_dims, permute_dims, reshape, squeeze

# Reading ------------------------------------------------------------------------------------------


def read(x: Value, key: Any) -> Value:
    parsed = parse(x, key)
    result = _read(x, parsed)
    if x._is_number:
        return result
    if result is x:
        # Like any other view, one of everything must not follow a later assignment to x.
        result = record("slice", x, 0, *Slice()) if x.ndim else reshape(x, ())
    result._base = None if any(map(_makes_a_copy, parsed.items)) else x
    return result


def _makes_a_copy(item: Item) -> bool:
    """NumPy copies for an array, even of no axes. But what it computes with no axes, as in at[0] or
    t + 1, is a scalar, and gives a view as an int does."""
    if isinstance(item, Position):
        return item.at._op == "input" and not item.at._is_number
    return isinstance(item, Listed)


def _read(x: Value, key: Key) -> Value:
    axis = 0
    lists: dict[int, Value] = {}  # by their axis in what the other items leave
    for item in key.items:
        x = _view(x, axis, item)
        if isinstance(item, Listed):
            lists[axis] = item.indices
        axis += not isinstance(item, Position)
    if not lists:
        return x
    place = 0 if key.lists_lead else min(lists)
    return _gather(_move_axes(x, [*lists], place), place, [*lists.values()])


def _view(x: Value, axis: int, item: Item) -> Value:
    match item:
        case NewAxis():
            return expand_dims(x, axis)
        case Slice() if not item.takes_all:
            return record("slice", x, axis, *item)
        case Window(step=step):
            return _view(_covered(x, axis, item), axis, Slice(step=step))
        case Position(at):
            return (
                record("select", x, axis, at) if follows_from_sizes(at) else take(x, at, axis=axis)
            )
        case Mask(chosen):
            raise refuse_item(f"the mask {chosen!r}, which would decide a shape; use where")
    return x


def _covered(x: Value, axis: int, window: Window) -> Value:
    """All from the lowest element that the window takes to the highest."""
    start, reach = window.start, window.reach
    if window.step > 0:
        return dynamic_slice(x, start, reach, axis=axis)
    # Only `assign` checks a run backwards, and so names the start that was given. Nothing reads
    # this one's result, which leaves just the check.
    wide = start.astype(int64) if start.dtype.itemsize < 8 else start
    covered = dynamic_slice(x, wide - (reach - 1), reach, axis=axis, out_of_range="clamp")
    _, nothing = lift("slice", x, False)
    _assign(full(x.shape[axis], nothing), Key([window], False), nothing)
    return covered


def _move_axes(x: Value, axes: Sequence[int], place: int) -> Value:
    order = [axis for axis in range(x.ndim) if axis not in axes]
    order[place:place] = axes
    return x if order == sorted(order) else permute_dims(x, order)


def _gather(x: Value, axis: int, lists: list[Value]) -> Value:
    """Indexes neighbouring axes as one. Each list is first looked up in the count of its own axis,
    which checks it against that size and turns its negative indices round."""
    if len(lists) == 1:
        return take(x, lists[0], axis=axis)
    shape, end = x.shape, axis + len(lists)
    _, *sizes = lift("index", x, *shape[axis:end])
    linear = take(arange(sizes[0]), lists[0])
    for size, indices in zip(sizes[1:], lists[1:], strict=True):
        linear = linear * size + take(arange(size), indices)
    merged = reshape(x, (*shape[:axis], math.prod(shape[axis:end]), *shape[end:]))
    return take(merged, linear, axis=axis, out_of_range="clamp")


# Writing ------------------------------------------------------------------------------------------


@explains_its_parameters
def assign(
    x: Value, /, key: Any, values: Operand, *, unique: bool = False, out_of_range: Mode = "error"
) -> Value:
    """What x would hold after x[key] = values. `numpy.s_[:, 2:5]` spells a key with slices.

    `unique` promises that the index tensors name no place twice, as in `scatter`.
    """
    x, values = lift("assign", x, values)
    return _assign(x, parse(x, key), values, bool(unique), out_of_range)


def write(x: Value, key: Any, value: Operand) -> None:
    x, value = lift("update", x, value)
    bases = _bases_of_target(x)
    parsed = parse(x, key)
    if x._op == "input" and _takes_all(parsed):
        value = _at_most_rank(value, x.ndim)  # the update casts and broadcasts
    else:
        value = _assign(current(x), parsed, value)
    if x._op == "input":
        value = record_as_given("update", x, current(value))
        x._recording.updates[x._arguments[0]] = value
    x._contents = value
    if bases:
        _outdate(bases, x)


def _bases_of_target(x: Value) -> list[Value]:
    """What x is a view of. An assignment to x changes none of them, so none may be seen again."""
    if x._is_number:
        raise Error("update: the target must be a tensor, and this one is a number")
    bases = []
    view = x
    while view._base is not None:
        view = view._base
        bases.append(view)
    if bases and view._op == "input":
        raise Error(
            "update: the target must be a whole input tensor or a computed one, and this is a view "
            f"of an input, the result of {x._op}; index the input once, as in x[i, j] = value, or "
            "get a changed copy from warpfuse.assign"
        )
    return bases


def _outdate(bases: list[Value], target: Value) -> None:
    """Marks the bases and all views of them, but for the target and the views of that."""
    missed = {*map(id, bases)}
    for value in target._recording.values:  # a view comes after its base
        if id(value) in missed or (id(value._base) in missed and value is not target):
            missed.add(id(value))
            value._outdated = True


def _takes_all(key: Key) -> bool:
    return all(isinstance(item, Slice) and item.takes_all for item in key.items)


class _Run(NamedTuple):
    """Where the values go along one axis of the target, as the `assign` op takes it."""

    start: Value | int
    step: int
    length: Any


def _assign(
    x: Value, key: Key, values: Value, unique: bool = False, out_of_range: Mode = "error"
) -> Value:
    values, mode = values.astype(x.dtype), as_mode("assign", out_of_range)
    if any(isinstance(item, Mask) for item in key.items):
        if out_of_range != "error":
            raise Error(
                f"assign: a key with a mask cannot take out_of_range={out_of_range!r}; use where"
            )
        return _assign_masked(x, key, values)
    if _takes_all(key):
        return _spread(values, x.shape)

    list_shape = _common_shape([item.indices for item in key.items if isinstance(item, Listed)])
    runs = _runs(x, [item for item in key.items if not isinstance(item, NewAxis)], list_shape)
    values = reshape(_in_axis_order(values, key, runs, list_shape), [run.length for run in runs])
    _, *starts = lift("assign", x, *(run.start for run in runs))
    return record("assign", x, values, starts, tuple(run.step for run in runs), int(unique), mode)


def _runs(x: Value, items: list[Item], list_shape: Sequence[Any]) -> list[_Run]:
    """The lists are all flattened along the first one's axis, which keeps their order."""
    first = next((axis for axis, item in enumerate(items) if isinstance(item, Listed)), 0)
    count = math.prod(list_shape)
    column_shape = (count, *[1] * (x.ndim - first - 1))
    runs = []
    for axis, item in enumerate(items):
        if isinstance(item, Listed):
            column = reshape(broadcast_to(item.indices, list_shape), column_shape)
            runs.append(_Run(column, 0, count if axis == first else 1))
        elif isinstance(item, Position):
            runs.append(_Run(item.at, 1, 1))
        elif isinstance(item, Slice | Window):
            runs.append(_run(x, axis, item))
    return runs


def _in_axis_order(values: Value, key: Key, runs: list[_Run], list_shape: Sequence[Any]) -> Value:
    """Broadcasts to the shape of x[key], and leaves the lists' axes where the first list stands."""
    shape: list[Any] = []  # less the lists' axes
    places: list[int] = []  # of the lists in it
    remaining = iter(runs)
    for item in key.items:
        length = 1 if isinstance(item, NewAxis) else next(remaining).length
        if isinstance(item, Listed):
            places.append(len(shape))
        elif not isinstance(item, Position):
            shape.append(length)
    place = min(places, default=0)
    if key.lists_lead:
        return _move_axes(_spread(values, [*list_shape, *shape]), range(len(list_shape)), place)
    return _spread(values, [*shape[:place], *list_shape, *shape[place:]])


def _run(x: Value, axis: int, item: Slice | Window) -> _Run:
    if isinstance(item, Window):
        return _Run(item.start, item.step, item.length)
    size = x.shape[axis]
    length = _view(x, axis, item).shape[axis]
    if item.start is None:
        return _Run(0 if item.step > 0 else -1, item.step, length)
    # A start past the edge that the slice runs towards leaves it empty, and so needs no limit.
    start = maximum(item.start, -size) if item.step > 0 else minimum(item.start, size - 1)
    return _Run(start, item.step, length)


def _common_shape(lists: list[Value]) -> tuple[Any, ...]:
    if len(lists) > 1:
        lists = [functools.reduce(operator.and_, (indices.astype(bool_) for indices in lists))]
    return lists[0].shape if lists else ()


def _spread(values: Value, shape: Sequence[Any]) -> Value:
    return broadcast_to(_at_most_rank(values, len(shape)), shape)


def _at_most_rank(values: Value, rank: int) -> Value:
    """As in NumPy, the values may have extra leading axes of size 1."""
    extra = values.ndim - rank
    if extra <= 0:
        return values
    if any(is_known_to_hold(size != 1) for size in values.shape[:extra]):
        raise Error(
            f"x[key] = value: the value has {values.ndim} axes, and x[key] has {rank}; only "
            "leading axes of size 1 may be extra",
            ErrorCode.SHAPE,
        )
    return squeeze(values, range(extra))


def _assign_masked(x: Value, key: Key, values: Value) -> Value:
    """Rewrites all that the key's other items choose, with a `where`."""
    (at, mask), *others = [
        (at, item.chosen if isinstance(item, Mask) else item.indices)
        for at, item in enumerate(key.items)
        if isinstance(item, Mask | Listed)
    ]
    if others:
        raise Error("index: a mask cannot stand beside another tensor of indices; use where")
    unmasked = Key([*key.items[:at], *[Slice()] * mask.ndim, *key.items[at + 1 :]], False)
    old = _read(x, unmasked)
    behind = sum(not isinstance(item, Position) for item in key.items[at + 1 :])
    if values.ndim > behind:
        raise Error(
            f"x[mask] = value: every chosen place gets the same value, so {values!r} has too many "
            "axes; use where",
            ErrorCode.SHAPE,
        )
    end = old.ndim - behind
    mask = expand_dims(_exactly(mask, old.shape[end - mask.ndim : end]), range(-behind, 0))
    return _assign(x, unmasked, where(mask, values, old))


def _exactly(mask: Value, shape: Sequence[Any]) -> Value:
    """A mask does not broadcast."""
    for axis, (given, size) in enumerate(zip(mask.shape, shape, strict=True)):
        if is_known_to_hold(given != size):
            raise SubscriptError(
                f"x[mask] = value: axis {axis} of the mask has size {int(given)}, and the axis "
                f"that it chooses from has {int(size)}; to repeat a mask, use broadcast_to",
                ErrorCode.SHAPE,
            )
        # This checks a Graph's symbolic size in each call.
        mask = reshape(mask, (*mask.shape[:axis], size, *mask.shape[axis + 1 :]))
    return mask
