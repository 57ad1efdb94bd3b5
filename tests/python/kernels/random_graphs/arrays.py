"""Shapes for the calls of a program, and layouts for their arrays."""

import math
import random

from random_cases import Array

MOST_ELEMENTS = 20_000


def first_shapes(draw, calls):
    """Later calls change few sizes and keep their factors, so that they share kernels."""
    rank = draw.choice([0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 5])
    units = [draw.choice([1, 1, 1, 2, 3, 4, 8, 8, 16, 32]) for _ in range(rank)]
    counts = [draw.choice([1, 2, 3, 4, 5, 7]) for _ in range(rank)]
    if draw.random() < 0.25:  # equal sizes let one axis pass for another
        units, counts = [1] * rank, draw.choices(draw.sample([2, 3, 4, 6, 8], 2), k=rank)
    elif rank and draw.random() < 0.2:
        long = draw.choice([-1, -1, 0])
        counts[long] = draw.choice([128, 256, 1024, draw.randint(100, 5000)]) // units[long]
    while math.prod(units) * math.prod(counts) > MOST_ELEMENTS // 3:
        axis = draw.randrange(rank)
        units[axis], counts[axis] = 1, max(1, counts[axis] // 2)

    def vary(count):
        if draw.random() < 0.02:
            return 0
        return draw.choice([count] * 5 + [count + 1, count + 1, count - 1 or 1, count * 2, 1])

    return [
        tuple(unit * vary(count) for unit, count in zip(units, counts, strict=True))
        for _ in range(calls)
    ]


def _layout(shape, style, irregularity, writable):
    """Strides and an offset. Arrays of one style are laid out alike, whatever their shapes."""
    draw = random.Random(style)
    order = list(reversed(range(len(shape))))
    if draw.random() < 2 * irregularity:
        draw.shuffle(order)
    strides, step = [0] * len(shape), 1
    for axis in order:
        gap, padding, reverse, repeat = (draw.random() < irregularity / 2 for _ in range(4))
        step = step * draw.choice([2, 3]) if gap else step
        step += draw.choice([1, 2, 4, 8]) if padding else 0
        strides[axis] = 0 if repeat and not writable else -step if reverse else step
        step *= max(shape[axis], 1)
    return tuple(strides), draw.choice([1, 2, 4]) if draw.random() < irregularity else 0


def arrays(draw, dtype, shapes, irregularity, writable=False):
    """One for each call, most of them in one style."""
    usual = draw.random(), irregularity
    styles = [usual if draw.random() < 0.85 else (draw.random(), 0.3) for _ in shapes]
    return [
        Array(dtype, shape, *_layout(shape, *style, writable), draw.randrange(1000))
        for shape, style in zip(shapes, styles, strict=True)
    ]
