"""Lesson 1: a function of arrays becomes one kernel."""

import numpy as np
import warpfuse as wf


# The body runs once, on stand-ins for the arrays, and warpfuse compiles the ops that it applies.
# Their names are those of the Python array API standard.
@wf.jit
def standardize(x: wf.Value) -> wf.Value:
    centred = x - wf.mean(x, axis=-1, keepdims=True)
    return centred / wf.sqrt(wf.mean(centred * centred, axis=-1, keepdims=True))


x = np.random.default_rng(0).standard_normal((64, 1000), np.float32)

# A call runs where its arrays are, and takes PyTorch's, CuPy's and JAX's as they come. NumPy's
# need a copy to reach a GPU. The first device is a GPU if there is one, and otherwise the CPU.
device = wf.devices()[0]
y = standardize(wf.to_device(x, device)).numpy()

# NumPy goes over the data six times for this, and stores every step.
print(f"on {device.name}, six ops took {wf.stats().launches} launch")
assert wf.stats().launches == 1

expected = (x - x.mean(axis=-1, keepdims=True)) / x.std(axis=-1, keepdims=True)
print(f"largest difference from NumPy: {np.abs(y - expected).max():.1e}")
np.testing.assert_allclose(y, expected, rtol=1e-5, atol=1e-5)

# You need not write the NumPy version: wf.reference evaluates the same function op by op.
np.testing.assert_allclose(y, wf.reference(standardize)(x), rtol=1e-5, atol=1e-5)
