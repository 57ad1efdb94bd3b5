"""Steps that move elements."""

import math

from .draft import require, step

# The fields are a value, the indices before an axis, and that axis.
TWO_MAPS = [
    "{0}[{1}1:] - {0}[{1}:-1]",
    "{0} + 2 * {0}[{1}::-1]",
    "{0} - {0}[{1}:1]",
    "{0}[{1}:-1:2] - {0}[{1}1::2]",
    "{0} - wf.concat([{0}[{1}3:], {0}[{1}:3]], axis={2})",
    "{0} - wf.reshape({0}.T, {0}.shape)",
    "{0}[{1}None] - {0}[{1}:, None]",
]


@step("reshape", weight=2)
def reshape(draft, x, _):
    sizes = [f"{{0}}.shape[{axis}]" for axis in range(x.rank)]
    axis = draft.axis(x)
    common = math.gcd(*(shape[axis] for shape in x.shapes))
    factor = draft.choice([n for n in range(2, 130) if common % n == 0] or [1])
    split = draft.sample([f"{sizes[axis]} // {factor}", str(factor)], 2)
    sizes = draft.choice(
        [
            [*sizes[:axis], *split, *sizes[axis + 1 :]],
            [*sizes[:axis], *split, *sizes[axis + 1 :]],
            [*sizes[: max(axis - 1, 0)], "-1", *sizes[axis + 1 :]],
            draft.sample(sizes, len(sizes)),
            draft.sample(["-1", str(factor)], draft.randint(1, 2)),
        ]
    )
    return draft.let(f"wf.reshape({{0}}, [{', '.join(sizes)}])", x)


@step("reshape")
def fix_sizes(draft, x, _):
    return draft.let("wf.reshape({0}, [int(size) for size in {0}.shape])", x)


@step("reshape")
def reshape_like(draft, x, _):
    return draft.exact("wf.reshape({0}, {1}.shape) + {1}", x, draft.choice(draft.tensors))


@step("permute_dims")
def permute(draft, x, _):
    return draft.let("wf.permute_dims({}, {})", x, draft.sample(range(x.rank), x.rank))


@step("flip", weight=0.5)
def flip(draft, x, _):
    return draft.let("wf.flip({}, axis={})", x, draft.axes(x))


def slice_along(draft, axis):
    """A slice of the template's first field."""
    ends = ["", "", "", "1", "2", "3", "4", "8", "-1", "-2", "-8", f"{{0}}.shape[{axis}] // 2"]
    return (
        f"{draft.choice(ends)}:{draft.choice(ends)}:{draft.choice([1, 1, 1, 1, 2, 3, -1, -1, -2])}"
    )


def sliced(draft, x, axis):
    result = draft.let(f"{{0}}[{':, ' * axis}{slice_along(draft, axis)}]", x)
    require(any(data.size for data in result.data) or draft.chance(0.05))
    return result


@step("slice", weight=2)
def part(draft, x, _):
    return sliced(draft, x, draft.axis(x))


@step("select")
def select(draft, x, _):
    return draft.let("{}[{}{}]", x, ":, " * draft.axis(x), draft.choice([0, 1, 2, -1, -2]))


@step("squeeze", "expand_dims")
def unit_axis(draft, x, op):
    axis = draft.axis(x) if op == "squeeze" else draft.randint(0, x.rank)
    return draft.let("wf.{}({}, {})", op, x, axis)


@step("broadcast_to")
def broadcast(draft, x, _):
    if draft.chance(0.5):
        return draft.let("wf.broadcast_to({}, {}.shape)", x, draft.tensor())
    return draft.let(
        "wf.broadcast_to(wf.expand_dims({0}, {1}), (*{0}.shape[:{1}], {2}, *{0}.shape[{1}:]))",
        *(x, draft.randint(0, x.rank), draft.choice([2, 3, 4, 8])),
    )


@step("concat")
def concat(draft, x, _):
    axis = draft.axis(x)

    def fits(y):
        return y.rank == x.rank and y.shapes_with(axis, 0) == x.shapes_with(axis, 0)

    def piece():
        if draft.chance(0.4):
            return draft.choice([x, *filter(fits, draft.tensors)])
        if draft.chance(0.6):
            return sliced(draft, x, axis)
        return draft.argument(x.shapes_with(axis, draft.choice([0, 1, 1, 2, 3, 8, 16])))

    count = draft.randint(5, 80) if draft.chance(0.06) else draft.choice([1, 1, 1, 2, 3])
    pieces = [x, *(draft.attempt(piece) or x for _ in range(count))]
    draft.shuffle(pieces)
    return draft.exact(f"wf.concat([{'{}, ' * len(pieces)}], axis={axis})", *pieces)


@step("pad", weight=0.5)
def pad(draft, x, _):
    require(x.rank > 0)
    widths = [0, 0, 0, 0, 1, 2, 3, 8]
    sides = [(draft.choice(widths), draft.choice(widths)) for _ in range(x.rank)]
    return draft.exact("wf.pad({}, {}, constant_values={})", x, sides, draft.single())


@step("subtract")
def against_itself(draft, x, _):
    axis = draft.axis(x)
    return draft.exact(draft.choice(TWO_MAPS), x, ":, " * axis, axis)
