"""Indices, and keys for x[key] that are each written once for NumPy and for warpfuse."""

import random
from typing import NamedTuple

import numpy as np

FAR = [-(2**63), -(2**40), -6, -5, -1, 0, 4, 5, 2**32 + 1, 2**63 - 1]  # around an axis of 5


def indices(size, *shape, dtype=np.int64):
    """Some are negative, and some repeat."""
    return np.asarray(np.random.default_rng([size, *shape]).integers(-size, size, shape), dtype)


class Drawn(NamedTuple):
    """A key whose integers and index tensors are the arguments of a function."""

    parts: list  # each is an item, or a function that makes one from the arguments
    arguments: list

    def key(self, arguments):
        return tuple(part(arguments) if callable(part) else part for part in self.parts)


def draw_key(seed, shape):
    draw, numbers = random.Random(seed), np.random.default_rng(seed)
    arguments = []
    list_shape = draw.choice([(3,), (1,), (2, 3), (5,), (2, 1, 2)])

    def passed(value, make=lambda given: given):
        arguments.append(value)
        at = len(arguments) - 1
        return lambda given: make(given[at])

    def moving(value):
        return draw.choice([value, np.array(value), np.array(value, np.int8)])

    def end(size):
        return draw.choice([None, draw.randint(-size - 2, size + 2)])

    def window(size):
        span, step = draw.randint(0, size - 1), draw.choice([1, 1, 2, -1, -3])
        lowest = draw.randint(1, size - span)
        if step > 0:
            return passed(moving(lowest), lambda pos: slice(pos, pos + span, step))
        return passed(moving(lowest + span - 1), lambda pos: slice(pos, pos - span, step))

    def listed(size):
        kept = list_shape[draw.randrange(len(list_shape)) :]
        sizes = [draw.choice([1, n, n, n]) for n in kept]
        return passed(numbers.integers(-size, size, sizes, draw.choice(["i8", "i4", "i2"])))

    kinds = [
        lambda size: slice(None),
        lambda size: slice(end(size), end(size), draw.choice([None, 2, 3, -1, -2])),
        lambda size: draw.randrange(-size, size),
        lambda size: passed(moving(draw.randrange(-size, size))),
        window,
        listed,
        listed,
    ]
    parts = [draw.choice(kinds)(size) for size in shape]
    first = draw.randint(0, len(parts))
    last = min(len(parts), first + draw.randint(0, 2))
    if draw.random() < 0.5:
        parts[first:last] = [...] if last < len(parts) or draw.random() < 0.5 else []
    for _ in range(draw.choice([0, 0, 1, 2])):
        parts.insert(draw.randint(0, len(parts)), None)
    return Drawn(parts, arguments)
