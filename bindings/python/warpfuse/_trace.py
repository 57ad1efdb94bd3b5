"""Sorts a call's arguments into inputs and constants, and runs the function on values."""

import enum
import gc
import inspect
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

from ._call import PACK_NONE, PACK_ONE, Call, Pack
from ._dtypes import BY_CODE, is_dtype
from ._errors import Error, type_name
from ._frameworks import framework_of
from ._graph import Graph
from ._retracing import TraceCounter
from ._tensor import Tensor
from ._tree import Structure, flatten, leaves_of, paths, rebuild
from ._value import Recording, Value, as_number, current, refuse_array, tracing, values_among

Key: TypeAlias = object  # anything hashable


def exactly(value: Any) -> Key:
    """A key that tells 1 from 1.0 and True, and 0.0 from -0.0, and under which NaN equals NaN."""
    return type(value), value.hex() if isinstance(value, float) else value


class Traceable:
    """A user's function, and what its signature says."""

    def __init__(self, function: Callable[..., Any], static: str | Iterable[str]) -> None:
        if not callable(function):
            raise Error(f"expected a function, and got {type_name(function)}")
        self.function = function
        self.name: str = getattr(function, "__name__", type_name(function))
        self.counter = TraceCounter(self.name)
        if not isinstance(static, Iterable):
            raise Error(f"static: takes a parameter's name or several, and not {static!r}")
        self.static: frozenset[str] = frozenset([static] if isinstance(static, str) else static)
        if isinstance(inner := getattr(function, "_traceable", None), Traceable):
            self.static |= inner.static  # it is a jit function itself
        try:
            self.signature = inspect.signature(function)
        except ValueError:
            self.signature = inspect.signature(lambda *args, **kwargs: None)
        parameters = self.signature.parameters.values()
        self._positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self._rest = next((p.name for p in parameters if p.kind == p.VAR_POSITIONAL), "args")
        unknown = self.static - self.signature.parameters.keys()
        if unknown and not any(p.kind == p.VAR_KEYWORD for p in parameters):
            raise Error(f"static: {self.name}{self.signature} has no parameter {min(unknown)!r}")

    def parameter_at(self, position: int) -> str:
        return self._positional[position] if position < len(self._positional) else self._rest

    def label_at(self, position: int) -> str:
        extra = position - len(self._positional)
        return self._positional[position] if extra < 0 else f"{self._rest}[{extra}]"

    def take(self, keyword: str, kwargs: dict[str, Any]) -> Any:
        """Removes one of warpfuse's own keywords, unless the function has a parameter so named."""
        return None if keyword in self.signature.parameters else kwargs.pop(keyword, None)


class Trace(NamedTuple):
    recording: Recording
    outputs: list[Value]
    pack: Pack


class Arguments:
    """A call's arguments. Those that are inputs go to `call`, and `key` stands for all else that a
    trace depends on, guards aside."""

    def __init__(
        self, traceable: Traceable, args: tuple[Any, ...], kwargs: dict[str, Any], call: Call
    ) -> None:
        self._traceable = traceable
        self._keywords = tuple(kwargs)
        self._positional_count = len(args)
        self._structures: list[Structure] = []
        self._leaves: list[Any] = []
        self._inputs = call.inputs
        self._input_leaves: list[int] = []
        # For each input, which argument it is. None if one is nested, or a container might change.
        self.positions: list[int] | None = []

        key: list[Key] = []
        names = [*map(traceable.parameter_at, range(len(args))), *kwargs]
        for position, argument in enumerate((*args, *kwargs.values())):
            first, static = len(self._leaves), names[position] in traceable.static
            structure = flatten(argument, self._leaves)
            self._structures.append(structure)
            for leaf in range(first, len(self._leaves)):
                key.append(self._sort(self._leaves[leaf], names[position], static, call))
                if len(call.inputs) > len(self._input_leaves):
                    self._input_leaves.append(leaf)
                    if structure is not None:
                        self.positions = None
                    elif self.positions is not None:
                        self.positions.append(position)
            if not _is_immutable(structure):
                self.positions = None
        self.key = (self._keywords, tuple(self._structures), tuple(key))

    def _sort(self, leaf: Any, name: str, static: bool, call: Call) -> Key:
        """Adds a leaf to the inputs if it is one, and returns its part of the key."""
        framework = framework_of(leaf)
        if framework and not static:
            try:
                tensor = call.add_array(leaf, framework)
            except Error as failure:
                failure.args = (f"{self._traceable.name}: in the argument {name!r}, {failure}",)
                raise
            return tensor.dtype, len(tensor.shape)
        if static:
            if framework or not _is_hashable(leaf):
                raise Error(
                    f"{self._traceable.name}: the static argument {name!r} must be hashable and "
                    f"hold no array, and has a {type_name(leaf)}"
                )
            return exactly(leaf)
        if leaf is None or leaf is Ellipsis or isinstance(leaf, (str, bytes, enum.Enum)):
            return exactly(leaf)
        number = as_number(leaf)
        if isinstance(number, bool) or (number is None and is_dtype(leaf)):
            return exactly(leaf)
        if number is None:
            raise Error(
                f"{self._traceable.name}: the argument {name!r} has a {type_name(leaf)}, which is "
                "no array, number or constant; pass its arrays in a list, a tuple or a dict, or "
                f"to trace with it as it is, pass static=({name!r},)"
            )
        call.inputs.append(number)
        return type(number)

    def trace(self, *, kept: bool = True) -> Trace:
        """`kept` says whether the caller holds on to the result."""
        graph = Graph()
        recording = graph._recording
        recording.example = self._inputs
        args, kwargs = self._with_values(graph)
        try:
            self._traceable.signature.bind(*args, **kwargs)
        except TypeError as failure:
            raise Error(f"{self._traceable.name}: {failure}") from None

        token = tracing.set(recording)
        try:
            result = self._traceable.function(*args, **kwargs)
        finally:
            tracing.reset(token)
            recording.example = None
            recording.finished = True

        leaves: list[Any] = []
        structure = flatten(result, leaves)
        for leaf, label in zip(leaves, paths(structure, "result"), strict=True):
            refuse_array(label, leaf)
            if isinstance(leaf, Value):
                graph.output(leaf, name=label)
            elif _holds_values(leaf, recording):
                raise Error(
                    f"{self._traceable.name}: {label} is a {type_name(leaf)} with traced values in "
                    "it; return them in a list, a tuple, a named tuple or a dict"
                )
        outputs = [current(leaf) for leaf in leaves if isinstance(leaf, Value)]
        if not outputs and not recording.updates:
            raise Error(
                f"{self._traceable.name}: returned {result!r}, which holds no traced value, and "
                "updated no argument; for that write x[...] += y, since x += y only rebinds x"
            )
        if (lost := _lost_update(recording, outputs)) is not None:
            name = graph.input_names[lost]
            raise Error(
                f"{self._traceable.name}: an operator such as += on the argument {name} only "
                f"rebinds the name, and nothing uses the result; to update it, write "
                f"{name}[...] += y, and if no update is meant, {name} = {name} + y"
            )
        if kept:
            self._traceable.counter.note(recording.fixes)
        return Trace(recording, outputs, _packer(structure, leaves))

    def _with_values(self, graph: Graph) -> tuple[list[Any], dict[str, Any]]:
        """The arguments, with a new input of the graph in the place of each array and number."""
        count = self._positional_count
        roots = [*map(self._traceable.label_at, range(count)), *self._keywords]
        pairs = zip(self._structures, roots, strict=True)
        labels = [label for structure, root in pairs for label in paths(structure, root)]
        leaves = self._leaves.copy()
        for leaf, given in zip(self._input_leaves, self._inputs, strict=True):
            if isinstance(given, Tensor):
                shape = [None] * len(given.shape)
                leaves[leaf] = graph.input(shape, BY_CODE[given.dtype], name=labels[leaf])
            else:
                leaves[leaf] = graph.scalar(type(given), name=labels[leaf])
        remaining = iter(leaves)
        arguments = [rebuild(structure, remaining) for structure in self._structures]
        return arguments[:count], dict(zip(self._keywords, arguments[count:], strict=True))


def is_inside_trace(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether a call is part of another function's trace, or is given a Graph's values."""
    return tracing.get() is not None or Value in map(type, leaves_of((*args, *kwargs.values())))


def inline(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Calls a jit function inside a trace. To return the result of a `+=` is to use it, as it
    would be in a call of its own, whatever the caller then does."""
    result = function(*args, **kwargs)
    for leaf in leaves_of(result):
        if isinstance(leaf, Value):
            leaf._recording.returned.append(leaf)
    return result


def _is_immutable(structure: Structure) -> bool:
    return structure is None or (
        issubclass(structure[0], tuple) and all(map(_is_immutable, structure[2]))
    )


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _holds_values(leaf: object, recording: Recording) -> bool:
    """As a dataclass or a set may. The second step reaches through a `__dict__`."""
    parts = gc.get_referents(leaf)
    parts += gc.get_referents(*parts)
    return any(type(part) is Value and part._recording is recording for part in parts)


def _lost_update(recording: Recording, outputs: list[Value]) -> int | None:
    """The position of an argument on which `x += y` has had no effect at all. The last step of a
    counter in a loop is unused, and is no mistake."""
    if not recording.rebound:
        return None
    used = {*map(id, [*outputs, *recording.updates.values(), *recording.returned])}
    for value in reversed(recording.values):
        if id(value) in used:
            used.update(map(id, values_among(value._arguments)))
    effective = {at for result, at in recording.rebound.items() if result in used}
    return min({*recording.rebound.values()} - effective, default=None)


def _packer(structure: Structure, leaves: list[Any]) -> Pack:
    """Puts outputs where the traced result had values, and keeps its other leaves."""
    if structure is None and type(leaves[0]) is Value:
        return PACK_ONE
    if structure is None and leaves[0] is None:
        return PACK_NONE
    for kind in (tuple, list):
        if structure == (kind, None, (None,) * len(leaves)) and {*map(type, leaves)} == {Value}:
            return kind

    def pack(outputs: tuple[Any, ...]) -> Any:
        remaining = iter(outputs)
        return rebuild(structure, (next(remaining) if type(x) is Value else x for x in leaves))

    return pack
