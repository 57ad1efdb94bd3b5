"""The manual's pages, and the parts of their Markdown that the tests look at."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[3]
FENCE = re.compile(r"^( *)```(\w*).*\n((?:.*\n)*?)\1```$", re.MULTILINE)

needs_sources = pytest.mark.skipif(
    not (ROOT / "core").is_dir(), reason="a bundle lacks the sources that the manual refers to"
)


class Block(NamedTuple):
    language: str
    code: str
    line: int  # of its opening fence
    output: str | None  # a `text` block that follows with no prose between


class Page:
    def __init__(self, path):
        self.path = path
        self.name = path.relative_to(ROOT).as_posix()
        self.text = path.read_text(encoding="utf-8")
        self.prose = FENCE.sub("", self.text)

    def blocks(self, language=None):
        fences = list(FENCE.finditer(self.text))
        for fence, after in zip(fences, [*fences[1:], None], strict=False):
            if language in (None, fence[2]):
                adjacent = after and not self.text[fence.end() : after.start()].strip()
                output = _code_of(after) if adjacent and after[2] == "text" else None
                line = self.text.count("\n", 0, fence.start()) + 1
                yield Block(fence[2], _code_of(fence), line, output)

    def spans(self):
        """The code within its sentences and tables."""
        return re.findall(r"`([^`]+)`", self.prose)

    def section(self, title):
        return self.text.split(f"\n## {title}\n")[1].split("\n## ")[0]


def _code_of(fence):
    return re.sub(rf"^{fence[1]}", "", fence[3], flags=re.MULTILINE)


def page(name):
    return Page(ROOT / "docs" / name)


def for_each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


PAGES = [
    Page(path)
    for path in [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
]
