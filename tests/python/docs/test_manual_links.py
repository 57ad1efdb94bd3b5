"""Whatever the manual points to exists: pages, headings, files, commands and names."""

import functools
import re
import shlex
import subprocess

import warpfuse as wf

from manual import PAGES, ROOT, Page, for_each, needs_sources

SOURCES = ("benchmarks", "bindings", "capi", "core", "examples", "runtime", "scripts", "tests")
# One that lies in a build folder, or under Maven's or Cargo's `target`, is an output.
SOURCE_PATH = re.compile(
    rf"(?:^|(?<=\s)|(?<=\.\./)|(?<=bundle/))((?:{'|'.join(SOURCES)})/(?!\S*target/)[\w./-]+)(?!\S)"
)


def links_of(page):
    """The relative ones, as a file and an anchor."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]+`", "", page.prose)):
        if not re.match(r"\w+:", target):
            file, _, anchor = target.partition("#")
            yield (page.path.parent / file).resolve() if file else page.path, anchor


def anchors_of(path):
    """As GitHub makes them."""
    titles = re.findall(r"^#+ (.+)", Page(path).prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def commands_of(page):
    scripts = "".join(block.code for block in page.blocks("sh")).replace("\\\n", " ")
    spans = [span for span in page.spans() if re.match(r"(make|\S*python3?) ", span)]
    commands = [*re.split(r"\n|&&", scripts), *spans]
    return [words for command in commands if (words := shlex.split(command, comments=True))]


@functools.cache
def make_targets():
    files = [ROOT / "Makefile", *ROOT.glob("bindings/*/targets.mk")]
    return {name for file in files for name in re.findall(r"^([\w-]+):", file.read_text(), re.M)}


@needs_sources
@for_each(PAGES)
def test_links_lead_to_files_and_headings(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links_of(page)
        if not path.exists() or (anchor and anchor not in anchors_of(path))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    listed = {path for path, _ in links_of(PAGES[0])}
    assert not [page.name for page in PAGES[1:] if page.path.resolve() not in listed]


def test_the_index_of_examples_lists_every_program():
    listed = {path for path, _ in links_of(Page(ROOT / "examples/README.md"))}
    programs = [
        path.resolve()
        for path in ROOT.glob("examples/**/*")
        if path.suffix in {".py", ".c", ".rs", ".java"}
        and "target" not in path.relative_to(ROOT).parts
    ]
    assert not [path for path in programs if not {path, path.parent} & listed]


@needs_sources
@for_each(PAGES)
def test_the_source_files_that_are_named_exist(page):
    code = "\n".join([*page.spans(), *(block.code for block in page.blocks("sh"))])
    assert not [path for path in SOURCE_PATH.findall(code) if not (ROOT / path).exists()]


@needs_sources
@for_each(PAGES)
def test_commands_parse_and_their_targets_and_flags_exist(page):
    for block in page.blocks("sh"):
        subprocess.run(["bash", "-n"], input=block.code, text=True, check=True)
    for words in commands_of(page):
        if words[0] == "make":
            assert {word for word in words[1:] if re.fullmatch(r"\w[\w-]*", word)} <= make_targets()
        scripts = [word for word in words if word.endswith(".py") and (ROOT / word).exists()]
        if words[:2] == ["make", "benchmark"]:
            scripts = ["benchmarks/compare.py"]
        for script in scripts:
            # Scripts share their flags with the modules beside them.
            code = "".join(path.read_text() for path in (ROOT / script).parent.glob("*.py"))
            flags = re.findall(r"(?<![\w-])--[\w-]+", " ".join(words))
            assert not [flag for flag in flags if f'"{flag}"' not in code], words


@for_each(PAGES)
def test_the_python_names_that_are_mentioned_exist(page):
    names = {name for span in page.spans() for name in re.findall(r"\bwf\.(\w+)", span)}
    assert names - {"OP"} <= set(wf.__all__)
