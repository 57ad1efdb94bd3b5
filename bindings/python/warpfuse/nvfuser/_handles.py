"""What a script holds: tensors, scalars and vectors, with nvFuser's operators."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import warpfuse as wf

if TYPE_CHECKING:
    from ._script import Script


class Handle:
    """Stands for one result of a step."""

    def __init__(self, script: Script, index: int) -> None:
        self._script = script
        self.index = index

    @property
    def _name(self) -> str:
        return f"{type(self).__name__[0]}{self.index}"

    def _op(self, name: str, *args: object) -> Any:
        return self._script.record(f"ops.{name}", *args)


def _operator(name: str, *, reflected: bool = False) -> Callable[[Arithmetic, object], Any]:
    def method(self: Arithmetic, other: object) -> Any:
        if not isinstance(other, Arithmetic | int | float):
            return NotImplemented
        return self._op(name, other, self) if reflected else self._op(name, self, other)

    return method


class Arithmetic(Handle):
    """As in C, `/` and `%` truncate integers."""

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", reflected=True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", reflected=True)
    __and__, __rand__ = _operator("bitwise_and"), _operator("bitwise_and", reflected=True)
    __or__, __ror__ = _operator("bitwise_or"), _operator("bitwise_or", reflected=True)
    __xor__, __rxor__ = _operator("bitwise_xor"), _operator("bitwise_xor", reflected=True)
    __lshift__, __rshift__ = _operator("bitwise_left_shift"), _operator("bitwise_right_shift")
    __rlshift__ = _operator("bitwise_left_shift", reflected=True)
    __rrshift__ = _operator("bitwise_right_shift", reflected=True)
    __lt__, __le__ = _operator("lt"), _operator("le")
    __gt__, __ge__ = _operator("gt"), _operator("ge")
    __hash__ = Handle.__hash__

    def __eq__(self, other: object) -> Any:
        return _operator("eq")(self, other)

    def __ne__(self, other: object) -> Any:
        return _operator("ne")(self, other)

    def __neg__(self) -> Any:
        return self._op("neg", self)

    def __abs__(self) -> Any:
        return self._op("abs", self)

    def __bool__(self) -> bool:
        raise wf.Error(
            f"{self!r} has no value until the fusion runs; choose with fd.ops.where, or compare "
            "identities with `is`"
        )


class Tensor(Arithmetic):
    """A tensor in a FusionDefinition. It holds no data."""

    @property
    def ndim(self) -> int:
        rank: int = self._script.values[self._name].ndim
        return rank

    def shape(self) -> Vector:
        sizes: Vector = self._op("shape", self)
        return sizes

    def size(self, dim: int) -> Scalar:
        size: Scalar = self._op("size", self, dim)
        return size

    def __repr__(self) -> str:
        return f"Tensor(index={self.index}, ndim={self.ndim})"


class Scalar(Arithmetic):
    """A number in a FusionDefinition."""

    def __repr__(self) -> str:
        return f"Scalar(index={self.index})"


class Vector(Handle):
    """A list of integer scalars, such as a shape."""

    @property
    def size(self) -> int:
        return len(self._script.values[self._name])

    def at(self, index: int) -> Scalar:
        item: Scalar = self._op("at", self, index)
        return item

    def __getitem__(self, index: int) -> Scalar:
        return self.at(index)

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Scalar]:
        return map(self.at, range(self.size))

    def __repr__(self) -> str:
        return f"Vector(index={self.index}, size={self.size})"
