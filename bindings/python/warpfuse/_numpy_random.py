"""What the random ops compute, in NumPy, for `reference`. docs/random.md is the definition."""

import math
from collections.abc import Callable

import ml_dtypes
import numpy as np

from ._dtypes import DType
from ._numpy_ops import Data, cast, compute_dtype, is_float

_ROUNDS = 10
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85


def _halves(bits: Data) -> tuple[Data, Data]:
    """The low one, and the high one."""
    return bits & np.uint64(2**32 - 1), bits >> np.uint64(32)


def _words(seed: Data, offset: Data, positions: Data) -> Data:
    """Philox4x32-10, with each word in a uint64."""
    block, lane = np.divmod(positions, np.uint64(4))
    c0, c1, c2, c3 = *_halves(block), *_halves(offset.astype(np.int64).astype(np.uint64))
    key = _halves(seed.astype(np.int64).astype(np.uint64))
    for done in map(np.uint64, range(_ROUNDS)):
        k0, k1 = (_halves(key[i] + done * np.uint64(_KEY_STEPS[i]))[0] for i in (0, 1))
        front_low, front_high = _halves(c0 * np.uint64(_MULTIPLIERS[0]))
        back_low, back_high = _halves(c2 * np.uint64(_MULTIPLIERS[1]))
        c0, c1, c2, c3 = back_high ^ c1 ^ k0, back_low, front_high ^ c3 ^ k1, front_low
    return np.choose(lane.astype(np.intp), [c0, c1, c2, c3])


def _draws(seed: Data, offset: Data, count: int, width: int) -> Data:
    """The stream's first unsigned integers of 32 or 64 bits."""
    words = _words(seed, offset, np.arange(count * width // 32, dtype=np.uint64))
    return words.astype(np.uint32) if width == 32 else words[::2] | words[1::2] << np.uint64(32)


def _count(sizes: list[Data]) -> int:
    if any(size < 0 for size in sizes):
        raise ValueError(f"shape {[*map(int, sizes)]} has a negative size")
    return math.prod(map(int, sizes))


def _uniform(sizes: list[Data], dtype: DType, seed: Data, offset: Data) -> Data:
    width = 8 * compute_dtype(dtype.numpy).itemsize
    bits = int(ml_dtypes.finfo(dtype.numpy).nmant) + 1  # type: ignore[no-untyped-call]
    top = _draws(seed, offset, _count(sizes), width) >> width - bits
    return cast(top.astype(np.float64) * 2.0**-bits, dtype.numpy).reshape(sizes)


def _normal(sizes: list[Data], dtype: DType, seed: Data, offset: Data) -> Data:
    real = compute_dtype(dtype.numpy)
    width, count = 8 * real.itemsize, _count(sizes)
    draws = _draws(seed, offset, count + count % 2, width)
    first, second = draws[::2], draws[1::2]

    def rounded(function: Callable[[Data], Data], x: Data) -> Data:
        return function(x.astype(np.float64)).astype(real)

    radius = np.sqrt(-2 * rounded(np.log, (first | 1).astype(real) * real.type(2.0**-width)))
    turns = np.stack([second, second - draws.dtype.type(2 ** (width - 2))], axis=1)
    angle = turns.view(f"i{real.itemsize}").astype(real) * real.type(2 * math.pi * 2.0**-width)
    pairs = radius[:, None] * rounded(np.cos, angle)
    return cast(pairs.reshape(-1)[:count], dtype.numpy).reshape(sizes)


def _dropout(x: Data, probability: Data, seed: Data, offset: Data) -> Data:
    dtype = x.dtype if is_float(x.dtype) else np.dtype(np.float32)
    real = compute_dtype(dtype)
    p = np.clip(cast(probability, np.dtype(np.float64)), 0, 1)
    dropped = _draws(seed, offset, x.size, 32).reshape(x.shape) < np.floor(p * 2.0**32)
    return cast(np.where(dropped, real.type(0), cast(x, real) * real.type(1 / (1 - p))), dtype)


# These take their arguments as they are.
RANDOM: dict[str, Callable[..., Data]] = {
    "uniform": _uniform,
    "normal": _normal,
    "dropout": _dropout,
}
