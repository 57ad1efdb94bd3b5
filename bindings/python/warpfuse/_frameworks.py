"""How to borrow and allocate each framework's arrays. None is imported here: an array of theirs
can exist only if the user has imported it."""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _capi, _native
from ._device import DEFAULT_STREAM, Array, Device
from ._dtypes import BY_CODE, DType, as_dtype
from ._errors import Error, ErrorCode, type_name
from ._pages import ask_for_huge_pages, holds_a_huge_page
from ._tensor import HOST, Location, Shape, Tensor, dense_strides, on_gpu


class Framework:
    """Any producer of DLPack. Its results are NumPy's on the host, and Arrays on a GPU."""

    # Whether all use and reuse of its memory is in order with the work on `stream`.
    stream_ordered = False
    # The types that the extension module can borrow by itself.
    native_types: tuple[type, ...] = ()

    def describe(self, array: Any) -> Tensor:
        # By default a producer puts its work in order with the default stream.
        try:
            try:
                capsule = array.__dlpack__(max_version=(1, 1))
            except TypeError:
                capsule = array.__dlpack__()
        except (BufferError, RuntimeError) as failure:
            raise Error(f"cannot borrow a {type_name(array)}: {failure}") from failure
        address, location, dtype, shape, strides, writable = _native.read_capsule(capsule)
        if dtype not in BY_CODE:
            raise Error(
                f"a {type_name(array)} has dtype {getattr(array, 'dtype', 'unknown')}, "
                "which warpfuse lacks",
                ErrorCode.DTYPE,
            )
        strides = strides or dense_strides(shape)
        return Tensor(address, location, dtype, shape, strides, writable, capsule)

    def prepare(self, array: Any) -> None:
        """Called before a kernel uses an array that the user gave."""

    def written(self, array: Any) -> None:
        """Called once a kernel is queued to write an array that the user gave."""

    def empty(self, shape: Shape, dtype: DType, device: Device) -> Any:
        if on_gpu(device._location):
            return Array(shape, dtype, device)
        return np.empty(shape, dtype.numpy)

    def allocators(self, shape: Shape, dtype: DType, device: Device) -> tuple[Any, ...]:
        """Functions that each make a new array, quickest first. The last is always on `device`."""
        return (functools.partial(self.empty, shape, dtype, device),)

    def stream(self, device: Device) -> int:
        """The caller's current stream on a GPU."""
        return DEFAULT_STREAM

    def to_numpy(self, array: Any) -> npt.NDArray[Any]:
        try:
            return np.from_dlpack(array)
        except (BufferError, RuntimeError) as failure:
            raise Error(f"cannot read a {type_name(array)} on the host: {failure}") from failure


def _describe_strided(array: Any, address: int, location: Location, writable: bool) -> Tensor:
    """An array with NumPy's attributes, whose strides count bytes."""
    dtype = as_dtype(array.dtype)
    shape, step = array.shape, dtype.itemsize
    for size, stride in zip(shape, array.strides, strict=True):
        if stride % step and size > 1:
            raise Error(
                f"an array of {dtype.name} has strides of {list(array.strides)} bytes, which are "
                f"not all multiples of {step}; pass x.copy()"
            )
    strides = tuple([stride // step for stride in array.strides])
    return Tensor(address, location, dtype._code, shape, strides, writable, array)


class NumPy(Framework):
    stream_ordered = True
    native_types = (np.ndarray,)

    def __init__(self) -> None:
        _native.use_numpy(np.ndarray, {dtype.numpy: code for code, dtype in BY_CODE.items()})

    def describe(self, array: Any) -> Tensor:
        if isinstance(array, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
            raise Error("a masked array would lose its mask; pass x.filled(value), or x.data")
        address, read_only = array.__array_interface__["data"]
        return _describe_strided(array, address, HOST, not read_only)

    def allocators(self, shape: Shape, dtype: DType, device: Device) -> tuple[Any, ...]:
        return (functools.partial(np.empty, shape, dtype.numpy),)

    def to_numpy(self, array: Any) -> npt.NDArray[Any]:
        return np.asarray(array)


class Own(Framework):
    stream_ordered = True

    def describe(self, array: Array) -> Tensor:
        return array._tensor

    def empty(self, shape: Shape, dtype: DType, device: Device) -> Any:
        return Array(shape, dtype, device)

    def to_numpy(self, array: Array) -> npt.NDArray[Any]:
        return array.numpy()


class CuPy(Framework):
    stream_ordered = True

    def __init__(self) -> None:
        self._cupy = sys.modules["cupy"]

    def describe(self, array: Any) -> Tensor:
        return _describe_strided(array, array.data.ptr, (_capi.WF_DL_CUDA, array.device.id), True)

    def empty(self, shape: Shape, dtype: DType, device: Device) -> Any:
        with self._cupy.cuda.Device(device._location[1]):
            return self._cupy.empty(shape, dtype.numpy)

    def stream(self, device: Device) -> int:
        return int(self._cupy.cuda.get_current_stream(device._location[1]).ptr)

    def to_numpy(self, array: Any) -> npt.NDArray[Any]:
        return np.asarray(array.get())


class Jax(Framework):
    """JAX keeps its streams to itself, so a call waits for its arrays and then for the kernels."""

    ALIGNMENT = 64  # bytes; it copies host memory that has less
    ADOPTED_BYTES = 2**19  # adopting takes 0.15 ms, in which JAX fills about this much

    def __init__(self) -> None:
        self._jax = sys.modules["jax"]
        self._zeros: dict[Location, Callable[[Shape, np.dtype[Any]], Any]] = {}

    def describe(self, array: Any) -> Tensor:
        if isinstance(array, self._jax.core.Tracer):
            raise Error("warpfuse needs concrete arrays; call it outside jax.jit, grad and vmap")
        return super().describe(array)._replace(writable=False)

    def prepare(self, array: Any) -> None:
        array.block_until_ready()

    def empty(self, shape: Shape, dtype: DType, device: Device) -> Any:
        size = math.prod(shape) * dtype.itemsize
        if size < self.ADOPTED_BYTES or on_gpu(device._location):
            return self._zeros_on(shape, dtype, device)
        # JAX fills whatever it allocates, even in lax.empty, but adopts aligned memory as it is.
        memory = np.empty(size + self.ALIGNMENT, np.uint8)
        start = -memory.ctypes.data % self.ALIGNMENT
        array = memory[start : start + size].view(dtype.numpy).reshape(shape)
        with self._jax.enable_x64(True):
            return self._jax.device_put(array, self._place(HOST)).block_until_ready()

    def _place(self, location: Location) -> Any:
        places = self._jax.local_devices(backend="cuda" if on_gpu(location) else "cpu")
        (place,) = [each for each in places if each.local_hardware_id == location[1]]
        return place

    def _zeros_on(self, shape: Shape, dtype: DType, device: Device) -> Any:
        # A computation's result has a buffer of its own, where jnp.zeros' might be shared.
        jax, location = self._jax, device._location
        if location not in self._zeros:
            self._zeros[location] = jax.jit(
                jax.numpy.zeros,
                static_argnums=(0, 1),
                out_shardings=jax.sharding.SingleDeviceSharding(self._place(location)),
            )
        with jax.enable_x64(True):
            return self._zeros[location](shape, dtype.numpy).block_until_ready()

    def to_numpy(self, array: Any) -> npt.NDArray[Any]:
        return np.asarray(array)


class Torch(Framework):
    stream_ordered = True

    def __init__(self) -> None:
        torch = self._torch = sys.modules["torch"]
        self._codes = {getattr(torch, d.name, None): d._code for d in BY_CODE.values()}
        types = (torch.Tensor, torch.nn.Parameter)
        exchange_api = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
        usable = _native.use_torch(
            exchange_api, *types, torch.Tensor.is_neg, torch.is_grad_enabled, self.written
        )
        self.native_types = types if usable else ()

    def describe(self, array: Any) -> Tensor:
        # Such a subclass wraps other tensors or has no data, and its address points nowhere.
        if type(array).__torch_dispatch__ is not self._torch.Tensor.__torch_dispatch__:
            raise Error(
                f"a {type_name(array)} gives its own meaning to PyTorch's ops, so its memory "
                "cannot be read; pass the plain tensor that it holds"
            )
        if array.is_cuda:
            location = (_capi.WF_DL_CUDA, array.get_device())
        elif array.is_cpu:
            location = HOST
        else:
            raise Error(
                f"a tensor is on {array.device}; move it to a GPU or the CPU", ErrorCode.DEVICE
            )
        code = self._codes.get(array.dtype) or as_dtype(array.dtype)._code
        # A negative view shares its base's memory, and only a flag says that the signs differ.
        data = array.resolve_neg() if array.is_neg() else array
        try:
            address, shape, strides = data.data_ptr(), tuple(data.shape), data.stride()
        except RuntimeError as failure:
            raise Error(
                f"a tensor is not dense and strided: {failure}; pass a dense one, and call "
                "outside torch.vmap and torch.func.grad"
            ) from failure
        return Tensor(address, location, code, shape, strides, data is array, data)

    def prepare(self, array: Any) -> None:
        if array.requires_grad and self._torch.is_grad_enabled():
            raise Error(
                f"a tensor of shape {list(array.shape)} requires grad, and warpfuse does not track "
                "gradients; pass x.detach(), or call under torch.no_grad(), or to get gradients "
                'use torch.compile(backend="warpfuse")'
            )
        if self._torch.autograd.forward_ad.unpack_dual(array).tangent is not None:
            raise Error(
                f"a tensor of shape {list(array.shape)} has a tangent, and warpfuse does not track "
                "gradients; pass x.detach()"
            )

    def written(self, array: Any) -> None:
        self._torch.autograd.graph.increment_version(array)

    def empty(self, shape: Shape, dtype: DType, device: Device) -> Any:
        return self.allocators(shape, dtype, device)[-1]()

    def allocators(self, shape: Shape, dtype: DType, device: Device) -> tuple[Any, ...]:
        """The first is the one that torch.compile's code calls. It takes 0.36 us where
        empty_strided takes 0.98, and uses the current GPU. DLPack's allocator is no choice: its
        tensors do not own their storage, and so cannot be resized.
        """
        torch, strides = self._torch, dense_strides(shape)
        kind, element = "cuda" if on_gpu(device._location) else "cpu", getattr(torch, dtype.name)
        place = device.name if kind == "cuda" else kind
        exact = functools.partial(torch.empty_strided, shape, strides, dtype=element, device=place)
        size = math.prod(shape) * element.itemsize
        if kind == "cpu" and holds_a_huge_page(size):

            def on_huge_pages() -> Any:
                tensor = exact()
                ask_for_huge_pages(tensor.data_ptr(), size)
                return tensor

            return (on_huge_pages,)
        try:
            quick = getattr(torch._C._dynamo.guards, f"_empty_strided_{kind}")
        except AttributeError:
            return (exact,)
        return functools.partial(quick, shape, strides, element), exact

    def stream(self, device: Device) -> int:
        return int(self._torch.cuda.current_stream(device._location[1]).cuda_stream)

    def to_numpy(self, array: Any) -> npt.NDArray[Any]:
        dense = array.detach().cpu().resolve_neg().reshape(-1)
        dense = dense.clone(memory_format=self._torch.contiguous_format)
        raw = np.asarray(dense.as_strided(dense.shape, (1,)).view(self._torch.uint8).numpy())
        return raw.view(as_dtype(array.dtype).numpy).reshape(array.shape)


@functools.cache
def _instance(kind: type[Framework]) -> Framework:
    return kind()


def framework_at(device: Device) -> Framework:
    """The one that makes the results of a call that has no arrays."""
    return _instance(Own if on_gpu(device._location) else NumPy)


@functools.lru_cache(maxsize=256)
def _framework_for(array_type: type) -> Framework | None:
    """None if this is no type of array."""
    if issubclass(array_type, Array):
        return _instance(Own)
    for kind, module, name in (
        (NumPy, "numpy", "ndarray"),
        (Torch, "torch", "Tensor"),
        (CuPy, "cupy", "ndarray"),
        (Jax, "jax", "Array"),
        (Jax, "jax.core", "Tracer"),
    ):
        if issubclass(array_type, getattr(sys.modules.get(module), name, ())):
            return _instance(kind)
    is_producer = hasattr(array_type, "__dlpack__") and not issubclass(array_type, np.generic)
    return _instance(Framework) if is_producer else None


def framework_of(value: object) -> Framework | None:
    array_type: type = type(value)
    return _framework_for(array_type)
