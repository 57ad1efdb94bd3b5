"""Records a script's calls as steps, and checks each as it is made."""

from collections.abc import Callable, Sequence
from typing import Any

import warpfuse as wf

from .._errors import type_name
from .._value import as_number
from ._builder import Draft
from ._dtypes import DataType
from ._handles import Handle, Scalar, Tensor, Vector
from ._operands import Number, Numbers
from ._steps import Literal, Reference, Step, carry_out, results_of, signature_of

_HANDLES: dict[type, type[Handle]] = {wf.Value: Tensor, Number: Scalar, Numbers: Vector}

_WANTED = {
    "Contiguity": "a list of True, False and None",
    "DataType": "a DataType",
    "Flags": "a list of bools",
    "Ints": "a list of ints",
    "None": "None",
    "Number": "a Scalar",
    "Operand": "a Tensor or a Scalar",
    "Sizes": "a Vector, or a list of ints and Scalars",
    "Tensors": "a list of Tensors",
    "Value": "a Tensor",
    "bool": "a bool",
    "float": "a real number",
    "int": "an int",
}
_ITEMS = {
    "Contiguity": "bool | None",
    "Flags": "bool",
    "Ints": "int",
    "Sizes": "Number",
    "Tensors": "Value",
}
_OPERANDS: dict[str, type | tuple[type, ...]] = {
    "Number": Scalar,
    "Operand": (Tensor, Scalar),
    "Sizes": Vector,
    "Value": Tensor,
}
_REFUSED = object()


class Script:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.draft = Draft()
        self.values: dict[str, Any] = {}  # the draft's, by name
        self.is_open = False

    def record(self, call: str, /, *args: object, **kwargs: object) -> Any:
        """Makes the call `fd.<call>(...)`, and returns handles for its results."""
        if not self.is_open:
            raise wf.Error(
                f"fd.{call}: this definition is not open; make the call inside its block "
                "`with FusionDefinition() as fd:`"
            )
        arguments = self._arguments(call, args, kwargs)
        returned = carry_out(call, arguments, self.draft, self.values)
        handles = []
        for result in results_of(returned):
            handles.append(_HANDLES[type(result)](self, len(self.values)))
            self.values[handles[-1]._name] = result
        unpacked = type(returned) in (list, tuple)
        self.steps.append(Step(call, arguments, [each._name for each in handles], unpacked))
        return type(returned)(handles) if unpacked else next(iter(handles), None)

    def _arguments(
        self, call: str, args: Sequence[object], kwargs: dict[str, object]
    ) -> dict[str, Any]:
        """Those that differ from their defaults, as plain data."""
        signature = signature_of(call)
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as failure:
            names = ", ".join(signature.parameters)
            raise wf.Error(f"fd.{call}: {failure}; it takes ({names})") from None
        arguments = {}
        for name, argument in given.items():
            parameter = signature.parameters[name]
            plain = self.accept(call, name, parameter.annotation, argument)
            if plain is not parameter.default:
                arguments[name] = plain
        return arguments

    def accept(self, call: str, name: str, annotation: str, argument: object) -> Any:
        """An argument as plain data, if it is of one of the annotation's forms."""

        def refer(handle: Handle) -> Reference:
            if handle._script is not self:
                raise wf.Error(f"fd.{call}: {name} has {handle!r} of another FusionDefinition")
            return Reference(handle._name)

        plain = _plain(annotation, argument, refer)
        if plain is _REFUSED:
            wanted = " or ".join(_WANTED[form] for form in annotation.split(" | "))
            got = repr(argument) if isinstance(argument, list | tuple) else type_name(argument)
            raise wf.Error(f"fd.{call}: {name} must be {wanted}, and got {got}")
        return plain


def _plain(annotation: str, argument: object, refer: Callable[[Handle], Reference]) -> Any:
    number = as_number(argument)
    for form in annotation.split(" | "):
        if isinstance(argument, Handle) and isinstance(argument, _OPERANDS.get(form, ())):
            return refer(argument)
        if form in _ITEMS and isinstance(argument, list | tuple | range):
            items = [_plain(_ITEMS[form], item, refer) for item in argument]
            if not any(item is _REFUSED for item in items):
                return items
        if number is not None and form in ("Number", "Operand"):
            return Literal(number)
        if number is not None and form in ("float", type(number).__name__):
            return number
        if form == "bool" and type(number) is int and number in (0, 1):
            return bool(number)
        if (form, type(argument)) in (("DataType", DataType), ("None", type(None))):
            return argument
    return _REFUSED
