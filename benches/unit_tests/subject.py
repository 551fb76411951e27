"""Runs `generate --function`, and asks gcov what its tests.c covers."""

import json
import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import REPOSITORY, command, confined, read_rows

SUBJECTS = REPOSITORY / "fixtures/subjects"


@dataclass(frozen=True)
class Result:
    """One run of `generate`."""

    rows: list[dict[str, str]]
    executions: int
    search_seconds: float
    seconds: float

    def covered(self) -> list[dict[str, str]]:
        return [row for row in self.rows if row["verdict"] == "covered"]


@dataclass(frozen=True)
class Subject:
    """A function, with what it takes to compile its file."""

    function: str
    source: Path
    options: Sequence[str] = ()
    flags: Sequence[str] = ()

    def generate(self, folder: Path, *options: str | Path, binary: Path | None = None) -> Result:
        """Its targets are the machine's outcomes, as those of gcov and the peers are."""
        line = [
            command("generate"),
            "--all-code",
            "--function",
            self.function,
            *self.options,
            *options,
        ]
        subprocess.run(
            [*line, "-j1", "--quiet", "-o", folder, binary or self.source],
            env={**os.environ, "CFLAGS": shlex.join(self.flags)},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        summary = json.loads((folder / "summary.json").read_text())
        rows = read_rows(folder / "targets.csv")
        return Result(rows, summary["executions"], summary["timeline"][-1][0], summary["seconds"])

    def replay(self, driver: Path, folder: Path, *arguments: str | Path) -> list[int]:
        """How often `driver`, which includes the subject, takes each outcome of the function."""
        folder.mkdir()
        compiler = ["gcc", "-O0", "-w", f'-DSUBJECT="{self.source}"', f"-DFUZZ_{self.function}"]
        headers = [flag for flag in self.flags if not flag.endswith(".c")]
        compile_only: list[str | Path] = [
            *compiler,
            *headers,
            "--coverage",
            "-c",
            driver,
            "-o",
            "driver.o",
        ]
        subprocess.run(compile_only, cwd=folder, check=True)
        subprocess.run(
            [*compiler, "driver.o", *self.flags, "-lgcov", "-lm"], cwd=folder, check=True
        )
        replay = [*confined(folder), "./a.out", *arguments]
        subprocess.run(replay, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        gcov = ["gcov", "-b", "--json-format", "--stdout", "driver.gcda"]
        files = json.loads(subprocess.check_output(gcov, cwd=folder))["files"]
        lines = [line for file in files for line in file["lines"]]
        own = [line for line in lines if line.get("function_name") == self.function]
        return [branch["count"] for line in own for branch in line["branches"]]

    def confirm(self, folder: Path) -> list[int]:
        """The same for the tests.c in `folder`, which must pass."""
        return self.replay(folder / "tests.c", folder / "gcov")


def taken(counts: Sequence[int]) -> int:
    return sum(count > 0 for count in counts)
