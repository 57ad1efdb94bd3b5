"""Steps that update arguments in place, often while their old contents are still wanted."""

from . import elementwise, indexing, reductions, subscripts, views
from .draft import broadcasts_to, require, step

WRITES = [indexing.scatter, indexing.scatter_add, indexing.update_slice, subscripts.assign]
CHANGES = [
    *WRITES * 3,
    *(elementwise.arithmetic, elementwise.arithmetic, elementwise.where, views.flip),
    *(views.against_itself, reductions.fold_and_use, reductions.scan, indexing.take_along_axis),
]
OLD_CONTENTS = [
    "wf.reshape({0}, {0}.shape)",
    "{}.T",
    "{} + 1",
    "wf.flip({})",
    "wf.max({}, axis=-1, keepdims=True)",
]


def _target(draft, x):
    """An argument that may be written: mostly one that is in use already."""
    writable = [y for y in draft.tensors if y.is_writable]
    if writable and draft.chance(0.85):
        target = draft.choice([*writable, writable[-1]])
    else:
        target = draft.argument(x.shapes, writable=True)
    if draft.chance(0.3):
        draft.offer(draft.exact(draft.choice(OLD_CONTENTS), target))
    return target


@step("update")
def overwrite(draft, x, _):
    target = _target(draft, x)
    value = x if broadcasts_to(x, target.shapes) else draft.filling(target.shapes)
    return draft.assign("{}[...] = {}", target, value)


@step("update", weight=2)
def write_back(draft, x, _):
    """A chain of changes, whose links others may read too."""
    target = value = _target(draft, x)
    for _ in range(draft.choice([1, 1, 1, 2, 2, 3])):
        change = draft.choice(CHANGES)
        value = change.apply(draft, value, draft.choice(change.ops))
        require(value.shapes == target.shapes)
        if draft.chance(0.25):
            draft.offer(value)
    return draft.assign("{}[...] = {}", target, value)


@step("update", weight=0.3)
def trade_places(draft, x, _):
    a = _target(draft, x)
    others = [y for y in draft.tensors if y.is_writable and y is not a and y.shapes == a.shapes]
    b = draft.choice(others) if others else draft.argument(a.shapes, writable=True)
    change = draft.choice(WRITES)
    old = (
        change.apply(draft, a, change.ops[0])
        if draft.chance(0.5)
        else draft.let("wf.reshape({0}, {0}.shape)", a)
    )
    draft.assign("{}[...] = {}", a, b)
    return draft.assign("{}[...] = {}", b, old)


@step("assign", weight=3)
def assign_in_place(draft, x, _):
    target = _target(draft, x)
    key, fields = subscripts.key_and_values(draft, target, "error")
    return draft.assign(f"{{0}}[{key}] = {{{len(fields)}}}", target, *fields)
