"""FusionDefinition and its `ops`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import torch

import warpfuse as wf

from .._errors import Lacking, type_name
from .._value import as_number
from ._dtypes import DataType
from ._fusion import DeviceLike, Fusion, fusion_of
from ._handles import Scalar, Tensor, Vector
from ._layout import compute_tensor_descriptor, memory_order
from ._script import Script
from ._steps import OPS, line_of, source_of
from ._validation import compare
from .pytorch_utils import python_scalar_to_nvfuser_dtype, torch_dtype_to_nvfuser_dtype

# Keywords of nvFuser's `execute` that steer its own scheduler, profiler and logs.
_IGNORED_OPTIONS = frozenset(
    [
        "_disable_options",
        "_enable_options",
        "capture_debug_output",
        "override_user_schedule",
        "profile",
        "save_repro_inputs",
    ]
)


class Operators:
    """`fd.ops`, with a function for each op."""

    def __init__(self, script: Script) -> None:
        self._script = script

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in OPS:
            raise Lacking(f"warpfuse lacks the op fd.ops.{name}; dir(fd.ops) lists those it has")
        return functools.partial(self._script.record, f"ops.{name}")

    def __dir__(self) -> list[str]:
        return sorted(OPS)


class FusionDefinition:
    """Describe a fusion in a `with` block, or in a subclass's `definition`, and then execute it.

    `max_length` is accepted and has no effect: a definition may have any length.
    """

    def __init__(self, *, max_length: int | None = None) -> None:
        self._script = Script()
        self._fusion: Fusion | None = None
        self.ops = Operators(self._script)

    def __enter__(self) -> Self:
        if self._script.is_open or self._script.steps:
            raise wf.Error("a FusionDefinition is defined once; make a new one")
        self._script.is_open = True
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        failure: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._script.is_open = False
        if failure is None:
            self._fusion = fusion_of(self._script.steps, self._script.draft)

    def definition(self) -> None:
        """A subclass may describe its fusion here. The first `execute` calls it."""
        raise wf.Error(
            "nothing is defined; use `with FusionDefinition() as fd:`, or override definition()"
        )

    def id(self) -> int | None:
        """A number that equal definitions share. None until this one is complete."""
        return self._fusion.id if self._fusion else None

    def define_tensor(self, *args: Any, **kwargs: Any) -> Tensor:
        """Adds the next input, a tensor, in either of two forms:

            (shape, contiguity=False, dtype=DataType.Float, is_cpu=False, stride_order=[])
            (sizes, strides, dtype=DataType.Float, static_sizes=False, is_cpu=False)

        In `shape`, -1 is a size that each call chooses, and 1 is one that broadcasts.
        """
        second = args[1] if len(args) > 1 and isinstance(args[1], list | tuple) else ()
        strided = "strides" in kwargs or any(type(item) is int for item in second)
        form: Callable[..., Tensor] = self._from_strides if strided else self._from_shape
        try:
            return form(*args, **kwargs)
        except TypeError as failure:
            reason = str(failure).rpartition("() ")[2]
            raise wf.Error(
                f"fd.define_tensor: {reason}; it takes (shape, contiguity, dtype, is_cpu, "
                "stride_order) or (sizes, strides, dtype, static_sizes, is_cpu)"
            ) from None

    def _from_shape(
        self,
        shape: Sequence[int],
        contiguity: bool | Sequence[bool | None] = False,
        dtype: DataType = DataType.Float,
        is_cpu: bool = False,
        stride_order: Sequence[int] | None = None,
    ) -> Tensor:
        if isinstance(contiguity, bool):
            shape = self._integers("shape", shape)
            order = memory_order(self._integers("stride_order", stride_order or []), len(shape))
            contiguity = [None if shape[axis] == 1 else contiguity for axis in order]
        tensor: Tensor = self._script.record(
            "define_tensor",
            shape=shape,
            contiguity=contiguity,
            dtype=dtype,
            is_cpu=is_cpu,
            stride_order=stride_order or None,
        )
        return tensor

    def _from_strides(
        self,
        sizes: Sequence[int],
        strides: Sequence[int],
        dtype: DataType = DataType.Float,
        static_sizes: bool = False,
        is_cpu: bool = False,
    ) -> Tensor:
        sizes, strides = self._integers("sizes", sizes), self._integers("strides", strides)
        contiguity, stride_order = compute_tensor_descriptor(sizes, strides)
        shape = [size if static_sizes or size == 1 else -1 for size in sizes]
        return self._from_shape(shape, contiguity, dtype, is_cpu, stride_order)

    def _integers(self, name: str, given: object) -> list[int]:
        integers: list[int] = self._script.accept("define_tensor", name, "Ints", given)
        return integers

    def from_pytorch(self, tensor: torch.Tensor, static_sizes: bool = False) -> Tensor:
        """Adds the next input, of this tensor's dtype and rank. Its axes of size 1 broadcast."""
        if not isinstance(tensor, torch.Tensor):
            raise wf.Error(f"fd.from_pytorch: takes a torch.Tensor, and got {type_name(tensor)}")
        dtype = torch_dtype_to_nvfuser_dtype(tensor.dtype)
        is_cpu = tensor.is_cpu and tensor.ndim == 0
        return self._from_strides(tensor.shape, tensor.stride(), dtype, static_sizes, is_cpu)

    def define_scalar(
        self, value: float | DataType | None = None, dtype: DataType | None = None
    ) -> Scalar:
        """A constant, or with no value the next input, which is a Double by default."""
        if isinstance(value, DataType) and dtype is None:
            value, dtype = None, value
        if dtype is None:
            number = as_number(value)
            dtype = DataType.Double if number is None else python_scalar_to_nvfuser_dtype(number)
        scalar: Scalar = self._script.record("define_scalar", value, dtype)
        return scalar

    def define_vector(
        self,
        values: int | Sequence[int | Scalar] | None = None,
        dtype: DataType = DataType.Int,
        *,
        size: int | None = None,
    ) -> Vector:
        """A list of ints and Scalars, or for a size the next input, a list of that many ints."""
        if dtype not in (DataType.Int, DataType.Int32):
            raise wf.Error(f"fd.define_vector: holds integers, not {dtype!r}", wf.ErrorCode.DTYPE)
        vector: Vector = self._script.record("define_vector", size if values is None else values)
        return vector

    def add_output(
        self,
        output: Tensor | Scalar,
        alias_input: Tensor | Sequence[int] | None = None,
        stride_order: Sequence[int] | None = None,
    ) -> None:
        """Adds the next result, or with `alias_input` writes it into that input instead."""
        if isinstance(alias_input, list | tuple) and stride_order is None:
            alias_input, stride_order = None, alias_input
        self._script.record("add_output", output, alias_input, stride_order)

    def execute(
        self,
        inputs: Iterable[Any],
        *,
        device: DeviceLike = None,
        print_repro: bool = False,
        **options: Any,
    ) -> list[torch.Tensor]:
        """Runs the fusion on PyTorch tensors and Python numbers, and returns its outputs.

        It runs where the tensors are. `device` chooses for a fusion that takes none.
        """
        fusion = self._fusion or self._define()
        if options:
            _check_options(options)
        if print_repro:
            inputs = list(inputs)
            print(self.repro_script_for(inputs))
        return fusion.run(fusion.arguments(inputs, device))

    def validate(
        self,
        inputs: Iterable[Any],
        reference_outputs: Sequence[torch.Tensor] | None = None,
        *,
        device: DeviceLike = None,
        **options: Any,
    ) -> None:
        """Executes the fusion, and raises AssertionError unless it gives these outputs.

        Without them, its outputs and updates are compared with those of `warpfuse.reference`.
        """
        fusion = self._fusion or self._define()
        _check_options(options)
        arguments = fusion.arguments(inputs, device)
        updated = fusion.updated if reference_outputs is None else []
        references = fusion.evaluate(arguments) if reference_outputs is None else reference_outputs
        outputs = fusion.run(arguments)
        labels = [f"output {at}" for at in range(len(outputs))] + [f"input {at}" for at in updated]
        compare(labels, outputs + [arguments[at] for at in updated], references)

    def repro_script_for(self, inputs: Iterable[Any] | None = None) -> str:
        """A script that defines this fusion, and executes it on inputs like these."""
        lines = [
            "import torch",
            "from warpfuse.nvfuser import DataType, FusionDefinition\n",
            repr(self),
            "with FusionDefinition() as fd:",
            f"    {self._function_name}(fd)\n",
        ]
        if inputs is not None:
            items = (f"    {_input_source(each)}," for each in inputs)
            lines += ["inputs = [", *items, "]", "fd.execute(inputs)\n"]
        return "\n".join(lines)

    def __repr__(self) -> str:
        """The source of a function that defines this fusion again."""
        lines = [*map(line_of, self._script.steps)] or ["pass"]
        header = f"def {self._function_name}(fd: FusionDefinition) -> None:\n"
        return header + "".join(f"    {line}\n" for line in lines)

    @property
    def _function_name(self) -> str:
        return f"nvfuser_fusion_id{self.id()}" if self._fusion else "nvfuser_incomplete_fusion"

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise Lacking(f"warpfuse's FusionDefinition lacks fd.{name}")

    def _define(self) -> Fusion:
        if self._script.is_open or self._script.steps:
            raise wf.Error("fd.execute: the definition has not ended, or has ended in an error")
        with self:
            self.definition()
        assert self._fusion is not None
        return self._fusion


def _check_options(options: dict[str, Any]) -> None:
    if unknown := options.keys() - _IGNORED_OPTIONS:
        raise wf.Error(f"fd.execute: has no option {min(unknown)!r}")


def _input_source(given: object) -> str:
    """Integers keep their range, as they may be indices."""
    if isinstance(given, list | tuple):
        return f"[{', '.join(map(_input_source, given))}]"
    if (number := as_number(given)) is not None:
        return source_of(number)
    if not isinstance(given, torch.Tensor):
        raise wf.Error(f"an input is a tensor, a number or a list, and not {type_name(given)}")
    sizes, strides = list(given.shape), list(given.stride())
    reach = sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    count, device = reach + 1 if given.numel() else 0, f'device="{given.device}"'
    if given.is_floating_point():
        data = f"torch.randn({count}, {device})"
    else:
        low, high = map(int, torch.aminmax(given.long())) if count else (0, 0)
        data = (
            f"torch.randint({min(low, 2**63 - 2)}, {min(high + 1, 2**63 - 1)}, [{count}], {device})"
        )
    return f"{data}.to({given.dtype}).as_strided({sizes}, {strides})"
