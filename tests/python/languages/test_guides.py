"""The manual's C, C++ and Java blocks run here. Those of Rust, CMake and XML must run elsewhere.

A page's blocks in one language make one program, in order. A comment "prints TEXT" promises a line
of its output.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
LIBRARY = ROOT / "build/release/capi/libwarpfuse.so"
JAR = ROOT / "build/release/java/warpfuse.jar"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMPILERS = {"c": ["cc", "-std=c99"], "cpp": ["c++", "-std=c++20"]}

pytestmark = pytest.mark.skipif(not (ROOT / "bindings").exists(), reason="needs a checkout")
on_each_device = pytest.mark.parametrize("device", ["cpu", "sim"])


def blocks_of(page, language):
    """The number of each block's first line, and its text."""
    text = page.read_text()
    found = re.finditer(rf"^```{language}(?:,\w+)*\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return [(text.count("\n", 0, block.start(1)) + 1, block[1]) for block in found]


def pages_with(*languages):
    cases = [
        pytest.param(page, language, id=f"{page.name}-{language}")
        for page in PAGES
        for language in languages
        if blocks_of(page, language)
    ]
    assert cases, f"no page has a block of {languages}"
    return pytest.mark.parametrize(("page", "language"), cases)


def require(file):
    if not file.exists():
        stop = pytest.fail if os.environ.get("WARPFUSE_ALL_LANGUAGES") else pytest.skip
        stop(f"there is no {file}; `make test` builds it")


def c_program(page, language):
    """A block that starts with `#include` or `static` goes above main."""
    above, inside = "", ""
    for line, block in blocks_of(page, language):
        placed = f'#line {line} "{page}"\n{block}'
        if block.startswith(("#include", "static")):
            above += placed
        else:
            inside += placed
    return f"{above}int main(void) {{\n{inside}}}\n"


def java_program(page):
    lines = [line for _, block in blocks_of(page, "java") for line in block.splitlines(True)]
    imports = "".join(line for line in lines if line.startswith("import "))
    body = "".join(line for line in lines if not line.startswith("import "))
    return f"{imports}class Page {{ public static void main(String[] args) {{\n{body}}} }}\n"


def write_for(device, source, file):
    file.write_text(source.replace('"cpu"', f'"{device}"'))
    return file


def assert_prints_as_promised(command, source):
    said = subprocess.check_output(command, cwd=source.parent, text=True).splitlines()
    promised = re.findall(r"(?://|/\*) prints (.*?)(?: \*/)?$", source.read_text(), re.MULTILINE)
    assert [line for line in said if line in promised] == promised, said


@on_each_device
@pages_with(*COMPILERS)
def test_c_blocks_run(page, language, device, tmp_path):
    require(LIBRARY)
    source = write_for(device, c_program(page, language), tmp_path / f"page.{language}")
    flags = ["-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/capi/include"]
    libraries = [LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}", "-lm"]
    program = tmp_path / "page"
    subprocess.run([*COMPILERS[language], *flags, source, *libraries, "-o", program], check=True)
    assert_prints_as_promised([program], source)


@on_each_device
@pages_with("java")
def test_java_blocks_run(page, language, device, tmp_path):
    require(JAR)
    source = write_for(device, java_program(page), tmp_path / f"Page.{language}")
    assert_prints_as_promised(["java", "-XX:TieredStopAtLevel=1", "-cp", JAR, source], source)


@pages_with("rust")
def test_rust_blocks_are_doc_tests(page, language):
    crate = ROOT / "bindings/rust/warpfuse/src/lib.rs"
    included = f'#[doc = include_str!("{os.path.relpath(page, crate.parent)}")]'
    assert included in crate.read_text(), f"no doc test runs the {language} of {page.name}"


@pages_with("cmake", "xml")
def test_build_blocks_are_from_the_projects_that_test_install_builds(page, language):
    project = {
        "cmake": "tests/install/cmake_project/CMakeLists.txt",
        "xml": "examples/java/pom.xml",
    }
    whole = "".join((ROOT / project[language]).read_text().split())
    for line, block in blocks_of(page, language):
        assert "".join(block.split()) in whole, f"{page.name}:{line} is not in {project[language]}"
