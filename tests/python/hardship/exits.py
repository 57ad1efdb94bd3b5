"""Processes that end in the middle of things."""

import ctypes
import itertools
import math
import threading
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import warpfuse as wf
from warpfuse import _capi

from chores import LookUp, Polynomial, in_bare_fork, numbers

LIBC = ctypes.CDLL(None)
LINGER_MICROSECONDS = 200_000
IN_FLIGHT_SECONDS = 0.3

held = []


def linger_at_exit():
    """Other threads run on for a while, after the exit handlers of whatever is loaded later."""
    LIBC["__cxa_atexit"](LIBC.usleep, ctypes.c_void_p(LINGER_MICROSECONDS), None)


def leave_handles(device, leaked):
    """Python releases them as it shuts down, unless they are leaked."""
    graph = wf.Graph()
    x = graph.input([None], wf.float32)
    graph.output(wf.sum(wf.sin(x[:, None] * x), axis=1))
    program, opened = graph.compile(), _capi.wf_device_open(device)
    points = wf.to_device(numbers(2**16 if device == "cuda" else 8), device)
    sums, plan = program(points), program.explain(points)
    assert plan.scratch_bytes < 2**26
    checking = LookUp(device)
    checking.run()
    held.extend([graph, x, program, opened, points, sums, plan, checking, sums.__dlpack__()])
    held.extend([_capi.wf_stream_create(opened), _capi.wf_timer_create(opened)])
    if leaked:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(held))

    start = time.perf_counter()
    program(points, out=sums)
    points.device.synchronize()
    for _ in range(min(math.ceil(IN_FLIGHT_SECONDS / (time.perf_counter() - start)), 200)):
        program(points, out=sums)


def leak_handles_and_then_release_them(device):
    in_bare_fork(lambda: leave_handles(device, leaked=True))
    leave_handles(device, leaked=False)


def keep_doing(work):
    """On a daemon thread. Returns once it has been done, and is being done again."""
    done = threading.Event()

    def repeat():
        for count in itertools.count():
            work(count)
            done.set()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    while not done.wait(0.01):
        assert thread.is_alive()


def leave_threads(device):
    linger_at_exit()
    warm, checking = Polynomial(device), LookUp(device)
    keep_doing(lambda _: warm.run())
    keep_doing(lambda _: checking.run())
    keep_doing(lambda count: Polynomial(device, 2 + count).run())


def leave_threads_in_warm_calls_on_numpy():
    linger_at_exit()
    double, x = wf.jit(lambda x: x + x), numbers(8, 512)
    for _ in range(3):
        keep_doing(lambda _: double(x))


def leave_a_thread_on_the_tensor_cores():
    linger_at_exit()
    square, x = wf.jit(lambda x: x @ x, device="sim"), np.ones((512, 512), ml_dtypes.bfloat16)
    square(x[:64, :64])
    threading.Thread(target=square, args=[x], daemon=True).start()
    time.sleep(0.05)


def compile_to_ptx(constant):
    function = wf.jit(lambda x: wf.softmax(x * constant))
    assert function.explain(numbers(8, 512), target="sm_90a").kernels[0].ptx


def leave_a_thread_in_nvrtcs_first_compile():
    linger_at_exit()
    thread = threading.Thread(target=compile_to_ptx, args=[2], daemon=True)
    thread.start()
    while "libnvrtc-builtins" not in Path("/proc/self/maps").read_text() and thread.is_alive():
        time.sleep(0.001)
    time.sleep(0.01)


def exit_from_another_thread_during_a_compile():
    """As a JVM does."""
    linger_at_exit()
    keep_doing(lambda count: compile_to_ptx(2 + count))
    time.sleep(0.02)
    # It keeps the GIL, so that no Python code runs beside it.
    ender = threading.Thread(target=ctypes.PyDLL(None).exit, args=[0])
    ender.start()
    ender.join()
