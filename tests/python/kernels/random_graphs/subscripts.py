"""Steps that read or write x[key], where the key mixes slices and indices that are data."""

from .draft import require, step
from .indexing import LIST_LENGTHS, MODES, indices, start
from .views import slice_along


def _key(draft, x, mode):
    """A template for a key, whose first field is x, and its further fields."""
    require(x.rank > 0)
    items, fields = [], []
    lists, length = draft.choice([0, 0, 1, 1, 2]), draft.choice(LIST_LENGTHS)

    def add(template, field):
        fields.append(field)
        items.append(template.replace("i", f"{{{len(fields)}}}"))

    def add_list(axis):
        shapes = [draft.choice([(length,), (length,), (2, 1)])] * draft.calls
        add("i", indices(draft, x, axis, mode, shapes, lambda y: y.shapes == shapes))

    for axis in range(draft.randint(1, x.rank)):
        if lists and draft.chance(0.6):
            lists -= 1
            add_list(axis)
        elif draft.chance(0.25):
            at = start(draft, x, axis, mode)
            add(draft.choice(["i", "i", "i : i + 1", "i : i + 3 : 2", "i : i - 2 : -1"]), at)
        else:
            items.append(":" if draft.chance(0.3) else slice_along(draft, axis))
    return ", ".join(items), fields


def key_and_values(draft, x, mode):
    """As `_key`, with one more field: values for the places that the key names."""
    if mode == "error" and draft.chance(0.1):
        return "{0} > 2", [draft.single()]
    key, fields = _key(draft, x, mode)
    if mode != "error":  # reading would refuse the key
        return key, [*fields, draft.filling([shape[-1:] for shape in x.shapes])]
    source = draft.choice([x, *(y for y in draft.tensors if y.shapes == x.shapes)])
    part = draft.let(f"{{0}}[{key}]", source, *fields)
    if draft.chance(0.4):
        return key, [*fields, draft.exact(draft.choice(["{} + 1", "wf.flip({})"]), part)]
    return key, [*fields, draft.filling(part.shapes)]


@step("take", weight=0.5)
def subscript(draft, x, _):
    key, fields = _key(draft, x, "error")
    return draft.let(f"{{0}}[{key}]", x, *fields)


@step("assign")
def assign(draft, x, _):
    mode = draft.choice(MODES)
    key, fields = key_and_values(draft, x, mode)
    template = f"wf.assign({{0}}, np.s_[{key}], {{{len(fields)}}}, out_of_range='{mode}')"
    return draft.exact(template, x, *fields)
