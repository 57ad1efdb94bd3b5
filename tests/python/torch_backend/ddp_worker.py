"""Trains a small model on this process's share of each batch. Under torchrun it uses DDP.

Usage: ddp_worker.py DEVICE FOLDER
"""

import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from warpfuse.torch import Report

STEPS, BATCH = 5, 8
WIDTH = 512  # a square weight fills one of DDP's smallest buckets, of 1 MiB


class Model(nn.Module):
    """Under DDP, Dynamo would pass over a plain nn.Sequential and compile nothing."""

    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Linear(16, WIDTH), nn.LayerNorm(WIDTH))
        self.second = nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        return self.second(F.gelu(self.first(x))).tanh()


def train(device, rank=0, ranks=1, wrap=lambda model: model):
    """The parameters afterwards."""
    torch.manual_seed(0)
    model = Model().to(device)
    wrapped, optimizer = wrap(model), torch.optim.SGD(model.parameters(), lr=0.5)
    for _ in range(STEPS):
        x, y = (torch.randn(BATCH, width).chunk(ranks)[rank].to(device) for width in (16, WIDTH))
        F.mse_loss(wrapped(x), y).backward()
        optimizer.step()
        optimizer.zero_grad()
    return model.state_dict()


def distribute(model):
    # Dynamo cuts the graph where a bucket is full.
    parallel = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)
    return torch.compile(parallel, backend="warpfuse")


def entries_written_in_turn(device, rank, ranks):
    """The ranks need a new kernel one after the other. A compile replaces its entry's file."""

    def files():
        cache = Path(os.environ["WARPFUSE_CACHE_DIR"])
        return {(path, path.stat().st_ino) for path in cache.rglob("*") if path.is_file()}

    for turn in range(ranks):
        dist.barrier()
        if turn == rank:
            before, x = files(), torch.rand(64, device=device)
            torch.testing.assert_close(torch.compile(torch.erf, backend="warpfuse")(x), x.erf())
            written = len(files() - before)
    return written


if __name__ == "__main__":
    device, folder = sys.argv[1:]
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=ranks)
    with Report() as report:
        parameters = train(device, rank, ranks, distribute)
    written = entries_written_in_turn(device, rank, ranks)
    torch.save((parameters, str(report), written), f"{folder}/{rank}.pt")
    dist.destroy_process_group()
