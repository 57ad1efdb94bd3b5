"""nvFuser's names for dtypes, and its rules for promoting them."""

import enum
import functools
from collections.abc import Iterable

import warpfuse as wf


class DataType(enum.Enum):
    """An element type. `Null` asks for an op's default."""

    Double = "float64"
    Float = "float32"
    Half = "float16"
    BFloat16 = "bfloat16"
    Float8_e4m3fn = "float8_e4m3fn"
    Float8_e5m2 = "float8_e5m2"
    Int = "int64"
    Index = Int
    Int32 = "int32"
    UInt64 = "uint64"
    Bool = "bool"
    Null = "null"
    # A script may name these, as in a table of dtypes, but no value can have them.
    ComplexDouble = "complex128"
    ComplexFloat = "complex64"
    Float8_e8m0fnu = "float8_e8m0fnu"
    Float4_e2m1fn = "float4_e2m1fn"
    Float4_e2m1fn_x2 = "float4_e2m1fn_x2"

    def __repr__(self) -> str:
        return f"DataType.{self.name}"


class Kind(enum.IntEnum):
    BOOL = 0
    INTEGER = 1
    FLOAT = 2


def native(dtype: DataType) -> wf.DType:
    found = getattr(wf, dtype.value, None)
    if not isinstance(found, wf.DType):
        names = ", ".join(each.name for each in DataType if hasattr(wf, each.value))
        raise wf.Error(f"no value can be of {dtype!r}; use one of {names}", wf.ErrorCode.DTYPE)
    return found


def kind_of(dtype: wf.DType) -> Kind:
    if dtype is wf.bool:
        return Kind.BOOL
    return Kind.INTEGER if dtype.numpy.kind in "iu" else Kind.FLOAT


def widened(dtype: wf.DType) -> wf.DType:
    """What arithmetic on this dtype yields."""
    return wf.float32 if kind_of(dtype) is Kind.FLOAT and dtype.itemsize < 4 else dtype


def common_dtype(*classes: Iterable[wf.DType]) -> wf.DType:
    """A later class of operands changes the result only if it is of a higher kind."""
    joined = [functools.reduce(_join, dtypes) for dtypes in map(list, classes) if dtypes]
    return max(joined, key=kind_of)


def _join(a: wf.DType, b: wf.DType) -> wf.DType:
    if a is b or kind_of(a) is not kind_of(b):
        return max(a, b, key=kind_of)
    if wf.uint64 in (a, b):
        raise wf.Error(f"no dtype holds both {a.name} and {b.name}; cast one", wf.ErrorCode.DTYPE)
    return wf.float32 if a.itemsize == b.itemsize else max(a, b, key=lambda each: each.itemsize)
