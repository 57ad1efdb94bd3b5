"""Steps whose elements follow from their positions: ranges, fills, masks and random numbers."""

from .draft import require, step


@step("arange", weight=0.5)
def arange(draft, x, _):
    axis = draft.axis(x)
    size = "{0}.shape[{1}]"
    ends = draft.choice([size, f"2, {size} + 2", f"{size}, 0, -1", f"0.0, 3 * {size}, 3"])
    return draft.exact(
        f"{{0}} + wf.arange({ends})[:{{2}}]", x, axis, ", None" * (x.rank - 1 - axis)
    )


@step("full", weight=0.3)
def full(draft, x, _):
    return draft.exact("wf.full({}.shape, {}, dtype=wf.{})", x, draft.single(), draft.dtype())


@step("tril", "triu", weight=0.5)
def triangle(draft, x, op):
    return draft.let("wf.{}({}, k={})", op, x, draft.single())


@step("uniform", "normal", "dropout", weight=0.5)
def noise(draft, x, op):
    stream = draft.single(), draft.single()
    if op == "dropout":
        rate = draft.choice([0.5, 0.75, 0.0])
        return draft.exact("wf.dropout({}, {}, seed={}, offset={})", x, rate, *stream)
    draws = draft.let("wf.{}({}.shape, seed={}, offset={})", op, x, *stream)
    if op == "uniform":
        return draft.exact("{} + wf.floor({} * 8)", x, draws)
    require(all((abs(m - 1) > 2e-5).all() for m in draws.magnitudes()))
    return draft.exact("wf.where(abs({}) > 1, {}, 7)", draws, x)
