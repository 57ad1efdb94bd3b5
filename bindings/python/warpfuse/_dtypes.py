import sys
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from . import _capi
from ._errors import Error, ErrorCode

# A DType, a torch.dtype, or whatever numpy.dtype accepts.
DTypeLike: TypeAlias = object


class DType:
    """An element type, such as `warpfuse.float32`. It equals NumPy's and PyTorch's of its name."""

    __slots__ = ("_code", "itemsize", "name", "numpy")

    def __init__(self, code: int) -> None:
        self._code = code
        self.name: str = _capi.wf_dtype_name(code)
        self.itemsize: int = _capi.wf_dtype_size(code)
        self.numpy: np.dtype[Any] = np.dtype(getattr(ml_dtypes, self.name, self.name))

    @property
    def dtype(self) -> np.dtype[Any]:
        """By this name NumPy finds `numpy`, so that its functions take this dtype too."""
        return self.numpy

    def __eq__(self, other: object) -> bool:
        return self is other or (is_dtype(other) and self is _find(other))

    def __hash__(self) -> int:
        return hash(self.numpy)

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"warpfuse.{self.name}"


BY_CODE = {code: DType(code) for code in range(256) if _capi.wf_dtype_size(code)}
_BY_NAME = {dtype.name: dtype for dtype in BY_CODE.values()}
_BY_NUMPY = {dtype.numpy: dtype for dtype in BY_CODE.values()}

bool_ = _BY_NAME["bool"]
int8 = _BY_NAME["int8"]
int16 = _BY_NAME["int16"]
int32 = _BY_NAME["int32"]
int64 = _BY_NAME["int64"]
uint8 = _BY_NAME["uint8"]
uint16 = _BY_NAME["uint16"]
uint32 = _BY_NAME["uint32"]
uint64 = _BY_NAME["uint64"]
float16 = _BY_NAME["float16"]
bfloat16 = _BY_NAME["bfloat16"]
float32 = _BY_NAME["float32"]
float64 = _BY_NAME["float64"]
float8_e4m3fn = _BY_NAME["float8_e4m3fn"]
float8_e5m2 = _BY_NAME["float8_e5m2"]


def _is_torch_dtype(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "dtype", ()))


def is_dtype(value: object) -> bool:
    """Whether `value` is any framework's dtype, or a type such as `numpy.float32`."""
    return isinstance(value, (DType, np.dtype, type)) or _is_torch_dtype(value)


def _find(value: Any) -> DType | None:
    if isinstance(value, DType) or value is None:
        return value
    if _is_torch_dtype(value):
        return _BY_NAME.get(str(value).removeprefix("torch."))
    try:
        return _BY_NUMPY.get(np.dtype(value))
    except (TypeError, ValueError):
        return None


def as_dtype(value: DTypeLike) -> DType:
    dtype = _find(value)
    if dtype is not None:
        return dtype
    if isinstance(value, np.dtype) and not value.isnative:
        raise Error(
            f"dtype {value.str} is not in this machine's byte order; "
            "convert the array with x.astype(x.dtype.newbyteorder('='))",
            ErrorCode.DTYPE,
        )
    raise Error(f"{value!r} is none of warpfuse's dtypes: {', '.join(_BY_NAME)}", ErrorCode.DTYPE)
