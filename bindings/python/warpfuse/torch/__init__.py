"""The backend behind `torch.compile(model, backend="warpfuse")`. It imports PyTorch."""

from ._backend import backend
from ._report import Fallback, Report

__all__ = ["Fallback", "Report", "backend"]
