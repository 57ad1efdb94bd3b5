"""Teaches the extension module's Dispatcher the calls that it can repeat by itself."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import _native
from ._call import Call, Compiled, Pack
from ._device import Device
from ._lock import ProcessLock

# Signatures that one function remembers. A forgotten one costs a call through Python, and no more.
WARM_LIMIT = 4096

NUMBERS = frozenset[type]([bool, int, float])


class Launch(NamedTuple):
    """native/dispatcher.cpp reads these fields by position."""

    program: int  # a wf_program*
    device: int  # a wf_device*
    inputs: bytes  # for each input, the position of its argument
    updated: bytes  # the positions of the arguments that are written
    allocators: tuple[tuple[Callable[[], Any], ...], ...]  # for each output
    pack: Pack
    owners: object  # keeps alive whatever an address here or in the signature stands for


def _is_dynamo_watching() -> bool:
    frames = sys.modules.get("torch._C._dynamo.eval_frame")
    callback = getattr(frames, "get_eval_frame_callback", None)
    return callback is not None and bool(callback())


@functools.cache
def _call_without_dynamo() -> Any:
    return sys.modules["torch"].compiler.disable(lambda function, *args: function(*args))


class Dispatching(_native.Dispatcher):
    """A callable whose warm calls on NumPy's and PyTorch's arrays run no Python code."""

    def __init__(self) -> None:
        self._warm: dict[bytes, Launch] = {}
        self._fixed = 0  # a bit for each argument whose value, if a number, selects the launch
        self._warm_lock = ProcessLock()

    @property
    def _miss(self) -> Callable[..., Any]:
        """`_call`, as the extension module gets it. Inside a model under torch.compile, Dynamo
        would compile each of its frames that holds a tensor. A property's holds none."""
        if _is_dynamo_watching():
            return functools.partial(_call_without_dynamo(), self._call)
        return self._call

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Makes a call that is not warm."""
        raise NotImplementedError

    def _remember(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        call: Call,
        compiled: Compiled,
        device: Device,
        positions: Sequence[int],
        guarded: frozenset[int] = frozenset(),
    ) -> None:
        """Makes a call warm, if it can be. Input i is the argument at positions[i], counting on
        through the keywords. The other arguments must be immutable constants. `compiled` holds only
        for this call's values of the inputs in `guarded`."""
        # With no array to show that it is not part of a trace, a call must ask Python.
        leader = call.leader()
        if leader is None or call.out is not None:
            return
        arguments = [*args, *kwargs.values()]
        native_types = NUMBERS.union(*(each.framework.native_types for each in call.arrays))
        if any(type(arguments[position]) not in native_types for position in positions):
            return
        allocators = leader.framework.allocators
        constants = set(range(len(arguments))).difference(positions)
        selecting = constants.union(positions[i] for i in guarded)
        fixed = sum(1 << at for at in selecting if isinstance(arguments[at], (int, float)))
        with self._warm_lock.here():
            self._fixed |= fixed
            signature = _native.signature(args, kwargs, self._fixed)
            if signature is None:
                return
            if len(self._warm) >= WARM_LIMIT:
                del self._warm[next(iter(self._warm))]
            outputs = zip(call.shapes, compiled.dtypes, strict=True)
            self._warm[signature] = Launch(
                program=int(compiled.handle.this),
                device=int(device._handle.this),
                inputs=bytes(positions),
                updated=bytes(positions[i] for i in compiled.updated),
                allocators=tuple([allocators(*output, device) for output in outputs]),
                pack=compiled.pack,
                owners=(compiled, device, list(kwargs), [arguments[at] for at in constants]),
            )
