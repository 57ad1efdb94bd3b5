"""From PyTorch's dtypes and Python's numbers to `DataType`."""

import torch

import warpfuse as wf

from ._dtypes import DataType

__all__ = ["python_scalar_to_nvfuser_dtype", "torch_dtype_to_nvfuser_dtype"]

_DATA_TYPES: dict[object, DataType] = {
    bool: DataType.Bool,
    int: DataType.Int,
    float: DataType.Double,
    complex: DataType.ComplexDouble,
    **{getattr(torch, each.value): each for each in DataType if hasattr(torch, each.value)},
}


def torch_dtype_to_nvfuser_dtype(dtype: torch.dtype | type) -> DataType:
    """Takes `bool`, `int`, `float` and `complex` too."""
    if dtype not in _DATA_TYPES:
        raise wf.Error(f"nvFuser has no DataType for {dtype!r}; cast to one", wf.ErrorCode.DTYPE)
    return _DATA_TYPES[dtype]


def python_scalar_to_nvfuser_dtype(a: complex) -> DataType:
    return torch_dtype_to_nvfuser_dtype(type(a))
