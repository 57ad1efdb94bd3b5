"""A program as text, the calls to make of it, and the check of each call against the reference."""

from dataclasses import dataclass

import numpy as np
import warpfuse as wf

from layouts import FILLER, allocate, memory_of
from numerics import assert_same, widen
from pinned import fields_of, pins_for


@dataclass(frozen=True)
class Array:
    """The recipe for an array of small whole numbers. Strides and the offset count elements."""

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    seed: int
    bounds: tuple[int, int] | None = None  # of indices; the upper one is excluded

    def make(self):
        dtype = np.dtype(self.dtype)
        reaches = [
            max(size - 1, 0) * stride for size, stride in zip(self.shape, self.strides, strict=True)
        ]
        memory = allocate(sum(map(abs, reaches)) + 1, dtype, self.offset)
        low, high = self.bounds or {"b": (0, 2), "u": (0, 9)}.get(dtype.kind, (-4, 9))
        memory[...] = np.random.default_rng(self.seed).integers(low, high, memory.size)
        start = -sum(reach for reach in reaches if reach < 0)
        strides = [stride * dtype.itemsize for stride in self.strides]
        return np.ndarray(self.shape, dtype, memory.view(np.uint8), start * dtype.itemsize, strides)


def make(argument):
    return argument.make() if isinstance(argument, Array) else argument


@dataclass(frozen=True)
class Call:
    arguments: list[Array | float]
    out: list[Array] | None
    is_exact: bool = True  # if not, only whether it finds a bad index is compared


@dataclass(frozen=True)
class Case:
    source: str  # defines `program`, which returns a list
    schedules: list[dict]  # to try in turn
    calls: list[Call]

    def script(self, device):
        """One that repeats the check."""
        calls = "".join(f"    {call},\n" for call in self.calls)
        return (
            "from random_cases import Array, Call, Case\nfrom runner import Runner\n\n"
            f'case = Case("""\n{self.source}""", {self.schedules}, [\n{calls}])\n'
            f"case.check(Runner({device!r}, ()))\n"
        )

    def check(self, runner, **options):
        """Checks each call under the first schedule that it can honour. Returns the kernels."""
        names = {"np": np, "wf": wf}
        exec(self.source, names)
        schedules = [pins_for(runner, pins) for pins in self.schedules]
        functions = [runner.jit(names["program"], schedule=pins, **options) for pins in schedules]
        kernels = []
        for position, call in enumerate(self.calls):
            check = _check_call if call.is_exact else _check_index_errors
            for pins, function in zip(schedules, functions, strict=True):
                try:
                    check(
                        function, wf.reference(names["program"]), call, f"call {position}, {pins}"
                    )
                except wf.Error as error:
                    if error.code != wf.ErrorCode.SCHEDULE or not pins:
                        raise
                    continue
                if call.is_exact:
                    _check_pins(function.plan.kernels, pins)
                    kernels += function.plan.kernels
                break
        return kernels


def _check_pins(kernels, pins):
    for key, value in pins.get(0, pins).items():
        taken = [fields_of(kernel).get(key) for kernel in (kernels[:1] if 0 in pins else kernels)]
        assert not kernels or value in taken, f"{key}={value} was dropped"


def _check_call(function, reference, call, label):
    arguments, references = ([make(each) for each in call.arguments] for _ in range(2))
    out = call.out and [array.make() for array in call.out]
    results = function(*arguments, out=out)
    for i, (got, want) in enumerate(zip(results, reference(*references), strict=True)):
        _check_array(got, want, out and call.out[i], f"{label}, output {i}")
    for i, recipe in enumerate(call.arguments):
        if isinstance(recipe, Array):
            _check_array(arguments[i], references[i], recipe, f"{label}, argument {i}")


def _check_index_errors(function, reference, call, label):
    def finds_one(candidate):
        try:
            candidate(*map(make, call.arguments))
            if function.runner.on_gpu:
                wf.Device("cuda").synchronize()
        except wf.OutOfRangeError:
            return True
        return False

    assert finds_one(function) == finds_one(reference), f"{label}: they disagree on an index error"


def _check_array(got, want, recipe, label):
    # The sign of a sum of zeros follows NumPy's choice of a starting value.
    assert_same(got, np.where((widen(got) == 0) & (widen(want) == 0), got, want), label)
    if recipe:
        expected = recipe.make()
        expected[...] = got
        assert _surroundings(got) == _surroundings(expected), f"{label}: memory round it changed"


def _surroundings(array):
    """The bytes of its allocation, less the filler at each end, whose length varies."""
    return memory_of(array).tobytes().strip(bytes([FILLER]))
