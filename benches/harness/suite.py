"""Reads the CSV files that our commands write, without their code."""

import csv
import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.programs import confined, scratch

TIMEOUT_SECONDS = 10
LARGEST_FILE = 256 << 20


@dataclass(frozen=True)
class Test:
    """A row of a suite.csv."""

    name: str
    arguments: Sequence[str]
    folder: Path
    """Where it runs, or what it runs in a copy of."""
    needs_copy: bool = False
    stdin: Path | None = None
    stdin_is_pipe: bool = False

    def run(
        self,
        prefix: Sequence[str | Path],
        environment: Mapping[str, str],
        sandbox: Path | None = None,
    ) -> None:
        """Runs `prefix` with the test's arguments, and discards the output.

        A generated test needs a `sandbox`: the one folder that it may write in.
        """
        guard = confined(sandbox) if sandbox else ["prlimit", f"--fsize={LARGEST_FILE}", "--core=0"]
        with scratch(sandbox) as copy, open(self.stdin or os.devnull, "rb") as stdin:
            if self.needs_copy:
                ignore = shutil.ignore_patterns(".pathlode-keep")
                shutil.copytree(self.folder, copy, symlinks=True, ignore=ignore, dirs_exist_ok=True)
            with suppress(subprocess.TimeoutExpired):
                subprocess.run(
                    [*guard, *prefix, *self.arguments],
                    cwd=copy if self.needs_copy else self.folder,
                    env={**os.environ, "LC_ALL": "C", "TZ": "UTC", **environment},
                    stdin=None if self.stdin_is_pipe else stdin,
                    input=stdin.read() if self.stdin_is_pipe else None,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    timeout=TIMEOUT_SECONDS,
                    check=False,
                )


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_suite(path: Path) -> list[Test]:
    folder = path.absolute().parent
    return [
        Test(
            name=row["name"],
            arguments=split_arguments(row["args"]),
            folder=folder / row.get("dir", ""),
            needs_copy=bool(row.get("dir")),
            stdin=folder / row["stdin"] if row.get("stdin") else None,
            stdin_is_pipe=row.get("stdin_kind") == "pipe",
        )
        for row in read_rows(path)
    ]


def split_arguments(line: str) -> list[str]:
    if "$'" not in line:
        return shlex.split(line)
    # shlex does not know $'...'. Our commands quote all that bash would expand.
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {line}"])
    return [os.fsdecode(word) for word in words.split(b"\0")[:-1]]
