"""Finds our commands, the real programs, and their suites."""

import functools
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from suites import write_suite

REPOSITORY = Path(__file__).resolve().parents[2]


def command(name: str) -> Path:
    """The `trace`, `mine` or `generate` in $PATHLODE_BIN, or else of the release build."""
    path = Path(os.environ.get("PATHLODE_BIN", REPOSITORY / "target/release")) / name
    if not path.exists():
        raise SystemExit(f"{path} is missing: run `make confine`, which builds everything")
    return path.absolute()


def confined(folder: Path) -> list[str | Path]:
    """What goes before a command that may write only in `folder`."""
    return [command("examples/confine"), folder]


@functools.cache
def program(build: str) -> Path:
    """The executable of a build such as `gzip-O0`, or the folder of `gzip-src`."""
    script = REPOSITORY / "fixtures/programs.sh"
    return Path(subprocess.check_output([script, build], text=True).strip())


def redundant_suite(name: str, folder: Path, seed: int = 1, tests: int = 300) -> Path:
    """Writes the suite for `gzip` or `cflow` into `folder`, and returns its suite.csv."""
    return write_suite(name, folder, seed, tests)


@contextmanager
def scratch(parent: Path | None = None) -> Iterator[Path]:
    """A temporary folder."""
    with tempfile.TemporaryDirectory(prefix="pathlode-bench-", dir=parent) as folder:
        yield Path(folder)
