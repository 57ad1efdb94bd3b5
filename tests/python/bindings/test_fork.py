"""A child that is forked while another thread is inside a call."""

import os
import signal
import threading

import numpy as np
import pytest
import warpfuse as wf

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def succeeds_in_a_child(work):
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            os._exit(0 if work() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


def test_a_function_that_was_being_traced_is_traced_again():
    inside, forked = threading.Event(), threading.Event()

    @wf.jit
    def increment(x):
        if x.ndim == 1:
            inside.set()
            forked.wait()
        return x + 1

    tracer = threading.Thread(target=increment, args=(np.ones(4, np.float32),))
    tracer.start()
    inside.wait()
    try:
        assert succeeds_in_a_child(lambda: (increment(np.ones((2, 2), np.int32)) == 2).all())
    finally:
        forked.set()
        tracer.join()


def test_a_shape_that_was_being_planned_runs():
    row_sums, x = wf.jit(lambda x: wf.sum(x, axis=1)), np.ones((400, 512), np.float32)
    latest, done = [x[:20]], threading.Event()
    row_sums(latest[0])

    def meet_new_shapes():
        for rows in range(20, 400):
            for width in range(400, 512):
                if done.is_set():
                    return
                latest[0] = x[:rows, :width]
                row_sums(latest[0])

    def repeat_the_latest():
        return (row_sums(latest[0]) == latest[0].shape[1]).all()

    row_sums(x[:20, :400])
    compiles = wf.stats().compiles
    planner = threading.Thread(target=meet_new_shapes)
    planner.start()
    try:
        assert all(succeeds_in_a_child(repeat_the_latest) for _ in range(60))
    finally:
        done.set()
        planner.join()
    assert wf.stats().compiles == compiles
