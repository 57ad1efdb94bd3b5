"""Makes a graph's programs, and builds their kernels side by side, ahead of the first call."""

import contextlib
import os
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

import torch

import warpfuse as wf

from .. import _capi
from .._device import open_device
from .._dtypes import as_dtype
from .._tensor import HOST, Location, Tensor, dense_strides
from ._lowering import Argument, Lowering, Size, carrier_shape
from ._nodes import SYMBOLIC, example, hint
from ._settings import Settings

# The widest access to memory, in bytes. An address matters to a plan only modulo this.
_ALIGNMENT = 16

Inputs = tuple[Tensor | float, ...]
_Call = tuple[wf.Program, Inputs]


class Programs:
    """Leaving it as a context manager waits for the kernels, so no thread outlives a compile."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._by_text: dict[str, wf.Program] = {}
        self._builds: dict[_Call, Future[None]] = {}
        self._plans: dict[_Call, wf.Plan] = {}
        self._pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_exception: object) -> None:
        self._pool.shutdown(cancel_futures=kind is not None)
        if kind is None:
            for build in self._builds.values():
                build.result()

    def make(self, lowering: Lowering) -> wf.Program:
        program, inputs = call = self._call(lowering)
        if call not in self._builds:
            device = self._settings.device_for(lowering.device)
            self._builds[call] = self._pool.submit(_build, program, device, inputs)
        return program

    def explain(self, lowering: Lowering) -> wf.Plan:
        """The plan for the call that was traced."""
        program, inputs = call = self._call(lowering)
        if call not in self._plans:
            device = self._settings.device_for(lowering.device)
            plan = _capi.wf_program_explain(program._compiled.handle, device, [*inputs], None)
            self._plans[call] = wf.Plan(plan)
        return self._plans[call]

    def _call(self, lowering: Lowering) -> _Call:
        """Equal graphs, such as those of a model's layers, get one program."""
        text = lowering.graph.to_text()
        if text not in self._by_text:
            self._by_text[text] = self._settings.compile(lowering.graph)
        inputs = tuple(_traced(each, lowering.device) for each in lowering.arguments)
        return self._by_text[text], inputs


def _build(program: wf.Program, device_name: str, inputs: Inputs) -> None:
    """The real call meets any error again, and raises it."""
    compiled = program._compiled
    with contextlib.suppress(wf.Error):
        device = open_device(device_name)
        shapes = _capi.wf_program_output_shapes(compiled.handle, [*inputs])
        outputs = [
            Tensor(0, device._location, dtype._code, shape, dense_strides(shape), True, None)
            for shape, dtype in zip(shapes, compiled.dtypes, strict=True)
        ]
        _capi.wf_program_warm_up(compiled.handle, device._handle, [*inputs], outputs)


def _traced(argument: Argument, device: torch.device) -> Tensor | float:
    """As in the call that was traced. A tensor has no data, and its address is its misalignment."""
    if isinstance(argument, Size):
        number = argument.number
        shape = carrier_shape(number if isinstance(number, int) else hint(example(number)))
        return Tensor(0, _location(device), wf.uint8._code, shape, dense_strides(shape), True, None)
    value = example(argument)
    if isinstance(value, SYMBOLIC):
        traced: float = value.node.hint if value.node.hint is not None else value.node.pytype(1)
        return traced
    address = hint(value.storage_offset()) * value.dtype.itemsize % _ALIGNMENT
    sizes, strides = (tuple(map(hint, each)) for each in (value.shape, value.stride()))
    code = as_dtype(value.dtype)._code
    return Tensor(address, _location(value.device), code, sizes, strides, True, None)


def _location(device: torch.device) -> Location:
    return (_capi.WF_DL_CUDA, device.index) if device.type == "cuda" else HOST
