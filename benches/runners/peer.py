"""The coverage of some tests by the compiler's own tools: gcov, or for Rust llvm-cov."""

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import scratch
from runners.projects import CORES, Httparse, Project, Single, output
from source_coverage.llvm_cov import rust_llvm

Covered = set[tuple[object, ...]]
"""The lines that ran, and the branches or regions, each with its file first."""


class Peer:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.folder = project.build(with_coverage=True)
        self.objects = project.executables(self.folder) if isinstance(project, Httparse) else []

    def reports(self, arguments: Sequence[str | Path], cwd: Path) -> str:
        """Runs a command, and returns the tool's JSON for it, one document a line."""
        with scratch() as counts:
            variables = {"GCOV_PREFIX": str(counts), "LLVM_PROFILE_FILE": f"{counts}/%m.profraw"}
            subprocess.run(arguments, cwd=cwd, env={**os.environ, **variables}, capture_output=True)
            if self.objects:
                tools, raw = rust_llvm(), counts.glob("*.profraw")
                output(counts, tools / "llvm-profdata", "merge", *raw, "-o", "profile")
                objects = [self.objects[0], *(f"-object={it}" for it in self.objects[1:])]
                return output(
                    counts, tools / "llvm-cov", "export", "-instr-profile=profile", *objects
                )
            files = list(counts.rglob("*.gcda"))
            for notes in (file.with_suffix(".gcno") for file in files):
                shutil.copy("/" / notes.relative_to(counts), notes)
            return output(counts, "gcov", "-b", "--json-format", "--stdout", *files)

    def seconds_for_each(self) -> float:
        """How long it takes to get every test's own coverage, on all cores."""

        def report(single: Single) -> int:
            return len(self.reports(single.arguments, single.cwd))

        singles = self.project.singles(self.folder)
        start = time.perf_counter()
        with ThreadPoolExecutor(CORES) as pool:
            if not sum(pool.map(report, singles)):
                raise SystemExit(f"no test of {self.project.name} left any counts")
        return time.perf_counter() - start

    def covered(self, arguments: Sequence[str | Path]) -> tuple[Covered, Covered]:
        """The lines and the branches of the project's own files. Rust has regions for branches."""
        lines: Covered = set()
        branches: Covered = set()
        for report in map(json.loads, self.reports(arguments, self.folder).splitlines()):
            for function in report["data"][0]["functions"] if self.objects else []:
                for first, column, last, end, count, file, *_ in function["regions"]:
                    name = function["filenames"][file]
                    if count:
                        lines.update((name, line) for line in (first, last))
                        branches.add((name, first, column, last, end))
            for file in report.get("files", []):
                name = Path(report["current_working_directory"], file["file"]).resolve()
                for line in file["lines"]:
                    place = (name, line["line_number"])
                    lines.update([place] if line["count"] else [])
                    ways = enumerate(line["branches"])
                    branches.update((*place, way) for way, branch in ways if branch["count"])
        return self.own(lines), self.own(branches)

    def own(self, covered: Covered) -> Covered:
        def is_own(path: object) -> bool:
            return bool(re.fullmatch(self.project.own, os.path.relpath(str(path), self.folder)))

        return {item for item in covered if is_own(item[0])}
