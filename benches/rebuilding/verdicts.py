"""Whether rebuilding gives the verdicts of `pathlode mutate`, and how much longer it takes."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from random import Random

from harness import command, confined, print_table, read_rows, scratch
from rebuilding.edits import planted
from rebuilding.projects import SEMVER, Project
from runners.projects import CORES
from source_coverage.builds import cached
from source_coverage.projects import run

SAMPLE = 100
TEST_CODE = ["--exclude-file", "xmltest.cpp"]
"""The tests of tinyxml2 lie beside its sources."""
CARGO_MUTANTS = "27.1.0"
PEER_SHARDS = 5
"""cargo-mutants runs one of so many shards."""


def mutate(project: Project, folder: Path) -> tuple[list[dict[str, str]], float]:
    """The mutants that tests reach, and the seconds that recording and judging all of them took."""
    project.set_up(folder)
    started = time.monotonic()
    run(folder, command("trace"), "--tests", "-o", "../traces", "--", *project.runner())
    run(folder, command("pathlode"), "mutate", "../traces", "-o", "../mutants", *TEST_CODE)
    seconds = time.monotonic() - started
    rows = read_rows(folder.parent / "mutants/mutants.csv")
    return [row for row in rows if row["verdict"] != "uncovered"], seconds


def rebuilt_verdict(project: Project, folder: Path, tests: list[str], limit: float) -> str:
    if subprocess.run(project.build(), cwd=folder, capture_output=True).returncode != 0:
        return "does not compile"
    try:
        quiet = subprocess.DEVNULL
        confined_tests = [*confined(folder), *tests]
        done = subprocess.run(confined_tests, cwd=folder, stdout=quiet, stderr=quiet, timeout=limit)
    except subprocess.TimeoutExpired:
        return "timeout"
    return "killed" if done.returncode != 0 else "survived"


def row_of(project: Project) -> list[object]:
    with scratch() as parent:
        folder = parent / project.name
        rows, seconds = mutate(project, folder)
        tests, started = project.tests(folder), time.monotonic()
        run(folder, *confined(folder), *tests)
        limit = 2 + 5 * (time.monotonic() - started)
        sample = Random(project.name).sample(rows, SAMPLE)
        same, alike, started = 0, 0, time.monotonic()
        for row in sample:
            with planted(row):
                verdict = rebuilt_verdict(project, folder, tests, limit)
            ours = row["verdict"].replace("equivalent", "survived")
            same += verdict == ours
            alike += verdict == ours or {verdict, ours} == {"killed", "timeout"}
            if verdict != ours:
                edit = f"{row['original']!r} to {row['replacement']!r}"
                print(f"{row['mutant']}, {edit}: {ours}, rebuilt {verdict}", file=sys.stderr)
        rates = [len(rows) / seconds, SAMPLE / (time.monotonic() - started)]
    return [project.title, len(rows), SAMPLE, same, alike, *rates, rates[0] / rates[1]]


def against_rebuilding(projects: Iterable[Project]) -> None:
    columns = ["project", "reached mutants", "rebuilt", "same verdict", "or killed for timeout"]
    rates = ["mutants a second", "by rebuilding", "ratio"]
    print_table("Against rebuilding", columns + rates, map(row_of, projects))


def cargo_mutants() -> Path:
    install = ["cargo", "install", "--locked", "cargo-mutants", "--version", CARGO_MUTANTS]
    folder = cached("cargo-mutants", lambda it: run(it, *install, "--root", it), CARGO_MUTANTS)
    return folder / "bin/cargo-mutants"


def against_cargo_mutants() -> None:
    """The peer's first builds, one for each job, are not counted against it."""
    with scratch() as parent:
        folder = parent / SEMVER.name
        rows, seconds = mutate(SEMVER, folder)
        shutil.rmtree(folder / "target")
        options = [f"--shard=0/{PEER_SHARDS}", "--sharding=round-robin", f"--jobs={CORES}"]
        peer = [str(cargo_mutants()), "mutants", *options, "--timeout=2", "--", "--tests"]
        # In the sandbox the peer cannot signal a test that loops, so a limit ends it as early.
        variables = {
            "CARGO_HOME": str(parent / "home"),
            "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER": "prlimit --cpu=2",
        }
        subprocess.run([*confined(parent), *peer], cwd=folder, env=os.environ | variables)
        outcomes = json.loads((folder / "mutants.out/outcomes.json").read_text())["outcomes"]
    times = sorted(sum(phase["duration"] for phase in it["phase_results"]) for it in outcomes[1:])
    later = times[: 1 - CORES or None]
    rates = [len(rows) / seconds, CORES * len(later) / sum(later)]
    columns = [
        "crate",
        "reached mutants",
        "a second",
        "cargo-mutants' mutants",
        "a second",
        "ratio",
    ]
    row = [SEMVER.name, len(rows), rates[0], len(later), rates[1], rates[0] / rates[1]]
    print_table("Against cargo-mutants", columns, [row])
