"""Processes that run out of memory, and then go on. None of them fills any."""

import ctypes
import os
import resource

import numpy as np
import warpfuse as wf

from chores import check, fails, numbers

VAST_SIDE = 8192  # its cube takes 2 TiB


def cube(x):
    return x[:, None, None] * x[:, None] * x


def ask_for_too_much(device):
    if device != "cuda":  # a system may promise more memory than it has
        resource.setrlimit(resource.RLIMIT_AS, (2**36, 2**36))
    small, vast = wf.to_device(numbers(5), device), wf.to_device(numbers(VAST_SIDE), device)

    with fails("out_of_memory", f"{2**41} bytes"):
        wf.Array((VAST_SIDE,) * 3, wf.float32, device)
    check(wf.to_device(numbers(5), device), numbers(5))

    cubed = wf.jit(cube)
    with fails("out_of_memory", f"{2**41} bytes"):
        cubed(vast)
    if device != "cuda":
        with fails("out_of_memory", "cannot allocate an output"):
            cubed(numbers(VAST_SIDE))
    check(cubed(small), cube(numbers(5)))

    def scanned(x, ops):
        return ops.sum(ops.cumsum(cube(x), axis=0), axis=(0, 1))

    scanning = wf.jit(lambda x: scanned(x, wf))
    assert scanning.explain(vast).scratch_bytes >= 2**41
    with fails("out_of_memory", "bytes"):
        scanning(vast)
    check(scanning(small), scanned(numbers(5), np))


def run_short_in_each_call_of_the_driver(scarce_driver):
    driver = ctypes.CDLL(scarce_driver)
    driver.relay_to.restype = ctypes.c_bool
    assert driver.relay_to(os.fsencode(os.environ.get("WARPFUSE_CUDA_DRIVER") or "libcuda.so.1"))
    os.environ["WARPFUSE_CUDA_DRIVER"] = scarce_driver

    @wf.jit
    def step(table, indices, calls):
        calls[...] = calls + 1
        return wf.cumsum(wf.cumsum(wf.take(table, indices, axis=0), axis=0), axis=1)

    table, indices = numbers(8, 16), np.array([7, 0, 3])
    arguments = [wf.to_device(x, "cuda") for x in (table, indices, np.zeros(4, np.float32))]
    assert step.explain(*arguments).scratch_bytes > 0
    launches = wf.stats().launches
    for name in [
        "cuMemAlloc",  # the output
        "cuModuleLoadData",
        "cuModuleGetFunction",
        "cuMemHostAlloc",  # where bad indices are reported
        "cuMemPoolCreate",
        "cuMemAllocFromPoolAsync",
    ]:
        driver.run_short_in(name.encode())
        with fails("out_of_memory", name):
            step(*arguments)
    assert wf.stats().launches == launches

    check(step(*arguments), table[indices].cumsum(0).cumsum(1))
    check(arguments[2], np.ones(4))
    assert wf.stats().launches > launches
