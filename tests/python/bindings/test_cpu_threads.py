"""The count of threads on "cpu"."""

import numpy as np
import pytest
import warpfuse as wf


@pytest.fixture(autouse=True)
def default_afterwards():
    yield
    wf.set_cpu_threads(0)


def test_the_count_is_set_and_restored():
    default = wf.cpu_threads()
    wf.set_cpu_threads(np.int64(77))
    assert wf.cpu_threads() == 77
    assert wf.Device("cpu").description.endswith(", 77 threads")
    wf.set_cpu_threads(0)
    assert wf.cpu_threads() == default


@pytest.mark.parametrize("count", [-1, 1025, 2**32 + 1, 2.0, "2", None])
def test_a_bad_count_is_quoted_and_changes_nothing(count):
    wf.set_cpu_threads(3)
    with pytest.raises(wf.Error, match="0 for the default") as caught:
        wf.set_cpu_threads(count)
    assert repr(count) in str(caught.value)
    assert wf.cpu_threads() == 3
