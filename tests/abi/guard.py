"""Holds the public header against abi.txt, the list of all that built programs may rely on.

Nothing in the list may change or go. After adding to the header, run this with --add.
tests/capi/exports.cmake holds the library against the header.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HEADER = Path(__file__).resolve().parents[2] / "capi/include/warpfuse/warpfuse.h"
LIST = Path(__file__).with_name("abi.txt")
PREAMBLE = (
    "# The ABI of libwarpfuse.so.0 on 64-bit Linux. guard.py --add extends it. Never edit it."
)

# What each release changes, and what is no value.
UNLISTED_MACROS = re.compile(r"WF_API|WF_VERSION.*")

Facts = dict[str, str]


def type_of(parameter: str) -> str:
    """Without its name, which is no part of the ABI."""
    return re.sub(r"(?<=[ *])\w+$", "", parameter.strip()).strip()


def types_of(parameters: str) -> str:
    return ", ".join(map(type_of, parameters.split(",")))


def declarations_in(header: str) -> list[str]:
    code = re.sub(r"#ifdef __cplusplus\n.*?#endif", "", header, flags=re.S)
    code = " ".join(re.sub(r"^#.*", "", code, flags=re.M).split())
    return [found.strip() for found in re.findall(r"((?:[^;{]|\{[^}]*\})+);", code)]


def measured(header: str, expressions: set[str]) -> Facts:
    """The values that the C compiler gives these integer expressions."""
    prints = "".join(f'printf("%lld\\n", (long long)({e}));\n' for e in sorted(expressions))
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "measure.c"), Path(folder, "measure")
        source.write_text(f"{header}\n#include <stdio.h>\nint main(void) {{\n{prints}}}\n")
        subprocess.run([os.environ.get("CC", "cc"), source, "-o", program], check=True)
        values = subprocess.run([program], check=True, capture_output=True, text=True).stdout
    return dict(zip(sorted(expressions), values.split(), strict=True))


def patterns_of(declaration: str) -> Facts:
    """Its facts, with <expression> where the compiler must give a value."""
    if found := re.fullmatch(r"WF_API (.+) (wf_\w+)\((.*)\)", declaration):
        result, name, parameters = found.groups()
        return {f"function {name}": f"{result}({types_of(parameters)})"}
    if found := re.fullmatch(r"enum \{(.*)\}", declaration):
        return {f"constant {name}": f"<{name}>" for name in re.findall(r"(\w+) =", found[1])}
    if found := re.fullmatch(r"typedef struct (\w+) \{(.*); \} \1", declaration):
        struct = found[1]
        facts = {f"struct {struct}": f"<sizeof({struct})> bytes"}
        for field in found[2].split(";"):
            name = field.split()[-1]
            facts[f"field {struct}.{name}"] = f"{type_of(field)} at <offsetof({struct}, {name})>"
        return facts
    if found := re.fullmatch(r"typedef (.+) \(\*(wf_\w+)\)\((.*)\)", declaration):
        result, name, parameters = found.groups()
        return {f"type {name}": f"{result}(*)({types_of(parameters)})"}
    if found := re.fullmatch(r"typedef ([\w ]+) (wf_\w+)", declaration):
        return {f"type {found[2]}": found[1]}
    raise ValueError(f"guard.py cannot read this declaration: {declaration}")


def facts_of(header: str) -> Facts:
    header = re.sub(r"/\*.*?\*/", "", header, flags=re.S)
    facts: Facts = {}
    for name, parameter in re.findall(r"^#define (WF_\w+)(\(\w+\))?", header, flags=re.M):
        if not UNLISTED_MACROS.fullmatch(name):
            uses = [f"{name}({n})" for n in (0, 1, 1000)] if parameter else [name]
            facts |= {f"constant {use}": f"<{use}>" for use in uses}
    for declaration in declarations_in(header):
        if re.search(r"^enum.*[{,] \w+ ?[,}]", declaration):
            raise ValueError(f"each enumerator needs a value of its own: {declaration}")
        facts |= patterns_of(declaration)

    hole = re.compile(r"<(.*?)>")
    values = measured(header, {e for pattern in facts.values() for e in hole.findall(pattern)})
    return {name: hole.sub(lambda e: values[e[1]], pattern) for name, pattern in facts.items()}


def listed_facts() -> Facts:
    lines = LIST.read_text(encoding="utf-8").splitlines()
    return dict(line.split(": ") for line in lines if not line.startswith("#"))


def breaks(listed: Facts, now: Facts) -> list[str]:
    """What would break a built program. Only a struct that starts with its size may grow."""
    found = []
    for name, was in listed.items():
        may_grow = name.replace("struct ", "field ") + ".struct_size" in listed
        if name not in now:
            found.append(f"{name} is gone")
        elif now[name] != was and not (may_grow and size_in(now[name]) > size_in(was)):
            found.append(f"{name} was {was}, and is now {now[name]}")
    return found


def size_in(fact: str) -> int:
    return int(fact.removesuffix(" bytes"))


def additions(listed: Facts, now: Facts) -> list[str]:
    return [f"{name}: {fact}" for name, fact in now.items() if listed.get(name) != fact]


def main() -> str | None:
    listed, now = listed_facts(), facts_of(HEADER.read_text(encoding="utf-8"))
    if broken := breaks(listed, now):
        return "\n  ".join(["The header breaks programs that are already built:", *broken])
    if sys.argv[1:] == ["--add"]:
        LIST.write_text("\n".join([PREAMBLE, *sorted(additions({}, now)), ""]), encoding="utf-8")
    elif added := additions(listed, now):
        return "\n  ".join([f"To keep these for ever, run `python3 {__file__} --add`:", *added])
    return None


if __name__ == "__main__":
    sys.exit(main())
