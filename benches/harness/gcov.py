"""Asks gcov which branch outcomes some tests take."""

import json
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from harness.programs import scratch
from harness.suite import Test

Outcome = tuple[str, int, int]
"""A source file's name, a line, and a place among that line's outcomes."""

BUNDLED = {"lib", "gnu", "wordsplit"}
"""Folders of library code that gzip and cflow carry with them."""


class Gcov:
    """Replays tests on a `--coverage` build in the sandbox, and leaves its folder as it was."""

    def __init__(self, build: Path) -> None:
        self.build = build

    def counts(self, tests: Iterable[Test]) -> dict[Outcome, int]:
        """How often each outcome in the program's own files was taken, zeros included."""
        with scratch() as folder:
            for test in tests:
                test.run([self.build], {"GCOV_PREFIX": str(folder)}, sandbox=folder)
            return counts_in(folder)

    def taken(self, tests: Iterable[Test]) -> set[Outcome]:
        return {outcome for outcome, count in self.counts(tests).items() if count}


def counts_in(prefix: Path, of_lines: bool = False) -> dict[Outcome, int]:
    """What runs with this GCOV_PREFIX have counted: outcomes, or else lines."""
    counts: dict[Outcome, int] = {}
    for data in prefix.rglob("*.gcda"):
        is_bundled = data.parent.name in BUNDLED and "CMakeFiles" not in data.parts
        if not is_bundled:
            notes = data.with_suffix(".gcno")
            shutil.copy("/" / notes.relative_to(prefix), notes)
            add_counts(data, counts, of_lines)
    return counts


def add_counts(data: Path, counts: dict[Outcome, int], of_lines: bool = False) -> None:
    report = subprocess.check_output(["gcov", "-b", "--json-format", "--stdout", data])
    for file in json.loads(report)["files"]:
        for line in () if file["file"].startswith("/usr/") else file["lines"]:
            for place, part in enumerate([line] if of_lines else line["branches"]):
                outcome = (Path(file["file"]).name, line["line_number"], place)
                counts[outcome] = counts.get(outcome, 0) + part["count"]
