"""Times commands in turns, so that a change in the machine's load hits all of them alike."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Contender:
    """A command to be timed."""

    arguments: Sequence[str | Path]
    cwd: Path | None = None
    stdin: Path | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    prepare: Callable[[], object] | None = None
    """Called before each run, outside the timing."""
    status: int = 0


@dataclass(frozen=True)
class Usage:
    """What a command took, with the children that it waited for."""

    seconds: float
    cpu_seconds: float
    peak_bytes: int
    """Never less than this Python process had in use when it started the command."""


def measure(contender: Contender) -> Usage:
    """Runs it once without its output. An unexpected exit status ends the benchmark."""
    if contender.prepare:
        contender.prepare()
    environment = {**os.environ, **contender.environment}
    with open(contender.stdin or os.devnull, "rb") as stdin, tempfile.TemporaryFile() as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(
            contender.arguments,
            cwd=contender.cwd,
            env=environment,
            stdin=stdin,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
        )
        _, status, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != contender.status:
            stderr.seek(0)
            said = stderr.read().decode(errors="replace")
            raise SystemExit(f"{contender.arguments[0]} exited with {process.returncode}:\n{said}")
    return Usage(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)


def in_turns(contenders: Mapping[str, Contender], rounds: int = 11) -> dict[str, Usage]:
    """The median times and the highest peak of each, after one round that warms the caches."""
    runs: dict[str, list[Usage]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, contender in contenders.items():
            runs[name].append(measure(contender))
    return {name: summarise(usages[1:]) for name, usages in runs.items()}


def summarise(usages: Sequence[Usage]) -> Usage:
    return Usage(
        statistics.median(usage.seconds for usage in usages),
        statistics.median(usage.cpu_seconds for usage in usages),
        max(usage.peak_bytes for usage in usages),
    )
