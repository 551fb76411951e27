"""Runs mutants in a read-only copy of a suite's folder, as `nobody` if started by root."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

from harness import Test, scratch

ENVIRONMENT = {"LC_ALL": "C", "TZ": "UTC", "HOME": "/nonexistent", "PATH": "/nonexistent"}
CPU_MICROSECONDS = 40_000


class Behaviour(NamedTuple):
    status: int
    """Negative for a signal."""
    stdout_hash: str
    stderr_hash: str


@dataclass
class Runner:
    """Talks to the launcher, launch.c."""

    executable: Path
    argv0: str
    requests: IO[str]
    answers: IO[str]

    def install(self, image: bytes) -> None:
        self.executable.unlink(missing_ok=True)
        self.executable.write_bytes(image)
        self.executable.chmod(0o755)

    def run(self, test: Test) -> Behaviour:
        stdin = str(test.stdin.relative_to(test.folder)) if test.stdin else os.devnull
        fields = [str(len(test.arguments) + 1), stdin, self.argv0, *test.arguments]
        self.requests.write("".join(field + "\0" for field in fields))
        self.requests.flush()
        status, stdout_hash, stderr_hash = self.answers.readline().split()
        return Behaviour(int(status), stdout_hash, stderr_hash)


@contextmanager
def start_runner(suite_folder: Path, argv0: str) -> Iterator[Runner]:
    with scratch() as folder:
        folder.chmod(0o755)
        launcher, executable, copy = folder / "launch", folder / "mutant", folder / "suite"
        subprocess.check_call(["cc", "-O2", Path(__file__).with_name("launch.c"), "-o", launcher])
        shutil.copytree(suite_folder, copy)
        subprocess.check_call(["chmod", "-R", "a=rX", copy])
        with subprocess.Popen(
            [launcher, executable, str(CPU_MICROSECONDS)],
            cwd=copy,
            env=ENVIRONMENT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            assert process.stdin and process.stdout
            yield Runner(executable, argv0, process.stdin, process.stdout)
