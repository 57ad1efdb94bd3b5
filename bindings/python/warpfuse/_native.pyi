"""The hand-written part of the extension module, from bindings/python/native."""

from collections.abc import Callable
from typing import Any

from ._tensor import Location, Shape, Tensor

class Dispatcher:
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

def signature(args: tuple[Any, ...], kwargs: dict[str, Any], fixed: int, /) -> bytes | None: ...
def use_numpy(array_type: type, codes: dict[Any, int], /) -> None: ...
def use_torch(
    exchange_api: object,
    tensor_type: type,
    parameter_type: type,
    is_neg: Callable[[Any], bool],
    is_grad_enabled: Callable[[], bool],
    written: Callable[[Any], None],
    /,
) -> bool: ...
def read_capsule(capsule: object, /) -> tuple[int, Location, int, Shape, Shape | None, bool]: ...
def make_capsule(tensor: Tensor, versioned: bool, /) -> object: ...
