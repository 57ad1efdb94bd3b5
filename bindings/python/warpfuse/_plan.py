"""What a call would launch, and how much the process has done so far."""

from dataclasses import dataclass
from typing import Any

from . import _capi
from ._options import parse_schedule


class Kernel:
    """One launch of a plan. `ptx`, `registers` and `spill_bytes` need NVRTC, but no GPU. `seconds`,
    `bandwidth` and `copy_share` need a plan from `profile`."""

    def __init__(self, plan: _capi.wf_plan, position: int) -> None:
        self._plan = plan
        self._position = position

    def _text(self, key: str) -> str:
        return _capi.wf_plan_kernel_text(self._plan, self._position, key)

    def _number(self, key: str) -> int:
        return _capi.wf_plan_kernel_number(self._plan, self._position, key)

    def _measurement(self, key: str) -> float:
        return _capi.wf_plan_kernel_measurement(self._plan, self._position, key)

    @property
    def name(self) -> str:
        """Nsight shows it after `wf_`."""
        return self._text("name")

    @property
    def family(self) -> str:
        return self._text("family")

    @property
    def schedule(self) -> dict[str, Any]:
        """Every choice that was made, in the form that `schedule=` takes."""
        return parse_schedule(self._text("schedule"))

    @property
    def reason(self) -> str:
        """Why it is not part of another kernel."""
        return self._text("reason")

    @property
    def region(self) -> str:
        """What it computes."""
        return self._text("region")

    @property
    def ir(self) -> dict[str, str]:
        """The kernel IR after each lowering pass, in order."""
        return {name: self._text(f"ir.{name}") for name in self._text("passes").split()}

    @property
    def source(self) -> str:
        """CUDA C++, or plain C++ for the CPU."""
        return self._text("source")

    @property
    def ptx(self) -> str:
        return self._text("ptx")

    @property
    def registers(self) -> int:
        """For each thread."""
        return self._number("registers")

    @property
    def spill_bytes(self) -> int:
        """For each thread."""
        return self._number("spill_bytes")

    @property
    def blocks(self) -> int:
        return self._number("blocks")

    @property
    def threads(self) -> int:
        """In each block."""
        return self._number("threads")

    @property
    def shared_bytes(self) -> int:
        """For each block."""
        return self._number("shared_bytes")

    @property
    def bytes(self) -> int:
        """Read and written in device memory."""
        return self._number("bytes")

    @property
    def seconds(self) -> float:
        """Alone, and from an empty cache."""
        return self._measurement("seconds")

    @property
    def bandwidth(self) -> float:
        """Its bytes over its seconds."""
        return self._measurement("bandwidth")

    @property
    def copy_share(self) -> float:
        """Its bandwidth over that of a copy, so 1 is the limit of the memory."""
        return self._measurement("copy_share")

    def __repr__(self) -> str:
        return f"<warpfuse.Kernel {self.name}: {self._text('schedule')}>"


class Plan:
    """The kernels that one call would launch, in order. Print it for a report. A notebook shows
    it as a page."""

    def __init__(self, handle: _capi.wf_plan) -> None:
        self._handle = handle
        self.kernels = [Kernel(handle, i) for i in range(_capi.wf_plan_kernel_count(handle))]

    @property
    def scratch_bytes(self) -> int:
        """The device memory that the call needs for values between its kernels."""
        return _capi.wf_plan_scratch_size(self._handle)

    @property
    def seconds(self) -> float:
        """Of the whole call on the device, for a plan from `profile`."""
        return _capi.wf_plan_measurement(self._handle, "seconds")

    @property
    def copy_bandwidth(self) -> float:
        """The bytes that a large copy reads and writes in a second, for a plan from `profile`."""
        return _capi.wf_plan_measurement(self._handle, "copy_bandwidth")

    def to_html(self) -> str:
        """The graph with its kernels outlined, and each kernel's schedule, bytes, registers, shared
        memory and source. It has no script and loads nothing."""
        return _capi.wf_text_data(_capi.wf_plan_to_html(self._handle))

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        return _capi.wf_plan_report(self._handle)


@dataclass(frozen=True)
class Stats:
    plans: int
    compiles: int
    launches: int


def stats() -> Stats:
    """Plans made, kernels built and kernels launched by this process, on all devices."""
    counts = _capi.wf_stats()
    _capi.wf_stats_get(counts)
    return Stats(counts.plans, counts.compiles, counts.launches)
