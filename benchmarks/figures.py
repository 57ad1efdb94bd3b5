"""A sweep's results on disk: a line of JSON for each case, which is added as the case ends."""

import dataclasses
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import table
from cases import Case
from contest import Result


@dataclass(frozen=True)
class Figure:
    seconds: float
    bytes_per_second: float
    times_copy: float


@dataclass
class Figures:
    """The latest word on each contender in each case. None stands for refused pins."""

    device: str | None = None
    cases: dict[Case, dict[str, Figure | None]] = dataclasses.field(default_factory=dict)

    def of(self, contender: str) -> dict[Case, Figure]:
        found = {case: entries.get(contender) for case, entries in self.cases.items()}
        return {case: figure for case, figure in found.items() if figure}

    def covers(self, case: Case, contenders: Iterable[str]) -> bool:
        return self.cases.get(case, {}).keys() >= set(contenders)


def append(path: Path, device: str, case: Case, result: Result) -> None:
    record = {"case": dataclasses.asdict(case), **json.loads(table.to_json(result, device))}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        torn = file.read() not in (b"", b"\n")
        file.write(b"\n" * torn + json.dumps(record).encode() + b"\n")


def read(paths: Iterable[Path]) -> Figures:
    """A later line replaces an earlier one's contenders and keeps its others, so the peers need be
    timed only once."""
    figures = Figures()
    for path in paths:
        for line in path.read_text(encoding="utf-8").splitlines():
            try:
                record = json.loads(line)
            except json.JSONDecodeError:  # its writer was killed
                continue
            if not isinstance(record, dict) or "case" not in record:
                raise ValueError(f"{path} holds something other than a sweep's figures")
            if figures.device not in (None, record["device"]):
                raise ValueError(
                    f"{path} has figures from {record['device']}, and earlier ones are from "
                    f"{figures.device}; keep each card's apart"
                )
            figures.device = record["device"]
            entries = figures.cases.setdefault(Case(**record["case"]), {})
            if record["failure"]:
                entries.clear()
            for name, entry in record["entries"].items():
                if seconds := entry["seconds"]:
                    entries[name] = Figure(seconds, record["bytes"] / seconds, entry["times_copy"])
                elif entry["refusal"]:
                    entries[name] = None
                else:
                    entries.pop(name, None)
    return figures
