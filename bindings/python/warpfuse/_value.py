"""Values, and the recording of the ops that are applied to them."""

from __future__ import annotations

import contextvars
import functools
import numbers
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, TypeAlias

import numpy as np
import numpy.typing as npt

from . import _capi
from ._advice import no_attribute, not_for_torch
from ._dtypes import BY_CODE, DType, DTypeLike, as_dtype, bool_, float64, int64
from ._errors import Error, ErrorCode, type_name
from ._frameworks import framework_of
from ._retracing import Fixes, calling_line
from ._tensor import Tensor
from ._tree import flatten, rebuild

_SPECIAL = _capi.WF_OP_SPECIAL
_KINDS = {_capi.wf_op_name(i): _capi.wf_op_get_kind(i) for i in range(_capi.wf_op_count())}
_BY_KIND: dict[int, Callable[..., _capi.wf_value]] = {
    _capi.WF_OP_UNARY: _capi.wf_unary,
    _capi.WF_OP_BINARY: _capi.wf_binary,
    _capi.WF_OP_REDUCTION: _capi.wf_reduce,
}
_VIEWS = frozenset(
    [
        "broadcast_to",
        "dynamic_slice",
        "expand_dims",
        "flip",
        "permute_dims",
        "reshape",
        "select",
        "slice",
        "squeeze",
    ]
)

# What to write in place of each use that needs a tensor's elements.
_REMEDIES = {
    "bool": "choose between values with warpfuse.where, and join conditions with &, | and ~",
    "round": "use warpfuse.round",
}
_OTHER_REMEDY = "use warpfuse's functions on it, and not those of Python or its math module"


class Guard(NamedTuple):
    """A number that tracing needed to know. The trace holds only where it has this value."""

    number: Value
    value: float


class Recording:
    """A graph under construction."""

    def __init__(self) -> None:
        self.handle = _capi.wf_graph_create()
        self.values: list[Value] = []  # in the order of their making
        self.example: list[Tensor | float] | None = None  # the inputs of the call being traced
        self.guards: list[Guard] = []
        self.fixes: Fixes = {}
        self.updates: dict[int, Value] = {}  # the latest contents, by the input's position
        # By the id of each result of `x += y` on an argument: that argument's position.
        self.rebound: dict[int, int] = {}
        self.returned: list[Value] = []  # by the jit functions that it calls
        self.finished = False


# The recording of the innermost function that is being traced.
tracing: contextvars.ContextVar[Recording | None] = contextvars.ContextVar("tracing", default=None)


def _operator(op: str, *, reflected: bool = False) -> Callable[[Value, Operand], Value]:
    def method(self: Value, other: Operand) -> Value:
        return apply(op, other, self) if reflected else apply(op, self, other)

    return method


def _augmented(plain: Callable[[Value, Operand], Value]) -> Callable[[Value, Operand], Value]:
    """`x += y` changes no array. The trace looks out for one that was meant to."""

    def method(self: Value, other: Operand) -> Value:
        result, rebound = plain(self, other), self._recording.rebound
        if id(self) in rebound:
            rebound[id(result)] = rebound[id(self)]
        elif self._op == "input" and not self._is_number:
            rebound[id(result)] = self._arguments[0]
        return result

    return method


class Value:
    """A tensor or a number in a function that is being traced, or in a Graph. It holds no data."""

    __slots__ = (
        "_arguments",
        "_base",
        "_contents",
        "_handle",
        "_op",
        "_outdated",
        "_recording",
        "_scalars",
    )
    __array_priority__ = 1000  # makes NumPy leave `scalar * value` to the reflected operators

    def __init__(
        self,
        recording: Recording,
        handle: _capi.wf_value,
        op: str,
        arguments: tuple[Any, ...],
        scalars: frozenset[int] = frozenset(),
    ) -> None:
        self._recording = recording
        self._handle = handle
        self._op = op
        self._arguments = arguments
        self._scalars = scalars  # of a number: the positions of the inputs that it follows from
        self._base: Value | None = None  # what NumPy would have made this a view of
        self._contents: Value | None = None  # what the latest assignment left in it
        self._outdated = False  # whether it has missed an assignment to a view that it may overlap
        recording.values.append(self)

    @property
    def dtype(self) -> DType:
        return BY_CODE[_capi.wf_value_dtype(self._handle)]

    @property
    def ndim(self) -> int:
        return _capi.wf_value_rank(self._handle)

    @property
    def shape(self) -> tuple[Any, ...]:
        """An int for each size that the graph fixes, and a symbolic number for each other."""
        return tuple(
            record_as_given("dim", self, axis) if size == _capi.WF_SYMBOLIC else size
            for axis, size in enumerate(_capi.wf_value_shape(self._handle))
        )

    @property
    def size(self) -> Any:
        """The number of elements."""
        return functools.reduce(operator.mul, self.shape, 1)

    @property
    def T(self) -> Value:
        """The axes in reverse order."""
        return record("permute_dims", self, tuple(reversed(range(self.ndim))))

    @property
    def mT(self) -> Value:
        """The last two axes swapped."""
        rank = self.ndim
        if rank < 2:
            raise Error(f"mT: needs two axes or more, and got {rank}", ErrorCode.SHAPE)
        return record("permute_dims", self, (*range(rank - 2), rank - 1, rank - 2))

    def astype(self, dtype: DTypeLike, /) -> Value:
        return record("astype", self, as_dtype(dtype))

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", reflected=True)
    __floordiv__ = _operator("floor_divide")
    __rfloordiv__ = _operator("floor_divide", reflected=True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", reflected=True)
    __and__, __rand__ = _operator("bitwise_and"), _operator("bitwise_and", reflected=True)
    __or__, __ror__ = _operator("bitwise_or"), _operator("bitwise_or", reflected=True)
    __xor__, __rxor__ = _operator("bitwise_xor"), _operator("bitwise_xor", reflected=True)
    __lshift__ = _operator("bitwise_left_shift")
    __rlshift__ = _operator("bitwise_left_shift", reflected=True)
    __rshift__ = _operator("bitwise_right_shift")
    __rrshift__ = _operator("bitwise_right_shift", reflected=True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")

    def __eq__(self, other: object) -> Any:
        return apply("equal", self, other) if self._compares_with(other) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return apply("not_equal", self, other) if self._compares_with(other) else NotImplemented

    def _compares_with(self, other: object) -> bool:
        """Whether NumPy would look at the elements. If so, to answer False would be wrong."""
        if isinstance(other, (list, tuple, range)):
            return not self._is_number
        return isinstance(other, (Value, numbers.Number, np.generic)) or bool(framework_of(other))

    def __neg__(self) -> Value:
        return record("negative", self)

    def __pos__(self) -> Value:
        return record("positive", self)

    def __abs__(self) -> Value:
        return record("abs", self)

    def __invert__(self) -> Value:
        return record("bitwise_invert", self)

    def __divmod__(self, other: Operand) -> tuple[Value, Value]:
        return self // other, self % other

    def __rdivmod__(self, other: float) -> tuple[Value, Value]:
        return other // self, other % self

    def __pow__(self, other: Operand) -> Value:
        return _power(self, other)

    def __rpow__(self, other: Operand) -> Value:
        return _power(other, self)

    __iadd__, __isub__ = _augmented(__add__), _augmented(__sub__)
    __imul__, __itruediv__ = _augmented(__mul__), _augmented(__truediv__)
    __ifloordiv__, __imod__ = _augmented(__floordiv__), _augmented(__mod__)
    __ipow__, __imatmul__ = _augmented(__pow__), _augmented(__matmul__)
    __iand__, __ior__, __ixor__ = _augmented(__and__), _augmented(__or__), _augmented(__xor__)
    __ilshift__, __irshift__ = _augmented(__lshift__), _augmented(__rshift__)

    # Subscripts are built from ops on values, so their module can be imported only after this one.

    def __getitem__(self, key: Any) -> Value:
        from ._subscripts import read

        return read(self, key)

    def __setitem__(self, key: Any, value: Operand) -> None:
        """From here on, this stands for its new contents. An argument is updated in place."""
        from ._subscripts import write

        write(self, key, value)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise Error("len: the value has no axes", ErrorCode.SHAPE)
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Value]:
        return (self[position] for position in range(len(self)))

    def __bool__(self) -> bool:
        """Only the outcome is fixed, so `if n:` makes two traces at the most."""
        is_truth = self.dtype is bool_ or not self._is_number
        return bool((self if is_truth else self != 0)._fix("bool"))

    def __int__(self) -> int:
        return int(self._fix("int"))

    def __float__(self) -> float:
        return float(self._fix("float"))

    def __index__(self) -> int:
        return as_integer("index", self._fix("index"))

    def __round__(self, digits: int | None = None) -> float:
        return round(self._fix("round"), digits)

    def __trunc__(self) -> int:
        return int(self._fix("trunc"))

    def __format__(self, form: str) -> str:
        return format(self._fix("format"), form) if form else repr(self)

    def __hash__(self) -> int:
        return hash(self._fix("hash")) if self._is_number else id(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        if not self._is_number:
            raise Error("a traced value holds no data for NumPy; use warpfuse's functions on it")
        return np.asarray(self._fix("asarray"), dtype)

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        """As with NumPy's functions, a number is fixed and a tensor is an error."""
        name = function.__name__
        leaves: list[Any] = []
        structure = flatten((args, kwargs or {}), leaves)
        if any(isinstance(leaf, Value) and not leaf._is_number for leaf in leaves):
            if name == "__getitem__":
                refuse_array("index", args[0])
            raise not_for_torch(name)
        fixed = (leaf._fix(name) if isinstance(leaf, Value) else leaf for leaf in leaves)
        args, kwargs = rebuild(structure, fixed)
        return function(*args, **kwargs)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise no_attribute(name)

    def __copy__(self) -> Value:
        """An assignment to either leaves the other as it is."""
        return self if self._is_number else self.astype(self.dtype)

    def __deepcopy__(self, memo: object) -> Value:
        return self.__copy__()

    def __repr__(self) -> str:
        sizes = ("?" if size < 0 else str(size) for size in _capi.wf_value_shape(self._handle))
        layout = " number" if self._is_number else f"[{', '.join(sizes)}]"
        return f"<warpfuse.Value {self.dtype.name}{layout}>"

    @property
    def _is_number(self) -> bool:
        return bool(_capi.wf_value_is_number(self._handle))

    def _fix(self, use: str) -> float:
        """This number in the call that is being traced, which from now on the trace depends on."""
        recording = _open_recording(use, self)
        if not self._is_number:
            raise Error(
                f"{use}: the elements of {self!r} are not known while tracing; "
                + _REMEDIES.get(use, _OTHER_REMEDY)
            )
        if recording.example is None:
            raise Error(f"{use}: a Graph's numbers are not known until it is called")
        value = _capi.wf_value_evaluate(self._handle, recording.example)
        recording.guards.append(Guard(self, value))
        recording.fixes.setdefault(calling_line(), []).append(value)
        return value


Operand: TypeAlias = Value | float


def _open_recording(op: str, value: Value) -> Recording:
    if value._recording.finished:
        raise Error(f"{op}: {value!r} has outlived the trace of its function; return it instead")
    return value._recording


def current(argument: Any) -> Any:
    """An op's argument, with the latest contents for each value that has been assigned to."""
    if isinstance(argument, list):
        return [*map(current, argument)]
    if not isinstance(argument, Value):
        return argument
    if argument._outdated:
        raise Error(
            f"{argument!r} is used after an assignment to a view of it, or to another view of the "
            "same tensor, which did not reach it; index that tensor once, as in y[i, j] = value, "
            "and take views afterwards"
        )
    return argument if argument._contents is None else argument._contents


def record(op: str, *arguments: Any) -> Value:
    """Adds an op. The arguments are those of its C function, with Values and DTypes for handles
    and codes, a list for an array of values, and a tuple for one of integers."""
    result = record_as_given(op, *map(current, arguments))
    if op in _VIEWS and not arguments[0]._is_number:
        result._base = arguments[0]
    return result


def record_as_given(op: str, *arguments: Any) -> Value:
    """As `record`, where each value stands for what it held before any assignment."""
    values = values_among(arguments)
    recording, *_ = [_open_recording(op, value) for value in values]
    lowered = map(_lower, arguments)
    kind = _KINDS.get(op, _SPECIAL)
    if kind == _SPECIAL:
        handle = getattr(_capi, f"wf_{op}")(recording.handle, *lowered)
    else:
        handle = _BY_KIND[kind](recording.handle, op, *lowered)
    sources = values if _capi.wf_value_is_number(handle) else []
    scalars = frozenset[int]().union(*(value._scalars for value in sources))
    return Value(recording, handle, op, arguments, scalars)


def values_among(arguments: tuple[Any, ...]) -> list[Value]:
    return [
        item
        for argument in arguments
        for item in (argument if isinstance(argument, list) else [argument])
        if isinstance(item, Value)
    ]


def _lower(argument: Any) -> Any:
    if isinstance(argument, list):
        return [item._handle for item in argument]
    if isinstance(argument, Value):
        return argument._handle
    return argument._code if isinstance(argument, DType) else argument


def apply(op: str, *operands: object) -> Value:
    """Adds an op that takes operands alone."""
    return record(op, *lift(op, *operands))


def _power(base: Operand, exponent: Operand) -> Value:
    """In Python an int to a negative power is a float, where the op would truncate it to 0."""
    a, b = lift("pow", base, exponent)
    if a._is_number and b._is_number and a.dtype is not float64 and b.dtype is int64:
        sign_is_known = a._recording.example is not None or not isinstance(exponent, Value)
        if sign_is_known and exponent < 0:
            b = b * 1.0
    return record("pow", a, b)


def lift(op: str, *operands: object) -> list[Value]:
    """The operands, with each Python number made a constant of the others' graph."""
    known = (_open_recording(op, operand) for operand in operands if isinstance(operand, Value))
    recording = next(known, None) or tracing.get()
    if recording is None:
        raise Error(
            f"{op}: takes the values of a function under warpfuse.jit, or those of a Graph, and "
            f"got {', '.join(map(type_name, operands)) or 'none'}"
        )
    return [x if isinstance(x, Value) else constant(op, recording, x) for x in operands]


def lift_optional(op: str, required: list[object], optional: list[object]) -> list[Value | None]:
    """As `lift`, for operands followed by some that may be None."""
    lifted = iter(lift(op, *required, *(x for x in optional if x is not None)))
    return [next(lifted) for _ in required] + [x if x is None else next(lifted) for x in optional]


def as_number(value: object) -> float | None:
    """A Python or NumPy scalar as a plain bool, int or float. None for anything else."""
    if isinstance(value, np.generic):
        value = value.item()
    for kind in (bool, int, float):
        if isinstance(value, kind):
            number: float = kind(value)
            if kind is int and not -(2**63) <= number < 2**63:
                raise Error(f"the integer {number} does not fit in int64", ErrorCode.DTYPE)
            return number
    return None


def constant(op: str, recording: Recording, value: object) -> Value:
    number = as_number(value)
    if number is None:
        refuse_array(op, value)
        listed = isinstance(value, (list, tuple, range))
        raise Error(
            f"{op}: an operand must be a value or a number, and not {type_name(value)}"
            + ("; make an array of it, and pass that as an argument" if listed else "")
        )
    make = getattr(_capi, f"wf_constant_{type(number).__name__}")
    handle = make(recording.handle, number if isinstance(number, float) else int(number))
    return Value(recording, handle, "constant", (number,))


def refuse_array(op: str, value: object) -> None:
    if framework_of(value) is not None:
        raise Error(
            f"{op}: got a {type_name(value)} that the function captured, and a trace cannot hold "
            "data; pass it as an argument"
        )


def as_integer(op: str, value: Any) -> int:
    """An axis or a step. A symbolic one is fixed."""
    try:
        integer = operator.index(value)
    except TypeError:
        raise Error(f"{op}: expected an integer, and got {value!r}") from None
    if not -(2**63) <= integer < 2**63:
        raise Error(f"{op}: {integer} does not fit in int64")
    return integer


def follows_from_sizes(value: Value) -> bool:
    return value._is_number and not value._scalars


def is_known_to_hold(condition: Any) -> bool:
    """For a condition on sizes. A trace guards it. A Graph's symbolic sizes have no values yet, so
    for those it is False, and some op must check them in each call."""
    if isinstance(condition, Value) and condition._recording.example is None:
        return False
    return bool(condition)


def as_size(op: str, x: Value, size: SupportsIndex) -> Value:
    """A size or a position. It stays symbolic if it follows from shapes alone."""
    if isinstance(size, Value) and follows_from_sizes(size):
        return size
    return constant(op, x._recording, as_integer(op, size))
