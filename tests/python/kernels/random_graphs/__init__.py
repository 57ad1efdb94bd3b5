"""Seeded random programs whose answers are exact, each with a few calls of other shapes or layouts.

A program grows a statement at a time. Each is tried on the data of every call, and is dropped if
NumPy refuses it or if its result would depend on the order of a sum or on the last bits of a
function. So every value is a whole number, and one wrong element shows.
"""

import math
from dataclasses import replace

from random_cases import Array, Call, Case

from . import elementwise, indexing, patterns, products, reductions, subscripts, updates, views
from .arrays import MOST_ELEMENTS, arrays, first_shapes
from .draft import Draft, Step
from .pins import schedules

STEPS = {
    module: [each for each in vars(module).values() if isinstance(each, Step)]
    for module in (
        elementwise,
        views,
        reductions,
        products,
        patterns,
        indexing,
        subscripts,
        updates,
    )
}
EVERY_STEP = [each for steps in STEPS.values() for each in steps]
OPS = sorted({op for each in EVERY_STEP for op in each.ops})
# How much more often than usual a program takes the steps of each module.
EMPHASES = [
    {indexing: 0, subscripts: 0, updates: 0},
    {},
    {indexing: 4, subscripts: 4, updates: 4},
    {indexing: 2, subscripts: 2, updates: 10},
]


def random_case(seed):
    """Seeds take turns to be sure of each op."""
    draft = Draft(seed)
    featured = _feature(draft, OPS[seed % len(OPS)])
    _grow(draft, draft.randint(40, 150) if draft.chance(0.02) else draft.randint(0, 12))
    return _finish(draft, featured, pinned=0.4)


def random_reduction(seed):
    """A short program round a fold or a scan, with pins."""
    draft, chosen = Draft(seed), STEPS[reductions][seed % len(STEPS[reductions])]
    among = {module: steps for module, steps in STEPS.items() if module is not products}
    _grow(draft, draft.randint(0, 2), among)
    featured = _feature(draft, draft.choice(chosen.ops), [chosen])
    _grow(draft, draft.randint(0, 2), among)
    return _finish(draft, featured, pinned=1)


def _feature(draft, op, among=EVERY_STEP):
    steps = [each for each in among if op in each.ops]
    while not (result := draft.attempt(draft.choice(steps).apply, draft, draft.tensor(), op)):
        if draft.chance(0.3):  # nothing so far may suit the op
            draft.tensors.clear()
            draft.dtypes = [draft.dtype(), draft.choice(["float32", "int32"])]
            draft.argument(first_shapes(draft, draft.calls))
    return draft.offer(result)


def _grow(draft, length, among=STEPS):
    # A program that dwells on a few kinds of step gets further with them.
    emphasis = draft.choice(EMPHASES)
    weights = [
        each.weight * emphasis.get(module, 1) * draft.choice([0.1, 1, 1, 5])
        for module, steps in among.items()
        for each in steps
    ]
    candidates = [each for steps in among.values() for each in steps]
    while length > 0:
        (chosen,) = draft.choices(candidates, weights)
        if result := draft.attempt(chosen.apply, draft, draft.tensor(), draft.choice(chosen.ops)):
            draft.offer(result)
            length -= 1


def _needed_for(draft, results):
    """The variables behind these results and the updates, in order."""
    needed = {*results, *(x for x in draft.variables if x.is_update)}
    for variable in reversed(draft.variables):
        needed.update(variable.operands if variable in needed else ())
    return [x for x in draft.variables if x in needed]


def _outputs(draft, featured):
    read = {operand for variable in draft.variables for operand in variable.operands}
    unread = [x for x in draft.tensors if x not in read and not x.is_update]
    outputs = unread[-4:] + draft.choices(draft.tensors, k=draft.choice([0, 0, 0, 1, 1, 3]))
    if featured not in _needed_for(draft, outputs):
        outputs.append(featured)
    draft.shuffle(outputs)
    return outputs


def _shifted(draft, call):
    """The same data, with one array at another alignment."""
    arguments, out = list(call.arguments), call.out and list(call.out)
    group = out if out and draft.chance(0.3) else arguments
    i = draft.choice([i for i, each in enumerate(group) if isinstance(each, Array)])
    group[i] = replace(group[i], offset=group[i].offset + draft.choice([1, 1, 2, 4]))
    return Call(arguments, out)


def _straying(draft, call):
    """The same call, with one array of indices far out of range. None if it has no such array."""
    positions = [i for i, each in enumerate(call.arguments) if getattr(each, "bounds", None)]
    positions = [i for i in positions if call.arguments[i].dtype not in ("int8", "uint8")]
    if not positions:
        return None
    arguments, i = list(call.arguments), draft.choice(positions)
    arguments[i] = replace(arguments[i], bounds=(MOST_ELEMENTS, MOST_ELEMENTS + 9))
    return Call(arguments, call.out, is_exact=False)


def _finish(draft, featured, pinned):
    outputs = _outputs(draft, featured)
    needed = _needed_for(draft, outputs)
    arguments = [x for x in needed if not x.statement]
    lines = [
        f"def program({', '.join(map(str, arguments))}):",
        *(f"    {x.statement}" for x in needed if x.statement),
        f"    return [{', '.join(map(str, outputs))}]\n",
    ]
    out = [arrays(draft, x.dtype.name, x.shapes, draft.irregularity, True) for x in outputs]
    calls = [
        Call(
            [x.recipes[i] for x in arguments],
            [x[i] for x in out] if out and draft.chance(0.4) else None,
        )
        for i in range(draft.calls)
    ]
    calls.append(_shifted(draft, draft.choice(calls)))
    if not any("unique=True" in line for line in lines) and (bad := _straying(draft, calls[0])):
        calls.insert(1, bad)
    # A pin can give each row a whole block, and the simulator is slow.
    rows = max(math.prod(sorted(shape)[:-1]) for x in needed for shape in x.shapes)
    tries = schedules(draft) if rows <= 200 and draft.chance(pinned) else []
    return Case("\n".join(lines), [*tries, {}], calls)
