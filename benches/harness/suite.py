"""Reads the CSV files that our commands write, without their code."""

import csv
import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from harness.programs import confined, scratch

TIMEOUT_SECONDS = 10
LARGEST_FILE = 256 << 20


class Outcome(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes
    files: dict[Path, bytes]
    """What it leaves in the copy of its folder."""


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
    variables: Sequence[str] = ()
    """As NAME=value."""
    faults: str = ""
    """The calls that are to fail, which `run` leaves to its caller."""

    def run(
        self,
        prefix: Sequence[str | Path],
        environment: Mapping[str, str],
        sandbox: Path | None = None,
        seconds: float = TIMEOUT_SECONDS,
    ) -> Outcome | None:
        """Runs `prefix` with the test's arguments. `None` is a time-out.

        A generated test needs a `sandbox`: the one folder that it may write in.
        """
        guard = confined(sandbox) if sandbox else ["prlimit", f"--fsize={LARGEST_FILE}", "--core=0"]
        own = dict(word.split("=", 1) for word in self.variables)
        with (
            scratch(sandbox) as copy,
            open(self.stdin or os.devnull, "rb") as stdin,
            TemporaryFile() as stdout,
            TemporaryFile() as stderr,
        ):
            if self.needs_copy:
                ignore = shutil.ignore_patterns(".pathlode-keep")
                shutil.copytree(self.folder, copy, symlinks=True, ignore=ignore, dirs_exist_ok=True)
            try:
                status = subprocess.run(
                    [*guard, *prefix, *self.arguments],
                    cwd=copy if self.needs_copy else self.folder,
                    env={**os.environ, "LC_ALL": "C", "TZ": "UTC", **own, **environment},
                    stdin=None if self.stdin_is_pipe else stdin,
                    input=stdin.read() if self.stdin_is_pipe else None,
                    stdout=stdout,
                    stderr=stderr,
                    timeout=seconds,
                    check=False,
                ).returncode
            except subprocess.TimeoutExpired:
                return None
            stdout.seek(0)
            stderr.seek(0)
            left = filter(lambda path: path.is_file() and os.access(path, os.R_OK), copy.rglob("*"))
            files = {path.relative_to(copy): path.read_bytes() for path in left}
            return Outcome(status, stdout.read(), stderr.read(), files)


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
            variables=split_arguments(row.get("set_env", "")),
            faults=row.get("inject_faults", ""),
        )
        for row in read_rows(path)
    ]


def split_arguments(line: str) -> list[str]:
    if "$'" not in line:
        return shlex.split(line)
    # shlex does not know $'...'. Our commands quote all that bash would expand.
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {line}"])
    return [os.fsdecode(word) for word in words.split(b"\0")[:-1]]
