"""Reductions across blocks give the same bits whatever order the blocks run in."""

import pytest
import torch
import warpfuse as wf

import programs
from agreement import as_tuple, check
from pinned import assert_pinned
from runner import from_torch
from workloads import WORKLOADS

RUNS = 100
# A workload, and the pins that spread a small one over blocks as the full one is spread.
SPREAD = {
    "column_sum 32768x4096": {"split": 5},
    "column_sum 1048576x128": {"split": 19},
    "squared_norm 134217728": {"split": 5},
    "batch_norm_channels_last 50176x1024": {"split": 5},
    "rms_norm_backward 8192x16384": {"split": 3, "cluster": 2},
    "layer_norm_backward 131072x768": {"split": 5},
    "softmax 1024x131072": {"cluster": 4},
}
each_workload = pytest.mark.parametrize(
    "workload",
    [next(w for w in WORKLOADS if w.name == name) for name in SPREAD],
    ids=lambda w: w.name.replace(" ", "-"),
)


def jit(workload, **options):
    return wf.jit(getattr(programs, workload.program.__name__), **options)


@each_workload
def test_the_simulators_seed_changes_no_bit(workload):
    torch.manual_seed(0)
    inputs = workload.make(*((37, 136) if len(workload.shape) == 2 else (5000,)))
    arrays = [from_torch(x.float()) for x in inputs]  # bfloat16 would round differences away
    schedule, outcomes = SPREAD[workload.name] | {"threads": 64}, set()
    for seed in range(5):
        function = jit(workload, device="sim", schedule=schedule, options={"sim.seed": seed})
        outcomes.add(tuple(result.tobytes() for result in as_tuple(function(*arrays))))
    assert len(outcomes) == 1
    assert_pinned(function.explain(*arrays).kernels[0], schedule)


def inputs_on_gpu(workload, seed):
    torch.manual_seed(seed)
    with torch.device("cuda"):
        return workload.make(*workload.shape)


def differs(results, expected):
    """As a tensor, so that nothing waits."""
    pairs = zip(as_tuple(results), as_tuple(expected), strict=True)
    bits = [[x.reshape(-1).view(torch.int16) for x in pair] for pair in pairs]
    return torch.stack([(got != want).any() for got, want in bits]).any()


@pytest.mark.gpu
@each_workload
def test_a_hundred_runs_give_the_same_bits(workload):
    function, inputs = jit(workload), inputs_on_gpu(workload, seed=0)
    first = function(*inputs)
    check(first, workload.program(*inputs))
    assert not any(differs(function(*inputs), first) for _ in range(RUNS))


@pytest.mark.gpu
@each_workload
def test_two_streams_at_once_give_the_bits_that_each_gives_alone(workload):
    function, streams = jit(workload), [torch.cuda.Stream(), torch.cuda.Stream()]
    inputs = [inputs_on_gpu(workload, seed) for seed in range(2)]
    alone = [function(*each) for each in inputs]
    assert differs(*alone)
    torch.cuda.synchronize()
    verdicts = []
    for stream, arguments, expected in [*zip(streams, inputs, alone, strict=True)] * RUNS:
        with torch.cuda.stream(stream):
            verdicts.append(differs(function(*arguments), expected))
    torch.cuda.synchronize()
    assert not torch.stack(verdicts).any()


@pytest.mark.gpu
@each_workload
def test_a_replayed_cuda_graph_gives_the_bits_of_a_call(workload):
    function, inputs = jit(workload), inputs_on_gpu(workload, seed=0)
    function(*inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = function(*inputs)
    for seed in (1, 2):
        for captured, new in zip(inputs, inputs_on_gpu(workload, seed), strict=True):
            captured.copy_(new)
        graph.replay()
        assert not differs(results, function(*inputs))
