"""Sets our conditions beside llvm-cov's, line by line."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from source_coverage.builds import Build, cached
from source_coverage.conditions import conditions
from source_coverage.lcov import Conditions, Coverage, Line
from source_coverage.llvm_cov import Truth
from source_coverage.macro_functions import defining_call

LINE_TABLE = re.compile(
    r'^include_directories\[ *(?P<folder>\d+)\] = "(?P<path>.*)"'
    r'|^file_names\[ *(?P<file>\d+)\]:\n +name: "(?P<name>.*)"\n +dir_index: (?P<within>\d+)'
    r"|^0x[0-9a-f]{16} +(?P<line>\d+) +\d+ +(?P<of>\d+)"
    r"|^debug_line\[",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Agreement:
    lines: dict[Line, tuple[Conditions, Conditions]]
    """Ours and llvm-cov's."""
    left_out: list[Line]
    """Lines with a condition, in functions that only one of the builds has."""

    def differing(self) -> list[Line]:
        return sorted(line for line, (ours, theirs) in self.lines.items() if ours != theirs)

    def percent(self) -> float:
        return 100 * (1 - len(self.differing()) / len(self.lines))


def lines_with_code(plain: Build) -> set[Line]:
    """From the line tables, so that `trace` has no say in which lines are compared."""

    def write(folder: Path) -> None:
        lines = set()
        folders: dict[str, str] = {}
        files: dict[str, str | None] = {}
        dump = ["llvm-dwarfdump", "--debug-line", *map(str, plain.binaries())]
        for row in LINE_TABLE.finditer(subprocess.check_output(dump, text=True)):
            if row["folder"]:
                folders[row["folder"]] = row["path"]
            elif row["file"]:
                path = os.path.join(folders.get(row["within"], ""), row["name"])
                files[row["file"]] = plain.own(path)
            elif not row["line"]:
                folders, files = {}, {}
            elif file := files[row["of"]]:
                lines.add((file, int(row["line"])))
        (folder / "lines.json").write_text(json.dumps(sorted(lines)))

    folder = cached(f"{plain.folder.name}-lines", write, plain.version)
    return {(file, line) for file, line in json.loads((folder / "lines.json").read_text())}


def in_one_build_only(truth: Truth, plain: Build) -> set[Line]:
    code = lines_with_code(plain)
    both: set[Line] = set()
    one: set[Line] = set()
    for function in truth.functions:
        file = truth.build.own(function["filenames"][0]) or ""
        regions = [region for region in function["regions"] if region[5] == 0]
        first, last = min(r[0] for r in regions), max(r[2] for r in regions)
        lines = {(file, line) for line in range(first, last + 1)}
        if call := defining_call(plain.project, function):
            lines = {call}
        (both if function["compiled"] and lines & code else one).update(lines)
    return one - both


def agreement(truth: Truth, plain: Build, coverage: Coverage) -> Agreement:
    ours, theirs = coverage.conditions, conditions(truth)
    lines, apart = ours.keys() | theirs.keys(), in_one_build_only(truth, plain)
    if not lines - apart:
        raise SystemExit(f"{plain.project.name} has no condition on either side")
    compared = {line: (ours.get(line, []), theirs.get(line, [])) for line in lines - apart}
    return Agreement(compared, sorted(lines & apart))


def difference(ours: Conditions, theirs: Conditions) -> str:
    """The first of `KINDS` that fits."""
    if len(ours) != len(theirs):
        return "more" if len(ours) > len(theirs) else "fewer"
    return "taken" if list(map(len, ours)) == list(map(len, theirs)) else "outcomes"


KINDS = ["more", "fewer", "outcomes", "taken"]
