"""The explicit builder under `jit`."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from . import _capi
from ._call import PACK_ONE, Call, Compiled
from ._device import Device, device_name, open_device
from ._dispatch import Dispatching
from ._dtypes import DTypeLike, as_dtype, float64
from ._errors import Error, type_name
from ._frameworks import framework_of
from ._options import Schedule, make_options
from ._plan import Plan
from ._ranges import InputForm, bounds, describe
from ._value import Operand, Recording, Value, as_integer, as_number, constant, current


def _checked(name: object) -> str | None:
    if name is None or isinstance(name, str):
        return name
    raise Error(f"a name is a string, and not {name!r}")


def _path(path: object) -> str:
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(name, str) or "\0" in name:
        raise Error(f"a path is a string without NUL, or a Path, and not {path!r}")
    return name


class Graph:
    """Declare inputs, apply warpfuse's functions to them, mark outputs, and compile."""

    def __init__(self) -> None:
        self._recording = Recording()
        self._inputs: list[Value] = []

    @classmethod
    def from_text(cls, text: str | bytes, /) -> Self:
        """The graph that `to_text` described. The text need not be trusted."""
        if not isinstance(text, str | bytes):
            raise Error(f"from_text: takes the text itself, and got {type_name(text)}")
        source = text.encode(errors="surrogatepass") if isinstance(text, str) else text
        return cls._adopt(_capi.wf_graph_from_text(source))

    @classmethod
    def _adopt(cls, built: _capi.wf_graph) -> Self:
        graph = cls()
        recording = graph._recording
        recording.handle = built
        for position in range(_capi.wf_graph_input_count(recording.handle)):
            value = graph._add_input(_capi.wf_graph_input(recording.handle, position))
            if (handle := _capi.wf_graph_input_update(recording.handle, position)) is not None:
                value._contents = Value(recording, handle, "update", (value,))
                recording.updates[position] = value._contents
        return graph

    def to_text(self) -> str:
        """The graph as it is now, in a form that people can read and later releases can open."""
        return _capi.wf_text_data(_capi.wf_graph_to_text(self._recording.handle))

    @property
    def inputs(self) -> tuple[Value, ...]:
        return tuple(self._inputs)

    @property
    def outputs(self) -> tuple[Value, ...]:
        recording = self._recording
        scalars = frozenset[int]().union(*(value._scalars for value in self._inputs))
        return tuple(
            Value(recording, _capi.wf_graph_output(recording.handle, at), "output", (at,), scalars)
            for at in range(self._output_count)
        )

    @property
    def input_names(self) -> tuple[str, ...]:
        """An input with no name has an empty one."""
        return self._names(_capi.wf_graph_input_name, len(self._inputs))

    @property
    def output_names(self) -> tuple[str, ...]:
        return self._names(_capi.wf_graph_output_name, self._output_count)

    def _names(
        self, find: Callable[[_capi.wf_graph, int], _capi.wf_text], count: int
    ) -> tuple[str, ...]:
        return tuple(_capi.wf_text_data(find(self._recording.handle, at)) for at in range(count))

    @property
    def _output_count(self) -> int:
        return _capi.wf_graph_output_count(self._recording.handle)

    def input(
        self, shape: Sequence[int | None], dtype: DTypeLike, *, name: str | None = None
    ) -> Value:
        """Adds the next input, a tensor. A size of None is one that each call chooses."""
        if not isinstance(shape, Sequence):
            raise Error(f"input: a shape is a tuple of sizes, and not {shape!r}")
        sizes = [_capi.WF_SYMBOLIC if s is None else as_integer("input", s) for s in shape]
        handle = _capi.wf_input(
            self._recording.handle, _checked(name), as_dtype(dtype)._code, sizes
        )
        return self._add_input(handle)

    def scalar(self, dtype: DTypeLike = float64, *, name: str | None = None) -> Value:
        """Adds the next input, a number of dtype bool, int64 or float64. A call passes a Python
        number or an array of no axes, and a new value compiles nothing."""
        handle = _capi.wf_scalar_input(
            self._recording.handle, _checked(name), as_dtype(dtype)._code
        )
        return self._add_input(handle)

    def _add_input(self, handle: _capi.wf_value) -> Value:
        position = len(self._inputs)
        scalars = frozenset([position] if _capi.wf_value_is_number(handle) else [])
        self._inputs.append(Value(self._recording, handle, "input", (position,), scalars))
        return self._inputs[position]

    def constant(self, number: float) -> Value:
        """A number as a value. Beside another value, a plain Python number does as well."""
        return constant("constant", self._recording, number)

    def output(self, value: Operand, *, name: str | None = None) -> None:
        """Makes `value` the next output."""
        if not isinstance(value, Value):
            value = constant("output", self._recording, value)
        _capi.wf_output(self._recording.handle, _checked(name), current(value)._handle)

    def compile(
        self,
        *,
        device: Device | str | None = None,
        schedule: Schedule | None = None,
        math: str | None = None,
        batch_invariant: bool | None = None,
        tune: bool | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> "Program":
        """A program for the graph as it is now. The arguments are those of `jit`."""
        settings = make_options(
            schedule, options, math=math, batch_invariant=batch_invariant, tune=tune
        )
        return self._wrap(_capi.wf_program_create(self._recording.handle, settings), device)

    def _wrap(self, handle: _capi.wf_program, device: Device | str | None) -> "Program":
        pack = PACK_ONE if self._output_count == 1 else tuple
        return Program(
            Compiled(handle, self._recording, pack), None if device is None else device_name(device)
        )


class Program(Dispatching):
    """A compiled Graph. Call it with the inputs in order, and `out=` if you have the outputs. It
    returns its one output, or a tuple of them."""

    def __init__(self, compiled: Compiled, device: str | None) -> None:
        super().__init__()
        self._compiled = compiled
        self._device = device

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], /, *, device: Device | str | None = None
    ) -> "Program":
        """The program that `save` wrote, in any language. With a device, it runs there, and its
        kernels are loaded now. The file holds machine code, so it must be one that you trust."""
        opened = None if device is None else open_device(device_name(device))._handle
        handle = _capi.wf_program_load(_path(path), opened)
        return Graph._adopt(_capi.wf_program_graph(handle))._wrap(handle, device)

    def save(self, path: str | os.PathLike[str], /) -> None:
        """Writes the graph, the options and all that has been prepared to one file."""
        _capi.wf_program_save(self._compiled.handle, _path(path))

    @property
    def graph(self) -> Graph:
        """A copy of the graph that it was made from."""
        return Graph._adopt(_capi.wf_program_graph(self._compiled.handle))

    def prepare(
        self,
        *inputs: InputForm,
        sizes: Mapping[str, range] | None = None,
        target: Device | str | None = None,
    ) -> None:
        """Compiles now all that calls with such inputs need.

        Args:
            inputs: A shape for each array, in which an axis may name one of `sizes`. For a scalar,
                any number if calls pass a number, or the dtype if they pass an array on the GPU.
            sizes: Such as {"batch": range(1, 4097)}.
            target: A device, or an architecture such as "sm_90a", which needs no GPU. By default
                it is the program's device, or else "cuda".
        """
        declared, ranges = self.graph.inputs, dict(sizes or {})
        if len(inputs) != len(declared):
            raise Error(f"prepare: the program has {len(declared)} inputs, and got {len(inputs)}")
        forms = [describe(*each, list(ranges)) for each in zip(inputs, declared, strict=True)]
        name = (self._device or "cuda") if target is None else device_name(target)
        _capi.wf_program_prepare(self._compiled.handle, name, forms, bounds(ranges))

    def explain(self, *inputs: Any, out: Any = None, target: Device | str | None = None) -> Plan:
        """What this call would launch on `target`, such as "sm_90a". It runs nothing."""
        return self._gather(inputs, out).explain(self._compiled, target)

    def profile(self, *inputs: Any, out: Any = None) -> Plan:
        """The plan for this call, with each kernel's time on the device and its share of a copy's
        bandwidth. No array changes."""
        return self._gather(inputs, out).profile(self._compiled)

    def __deepcopy__(self, memo: object) -> "Program":
        return self

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if unknown := kwargs.keys() - {"out"}:
            raise Error(f"a Program takes its inputs by position, and got {min(unknown)}=")
        call = self._gather(args, kwargs.get("out"))
        result, device = call.run(self._compiled)
        self._remember(args, kwargs, call, self._compiled, device, range(len(args)))
        return result

    def _gather(self, inputs: tuple[Any, ...], out: Any) -> Call:
        call = Call(self._device, out)
        for position, value in enumerate(inputs):
            if framework := framework_of(value):
                call.add_array(value, framework)
            elif (number := as_number(value)) is not None:
                call.inputs.append(number)
            else:
                raise Error(f"input {position} is a {type_name(value)}; pass an array or a number")
        return call
