"""Functions that trace, compile and launch themselves."""

from __future__ import annotations

import functools
import types
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, overload

from . import _capi
from ._advice import explains_its_parameters
from ._call import Call, Compiled
from ._device import Device, device_name
from ._dispatch import Dispatching
from ._lock import ProcessLock
from ._options import Schedule, make_options
from ._plan import Plan
from ._trace import Arguments, Key, Traceable, exactly, inline, is_inside_trace


class _Variant(NamedTuple):
    """What one trace gave."""

    compiled: Compiled
    guarded: frozenset[int]  # the inputs whose values it depends on


class _Branch(NamedTuple):
    """A guard, and where each value that has been seen for its number leads."""

    number: _capi.wf_value
    paths: dict[Key, _Branch | _Variant]


class Function(Dispatching):
    """What `jit` returns. Call it as you would the function, and with `out=` if you have arrays
    for the outputs."""

    def __init__(self, traceable: Traceable, device: str | None, options: _capi.wf_options) -> None:
        functools.update_wrapper(self, traceable.function, updated=())
        super().__init__()
        self._traceable = traceable
        self._device = device
        self._options = options
        # Never evicted: a CUDA graph may have captured a variant's kernels.
        self._traces: dict[Key, _Branch | _Variant] = {}
        self._trace_lock = ProcessLock()
        self._methods: dict[int, Function] = {}

    def explain(self, /, *args: Any, **kwargs: Any) -> Plan:
        """What a call with these arguments would launch. It runs nothing. The keyword `target`
        is a device, or an architecture such as "sm_90a", which needs no GPU.

        If the function has a `target` of its own, an array passed under that name goes to it.
        """
        named = isinstance(kwargs.get("target"), Device | str | None)
        target = kwargs.pop("target", None) if named else self._traceable.take("target", kwargs)
        call = Call(self._device, self._traceable.take("out", kwargs))
        variant = self._variant(Arguments(self._traceable, args, kwargs, call), call)
        return call.explain(variant.compiled, target)

    def profile(self, /, *args: Any, **kwargs: Any) -> Plan:
        """The plan for a call with these arguments, with each kernel's time on the device and its
        share of a copy's bandwidth. No array changes."""
        call = Call(self._device, self._traceable.take("out", kwargs))
        variant = self._variant(Arguments(self._traceable, args, kwargs, call), call)
        return call.profile(variant.compiled)

    def to_text(self, /, *args: Any, **kwargs: Any) -> str:
        """The trace that a call with these arguments would run, for `Graph.from_text`. It runs
        nothing. The text holds no guards: numbers that the trace fixed stay as they are here."""
        call = Call(self._device)
        variant = self._variant(Arguments(self._traceable, args, kwargs, call), call)
        return _capi.wf_text_data(_capi.wf_graph_to_text(variant.compiled.graph))

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if is_inside_trace(args, kwargs):
            return inline(self._traceable.function, args, kwargs)
        call = Call(self._device, self._traceable.take("out", kwargs))
        arguments = Arguments(self._traceable, args, kwargs, call)
        compiled, guarded = self._variant(arguments, call)
        result, device = call.run(compiled)
        if arguments.positions is not None:
            self._remember(args, kwargs, call, compiled, device, arguments.positions, guarded)
        return result

    def _variant(self, arguments: Arguments, call: Call) -> _Variant:
        paths, key = self._follow_guards(arguments, call)
        if isinstance(found := paths.get(key), _Variant):
            return found
        with self._trace_lock.here():
            paths, key = self._follow_guards(arguments, call)
            if isinstance(found := paths.get(key), _Variant):
                return found
            recording, _, pack = arguments.trace()
            guarded = frozenset[int]().union(*(guard.number._scalars for guard in recording.guards))
            program = _capi.wf_program_create(recording.handle, self._options)
            variant = _Variant(Compiled(program, recording, pack), guarded)
            node: _Branch | _Variant = variant
            for number, value in reversed(recording.guards):
                node = _Branch(number._handle, {exactly(value): node})
            paths[key] = node
            return variant

    def _follow_guards(
        self, arguments: Arguments, call: Call
    ) -> tuple[dict[Key, _Branch | _Variant], Key]:
        """The place where this call's variant is, or belongs."""
        paths = self._traces
        key: Key = arguments.key
        while isinstance(node := paths.get(key), _Branch):
            paths, key = node.paths, exactly(_capi.wf_value_evaluate(node.number, call.inputs))
        return paths, key

    def __get__(self, instance: object, owner: type | None = None) -> Function | Method:
        if instance is None:
            return self
        function = self._methods.get(id(instance))
        if function is None:
            function = self._methods.setdefault(id(instance), self._bind(instance))
        method = Method(function)
        method.__self__ = instance
        return method

    def _bind(self, instance: object) -> Function:
        """Each instance has traces of its own. They go when it does, and do not keep it alive."""
        unbound = self._traceable.function
        traceable = Traceable(types.MethodType(unbound, instance), self._traceable.static)
        if hasattr(instance, "__weakref__"):
            reference = weakref.ref(instance)

            def weakly_bound(*args: Any, **kwargs: Any) -> Any:
                return unbound(reference(), *args, **kwargs)

            traceable.function = functools.update_wrapper(weakly_bound, unbound, updated=())
            vars(weakly_bound)["__signature__"] = traceable.signature
            weakref.finalize(instance, self._methods.pop, id(instance), None)
        return Function(traceable, self._device, self._options)

    def __reduce__(self) -> str:
        """Like a plain function, it is pickled by name, and is its own copy."""
        return getattr(self, "__qualname__", self._traceable.name)

    def __repr__(self) -> str:
        return f"<warpfuse.Function {self._traceable.name}>"


class Method(functools.partial[Any]):
    """An instance's Function, which holds the instance for as long as it is in hand."""

    __self__: object
    func: Function

    def __getattr__(self, name: str) -> Any:
        return getattr(self.func, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.__self__, self.__name__)


@overload
def jit(
    fn: Callable[..., Any],
    *,
    device: Device | str | None = None,
    schedule: Schedule | None = None,
    static: str | Iterable[str] = (),
    math: str | None = None,
    batch_invariant: bool | None = None,
    tune: bool | None = None,
    options: Mapping[str, Any] | None = None,
) -> Function: ...


@overload
def jit(
    fn: None = None,
    *,
    device: Device | str | None = None,
    schedule: Schedule | None = None,
    static: str | Iterable[str] = (),
    math: str | None = None,
    batch_invariant: bool | None = None,
    tune: bool | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[[Callable[..., Any]], Function]: ...


@explains_its_parameters
def jit(
    fn: Callable[..., Any] | None = None,
    *,
    device: Device | str | None = None,
    schedule: Schedule | None = None,
    static: str | Iterable[str] = (),
    math: str | None = None,
    batch_invariant: bool | None = None,
    tune: bool | None = None,
    options: Mapping[str, Any] | None = None,
) -> Function | Callable[[Callable[..., Any]], Function]:
    """Fuses a function of arrays into as few kernels as it can. Use it bare or with arguments.

    Args:
        fn: Written with warpfuse's functions and Python's operators.
        device: "cuda", "cuda:N", "cpu" or "sim". By default it follows the arguments.
        schedule: Choices to pin, such as {"threads": 256}, or {1: {"vector": 4}} for kernel 1.
        static: The parameters whose values are constants of the trace.
        math: "precise" forbids approximate instructions.
        batch_invariant: True gives a row the same bits in any batch, at some cost in speed.
        tune: True times schedules near the default in the first call with each shape, shows its
            progress on stderr, and keeps the fastest for later calls and processes.
        options: Any of the library's options, by key.
    """
    name = None if device is None else device_name(device)
    handle = make_options(schedule, options, math=math, batch_invariant=batch_invariant, tune=tune)

    def decorate(function: Callable[..., Any]) -> Function:
        return Function(Traceable(function, static), name, handle)

    return decorate if fn is None else decorate(fn)
