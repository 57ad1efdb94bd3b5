"""Times GPU work as the median of CUDA graph replays, with the contenders taking turns."""

import functools
import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

Inputs = tuple[torch.Tensor, ...]
Work = Callable[[], object]

CACHE_MULTIPLE = 4  # the input sets total this many L2 caches, so that every read misses
REPLAY_SECONDS = 2e-3  # long enough that launching the graph, a few microseconds, is lost in it
MOST_CALLS = 64  # in one graph
ROUNDS = 21
FEWEST_ROUNDS = 3
BUDGET_SECONDS = 0.25  # a slow contender drops out of the later rounds once it has used this


class Gpu:
    """All that the benchmarks ask of CUDA itself."""

    def __init__(self) -> None:
        self.device = torch.device("cuda")
        properties = torch.cuda.get_device_properties(self.device)
        self.name: str = properties.name
        self.cache_bytes: int = properties.L2_cache_size

    def capture(self, work: Work) -> Work:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            work()
        return graph.replay

    def seconds(self, works: Sequence[Work]) -> list[float]:
        """Runs them back to back, and gives the time that each took on the device."""
        events = [torch.cuda.Event(enable_timing=True) for _ in range(len(works) + 1)]
        events[0].record()
        for work, end in zip(works, events[1:], strict=True):
            work()
            end.record()
        self.wait()
        return [events[i].elapsed_time(events[i + 1]) / 1e3 for i in range(len(works))]

    def wait(self) -> None:
        torch.cuda.synchronize()


@dataclass(frozen=True)
class Recording:
    replay: Work
    calls: int
    rounds: int
    source: Work  # holds the inputs and the kernels, which a graph does not keep alive


def size_in_bytes(tensors: Sequence[torch.Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def input_sets(gpu: Gpu, make: Callable[[], Inputs], most: int | None = None) -> list[Inputs]:
    """Enough to miss the cache, unless that takes more than `most`."""
    with gpu.device:
        first = make()
        count = math.ceil(CACHE_MULTIPLE * gpu.cache_bytes / size_in_bytes(first))
        return [first, *(make() for _ in range(min(count, most or count) - 1))]


def record(gpu: Gpu, function: Callable[..., object], sets: Sequence[Inputs]) -> Recording:
    """A graph that calls a function, which must be warm, on each set in turn."""

    def rotate(laps: int) -> None:
        for inputs in [*sets] * laps:
            function(*inputs)

    # The first lap may wait for the allocator.
    lap_seconds = min(gpu.seconds([lambda: rotate(1)] * 2))
    laps = max(1, min(math.ceil(REPLAY_SECONDS / lap_seconds), MOST_CALLS // len(sets)))
    rounds = min(ROUNDS, max(FEWEST_ROUNDS, int(BUDGET_SECONDS / (laps * lap_seconds))))
    source = functools.partial(rotate, laps)
    return Recording(gpu.capture(source), laps * len(sets), rounds, source)


def take_turns(gpu: Gpu, recordings: dict[str, Recording]) -> dict[str, float]:
    """The median seconds for one call of each, after a round that warms the graphs up."""
    turns = [name for i in range(ROUNDS) for name, r in recordings.items() if i < r.rounds]
    times = gpu.seconds([recordings[name].replay for name in [*recordings, *turns]])
    samples: dict[str, list[float]] = {name: [] for name in recordings}
    for name, seconds in zip(turns, times[len(recordings) :], strict=True):
        samples[name].append(seconds / recordings[name].calls)
    return {name: statistics.median(values) for name, values in samples.items()}
