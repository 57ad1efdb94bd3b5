"""The grid of circular buffering: its programs, its points, and those that hardware forbids."""

import itertools
import math
import random
from collections import namedtuple

import numpy as np
import warpfuse as wf

from numerics import F16, F32, F64, whole

EPS = 1e-5


def pointwise(xp, x, y):
    return [x * y + x]


def row_sum(xp, x, y):
    return [xp.sum(xp.astype(x * y, F32), axis=1)]


def column_sum(xp, x, y):
    return [xp.sum(xp.astype(x * y, F32), axis=0)]


def rms_norm(xp, x, residual, weight):
    h = xp.astype(x + residual, F64 if xp is np else F32)
    return [h / xp.sqrt(xp.mean(h * h, axis=1, keepdims=True) + EPS) * weight]


def rms_norm_backward(xp, dy, x, weight, rstd):
    g, xhat = xp.astype(dy, F64 if xp is np else F32), x * rstd
    wg = g * weight
    return [
        (wg - xhat * xp.mean(wg * xhat, axis=1, keepdims=True)) * rstd,
        xp.sum(g * xhat, axis=0),
    ]


FAMILIES = {
    pointwise: "pointwise",
    row_sum: "row",
    column_sum: "column",
    rms_norm: "row",
    rms_norm_backward: "row_column",
}
BLOCK_SHAPES = [(128, 1, 1), (128, 2, 1), (32, 16, 1), (32, 4, 2)]
MANY = 12
COVER_SIZE = 320

# Every combination of these is a point of the grid.
GRID = {
    "program": list(FAMILIES),
    "load": ["plain", "cp_async", "bulk", "tma"],
    "form": ["epilogue", "predicated", "warp_specialized"],
    "ring": [(stages, prefetch) for stages in (2, 3, 5) for prefetch in range(-stages, stages)],
    "trips": ["1", "S-1", "S", "S+1", "many"],
}
# These vary from point to point.
EXTRAS = {
    "block": list(itertools.product(BLOCK_SHAPES, "xyz")),
    "cache_in_registers": [False, True],
    "slot_release": ["block_sync", "mbarrier"],
    "issuers": [0, 3, (1, 2)],
    "compute_groups": [1, 2],
    "shares_registers": [False, True],
    "dtype": [F32, F16],
}
FACTORS = GRID | EXTRAS
# By compute threads.
REGISTERS = {128: (40, 232), 256: (40, 232), 512: (32, 112)}


class Point(namedtuple("Point", FACTORS)):
    @property
    def specialized(self):
        return self.form == "warp_specialized"

    @property
    def threads(self):
        """A pipeline has no use for the block's shape, and a small block is quick to simulate."""
        return self.block[0] if self.specialized else (32, 4, 1)

    @property
    def steps(self):
        stages = self.ring[0]
        return {"1": 1, "S-1": stages - 1, "S": stages, "S+1": stages + 1, "many": MANY}[self.trips]

    def pins(self):
        pins = {
            "family": FAMILIES[self.program],
            "threads": self.threads if self.threads[1] > 1 else self.threads[0],
            "vector": 16 // self.dtype.itemsize,
            "unroll": 1,
            "load": self.load,
            "stages": self.ring[0],
            "prefetch": self.ring[1],
            "cache_in_registers": self.cache_in_registers,
            "blocks": 1 if self.program in (column_sum, rms_norm_backward) else 2,
        }
        if self.program is rms_norm_backward:
            pins |= {"group": 1, "split": min(2, self.steps)}
        if self.load in ("bulk", "tma"):
            pins["issuers"] = self.issuers
            if not self.specialized:
                pins["slot_release"] = self.slot_release
        if not self.specialized:
            return pins | {"buffering": "pipelined", "tail": self.form}
        if self.shares_registers:
            pins["registers"] = REGISTERS[math.prod(self.threads)]
        return pins | {
            "buffering": "warp_specialized",
            "specialize_on": self.block[1],
            "compute_groups": self.compute_groups,
        }

    def shape(self):
        """One that makes the loop take `steps` steps, and leaves the last tile ragged both ways.
        Either two blocks share the tiles, or one block runs the loop twice."""
        vector, threads = 16 // self.dtype.itemsize, math.prod(self.threads)
        tiles = 2 * self.steps - 1
        if self.program is pointwise:
            return (tiles * threads * vector - 3 * vector,)
        if self.program is column_sum:
            x = self.threads[0]
            return max(self.steps * threads // x - 1, 2), (x + 3) * vector
        # A row takes 64 threads.
        if self.program is rms_norm_backward and self.steps > 1:
            tiles += 1
        return max(tiles * threads // 64 - 1, 2), 61 * vector

    def arguments(self):
        shape = self.shape()
        arguments = [whole(*shape, dtype=self.dtype, seed=seed) for seed in (0, 1)]
        if self.program in (rms_norm, rms_norm_backward):
            arguments.append(whole(shape[1]))
        if self.program is rms_norm_backward:
            arguments.append((np.abs(whole(shape[0], 1)) + 1) / 8)
        return arguments

    def refusal(self):
        """Words of the hardware's rule that forbids the point, if one does."""
        if not self.specialized:
            return None
        shape, axis = self.block
        if self.block in [((128, 2, 1), "z"), ((32, 16, 1), "z")]:
            return "other two extents must divide 128"
        shares_warps = axis == "x" and shape[0] == 32
        splits_warp_groups = self.block in [((128, 2, 1), "x"), ((32, 4, 2), "y")]
        if self.shares_registers and (shares_warps or splits_warp_groups):
            return "whole groups of 128 consecutive threads"
        if shares_warps and self.program is not pointwise:
            return "shuffles and barriers take whole warps"
        return None

    def __str__(self):
        shape = "x".join(map(str, self.shape()))
        pins = " ".join(f"{key}={value}" for key, value in self.pins().items())
        return f"{self.program.__name__} on {self.dtype} {shape}: {pins}"


def _draw(rng, **given):
    return Point(**{name: rng.choice(values) for name, values in FACTORS.items()} | given)


def _pairs_of(point):
    """Those of the values that have a say at the point."""
    idle = (
        {"slot_release"} if point.specialized else {"block", "compute_groups", "shares_registers"}
    )
    if point.load not in ("bulk", "tma"):
        idle |= {"slot_release", "issuers"}
    values = [(name, value) for name, value in point._asdict().items() if name not in idle]
    return set(itertools.combinations(values, 2))


def pairwise_cover(seed=0):
    """Points that run, among which every two values meet that can; then random ones."""
    rng, cover, met = random.Random(seed), [], set()
    values = [(name, value) for name, each in FACTORS.items() for value in each]
    pairs = [pair for pair in itertools.combinations(values, 2) if pair[0][0] != pair[1][0]]
    for pair in sorted(pairs, key=lambda pair: -math.prod(len(FACTORS[name]) for name, _ in pair)):
        if pair in met:
            continue
        drawn = (_draw(rng, **dict(pair)) for _ in range(400))
        fitting = (point for point in drawn if not point.refusal() and pair in _pairs_of(point))
        if candidates := list(itertools.islice(fitting, 6)):
            cover.append(max(candidates, key=lambda point: len(_pairs_of(point) - met)))
            met |= _pairs_of(cover[-1])
    extra = (point for point in iter(lambda: _draw(rng), None) if not point.refusal())
    return cover + list(itertools.islice(extra, max(0, COVER_SIZE - len(cover))))


def whole_grid(seed):
    """Every point of the grid, with extras under which it runs."""
    rng = random.Random(seed)
    for values in itertools.product(*GRID.values()):
        drawn = (_draw(rng, **dict(zip(GRID, values, strict=True))) for _ in itertools.count())
        yield next(point for point in drawn if not point.refusal())


def block_points():
    """Each program in each block shape on each axis, with and without register sharing."""
    rng = random.Random(0)
    for program, block, shares in itertools.product(FAMILIES, EXTRAS["block"], [False, True]):
        yield _draw(
            rng, program=program, form="warp_specialized", block=block, shares_registers=shares
        )


def jit(runner, point, seed=0):
    def program(*arguments):
        return point.program(wf, *arguments)

    return runner.jit(program, schedule=point.pins(), options={"sim.seed": seed})
