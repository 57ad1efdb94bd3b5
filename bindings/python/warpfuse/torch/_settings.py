"""What `torch.compile(options=...)` asks for."""

from collections.abc import Mapping
from typing import Any

import torch

import warpfuse as wf

from .._device import device_name
from .._options import make_options

_MATMULS = ("auto", "always", "never")


class Settings:
    """Checks the options at once, since a graph may need no program."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._rest = dict(options)
        device = self._rest.pop("device", None)
        self._device = None if device is None else device_name(device)
        self._schedule = self._rest.pop("schedule", None)
        self._math = self._rest.pop("math", None)
        self.matmuls = self._rest.pop("matmuls", "auto")
        if self.matmuls not in _MATMULS:
            raise wf.Error(
                f"options: matmuls cannot be {self.matmuls!r}; the values are {', '.join(_MATMULS)}"
            )
        make_options(self._schedule, self._rest, math=self._math)

    def device_for(self, tensors: torch.device) -> str:
        """The name of the device that runs a program on tensors that are there."""
        return self._device or device_name(tensors)

    def compile(self, graph: wf.Graph) -> wf.Program:
        return graph.compile(
            device=self._device, schedule=self._schedule, math=self._math, options=self._rest
        )
