"""Two processes under torchrun, with DistributedDataParallel over gloo on loopback; and
collectives inside a graph."""

import os
import re
import socket
import subprocess
import sys

import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as collectives
from torch.testing._internal.distributed import fake_pg
from torch.utils._python_dispatch import TorchDispatchMode

import ddp_worker
from compiling import compile_for, each_device


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@each_device
def test_two_processes_share_a_cache_and_agree_with_one(device, tmp_path):
    cache = tmp_path / "cache"
    settings = {"WARPFUSE_CACHE_DIR": str(cache), "WARPFUSE_CACHE_SIZE": "64M"}
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    subprocess.run(
        [*torchrun, *address, ddp_worker.__file__, device, tmp_path],
        env={**os.environ, **settings, "GLOO_SOCKET_IFNAME": "lo"},
        check=True,
        timeout=600,
    )

    outcomes = [torch.load(tmp_path / f"{rank}.pt") for rank in range(2)]
    (first, second), reports, entries_written = zip(*outcomes, strict=True)
    # Each of the two pieces has a forward and a backward graph.
    assert all(re.match(r"graphs: 4, warpfuse programs: [1-9]", each) for each in reports), reports
    assert entries_written == (1, 0)
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first, ddp_worker.train(device))


def test_an_input_is_not_updated_while_a_collective_may_read_it():
    def gather(x):
        gathered = collectives.all_gather_tensor(x, 0, dist.group.WORLD)
        x.add_(1)
        return gathered

    class Waits(TorchDispatchMode):
        @classmethod
        def ignore_compile_internals(cls):
            return True

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if "wait_tensor" in str(function):
                at_waits.append(x.tolist())
            return function(*args, **(kwargs or {}))

    compiled, x, at_waits = compile_for("cpu", gather), torch.zeros(2), []
    dist.init_process_group("fake", store=fake_pg.FakeStore(), rank=0, world_size=2)
    try:
        compiled(x)
        with Waits():
            compiled(x)
    finally:
        dist.destroy_process_group()
    assert (at_waits, x.tolist()) == ([[1, 1]], [2, 2])
