"""Steps that read or write at indices that are data."""

from dataclasses import replace

import numpy as np

from numerics import INTEGERS

from .arrays import arrays
from .draft import EXACT_BELOW, Variable, broadcasts_to, require, step

MODES = ["error", "clamp", "ignore"]
LIST_LENGTHS = [0, 1, 1, 2, 2, 3, 3, 5, 8, 8, 33, 150]


def index_argument(draft, shapes, sizes, mode):
    """Indices into an axis of these sizes. Some lie outside it, if the mode allows."""
    dtype = draft.choice(INTEGERS if draft.chance(0.2) else INTEGERS[2:4])
    limits, beyond = np.iinfo(dtype), 0 if mode == "error" else 2

    def bounded(array, size):
        low, high = max(-size - beyond, limits.min), min(size + beyond, limits.max)
        return replace(array, bounds=(low, max(high, low + 1)))

    recipes = arrays(draft, dtype.name, shapes, draft.irregularity)
    return draft.offer(draft.parameter([*map(bounded, recipes, sizes)]))


def as_indices(draft, y, x, axis, mode):
    """Any tensor, made fit to index an axis of x."""
    integers = "{0}" if y.dtype in INTEGERS else "{0}.astype(wf.int32)"
    if mode == "error" or draft.chance(0.3):
        return draft.let(integers + " % {1}.shape[{2}]", y, x, axis)
    return y if y.dtype in INTEGERS else draft.let(integers, y)


def indices(draft, x, axis, mode, shapes, fits):
    """Those of an axis of x: a tensor that `fits`, or else a new argument of these shapes."""
    fitting = [*filter(fits, draft.tensors)]
    if fitting and draft.chance(0.5):
        return as_indices(draft, draft.choice(fitting), x, axis, mode)
    return index_argument(draft, shapes, [shape[axis] for shape in x.shapes], mode)


def index_list(draft, x, axis, mode):
    shapes = [(draft.choice(LIST_LENGTHS),)] * draft.calls
    return indices(draft, x, axis, mode, shapes, lambda y: y.rank == 1)


def indices_along(draft, x, axis, mode):
    """Of x's rank, and they broadcast to it on the other axes."""
    if draft.chance(0.2):
        return draft.offer(draft.let("wf.argmax({}, axis={}, keepdims=True)", x, axis))

    def fits(y):
        return y.rank == x.rank and broadcasts_to(y, _lengthened(x, axis, y))

    kept = [i == axis or draft.chance(0.8) for i in range(x.rank)]
    shapes = [
        tuple(size if keep else 1 for size, keep in zip(shape, kept, strict=True))
        for shape in x.shapes_with(axis, draft.choice(LIST_LENGTHS))
    ]
    return indices(draft, x, axis, mode, shapes, fits)


def distinct_indices(draft, x, axis):
    """A run that wraps round the axis, from a start that may differ along the other axes."""
    starts = draft.filling(x.shapes_with(axis, 1))
    if not isinstance(starts, Variable) or starts.rank not in (0, x.rank):
        starts = draft.number()
    return draft.let(
        "(wf.arange({0}.shape[{1}])[{2}][{3}] + wf.astype({4}, wf.int32)) % {0}.shape[{1}]",
        x,
        axis,
        draft.choice([":", "::-1", "::2", ":3", ":1"]),
        ", ".join(":" if i == axis else "None" for i in range(x.rank)),
        starts,
    )


def start(draft, x, axis, mode):
    """An index of no axes."""
    if draft.chance(0.4):
        return draft.single()
    if draft.chance(0.2):
        return draft.let("wf.argmin({}) % {}.shape[{}]", draft.tensor(), x, axis)
    return indices(draft, x, axis, mode, [()] * draft.calls, lambda y: y.rank == 0)


def _lengthened(x, axis, y):
    """The shapes of x, with the length of the indices y along an axis."""
    lengths = [shape[axis if y.rank > 1 else 0] if shape else 1 for shape in y.shapes]
    return [x.shapes_with(axis, length)[call] for call, length in enumerate(lengths)]


@step("take")
def take(draft, x, _):
    axis, mode = draft.axis(x), draft.choice(MODES)
    shape = draft.choice([(), (1,), (4,), (7,), (40,), (2, 3), (8, 1)])
    at = indices(draft, x, axis, mode, [shape] * draft.calls, lambda y: y.rank <= 2)
    return draft.let("wf.take({}, {}, axis={}, out_of_range='{}')", x, at, axis, mode)


@step("take_along_axis")
def take_along_axis(draft, x, _):
    axis, mode = draft.axis(x), draft.choice(MODES)
    at = indices_along(draft, x, axis, mode)
    return draft.let("wf.take_along_axis({}, {}, axis={}, out_of_range='{}')", x, at, axis, mode)


def _run_length(draft, axis):
    return draft.choice(["1", "2", "3", "8", f"{{0}}.shape[{axis}] // 2", f"{{0}}.shape[{axis}]"])


@step("dynamic_slice")
def dynamic_slice(draft, x, _):
    axis, mode = draft.axis(x), draft.choice(MODES)
    arguments = f"{{0}}, {{1}}, {_run_length(draft, axis)}, axis={axis}, out_of_range='{mode}'"
    return draft.let(f"wf.dynamic_slice({arguments})", x, start(draft, x, axis, mode))


@step("update_slice")
def update_slice(draft, x, _):
    axis, mode = draft.axis(x), draft.choice(MODES)
    if draft.chance(0.5):
        values = draft.argument(x.shapes_with(axis, draft.choice([0, 1, 1, 1, 2, 3, 8])))
    else:
        source = draft.choice([x, *(y for y in draft.tensors if y.shapes == x.shapes)])
        values = draft.let(f"{{0}}[{':, ' * axis}:{_run_length(draft, axis)}]", source)
    template = "wf.update_slice({}, {}, {}, axis={}, out_of_range='{}')"
    return draft.exact(template, x, values, start(draft, x, axis, mode), axis, mode)


def _list_and_values(draft, x, axis, mode, unique=False):
    if unique:
        at = distinct_indices(draft, x, axis)
    else:
        at = draft.choice([index_list, index_list, indices_along])(draft, x, axis, mode)
    shapes = _lengthened(x, axis, at)
    if draft.chance(0.2):  # x's own elements, from the places that are written
        op = "take" if at.rank == 1 else "take_along_axis"
        old = draft.let("wf.{}({}, {}, axis={}, out_of_range='{}')", op, x, at, axis, mode)
        return at, draft.exact(draft.choice(["{0} + 1", "wf.flip({0})"]), old)
    return at, draft.filling(shapes)


@step("scatter")
def scatter(draft, x, _):
    axis, mode, unique = draft.axis(x), draft.choice(MODES), draft.chance(0.3)
    at, values = _list_and_values(draft, x, axis, mode, unique)
    template = "wf.scatter({}, {}, {}, axis={}, unique={}, out_of_range='{}')"
    return draft.exact(template, x, at, values, axis, unique, mode)


@step("scatter_add")
def scatter_add(draft, x, _):
    axis, mode = draft.axis(x), draft.choice(MODES)
    at, values = _list_and_values(draft, x, axis, mode)
    if x.is_float and isinstance(values, Variable):
        for old, added, places in zip(x.magnitudes(), values.magnitudes(), at.data, strict=True):
            require(old.max(initial=0) + added.max(initial=0) * places.size < EXACT_BELOW)
    template = "wf.scatter_add({}, {}, {}, axis={}, out_of_range='{}')"
    return draft.exact(template, x, at, values, axis, mode)
