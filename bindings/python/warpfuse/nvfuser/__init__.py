"""nvFuser's Python front end: `from warpfuse.nvfuser import DataType, FusionDefinition`."""

from . import pytorch_utils
from ._definition import FusionDefinition
from ._dtypes import DataType
from ._handles import Scalar, Tensor, Vector
from ._layout import compute_contiguity, compute_tensor_descriptor

__all__ = [
    "DataType",
    "FusionDefinition",
    "Scalar",
    "Tensor",
    "Vector",
    "compute_contiguity",
    "compute_tensor_descriptor",
    "pytorch_utils",
]
