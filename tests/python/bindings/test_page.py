"""plan.to_html(), read as a browser would read it."""

import os
import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
import warpfuse as wf

from random_cases import make
from random_graphs import random_case

TAGS = "div meta style p figure svg g path circle text rect section dl dt dd details summary pre"


class Element:
    def __init__(self, tag, attributes):
        self.tag, self.attributes, self.children, self.text = tag, dict(attributes), [], ""

    def all(self, tag, kind=None):
        own = self.tag == tag and kind in (None, self.attributes.get("class"))
        return [self] * own + [each for child in self.children for each in child.all(tag, kind)]

    def texts(self, tag, kind=None):
        return [each.text for each in self.all(tag, kind)]


class Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("", [])]

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS.split()
        self.open[-1].children.append(element := Element(tag, attributes))
        self.open += [element] * (tag != "meta")

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].text += data


def page_of(plan):
    reader = Reader()
    reader.feed(plan.to_html())
    (root,) = reader.open
    return root


def outlines_of(page):
    return [(g.texts("text", "name"), g.texts("text", "label")) for g in page.all("g")]


def edges_of(page):
    """As (from, to, kind), by following each line from dot to dot."""
    dots = [(dot.attributes["cx"], dot.attributes["cy"]) for dot in page.all("circle")]
    labels = dict(zip(dots, page.texts("text", "label"), strict=True))
    edges = []
    for path in page.all("path"):
        x, y, *_, to_x, to_y = re.findall(r"\d+", path.attributes["d"])
        between = [dot for dot in dots if dot[0] == x and int(y) < int(dot[1]) < int(to_y)]
        assert between == [], "an edge runs through another op"
        edges.append((labels[x, y], labels[to_x, to_y], path.attributes["class"]))
    return edges


def explain(program, *arguments, target="sm_90a"):
    return wf.jit(program).explain(*arguments, target=target)


def test_the_ops_of_each_kernel_are_outlined_and_joined_to_their_operands():
    def program(x, scale):
        return wf.max(wf.tanh(x * scale - wf.sum(x, axis=0, keepdims=True)), axis=1, keepdims=True)

    plan = explain(program, np.empty((64, 512), "f4"), 2.0)
    first, second = (f"kernel {i}: {kernel.name}" for i, kernel in enumerate(plan.kernels))
    page, fma = page_of(plan), 'fma(_, input 1 ("scale"), _)'
    assert outlines_of(page) == [([first], ["sum"]), ([second], ["negative", fma, "tanh", "max"])]
    assert edges_of(page) == [
        ('input 0 ("x")', "sum", "memory"),
        ("sum", "negative", "memory"),
        ('input 0 ("x")', fma, "memory"),
        ("negative", fma, "fused"),
        (fma, "tanh", "fused"),
        ("tanh", "max", "fused"),
        ("max", 'output 0 ("result")', "memory"),
    ]
    assert page.texts("text", "faint")[:2] == ["float32 [64, 512]", "float32 [1, 512]"]


def test_a_composite_shows_its_primitives_less_their_casts():
    page = page_of(explain(lambda x: wf.mean(x, axis=1, keepdims=True), np.empty((4, 8), "f2")))
    assert outlines_of(page)[0][1] == ["sum", "fast_divide(_, 8)", "astype"]
    assert page.texts("text", "faint")[1] == "float32 [4, 1] for mean"


def test_each_kernel_has_its_figures_and_its_source():
    plan = explain(lambda x: wf.sum(x, axis=0), np.empty((32768, 4096), "f2"))
    page = page_of(plan)
    ((names, _),) = outlines_of(page)  # the kernels of a split share one
    assert names == page.texts("p", "name") and len(names) == 2
    for section, kernel in zip(page.all("section"), plan.kernels, strict=True):
        entries = dict(zip(section.texts("dt"), section.texts("dd"), strict=True))
        assert f"family={kernel.family} " in entries["schedule"]
        assert entries["moves"] == f"{kernel.bytes:,} bytes"
        assert entries["registers"] == f"{kernel.registers} for each thread, with 0 bytes spilled"
        assert entries["grid"].endswith(f" {kernel.shared_bytes:,} bytes of shared memory")
        assert section.texts("pre") == [kernel.source]


def test_a_scatter_lands_on_the_copy_and_the_output_comes_last():
    def program(x, at, values):
        return wf.scatter(x, at, values, unique=True, out_of_range="clamp")

    x = np.empty((64, 8), "f4")
    edges = edges_of(page_of(explain(program, x, np.empty(4, "i8"), x[:4], target="cpu")))
    (put,) = {end for start, end, _ in edges if start == "copy"}
    assert ('input 0 ("x")', "copy", "memory") in edges and put.startswith("put")
    assert [edge for edge in edges if "output" in edge[1]] == [(put, edges[-1][1], "memory")]


@pytest.mark.parametrize("computed", [False, True])
def test_each_scatter_lands_on_what_was_stored_for_it(computed):
    def program(x, at, values):
        x = wf.sin(x) if computed else x
        return [wf.scatter_add(x, at, each) for each in (values, wf.take(x, at, axis=0))]

    x = np.empty((64, 8), "f4")
    page = page_of(explain(program, x, np.empty(4, "i8"), x[:4], target="cpu"))
    starts = {tuple(re.findall(r"\d+", path.attributes["d"])[:2]) for path in page.all("path")}
    for g in page.all("g"):
        for dot, label in zip(g.all("circle"), g.texts("text", "label"), strict=True):
            assert (dot.attributes["cx"], dot.attributes["cy"]) in starts, f"nothing reads {label}"


def test_an_update_is_drawn_as_a_result():
    def program(x):
        x[...] = -x

    page = page_of(explain(program, np.empty(8), target="cpu"))
    labels = page.texts("text", "label")
    assert labels == ['input 0 ("x")', "negative", "broadcast_to", 'input 0 ("x"), updated']
    assert "registers" not in page.texts("dt")


def test_an_update_is_drawn_though_its_last_assignment_is_empty():
    def program(x, at):
        x[at] = 1
        x[4:2] = 0

    page = page_of(explain(program, np.empty(8), np.empty(2, "i8"), target="cpu"))
    assert page.texts("text", "label").count('input 0 ("x"), updated') == 1


def test_an_edge_passes_over_an_empty_assignment():
    def program(x, at):
        x[at] = 1
        x[4:2] = 0
        x[at + 1] = 2

    page = page_of(explain(program, np.empty(8), np.empty((), "i8"), target="cpu"))
    puts = [(a, b) for a, b, _ in edges_of(page) if a.startswith("put")]
    assert len(puts) == sum(label.startswith("put") for label in page.texts("text", "label"))


@pytest.mark.parametrize("name", ["</text><script>x</script>", "&lt; größe", '"]]>'], ids=ascii)
def test_a_users_name_stays_text(name):
    graph = wf.Graph()
    graph.output(graph.input((None,), wf.float32, name=name) * graph.scalar(name=name), name=name)
    page = page_of(graph.compile().explain(np.empty(4, "f4"), 2.0, target="cpu"))
    quoted = name.replace('"', '\\"')
    assert [quoted in label for label in page.texts("text", "label")] == [True] * 3
    assert sum(quoted in entry for entry in page.texts("dd")) == 2


def test_any_graph_is_drawn_with_all_its_kernels_and_results():
    for seed in range(60):
        case, names = random_case(seed), {"np": np, "wf": wf}
        exec(case.source, names)
        plan = explain(names["program"], *map(make, case.calls[0].arguments), target="cpu")
        page = page_of(plan)
        assert page.texts("text", "name") == page.texts("p", "name"), seed
        assert len(page.all("section")) == len(plan.kernels)
        edges_of(page)
        written = set(re.findall(r'output \d+ \(".*?"\)', str(plan)))
        drawn = [label for label in page.texts("text", "label") if label.startswith("output")]
        assert sorted(drawn) == sorted(written), seed


def test_a_huge_graph_is_drawn_in_part():
    def program(x):
        for _ in range(3000):
            x = wf.sin(x)
        return x

    plan = explain(program, np.empty(4, "f4"), target="cpu")
    page = page_of(plan)
    assert f"Kernels from {len(page.all('g'))} on are not drawn" in page.texts("p", "faint")[0]
    assert len(page.all("g")) < len(page.all("section")) == len(plan.kernels)


def test_a_plan_with_no_kernel_has_a_page():
    page = page_of(explain(wf.negative, np.empty(0)))
    assert page.texts("p") == ["0 kernels for sm_90a, with 0 bytes of scratch memory"]


def test_a_notebook_shows_the_page():
    plan = explain(wf.negative, np.empty(4), target="cpu")
    assert plan._repr_html_() == plan.to_html()


def test_without_nvrtc_only_the_registers_are_missing(tmp_path):
    script = (
        "import numpy, warpfuse as wf;"
        "print(wf.jit(wf.exp).explain(numpy.empty(4), target='sm_90a').to_html())"
    )
    environment = os.environ | {"WARPFUSE_NVRTC": str(tmp_path)}
    html = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert re.search("<dt>registers</dt><dd>not known: .*NVRTC", html) and "__global__" in html
