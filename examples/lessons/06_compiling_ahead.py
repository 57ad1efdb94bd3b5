"""Lesson 6: prepare a program for a range of sizes and save it, so that no call compiles."""

import tempfile
from pathlib import Path

import numpy as np
import warpfuse as wf

device = wf.devices()[0]

# wf.Graph is the builder under wf.jit. A size of None is one that each call chooses.
graph = wf.Graph()
logits = graph.input((None, 256), wf.float32, name="logits")
graph.output(wf.softmax(logits / graph.scalar(name="temperature")))

# At build time. A target such as "sm_90a" would do as well as the device, and needs no GPU.
program = graph.compile(options={"compile": "never"})
program.prepare(("batch", 256), 1.0, sizes={"batch": range(1, 65)}, target=device)

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "softmax.wfp")
    program.save(path)
    print(f"on {device.name}, 64 batch sizes make a file of {path.stat().st_size:,} bytes")

    # In the server, which may be in C, Rust or Java. For a GPU it needs the driver, and no NVRTC.
    loaded = wf.Program.load(path, device=device)

compiles = wf.stats().compiles
for batch in (1, 7, 64):
    x = np.random.default_rng(batch).standard_normal((batch, 256), np.float32)
    y = loaded(wf.to_device(x, device), 2.0).numpy()
    np.testing.assert_allclose(y, wf.reference(wf.softmax)(x / 2), rtol=1e-5)
print(f"three batches caused {wf.stats().compiles - compiles} compiles")
assert wf.stats().compiles == compiles

# Under compile=never, a size that was left out is an error, and not a pause to compile.
try:
    loaded(wf.to_device(np.ones((65, 256), np.float32), device), 2.0)
except wf.Error as error:
    print(f"refused: {error}")
    assert error.code == wf.ErrorCode.UNPREPARED
else:
    raise AssertionError("a batch of 65 was not prepared")
