"""Devices, and arrays in their memory for callers with no GPU framework."""

import contextlib
import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _capi, _native
from ._dtypes import DType, DTypeLike, as_dtype
from ._errors import Error, ErrorCode, type_name
from ._tensor import Location, Shape, Tensor, dense_strides, on_gpu

DEFAULT_STREAM = 0


class Device:
    """A GPU ("cuda" or "cuda:N"), the host's processor ("cpu"), or the simulator ("sim"), which
    checks a GPU's kernels on host memory."""

    def __init__(self, name: str) -> None:
        self._handle = _capi.wf_device_open(device_name(name))
        where = _capi.wf_device_to_dl(self._handle)
        self._location = (where.device_type, where.device_id)
        self.name = _capi.wf_device_name(self._handle)

    @property
    def description(self) -> str:
        """What the hardware is, for people to read."""
        return _capi.wf_device_description(self._handle)

    @property
    def target(self) -> str:
        """The architecture that its kernels are made for, such as "sm_90a"."""
        return _capi.wf_device_target(self._handle)

    def synchronize(self, stream: int = DEFAULT_STREAM) -> None:
        """Waits for the work on a stream, which is given by its address, and then polls it."""
        _capi.wf_device_synchronize(self._handle, stream)

    def poll(self, stream: int = DEFAULT_STREAM) -> None:
        """Raises the OutOfRangeError that a finished kernel on the stream has found, if there is
        one, and clears it. It never waits."""
        _capi.wf_device_poll(self._handle, stream)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Device, (self.name,)

    def __repr__(self) -> str:
        return f"warpfuse.Device({self.name!r})"


def device_name(device: object) -> str:
    if isinstance(device, Device):
        return device.name
    if isinstance(device, str):
        return device
    if type_name(device) == "torch.device":
        return "cpu" if str(device).startswith("cpu") else str(device)
    raise Error(
        f'a device is "cuda", "cuda:N", "cpu", "sim" or a warpfuse.Device, and not {device!r}'
    )


open_device = functools.cache(Device)


def device_name_at(location: Location) -> str:
    return f"cuda:{location[1]}" if on_gpu(location) else "cpu"


def device_names() -> list[str]:
    try:
        count = _capi.wf_cuda_device_count()
    except Error:
        count = 0
    return [*(f"cuda:{ordinal}" for ordinal in range(count)), "cpu", "sim"]


def devices() -> list[Device]:
    """The GPUs that warpfuse can use, if there are any, then the CPU, and last the simulator."""
    usable = []
    for name in device_names():
        with contextlib.suppress(Error):
            usable.append(open_device(name))
    return usable


class Array:
    """A dense array in a device's memory, at first uninitialised. Its work runs on the default
    stream, and other frameworks take it without a copy through `from_dlpack`."""

    def __init__(self, shape: Sequence[int], dtype: DTypeLike, device: Device | str) -> None:
        self._dtype = as_dtype(dtype)
        self._device = open_device(device_name(device))
        sizes = _checked_shape(shape, self._dtype)
        self._buffer = _capi.wf_buffer_create(
            self._device._handle, math.prod(sizes) * self._dtype.itemsize
        )
        self._tensor = Tensor(
            address=_capi.wf_buffer_data(self._buffer),
            location=self._device._location,
            dtype=self._dtype._code,
            shape=sizes,
            strides=dense_strides(sizes),
            writable=True,
            owner=self._buffer,
        )

    @property
    def shape(self) -> Shape:
        return self._tensor.shape

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def device(self) -> Device:
        return self._device

    def numpy(self) -> npt.NDArray[Any]:
        """A copy on the host, made once the work that writes the array has finished."""
        host = np.empty(self.shape, self.dtype.numpy)
        _capi.wf_buffer_read(self._buffer, 0, _bytes_of(host), DEFAULT_STREAM)
        return host

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        if copy is False:  # the protocol prescribes ValueError
            raise ValueError("NumPy gets a copy of a warpfuse.Array; share it with from_dlpack")
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: Location | None = None,
        copy: bool | None = None,
    ) -> Any:
        # The protocol prescribes BufferError, and -1 for a consumer that needs no wait.
        if copy or (dl_device is not None and tuple(dl_device) != self._tensor.location):
            raise BufferError("a warpfuse.Array is exported only in place; copy it with numpy()")
        if stream != -1:
            self._device.synchronize()
        return _native.make_capsule(self._tensor, max_version is not None and max_version[0] >= 1)

    def __dlpack_device__(self) -> Location:
        return self._tensor.location

    def __repr__(self) -> str:
        return f"warpfuse.Array({self.shape}, {self.dtype}, {self.device.name!r})"


def _checked_shape(shape: Sequence[int], dtype: DType) -> Shape:
    try:
        sizes = tuple(map(operator.index, shape))
    except TypeError:
        raise Error(f"Array: a shape is a tuple of integers, and not {shape!r}") from None
    if any(size < 0 for size in sizes):
        raise Error(f"Array: shape {list(sizes)} has a negative size", ErrorCode.SHAPE)
    if math.prod(filter(None, sizes)) * dtype.itemsize >= 2**63:
        raise Error(f"Array: {dtype.name}{list(sizes)} spans 2^63 bytes or more", ErrorCode.LIMIT)
    return sizes


def to_device(array: npt.ArrayLike, device: Device | str) -> Array:
    """Copies a host array to a device."""
    try:
        host = np.asarray(array, order="C")
    except (RuntimeError, TypeError, ValueError) as failure:
        raise Error(f"to_device: NumPy cannot read this {type_name(array)}: {failure}") from failure
    result = Array(host.shape, host.dtype, device)
    _capi.wf_buffer_write(result._buffer, 0, _bytes_of(host), DEFAULT_STREAM)
    return result


def _bytes_of(dense: npt.NDArray[Any]) -> npt.NDArray[np.uint8]:
    """The buffer protocol has no format for ml_dtypes' types."""
    return dense.reshape(-1).view(np.uint8)
