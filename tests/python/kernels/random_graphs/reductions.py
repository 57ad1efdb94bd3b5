"""Steps that fold or scan axes."""

import numpy as np

from .draft import EXACT_BELOW, require, step

FOLDS = ("sum", "sum", "sum", "sum", "max", "min", "prod", "any", "all")


def require_exact_in_any_order(x, op, axes=None):
    if x.is_float and op.endswith("sum"):
        require(all((m.sum(axes) < EXACT_BELOW).all() for m in x.magnitudes()))
    if x.is_float and op.endswith("prod"):
        require(all((np.log2(m.clip(1)).sum(axes) < 23).all() for m in x.magnitudes()))


def _folded(draft, x, op, keepdims):
    axes = draft.axes(x)
    require_exact_in_any_order(x, op, axes)
    return draft.exact("wf.{}({}, axis={}, keepdims={})", op, x, axes, keepdims)


@step(*FOLDS)
def fold(draft, x, op):
    return _folded(draft, x, op, draft.chance(0.5))


@step(*FOLDS)
def fold_and_use(draft, x, op):
    return draft.exact("{} - {}", x, draft.offer(_folded(draft, x, op, keepdims=True)))


@step("sum", "sum", "max", "min")
def fold_rows_and_columns(draft, x, op):
    require(x.rank >= 2)
    rows = draft.let("wf.{}({}, axis=-1, keepdims=True)", draft.choice(["max", "min"]), x)
    y, axes = draft.offer(draft.exact("{} - {}", x, rows)), tuple(range(x.rank - 1))
    require_exact_in_any_order(y, op, axes)
    return draft.exact("wf.{}({}, axis={})", op, y, axes)


@step("argmax", "argmin", weight=0.5)
def search(draft, x, op):
    axis = None if draft.chance(0.2) else draft.axis(x)
    return draft.let("wf.{}({}, axis={}, keepdims={})", op, x, axis, draft.chance(0.5))


@step("cumulative_sum", "cumulative_sum", "cumulative_prod")
def scan(draft, x, op):
    axis = draft.axis(x)
    require_exact_in_any_order(x, op, axis)
    return draft.exact("wf.{}({}, axis={}, include_initial={})", op, x, axis, draft.chance(0.2))


@step("softmax", "log_softmax", "rms_norm", "layer_norm", "mean", "var", "std")
def composite(draft, x, op):
    require(all((m <= 32).all() for m in x.magnitudes()))
    if op.endswith("softmax"):
        arguments = f"axis={draft.axis(x)}"
    elif op.endswith("norm"):
        arguments = f"axis={draft.axes(x)}, eps=1.0"
    else:
        arguments = f"axis={draft.axes(x)}, keepdims={draft.chance(0.5)}"
    scale = 8 if op == "softmax" else 1
    return draft.rounded("wf.{}({}.astype(wf.float32), {}) * {}", op, x, arguments, scale)
