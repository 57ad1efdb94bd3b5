"""Processes whose compiles fail, or that die while they write to the disk cache."""

import ctypes
import fcntl
import functools
import os
import signal
from pathlib import Path

import numpy as np

from chores import Polynomial, fails, in_bare_fork

# The events of inotify.
CREATED, WRITTEN, RENAMED = 0x100, 0x2, 0x80


def mend_the_setting(device, variable, broken):
    """`broken` has each wrong value, with words of its error."""
    job, sound = Polynomial(device), os.environ.get(variable, "")
    for value, words in broken:
        os.environ[variable] = value
        with fails("unavailable", words):
            job.run()
    os.environ[variable] = sound
    job.run()


def mend_nvrtc(missing):
    other_library = np.linalg._umath_linalg.__file__
    broken = [(missing, "cannot load NVRTC"), (other_library, "is not a usable NVRTC")]
    mend_the_setting("cuda", "WARPFUSE_NVRTC", broken)


def outlive_the_compiler():
    job = Polynomial("cpu")
    with fails("unavailable", "did not finish", "signal 9"):
        job.run()
    job.run()


def be_killed_at(event, device):
    """The system sends SIGKILL from inside the call that makes the event in the cache's folder."""
    job, libc = Polynomial(device), ctypes.CDLL(None)
    events = libc.inotify_init()
    assert libc.inotify_add_watch(events, os.environb[b"WARPFUSE_CACHE_DIR"], event) >= 0
    fcntl.fcntl(events, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(events, fcntl.F_SETFL, os.O_ASYNC)
    fcntl.fcntl(events, fcntl.F_SETSIG, signal.SIGKILL)
    job.run()


def follow_killed_writers(device):
    def kill_one(event):
        in_bare_fork(functools.partial(be_killed_at, event, device), status=-signal.SIGKILL)

    def files(suffix):
        folder = Path(os.environ["WARPFUSE_CACHE_DIR"])
        return [file.stat() for file in folder.iterdir() if file.suffix == suffix]

    kill_one(CREATED)
    kill_one(WRITTEN)
    assert sorted(file.st_size > 0 for file in files(".tmp")) == [False, True]
    assert not files(".wfcache")

    kill_one(RENAMED)
    (written,) = files(".wfcache")
    Polynomial(device).run()
    (read,) = files(".wfcache")
    assert read.st_ino == written.st_ino, "the entry was compiled again"
