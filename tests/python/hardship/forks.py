"""Processes that fork at awkward times."""

import ctypes
import functools
import multiprocessing
import os
import threading
import time
from pathlib import Path

import warpfuse as wf

from chores import LookUp, Polynomial, fails, in_bare_fork


def in_process(method, work):
    child = multiprocessing.get_context(method).Process(target=work)
    child.start()
    child.join()
    assert child.exitcode == 0


def be_refused(*attempts):
    for attempt in attempts:
        with fails("unavailable", "forked", "spawn"):
            attempt()
    assert [device.name for device in wf.devices()] == ["cpu", "sim"]
    Polynomial("cpu").run()


def compute(device):
    Polynomial(device).run()


def fork_after_calls(device):
    warm, checking, cold = Polynomial(device), LookUp(device), Polynomial(device, 2)
    warm.run()
    checking.run()
    out = wf.Array(cold.x.shape, wf.float32, device)
    attempts = [
        warm.run,
        checking.run,
        functools.partial(warm.function, warm.x, out=out),
        functools.partial(cold.function, cold.x, out=out),
        warm.x.numpy,
        warm.x.device.poll,
        warm.x.device.synchronize,
        functools.partial(wf.Device, device),
    ]

    def in_child():
        if device == "cuda":
            be_refused(*attempts)
        else:
            for attempt in attempts:
                attempt()

    for fork in in_bare_fork, functools.partial(in_process, "fork"):
        fork(in_child)
        warm.run()
        checking.run()
    cold.run()
    if device == "cuda":
        in_process("spawn", functools.partial(compute, device))


def fork_after_another_library_started_cuda():
    driver = ctypes.CDLL(os.environ.get("WARPFUSE_CUDA_DRIVER") or "libcuda.so.1")
    address, status = ctypes.c_void_p(), ctypes.c_int()
    driver.cuGetProcAddress_v2(
        b"cuInit", ctypes.byref(address), 2000, ctypes.c_uint64(0), ctypes.byref(status)
    )
    assert ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint)(address.value)(0) == 0
    in_bare_fork(lambda: be_refused(lambda: wf.Device("cuda")))
    compute("cuda")


def fork_during_a_compile(held):
    """The first compiler to start makes the folder `held`, and waits for it to go."""
    job = Polynomial("cpu")
    compiler = threading.Thread(target=job.run)
    compiler.start()
    while not Path(held).exists():
        time.sleep(0.01)
    try:
        in_process("fork", job.run)
    finally:
        Path(held).rmdir()
    compiler.join()
