"""Lesson 4: assigning to an argument updates it in place, and touches only the places named."""

import numpy as np
import warpfuse as wf


# As a decoder does with its cache of keys. The position is symbolic, so every step has one kernel.
@wf.jit
def append(cache: wf.Value, keys: wf.Value, position: wf.Value) -> None:
    cache[position : position + keys.shape[0]] = wf.rms_norm(keys)


device = wf.devices()[0]
random = np.random.default_rng(0)
expected = np.zeros((4096, 128), np.float32)
cache = wf.to_device(expected, device)

for position in (0, 2, 4):
    keys = random.standard_normal((2, 128), np.float32)
    append(cache, wf.to_device(keys, device), position)
    expected[position : position + 2] = wf.reference(wf.rms_norm)(keys)
np.testing.assert_allclose(cache.numpy(), expected, rtol=1e-5)

step = wf.to_device(keys, device)
(kernel,) = append.explain(cache, step, 6).kernels
print(f"on {device.name}, a step moves {kernel.bytes:,} bytes; the cache has {expected.nbytes:,}")
assert kernel.bytes == 2 * keys.nbytes

# A slice that does not fit is an error, and nothing is written.
try:
    append(cache, step, 4095)
except wf.OutOfRangeError as error:
    print(f"refused: {error}")
else:
    raise AssertionError("the slice ends past the cache")
assert not cache.numpy()[-1].any()


# A value that was made before an assignment keeps the old contents, even if it is a view. So this
# swaps the two rows, where NumPy would leave two copies of one.
@wf.jit
def swap(x: wf.Value) -> None:
    x[0], x[1] = x[1], x[0]


pair = wf.to_device(np.array([[1, 2], [3, 4]]), device)
swap(pair)
print("swapped:", pair.numpy().tolist())
assert pair.numpy().tolist() == [[3, 4], [1, 2]]
