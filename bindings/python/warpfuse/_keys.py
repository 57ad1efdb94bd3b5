"""Parses the key of a subscript, as NumPy does, into what it asks of each axis."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._distance import distance
from ._dtypes import bool_
from ._elementwise import maximum, minimum
from ._errors import Error, ErrorCode, SubscriptError, type_name
from ._value import Value, as_integer, as_size, follows_from_sizes, lift, refuse_array


class NewAxis:
    """None."""


class Slice(NamedTuple):
    """A slice whose ends follow from sizes, and stop at the edges of the axis."""

    start: Value | None = None
    stop: Value | None = None
    step: int = 1

    @property
    def takes_all(self) -> bool:
        return self.start is None and self.stop is None and self.step == 1


class Window(NamedTuple):
    """A slice that moves from call to call, and must fit. It covers `span` elements."""

    start: Value
    span: Value
    step: int

    @property
    def length(self) -> Value:
        """How many it takes. A negative span, which the ops refuse, is not rounded up to 0."""
        stride = abs(self.step)
        return self.span if stride == 1 else minimum(self.span, -(-self.span // stride))

    @property
    def reach(self) -> Value:
        """The span, less what lies beyond the last element that it takes."""
        stride = abs(self.step)
        if stride == 1:
            return self.span
        return maximum((self.length - 1) * stride + 1, minimum(self.span, 0))


class Position(NamedTuple):
    """One index, whose axis the result lacks."""

    at: Value


class Listed(NamedTuple):
    """A tensor of indices."""

    indices: Value


class Mask(NamedTuple):
    """A bool tensor, over as many axes as it has."""

    chosen: Value


Item: TypeAlias = NewAxis | Slice | Window | Position | Listed | Mask


class Key(NamedTuple):
    items: list[Item]  # they cover every axis
    # The listed indices' axes come first in the result, and not in their own place, if anything but
    # a position stands between two indices or positions.
    lists_lead: bool


def parse(x: Value, key: Any) -> Key:
    given = key if isinstance(key, tuple) else (key,)
    parsed = [None if each is Ellipsis else _item(x, each) for each in given]
    if sum(item is None for item in parsed) > 1:
        raise SubscriptError("index: there may be only one ellipsis")
    named = sum(_axis_count(item) for item in parsed if item is not None)
    if named > x.ndim:
        raise SubscriptError(f"index: {named} indices are too many for {x!r}", ErrorCode.SHAPE)

    ellipsis = next((at for at, item in enumerate(parsed) if item is None), len(parsed))
    items = [item for item in parsed if item is not None]
    items[ellipsis:ellipsis] = [Slice()] * (x.ndim - named)
    indices = [at for at, item in enumerate(parsed) if isinstance(item, Position | Listed)]
    return Key(items, bool(indices) and indices[-1] - indices[0] >= len(indices))


def refuse_item(got: str) -> Error:
    return SubscriptError(
        f"index: takes integers, slices, None, ... and integer tensors, and got {got}"
    )


def _axis_count(item: Item) -> int:
    return item.chosen.ndim if isinstance(item, Mask) else int(not isinstance(item, NewAxis))


def _item(x: Value, given: Any) -> Item:
    if given is None:
        return NewAxis()
    if isinstance(given, slice):
        return _slice(x, given)
    if isinstance(given, int | np.integer) and not isinstance(given, bool):
        return Position(as_size("index", x, given))
    if not isinstance(given, Value):
        refuse_array("index", given)
        remedy = "; pass an array of the indices as an argument" if isinstance(given, list) else ""
        raise refuse_item(type_name(given) + remedy)
    if given.dtype is bool_:
        return Mask(given)
    _check_integer(given)
    return Listed(given) if given.ndim else Position(given)


def _check_integer(index: Value) -> None:
    if index.dtype.numpy.kind not in "iu":
        raise SubscriptError(
            f"index: {index!r} is not an integer; cast it with astype", ErrorCode.DTYPE
        )


def _slice(x: Value, given: slice) -> Slice | Window:
    step = 1 if given.step is None else as_integer("slice", given.step)
    if step == 0:
        raise Error("slice: the step cannot be 0")
    ends = given.start, given.stop
    moving = [end for end in ends if isinstance(end, Value) and not follows_from_sizes(end)]
    if len(moving) == 2:
        _, start, stop = lift("slice", x, *ends)
        for end in moving:
            _check_integer(end)
        if start.ndim == stop.ndim == 0 and (length := distance(start, stop)) is not None:
            return Window(start, as_size("slice", x, length if step > 0 else -length), step)
    for end in moving:
        if not end._is_number:
            raise Error(
                f"slice: its length would depend on the elements of {end!r}; write "
                "pos:pos + n, where pos has no axes and n is a number"
            )
    first, last = (None if end is None else as_size("slice", x, end) for end in ends)
    return Slice(first, last, step)
