"""When, and to whom, an index that is out of range is reported."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import warpfuse as wf
from numpy.testing import assert_array_equal

from numerics import F32

TABLE = np.arange(5, dtype=F32)
# About 0.1 s, which is far longer than a call or a poll takes.
DELAY_CYCLES = 200_000_000


def take(x, indices):
    return wf.take(x, indices)


def error_for(index, rest=""):
    return pytest.raises(wf.OutOfRangeError, match=f"take: index {index} is .* size 5.*{rest}")


def test_an_index_on_the_host_is_refused_before_any_launch(runner):
    function = runner.jit(take)
    assert function(TABLE, -1) == 4
    launches = wf.stats().launches
    with error_for(5):
        function(TABLE, 5)
    assert wf.stats().launches == launches
    assert function(TABLE, 2) == 2


def test_on_sim_each_call_raises_its_own_error():
    function = wf.jit(take, device="sim")

    def call(bad):
        for _ in range(10):
            with error_for(bad):
                function(TABLE, np.array([0, bad, 1]))
            assert_array_equal(function(TABLE, np.array([0, -1, 1])), [0, 4, 1])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(call, range(5, 21)))
    wf.Device("sim").poll()


@pytest.mark.gpu
class TestOnGpu:
    @pytest.fixture(autouse=True)
    def warm_up(self):
        self.device, self.function = wf.Device("cuda"), wf.jit(take)
        self.x = torch.tensor(TABLE, device="cuda")
        self.good = torch.tensor([0, -1, 1], device="cuda")
        self.bad = torch.tensor([0, 7, 1], device="cuda")
        self.stream, self.other = torch.cuda.Stream(), torch.cuda.Stream()
        self.function(self.x, self.good)
        torch.cuda.synchronize()

    def call(self, indices, stream, **keywords):
        with torch.cuda.stream(stream):
            return self.function(self.x, indices, **keywords)

    def test_only_the_stream_that_caused_it_reports_it_and_only_once(self):
        self.call(self.bad, self.stream)
        torch.cuda.synchronize()
        result = self.call(self.good, self.other)
        self.device.synchronize(self.other.cuda_stream)
        self.device.synchronize()
        assert_array_equal(result.cpu(), [0, 4, 1])
        with error_for(7):
            self.device.poll(self.stream.cuda_stream)
        self.device.poll(self.stream.cuda_stream)

    def test_a_poll_does_not_wait_and_synchronize_does(self):
        out = self.call(self.good, self.stream)
        with torch.cuda.stream(self.stream):
            torch.cuda._sleep(DELAY_CYCLES)
        self.call(self.bad, self.stream, out=out)
        self.device.poll(self.stream.cuda_stream)
        with error_for(7):
            self.device.synchronize(self.stream.cuda_stream)

    def test_the_next_call_reports_it_and_runs_nothing(self):
        self.call(self.bad, self.stream)
        self.stream.synchronize()
        launches = wf.stats().launches
        with error_for(7, "earlier call"):
            self.call(self.good, self.stream)
        assert wf.stats().launches == launches
        self.call(self.good, self.stream)
        self.device.synchronize(self.stream.cuda_stream)

    def test_a_download_from_the_default_stream_reports_it(self):
        result = self.function(wf.to_device(TABLE, "cuda"), wf.to_device(np.array([9]), "cuda"))
        with error_for(9):
            result.numpy()

    def test_a_replay_reports_to_the_stream_of_its_capture(self):
        graph, indices = torch.cuda.CUDAGraph(), self.good.clone()
        with torch.cuda.graph(graph, stream=self.stream):
            result = wf.jit(take)(self.x, indices)
        for _ in range(2):
            indices.copy_(self.bad)
            graph.replay()
            self.device.synchronize()
            with error_for(7):
                self.device.poll(self.stream.cuda_stream)
            indices.copy_(self.good)
            graph.replay()
            assert_array_equal(result.cpu(), [0, 4, 1])
            self.device.poll(self.stream.cuda_stream)
