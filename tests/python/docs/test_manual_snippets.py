"""Runs each page's Python snippets, in order and in one namespace.

A `text` block straight after a snippet is what it prints, where `...` stands for anything. A
snippet that begins with the line NEEDS_GPU runs only under the `gpu` marker.
"""

import doctest

import pytest

from manual import PAGES, ROOT, Page, for_each

NEEDS_GPU = "# Needs a GPU.\n"
# Other tests compile those of C, Rust and Java.
LANGUAGES = {"python", "text", "sh", "c", "cpp", "cmake", "rust", "toml", "java", "xml"}

IMPORTS = "import numpy as np, warpfuse as wf"
# What a page takes for granted, if that is not IMPORTS.
SET_UP = {
    "README.md": "",
    "docs/python.md": "",
    "docs/nvfuser.md": "",
    "docs/torch.md": "__import__('torch').compiler.reset()",
}


def needs_gpu(snippet):
    return snippet.code.startswith(NEEDS_GPU)


def having(wanted):
    return [page for page in PAGES if any(map(wanted, page.blocks("python")))]


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(page, snippets):
        namespace = {"__name__": "__main__"}
        exec(SET_UP.get(page.name, IMPORTS), namespace)
        for snippet in snippets:
            # With these blank lines, a traceback quotes the page.
            exec(compile("\n" * snippet.line + snippet.code, page.path, "exec"), namespace)
            printed = capsys.readouterr().out
            if snippet.output is not None:
                same = doctest.OutputChecker().check_output(
                    snippet.output, printed, doctest.ELLIPSIS
                )
                assert same, f"{page.name}:{snippet.line} prints:\n{printed}"

    return run


@for_each(having(lambda snippet: not needs_gpu(snippet)))
def test_the_snippets_run_and_print_what_the_page_shows(page, run):
    run(page, [snippet for snippet in page.blocks("python") if not needs_gpu(snippet)])


@pytest.mark.gpu
@for_each(having(needs_gpu))
def test_so_do_those_that_need_a_gpu(page, run):
    run(page, page.blocks("python"))


@for_each(PAGES)
def test_no_block_escapes_by_its_fence(page):
    assert {block.language for block in page.blocks()} <= LANGUAGES
    assert "```" not in page.prose and "~~~" not in page.prose


def test_a_snippet_that_prints_something_else_fails(run):
    page = Page(ROOT / "docs/errors.md")
    page.text = page.text.replace("against 4095", "against 4094")
    with pytest.raises(AssertionError, match="against 4095"):
        run(page, page.blocks("python"))
