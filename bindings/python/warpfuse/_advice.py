"""Errors for the habits of NumPy and PyTorch, which say how warpfuse spells the same thing."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from ._errors import CallError, Lacking

_P = ParamSpec("_P")
_R = TypeVar("_R")

_BY_ADVICE = {
    "write x.astype(dtype)": "to type type_as float double half bfloat16 int long bool",
    "write warpfuse.reshape(x, shape)": "view flatten ravel unflatten",
    "write x.mT or warpfuse.permute_dims(x, axes)": "t transpose permute swapaxes",
    "write warpfuse.expand_dims(x, axis)": "unsqueeze",
    "write warpfuse.broadcast_to(x, shape)": "expand expand_as",
    "write warpfuse.concat(arrays, axis=...)": "cat concatenate",
    "write warpfuse.split(x, count, axis)": "chunk",
    "write warpfuse.clip(x, min, max)": "clamp clamp_min clamp_max",
    "write warpfuse.max(x, axis=...)": "amax",
    "write warpfuse.min(x, axis=...)": "amin",
    "write warpfuse.where(mask, value, x)": "masked_fill",
    "write warpfuse.take_along_axis(x, indices, axis=...)": "gather",
    "write x.ndim": "dim",
    "write x.size": "numel",
    "use Python's operators": "mul sub div neg mm bmm dot",
    "write copy.copy(x)": "clone copy",
    "assign to it, as in x[key] = value": "at fill",
    "leave it out, since the call decides that": "contiguous detach cpu cuda device",
    "return it, and read the result": "item tolist numpy",
}
_ADVICE = {name: advice for advice, names in _BY_ADVICE.items() for name in names.split()}

# In the module these are no methods, but dtypes and subpackages.
_MODULE_ADVICE = {
    "bool_": "write warpfuse.bool",
    "double": "write warpfuse.float64",
    "float": "write warpfuse.float32",
    "half": "write warpfuse.float16",
    "int": "write warpfuse.int32",
    "long": "write warpfuse.int64",
    "nvfuser": "import warpfuse.nvfuser first",
    "torch": "import warpfuse.torch first",
}

_KEYWORDS = {
    "axes": "axis",
    "ddof": "correction",
    "diagonal": "k",
    "dim": "axis",
    "dims": "axis",
    "keepdim": "keepdims",
    "unbiased": "correction",
}


def _advice(name: str) -> str:
    import warpfuse  # which imports this module

    if name in _ADVICE:
        return _ADVICE[name]
    if name in warpfuse.__all__ and inspect.isfunction(function := getattr(warpfuse, name)):
        return f"call warpfuse.{name}{parameters_text(function)}"
    if name.endswith("_") and not name.startswith("_"):  # PyTorch's mark of an op in place
        return _ADVICE["at"]
    return "dir(warpfuse) lists the functions that there are"


def parameters_text(function: Callable[..., object]) -> str:
    given = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in given]))


def no_attribute(name: str) -> Lacking:
    return Lacking(f"a traced value has no attribute {name!r}; {_advice(name)}")


def no_function(name: str) -> Lacking:
    advice = _MODULE_ADVICE.get(name) or _advice(name)
    return Lacking(f"warpfuse has no attribute {name!r}; {advice}")


def not_for_torch(name: str) -> CallError:
    return CallError(
        f"PyTorch's {name} cannot take a traced value; {_advice(name)}, or give PyTorch's code to "
        'torch.compile(backend="warpfuse")'
    )


def explains_its_parameters(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """For an op with keywords. Python's error for arguments that do not fit gives no remedy."""

    @functools.wraps(function)
    def checked(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return function(*args, **kwargs)
        except TypeError:
            signature = inspect.signature(function)
            try:
                signature.bind(*args, **kwargs)
            except TypeError as misfit:
                theirs = [key for key in kwargs if _KEYWORDS.get(key) in signature.parameters]
                renames = "".join(f"write {_KEYWORDS[key]}= for {key}=; " for key in theirs)
                raise CallError(
                    f"{function.__name__}: {misfit}; {renames}it takes {parameters_text(function)}"
                ) from None
            raise

    return checked
