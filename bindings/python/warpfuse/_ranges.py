"""The shapes and size ranges that a program is prepared for, as the C API takes them."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from . import _capi
from ._dtypes import DType
from ._errors import Error, type_name
from ._tensor import Tensor
from ._value import Value, as_integer, as_number

# A shape whose axes may name ranges. For a scalar: a number, or the dtype of an array on the GPU.
InputForm: TypeAlias = Sequence[int | str] | float | DType

_ON_DEVICE = (_capi.WF_DL_CUDA, 0)


def describe(form: InputForm, declared: Value, names: Sequence[str]) -> Tensor | float:
    if (number := as_number(form)) is not None:
        return number
    if isinstance(form, DType):
        return Tensor(0, _ON_DEVICE, form._code, (), (), False, None)
    if not isinstance(form, Sequence) or isinstance(form, str):
        raise Error(f"prepare: takes a shape or a number for each input, and got {type_name(form)}")
    shape = tuple(_size(size, names) for size in form)
    return Tensor(0, _ON_DEVICE, declared.dtype._code, shape, (0,) * len(shape), False, None)


def _size(size: int | str, names: Sequence[str]) -> int:
    if isinstance(size, str):
        if size not in names:
            raise Error(
                f"prepare: an axis is called {size!r}, and sizes= has no range of that name"
            )
        return -1 - names.index(size)
    if (count := as_integer("prepare", size)) < 0:
        raise Error(f"prepare: a size is a count or the name of a range, and not {count}")
    return count


def bounds(sizes: Mapping[str, range]) -> tuple[list[int], list[int], list[int]]:
    """The first sizes, the last ones and the steps."""
    for name, each in sizes.items():
        if not isinstance(each, range) or not each or each.step < 0:
            raise Error(
                f"prepare: sizes[{name!r}] must be a range that rises and is not empty: {each!r}"
            )
    ranges = sizes.values()
    return [r[0] for r in ranges], [r[-1] for r in ranges], [r.step for r in ranges]
