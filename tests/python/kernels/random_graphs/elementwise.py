"""Steps that treat each element alone."""

from numerics import INTEGERS

from .draft import require, step

SYMBOLS = {
    "add": "+", "subtract": "-", "multiply": "*", "floor_divide": "//", "remainder": "%",
    "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^",
    "bitwise_left_shift": "<<", "bitwise_right_shift": ">>",
    "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=",
    "equal": "==", "not_equal": "!=",
}  # fmt: skip
# The sign of a zero is not defined after a sum, so no op that reads signs is given a zero.
FORMS = {
    "negative": "-{}",
    "positive": "+{}",
    "bitwise_invert": "~{}",
    "pow": "{} ** 2",
    "divide": "{} / 0.5",
    "clip": "wf.clip({}, 1, 5)",
    "signbit": "wf.signbit({} + 0.5)",
    "copysign": "wf.copysign({0}, 2.5 - {0})",
    **{op: f"wf.{op}({{}} * 0.25)" for op in ("floor", "ceil", "trunc", "round")},
}
# Arguments within the domain of each function, given values within 32 of zero.
DOMAINS = {
    **dict.fromkeys(["sin", "cos", "atan", "asinh", "tanh", "erf", "erfc"], "{0}"),
    **dict.fromkeys(["sigmoid", "silu", "gelu"], "{0}"),
    **dict.fromkeys(["exp", "exp2", "expm1", "sinh", "cosh"], "{0} / 8"),
    **dict.fromkeys(["asin", "acos", "atanh", "tan"], "{0} / 64"),
    **dict.fromkeys(["sqrt", "log", "log2", "log10", "log1p", "acosh"], "abs({0}) + 1"),
    **dict.fromkeys(["rsqrt", "reciprocal"], "abs({0}) + 0.25"),
    **dict.fromkeys(["atan2", "hypot", "logaddexp"], "{0} + 0.5, 3 - {0}"),
}


@step(*FORMS, "abs", "sign", "relu", "square", "logical_not", "isnan", "isinf", "isfinite")
def unary(draft, x, op):
    return draft.exact(FORMS.get(op, f"wf.{op}({{}})"), x)


def _with_partner(draft, x, op):
    template = f"{{}} {SYMBOLS[op]} {{}}" if op in SYMBOLS else f"wf.{op}({{}}, {{}})"
    return draft.exact(template, *draft.sample([x, draft.partner(x)], 2))


arithmetic = step("add", "add", "subtract", "multiply", weight=2)(_with_partner)
binary = step(*SYMBOLS, "maximum", "minimum", "fmod", "logical_and", "logical_or", "logical_xor")(
    _with_partner
)


@step("trunc_divide", weight=0.1)
def integer_quotient(draft, x, _):
    return draft.exact("wf.trunc_divide({}.astype(wf.int32), {})", x, draft.single())


@step(*DOMAINS, weight=0.5)
def function(draft, x, op):
    require(all((m <= 32).all() for m in x.magnitudes()))
    arguments = DOMAINS[op].format("{0}.astype(wf.float32)")
    return draft.rounded(f"wf.{op}({arguments})", x)


@step("astype")
def cast(draft, x, _):
    return draft.exact("{}.astype(wf.{})", x, draft.dtype())


@step("bitcast", weight=0.2)
def bitcast(draft, x, _):
    """Adding zero settles the sign of a zero."""
    dtype = draft.choice([dtype for dtype in INTEGERS if dtype.itemsize == x.dtype.itemsize])
    return draft.let("wf.bitcast({} + 0, wf.{})", x, dtype.name)


@step("where")
def where(draft, x, _):
    return draft.exact("wf.where({} > 1, {}, {})", x, draft.partner(x), draft.partner(x))


@step("add", "multiply")
def with_size(draft, x, op):
    y = draft.tensor()
    return draft.exact("{} {} {}.shape[{}]", x, SYMBOLS[op], y, draft.axis(y))
