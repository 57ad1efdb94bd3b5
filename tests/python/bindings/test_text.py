"""Graphs that are written as text, and read back."""

import numpy as np
import pytest
import warpfuse as wf
from numpy.testing import assert_array_equal

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_a_graph_read_back_has_the_same_ports_and_results():
    graph = wf.Graph()
    x, scale = graph.input((None, 3), wf.float32, name='é "x"\n'), graph.scalar()
    graph.output(x * scale, name="y")
    graph.output(wf.argmax(x, axis=1))

    again = wf.Graph.from_text(graph.to_text())
    assert again.to_text() == graph.to_text()
    assert (again.input_names, again.output_names) == (('é "x"\n', ""), ("y", ""))
    for ours, theirs in zip(
        again.inputs + again.outputs, graph.inputs + graph.outputs, strict=True
    ):
        assert repr(ours) == repr(theirs)
    product, position = again.compile()(X, 2.0)
    assert_array_equal(product, 2 * X, strict=True)
    assert_array_equal(position, [2, 2])


def test_a_trace_is_written_with_symbolic_sizes_and_runs_nothing():
    before = wf.stats()
    text = wf.jit(lambda x, *, shift: {"y": x + shift}).to_text(X, shift=1)
    assert wf.stats() == before
    graph = wf.Graph.from_text(text.encode())
    assert (graph.input_names, graph.output_names) == (("x", "shift"), ("result['y']",))
    assert_array_equal(graph.compile()(X.T, 5), X.T + 5)


def test_the_text_is_that_of_the_branch_that_the_arguments_take():
    f = wf.jit(lambda x, n: x + 1 if n > 0 else -x)
    for n, expected in [(1, X + 1), (-1, -X), (2, X + 1)]:
        assert_array_equal(wf.Graph.from_text(f.to_text(X, n)).compile()(X, 0), expected)


def test_a_graph_read_back_still_updates_its_input_and_can_be_extended():
    @wf.jit
    def double(x):
        x[...] = 2 * x
        return wf.sum(x)

    graph = wf.Graph.from_text(double.to_text(X))
    graph.output(graph.inputs[0] + graph.outputs[0])
    program, x = graph.compile(), X.copy()
    total, shifted = program(x)
    assert (total, x.tolist(), shifted.tolist()) == (30, (2 * X).tolist(), (2 * X + 30).tolist())
    x.flags.writeable = False
    with pytest.raises(wf.Error, match=r"input 0 is updated in place.*read-only"):
        program(x)


def test_bad_text_is_an_error():
    text = wf.jit(wf.negative).to_text(X)
    for bad in ["", text.replace("negative", "negativ"), text + "\0", "\ud800", b"\xff"]:
        with pytest.raises(wf.Error, match="line"):
            wf.Graph.from_text(bad)
    with pytest.raises(wf.Error, match="takes the text itself, and got NoneType"):
        wf.Graph.from_text(None)
