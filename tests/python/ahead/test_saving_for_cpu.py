"""Programs that are prepared for "cpu", whose files hold no machine code."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import warpfuse as wf

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def saved(folder, *targets):
    graph = wf.Graph()
    graph.output(graph.input((None, 4), wf.float32) * 3)
    program = graph.compile(options={"compile": "never"})
    for target in targets:
        program.prepare(("rows", 4), sizes={"rows": range(2, 4)}, target=target)
    program.save(folder / "triple.wfp")
    return folder / "triple.wfp"


def refusal(call, *inputs, **keywords):
    with pytest.raises(wf.Error) as caught:
        call(*inputs, **keywords)
    return caught.value.code, str(caught.value)


def in_fresh_process(function, *arguments):
    """This one has the kernels in memory, and would need no compiler."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(function, *arguments).result()


def run_once_the_compiler_is_gone(path, device):
    program = wf.Program.load(path, device=device)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WARPFUSE_CXX", "/no/such/compiler")
        for x in (X, X[:2], np.asfortranarray(X), X[::-1]):
            np.testing.assert_array_equal(program(x), x * 3)
    assert refusal(program, X[:1])[0] == wf.ErrorCode.UNPREPARED


@pytest.mark.parametrize("device", ["cpu", None])
def test_loading_builds_every_kernel_that_a_call_needs(tmp_path, device):
    in_fresh_process(run_once_the_compiler_is_gone, saved(tmp_path, "cpu"), device)


def load_with_no_compiler(path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WARPFUSE_CXX", "/no/such/compiler")
        assert refusal(wf.Program.load, path, device="cpu")[0] == wf.ErrorCode.UNAVAILABLE
        np.testing.assert_array_equal(wf.Program.load(path, device="sim")(X), X * 3)
        program = wf.Program.load(path)
    code, message = refusal(program, X)
    assert code == wf.ErrorCode.UNPREPARED
    assert "were not built" in message
    program.prepare(("rows", 4), sizes={"rows": range(2, 4)}, target="cpu")
    np.testing.assert_array_equal(program(X), X * 3)


def test_with_no_compiler_the_file_serves_its_other_targets_and_no_call_compiles(tmp_path):
    in_fresh_process(load_with_no_compiler, saved(tmp_path, "cpu", "sim"))


@pytest.mark.parametrize(("target", "device"), [("cpu", "sim"), ("sim", "cpu")])
def test_one_host_devices_preparation_never_serves_the_other(tmp_path, target, device):
    code, message = refusal(wf.Program.load, saved(tmp_path, target), device=device)
    assert code == wf.ErrorCode.FILE
    assert f"prepared for {target} with" in message
