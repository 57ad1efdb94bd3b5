"""Runs a finished definition, as a jit function that replays its steps."""

import collections
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import torch

import warpfuse as wf
from warpfuse._lock import ProcessLock

from .._errors import type_name
from ._builder import Builder, Trace
from ._steps import Step, line_of, replay

DeviceLike: TypeAlias = int | str | torch.device | None

# Scripts often define the same fusion again for each call. This many stay compiled after their
# definitions are gone, which is what nvFuser's own cache holds by default.
KEPT_FUSIONS = 8192


class Fusion:
    """All definitions with the same steps share one."""

    def __init__(self, id: int, steps: Sequence[Step], draft: Builder) -> None:
        self.id = id
        self._steps = steps
        self._count = len(draft.inputs)
        self._takes_lists = any(
            step.call == "define_vector" and isinstance(step.arguments["values"], int)
            for step in steps
        )
        self.updated = sorted(draft.updates)
        # Beside tensors on a GPU, the host can give only numbers.
        self._host_scalars = {
            at: getattr(torch, each.dtype.name)
            for at, each in enumerate(draft.inputs)
            if each.is_cpu and not each.shape and at not in draft.updates
        }
        self._tensors = [
            at
            for at, each in enumerate(draft.inputs)
            if each.shape is not None and at not in self._host_scalars
        ]
        self._is_random = draft.draws > 0
        # An output is computed with its axes in memory order, and then viewed in their own.
        self._views = [
            (at, [each.order.index(axis) for axis in sorted(each.order)])
            for at, each in enumerate(draft.outputs)
            if each.order != sorted(each.order)
        ]
        self._function = wf.jit(self._trace)

    def run(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        # nvFuser reads a tensor that requires gradients as any other.
        with torch.set_grad_enabled(False):
            outputs = list(self._function(*arguments))
        for at, axes in self._views:
            outputs[at] = outputs[at].permute(axes)
        return outputs

    def evaluate(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        """By `wf.reference`, the outputs and then what `updated` would hold. It writes nothing."""

        def results(*traced: Any) -> list[wf.Value]:
            trace = self._replay(traced)
            contents = [(traced[at], trace.updates[at]) for at in self.updated]
            return [each.value for each in trace.outputs] + [
                wf.broadcast_to(new.astype(old.dtype), old.shape) for old, new in contents
            ]

        # PyTorch cannot take the floats of ml_dtypes as they are.
        arrays = wf.reference(results)(*arguments)
        return [torch.from_numpy(a if a.dtype.kind in "biu" else a.astype("f8")) for a in arrays]

    def arguments(self, inputs: Iterable[Any], device: DeviceLike) -> list[Any]:
        """Those of the jit function."""
        if isinstance(inputs, torch.Tensor) or not isinstance(inputs, Iterable):
            raise wf.Error(f"fd.execute: takes a list of inputs, and got a {type_name(inputs)}")
        arguments = list(inputs)
        if self._takes_lists or len(arguments) != self._count:
            arguments = self._flattened(arguments)
        for at, dtype in self._host_scalars.items():
            given = arguments[at]
            if not isinstance(given, torch.Tensor):
                raise _not_a_tensor(at, given)
            if given.is_cpu and given.ndim == 0 and given.dtype is dtype:
                arguments[at] = given.item()
        for at in self._tensors:
            if not isinstance(arguments[at], torch.Tensor):
                raise _not_a_tensor(at, arguments[at])
        if self._is_random:
            # Drawn on the device, so that a replayed CUDA graph draws again.
            arguments.append(torch.randint(2**63 - 1, (), device=self._place(arguments, device)))
        elif not self._tensors:
            # It decides where the results are, and that they are PyTorch's.
            arguments.append(torch.empty((), device=self._place(arguments, device)))
        elif device is not None:
            self._place(arguments, device)
        return arguments

    def _flattened(self, inputs: list[Any]) -> list[Any]:
        flat = [x for each in inputs for x in (each if isinstance(each, list | tuple) else [each])]
        if len(flat) != self._count:
            raise wf.Error(
                f"fd.execute: the fusion has {self._count} inputs, counting each scalar of a "
                f"vector, and got {len(flat)}"
            )
        return flat

    def _place(self, arguments: Sequence[Any], device: DeviceLike) -> torch.device:
        asked = None if device is None else _device(device)
        if not self._tensors:
            return asked or torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
        place: torch.device = arguments[self._tensors[0]].device
        if asked and (asked.type != place.type or asked.index not in (None, place.index)):
            raise wf.Error(
                f"fd.execute: device is {asked}, and input {self._tensors[0]} is on {place}; move "
                "the inputs, or leave device= out",
                wf.ErrorCode.DEVICE,
            )
        return place

    def _replay(self, arguments: Sequence[Any]) -> Trace:
        trace = Trace(arguments)
        replay(self._steps, trace)
        return trace

    def _trace(self, *inputs: Any) -> tuple[wf.Value, ...]:
        trace = self._replay(inputs)
        if not trace.outputs and not trace.updates:
            raise wf.Error("fd.execute: the fusion has no output; add one with fd.add_output")
        outputs = tuple(wf.permute_dims(each.value, each.order) for each in trace.outputs)
        # An input stands for its new contents once it is assigned to, and a cast of it does not.
        contents = {at: new.astype(new.dtype) for at, new in trace.updates.items()}
        for at, new in contents.items():
            inputs[at][...] = new
        return outputs


def _device(device: int | str | torch.device) -> torch.device:
    try:
        return torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    except (RuntimeError, TypeError) as failure:
        raise wf.Error(f"fd.execute: device={device!r}: {failure}", wf.ErrorCode.DEVICE) from None


def _not_a_tensor(position: int, given: object) -> wf.Error:
    return wf.Error(
        f"fd.execute: input {position} is declared as a tensor, and got a {type_name(given)}; pass "
        "one of PyTorch's"
    )


_fusions: collections.OrderedDict[str, Fusion] = collections.OrderedDict()
_ids = itertools.count()
_lock = ProcessLock()


def fusion_of(steps: Sequence[Step], draft: Builder) -> Fusion:
    key = "\n".join(map(line_of, steps))
    with _lock.here():
        if key not in _fusions:
            _fusions[key] = Fusion(next(_ids), steps, draft)
        _fusions.move_to_end(key)
        if len(_fusions) > KEPT_FUSIONS:
            _fusions.popitem(last=False)
        return _fusions[key]
