"""Steps that multiply matrices."""

import numpy as np

from .draft import EXACT_BELOW, require, step

WIDTHS = [1, 2, 3, 4, 8, 12]  # on both sides of the one at which a factor is stored
MOST_PRODUCTS = 40_000  # the simulator is slow


def _require_small_and_exact(x, y, counts):
    """`counts` has the size of the contracted axis in each call."""
    for a, b, k in zip(x.magnitudes(), y.magnitudes(), counts, strict=True):
        require(a.size * b.size <= MOST_PRODUCTS * max(k, 1))
        require(a.max(initial=0) * b.max(initial=0) * k < EXACT_BELOW / 2)


def _other_factor(draft, shapes):
    """An earlier tensor, or a new argument, or something made from one."""
    fitting = [y for y in draft.tensors if y.shapes == shapes]
    if fitting and draft.chance(0.6):
        return draft.choice(fitting)
    y = draft.argument(shapes)
    return draft.exact("{} + 1", y) if draft.chance(0.2) else y


def _batch(draft, x):
    """For each call, axes that broadcast against x's batch."""
    kept = [draft.chance(0.7) for _ in range(draft.choice([0, draft.randint(0, x.rank)]))]
    padded = [(2,) * len(kept) + shape[:-2] for shape in x.shapes]
    return [tuple(s[i] if kept[i] else 1 for i in range(-len(kept), 0)) for s in padded]


@step("matmul", weight=0.7)
def matmul(draft, x, op):
    require(x.rank > 0)
    on_left, width = draft.chance(0.7), draft.choice(WIDTHS)
    counts = [shape[-1 if on_left or x.rank == 1 else -2] for shape in x.shapes]
    if draft.chance(0.15):
        shapes = [(k,) for k in counts]
    else:
        matrices = [(k, width) if on_left else (width, k) for k in counts]
        shapes = [(*b, *m) for b, m in zip(_batch(draft, x), matrices, strict=True)]
    y = draft.let("{}.mT", x) if x.rank > 1 and draft.chance(0.1) else _other_factor(draft, shapes)
    _require_small_and_exact(x, y, counts)
    return draft.exact("{} @ {}", *((x, y) if on_left else (y, x)))


def _linear(draft, x, outputs):
    counts = [shape[-1] for shape in x.shapes]
    weight = _other_factor(draft, [(*outputs, k) for k in counts])
    _require_small_and_exact(x, weight, counts)
    bias = draft.filling([(*s[:-1], *outputs) for s in x.shapes]) if draft.chance(0.6) else None
    if hasattr(bias, "magnitudes"):
        require(all(np.all(m < EXACT_BELOW / 2) for m in bias.magnitudes()))
    return draft.exact("wf.linear({}, {}, {})", x, weight, bias)


@step("linear", weight=0.7)
def linear(draft, x, op):
    require(x.rank > 0)
    outputs = () if draft.chance(0.1) else (draft.choice(WIDTHS),)
    y = _linear(draft, x, outputs)
    if draft.chance(0.3):
        return draft.exact("wf.maximum({}, {})", y, _linear(draft, x, outputs))
    return y
