"""Runs clang-tidy on those files that have not already passed as they are now.

A pass is remembered in ~/.cache/warpfuse-tidy, under a hash of clang-tidy's version and settings,
the compile command, and the bytes of the file and of all that it includes. The preprocessor's
output would not do, as it lacks NOLINT comments and macros.

Usage: tidy.py BUILD JOBS FILE...
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warpfuse-tidy"


def output_of(*command: str, folder: str | None = None) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@functools.cache
def digest_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def inputs_of(entry: dict[str, str]) -> list[str]:
    """What one entry of compile_commands.json depends on."""
    command = shlex.split(entry["command"])
    at = command.index("-o")
    del command[at : at + 2]
    rule = output_of(*command, "-M", folder=entry["directory"])
    names = shlex.split(rule.replace("\\\n", " "))[1:]
    return command + [f"{name} {digest_of(Path(entry['directory'], name))}" for name in names]


def record_of(file: Path, entries: list[dict[str, str]], version: str) -> Path | None:
    """The empty file that stands for a pass; None if what the verdict depends on is not known."""
    if not entries:
        return None
    try:
        inputs = [line for entry in entries for line in inputs_of(entry)]
    except subprocess.CalledProcessError:
        return None
    settings = [folder / ".clang-tidy" for folder in file.parents]
    key = "\n".join([version, *(digest_of(s) for s in settings if s.exists()), *inputs])
    # Checkouts in different places share their passes.
    return PASSES / hashlib.sha256(key.replace(str(ROOT), "").encode()).hexdigest()


def main(build: str, jobs: str, *names: str) -> int:
    database = json.loads(Path(build, "compile_commands.json").read_text(encoding="utf-8"))
    version = output_of("clang-tidy", "--version").partition("Host CPU")[0]
    PASSES.mkdir(parents=True, exist_ok=True)

    def passes(name: str) -> bool:
        file = Path(name).resolve()
        record = record_of(file, [e for e in database if Path(e["file"]) == file], version)
        if record and record.exists():
            return True
        passed = subprocess.run(["clang-tidy", "--quiet", "-p", build, name]).returncode == 0
        if record and passed:
            record.touch()
        return passed

    with ThreadPoolExecutor(int(jobs)) as pool:
        return 0 if all(list(pool.map(passes, names))) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
