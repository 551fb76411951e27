"""Builds projects and records their tests, and keeps both in $PATHLODE_PROGRAMS."""

import csv
import fcntl
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import REPOSITORY, command
from source_coverage.projects import Command, Project, Toolchain, run

CACHE = Path(os.environ.get("PATHLODE_PROGRAMS", REPOSITORY / "target/programs")).resolve()


def cached(name: str, make: Callable[[Path], object], version: str = "") -> Path:
    """A folder that `make` fills, once for each `version`. Several processes may ask at once."""
    folder = CACHE / "source" / name
    stamp = folder / ".complete"
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    with open(CACHE / "locks" / f"source-{name}", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != version:
            print(f"making {name}", file=sys.stderr, flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            make(folder)
            stamp.write_text(version)
    return folder


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


@dataclass(frozen=True)
class Build:
    project: Project
    folder: Path
    tests: list[Command]

    @property
    def version(self) -> str:
        return str((self.folder / ".complete").stat().st_mtime_ns)

    def binaries(self) -> list[Path]:
        libraries = {path.resolve() for path in self.folder.rglob("lib*.so")}
        return sorted({self.folder / test[0] for test in self.tests} | libraries)

    def own(self, path: str | Path) -> str | None:
        """The path within the project, if the file is one of the library's own."""
        relative = os.path.relpath(self.folder / path, self.folder)
        return relative if re.fullmatch(self.project.own, relative) else None

    def run_untraced(self, tests: Sequence[Command], environment: Mapping[str, str]) -> None:
        for name, *arguments in tests:
            subprocess.run(
                [self.folder / name, *arguments],
                cwd=self.folder / self.project.cwd,
                env={**os.environ, **environment},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=self.project.must_pass,
            )

    def record(self, tests: Sequence[Command], traces: Path) -> None:
        """Names each run by its index in `tests`."""
        cwd = self.folder / self.project.cwd
        suite = cwd / f"suite-{os.getpid()}.csv"
        status = "0" if self.project.must_pass else ""
        for name in sorted({test[0] for test in tests}):
            rows = [(i, shlex.join(t[1:]), status) for i, t in enumerate(tests) if t[0] == name]
            with open(suite, "w", newline="") as file:
                csv.writer(file).writerows([("name", "args", "status"), *rows])
            options = ["--no-inputs", "-j1", f"--suite={suite}"]
            run(cwd, command("trace"), *options, "-o", traces, self.folder / name)
        suite.unlink()

    def traces(self, again: bool = True) -> Path:
        """The tests under `trace`. Unless `again` is off, a newer `trace` records them anew."""
        trace = command("trace").resolve()
        version = f"{self.version} {trace.stat().st_mtime_ns}"
        name = f"{self.folder.name}-traces-{digest(command('trace'))}"
        if not again and (CACHE / "source" / name / ".complete").exists():
            return CACHE / "source" / name
        return cached(name, lambda folder: self.record(self.tests, folder), version)

    def report(self, traces: Path, *options: str | Path) -> str:
        arguments = [command("trace"), "-r", traces, *options]
        return subprocess.check_output(arguments, cwd=self.folder, text=True, errors="replace")


def build(project: Project, tools: Toolchain) -> Build:
    def make(folder: Path) -> None:
        source = project.source()
        if source.is_dir():
            shutil.copytree(
                source, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".complete")
            )
        else:
            shutil.copy(source, folder)
        (folder / "tests.json").write_text(json.dumps(project.compile(folder, tools)))

    folder = cached(f"{project.name}-{tools.name}", make)
    return Build(project, folder, json.loads((folder / "tests.json").read_text()))
