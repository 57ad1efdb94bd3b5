"""One call of a compiled graph, on any framework's arrays."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from . import _capi
from ._device import DEFAULT_STREAM, Array, Device, device_name, device_name_at, open_device
from ._dtypes import BY_CODE, DType
from ._errors import Error, ErrorCode, type_name
from ._frameworks import Framework, framework_at, framework_of
from ._plan import Plan
from ._tensor import HOST, Shape, Tensor, on_gpu
from ._tree import leaves_of
from ._value import Recording

_Result = TypeVar("_Result")

# Makes what the caller gets from the program's outputs.
Pack: TypeAlias = Callable[[tuple[Any, ...]], Any]

# Neither is a lambda, so that a warm call runs no Python code.
PACK_ONE: Pack = operator.itemgetter(0)
PACK_NONE: Pack = dict[object, None]().get


class Compiled:
    """A wf_program, with the shape of its result."""

    def __init__(self, handle: _capi.wf_program, recording: Recording, pack: Pack) -> None:
        self.handle = handle
        self.graph = recording.handle
        self.updated = tuple(recording.updates)  # positions among the inputs
        self.pack = pack
        self.dtypes: list[DType] = [
            BY_CODE[_capi.wf_program_output_dtype(self.handle, output)]
            for output in range(_capi.wf_program_output_count(self.handle))
        ]


class Borrowed(NamedTuple):
    array: Any
    framework: Framework
    tensor: Tensor


class Call:
    """Gathers a call's arguments, and then runs, explains or profiles it."""

    def __init__(self, named_device: str | None, out: Any = None) -> None:
        self._named_device = named_device
        self.inputs: list[Tensor | float] = []
        self.arrays: list[Borrowed] = []  # those among the inputs
        self.out = None if out is None else [_borrow_output(array) for array in leaves_of(out)]
        self.shapes: list[Shape] = []  # of the outputs that `run` allocated

    def add_array(self, array: Any, framework: Framework) -> Tensor:
        tensor = framework.describe(array)
        self.arrays.append(Borrowed(array, framework, tensor))
        self.inputs.append(tensor)
        return tensor

    def updated(self, positions: Sequence[int]) -> list[Borrowed]:
        """The arrays at these positions among the inputs, which must be writable."""
        wanted = {id(given): at for at, given in enumerate(self.inputs) if at in positions}
        arrays = [each for each in self.arrays if id(each.tensor) in wanted]
        for each in arrays:
            if not each.tensor.writable:
                raise Error(
                    f"input {wanted[id(each.tensor)]} is updated in place, and this "
                    f"{type_name(each.array)} is read-only; pass an array that can be written"
                )
        return arrays

    def explain(self, compiled: Compiled, target: Device | str | None) -> Plan:
        outputs = None if self.out is None else [each.tensor for each in self.out]
        name = self._device_name(self.leader()) if target is None else device_name(target)
        return Plan(_capi.wf_program_explain(compiled.handle, name, self.inputs, outputs))

    def run(self, compiled: Compiled) -> tuple[Any, Device]:
        """The result, and the device that computes it."""
        device, framework = self._place()
        written = self.updated(compiled.updated) + (self.out or [])
        results, outputs = self._outputs(compiled, device, framework)
        self._submit(_capi.wf_program_run, compiled, device, framework, outputs)
        for each in written:
            each.framework.written(each.array)
        return compiled.pack(tuple(results)), device

    def profile(self, compiled: Compiled) -> Plan:
        device, framework = self._place()
        _results, outputs = self._outputs(compiled, device, framework)
        return Plan(self._submit(_capi.wf_program_profile, compiled, device, framework, outputs))

    def _place(self) -> tuple[Device, Framework]:
        """Where it runs, and whose arrays the results are."""
        leader = self.leader()
        device = self._open_device(leader)
        return device, leader.framework if leader else framework_at(device)

    def _outputs(
        self, compiled: Compiled, device: Device, framework: Framework
    ) -> tuple[list[Any], list[Tensor]]:
        """The arrays, and their descriptions."""
        if self.out is not None:
            return [each.array for each in self.out], [each.tensor for each in self.out]
        self.shapes = _capi.wf_program_output_shapes(compiled.handle, self.inputs)
        pairs = zip(self.shapes, compiled.dtypes, strict=True)
        results = [_allocate(framework, shape, dtype, device) for shape, dtype in pairs]
        return results, [(framework_of(array) or framework).describe(array) for array in results]

    def _submit(
        self,
        function: Callable[..., _Result],
        compiled: Compiled,
        device: Device,
        framework: Framework,
        outputs: Sequence[Tensor],
    ) -> _Result:
        """Calls wf_program_run or its like, on `framework`'s stream. Other frameworks know nothing
        of that one, so their work must be over before the kernels start, and the kernels over
        before they have their arrays back."""
        given = self.arrays + (self.out or [])
        for each in given:
            each.framework.prepare(each.array)
        if not on_gpu(device._location):
            return function(compiled.handle, device._handle, self.inputs, outputs, DEFAULT_STREAM)

        # A scalar in the host's own memory is read before the launch, and needs no wait.
        others = {each.framework for each in given if each.tensor.location != HOST} - {framework}
        stream = framework.stream(device)
        for other in others:
            device.synchronize(other.stream(device))
        result = function(compiled.handle, device._handle, self.inputs, outputs, stream)
        if others or not framework.stream_ordered:
            device.synchronize(stream)
        return result

    def leader(self) -> Borrowed | None:
        """The array that decides the device, the stream and the kind of the results. One on a GPU
        comes first, as a host array beside it can be only a scalar."""
        given = self.arrays + (self.out or [])
        for each in given:
            if on_gpu(each.tensor.location):
                return each
        return given[0] if given else None

    def _device_name(self, leader: Borrowed | None) -> str:
        if self._named_device is not None:
            return self._named_device
        if leader and isinstance(leader.array, Array):  # its place would not tell sim from cpu
            return leader.array.device.name
        return device_name_at(leader.tensor.location if leader else HOST)

    def _open_device(self, leader: Borrowed | None) -> Device:
        name = self._device_name(leader)
        if leader and leader.tensor.location == HOST and name.startswith("cuda"):
            raise Error(
                f"device={name!r} cannot read a {type_name(leader.array)} in host memory; move it "
                "to the GPU with warpfuse.to_device or its framework, or leave device= out",
                ErrorCode.DEVICE,
            )
        device = open_device(name)
        if leader and on_gpu(leader.tensor.location) and not on_gpu(device._location):
            raise Error(
                f"device={name!r} cannot read a {type_name(leader.array)} in GPU memory; copy it "
                "to the host, or leave device= out",
                ErrorCode.DEVICE,
            )
        return device


def _borrow_output(array: Any) -> Borrowed:
    framework = framework_of(array)
    if framework is None:
        raise Error(f"out: takes an array for each output, and got {type_name(array)}")
    tensor = framework.describe(array)
    if not tensor.writable:
        raise Error(f"out: this {type_name(array)} is read-only; pass an array that can be written")
    return Borrowed(array, framework, tensor)


def _allocate(framework: Framework, shape: Shape, dtype: DType, device: Device) -> Any:
    try:
        return framework.empty(shape, dtype, device)
    except (MemoryError, RuntimeError, TypeError, ValueError) as failure:
        # Frameworks share no exception for a lack of memory, but each says so in these words.
        exhausted = isinstance(failure, MemoryError) or "memory" in str(failure).lower()
        raise Error(
            f"cannot allocate an output of {dtype.name}{list(shape)}: {failure}",
            ErrorCode.OUT_OF_MEMORY if exhausted else ErrorCode.ARGUMENT,
        ) from failure
