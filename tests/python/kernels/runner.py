"""Calls `wf.jit` functions on NumPy arrays, on the host or through PyTorch on the GPU."""

import ctypes

import numpy as np
import torch
import warpfuse as wf

from layouts import ALIGNMENT, memory_of
from numerics import DTYPES

TORCH_DTYPES = {dtype: getattr(torch, dtype.name) for dtype in DTYPES}
NUMPY_DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}

compiled_sources = set()  # by any test in this process


def to_torch(array):
    bits = torch.from_numpy(array.copy().view(f"i{array.itemsize}"))
    return bits.view(TORCH_DTYPES[array.dtype])


def from_torch(tensor):
    bits = tensor.view(TORCH_DTYPES[np.dtype(f"i{tensor.itemsize}")])
    return bits.cpu().numpy().view(NUMPY_DTYPES[tensor.dtype])


def map_arrays(function, tree):
    if isinstance(tree, dict):
        return {key: map_arrays(function, item) for key, item in tree.items()}
    if isinstance(tree, list | tuple):
        return type(tree)(map_arrays(function, item) for item in tree)
    return function(tree) if isinstance(tree, np.ndarray | torch.Tensor | wf.Array) else tree


class Restrided:
    """A tensor's DLPack export with other strides, since PyTorch has no negative ones."""

    STRIDES_OFFSET = 32  # in a DLTensor
    contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )

    def __init__(self, tensor, strides):
        self.tensor = tensor
        self.strides = (ctypes.c_int64 * len(strides))(*strides)

    def __dlpack__(self, **_):
        capsule = self.tensor.__dlpack__()
        field = self.contents(capsule, b"dltensor") + self.STRIDES_OFFSET
        ctypes.c_void_p.from_address(field).value = ctypes.addressof(self.strides)
        return capsule


class Mirror:
    """Copies of whole allocations on a device, so views keep their strides and misalignment."""

    def __init__(self, device):
        self.device = device
        self.copies = {}

    def _copy_of(self, memory):
        if memory.ctypes.data not in self.copies:
            skew = memory.ctypes.data % ALIGNMENT
            blocks = (skew + memory.size) // ALIGNMENT + 1
            copy = torch.empty(blocks * ALIGNMENT, dtype=torch.uint8, device=self.device)
            copy[skew : skew + memory.size] = to_torch(memory)
            self.copies[memory.ctypes.data] = memory, copy, skew
        return self.copies[memory.ctypes.data]

    def send(self, array):
        if array.size == 0:
            return to_torch(array).to(self.device)
        memory = memory_of(array)
        _, copy, skew = self._copy_of(memory)
        elements = copy.view(TORCH_DTYPES[array.dtype])
        start = (skew + array.ctypes.data - memory.ctypes.data) // array.itemsize
        strides = [stride // array.itemsize for stride in array.strides]
        if all(stride >= 0 for stride in strides):
            return elements.as_strided(array.shape, strides, start)
        return Restrided(elements.as_strided(array.shape, [0] * array.ndim, start), strides)

    def fetch(self):
        """Brings back whatever a kernel wrote."""
        for memory, copy, skew in self.copies.values():
            if memory.flags.writeable:
                memory[...] = from_torch(copy[skew : skew + memory.size])


def to_numpy(result):
    return from_torch(result) if isinstance(result, torch.Tensor) else result.numpy()


class Function:
    """A jitted function, with the plan of its last call."""

    def __init__(self, runner, function):
        self.runner = runner
        self.function = function
        self.explain = function.explain
        self.plan = None

    @property
    def families(self):
        return [kernel.family for kernel in self.plan.kernels]

    def __call__(self, *args, out=None):
        if not self.runner.on_gpu:
            return self._call(args, out)
        mirror = Mirror(self.runner.name)
        sent = map_arrays(mirror.send, (args, out))
        results = self._call(*sent)
        mirror.fetch()
        return map_arrays(to_numpy, results) if out is None else out

    def _call(self, args, out):
        keywords = {} if out is None else {"out": out}
        results = self.function(*args, **keywords)
        self.plan = self.explain(*args, **keywords)
        for target in self.runner.compile_for:
            for kernel in self.explain(*args, **keywords, target=target).kernels:
                if (target, kernel.source) not in compiled_sources:
                    assert kernel.registers > 0
                    compiled_sources.add((target, kernel.source))
        return results


class Runner:
    def __init__(self, name, compile_for):
        self.name = name
        self.on_gpu = name == "cuda"
        self.on_cpu = name == "cpu"
        self.is_fast = name != "sim"
        self.compile_for = compile_for

    def jit(self, program, **options):
        return Function(self, wf.jit(program, device=self.name, **options))

    def run(self, program, *args, out=None, **options):
        return self.jit(program, **options)(*args, out=out)
