"""Reduces jansson's own tests, runs all three commands on gzip and cflow, and asks gcov."""

import os
import shlex
import shutil
import subprocess
from collections import Counter
from pathlib import Path

from harness import (
    REPOSITORY,
    Gcov,
    command,
    print_table,
    program,
    read_rows,
    read_suite,
    redundant_suite,
)
from runners.projects import JANSSON

FOLDER = REPOSITORY / "target/demo"
FIRST_RUN = {"gzip": "input", "cflow": "--output=/dev/null input"}


def show_and_run(line: str, folder: Path) -> None:
    print(f"\n$ {line}", flush=True)
    path = f"{command('trace').parent}{os.pathsep}{os.environ['PATH']}"
    shell = ["bash", "-o", "pipefail", "-c", line]
    if subprocess.call(shell, cwd=folder, env={**os.environ, "PATH": path}):
        raise SystemExit(f"the demo failed in {shlex.quote(str(folder))}")


def reduce_a_projects_tests(folder: Path) -> None:
    print("\n# jansson and its own tests, built by CMake with plain -g")
    folder.mkdir(parents=True)
    (folder / "build").symlink_to(JANSSON.build() / "build")
    for line in (
        "trace --tests -- ctest --test-dir build 2>&1 | tail -n 1",
        "trace -r traces --format summary",
        "mine traces/ | trace --tests --select - --no-record -- ctest --test-dir build"
        " 2>&1 | tail -n 1",
    ):
        show_and_run(line, folder)


def run_pipeline(name: str, folder: Path) -> None:
    print(f"\n# {name}, built with plain -g")
    redundant_suite(name, folder / "tests")
    shutil.copy(program(f"{name}-O0"), folder)
    shutil.copy(program("gzip-src") / "bits.c", folder / "input")
    for line in (
        f"trace -o first ./{name} {FIRST_RUN[name]}",
        "trace -r first | head -n 12",
        f"trace --suite tests/suite.csv ./{name}",
        "mine traces/ --threshold 0.8 | generate --max-iter 250 > /dev/null",
    ):
        show_and_run(line, folder)


def report(name: str, folder: Path) -> None:
    gcov = Gcov(program(f"{name}-gcov"))
    rows = []
    for label, suite in (("original", "tests"), ("mined", "mined"), ("generated", "generated")):
        tests = read_suite(folder / suite / "suite.csv")
        counts = gcov.counts(tests)
        taken = sum(count > 0 for count in counts.values())
        rows.append([label, len(tests), f"{taken} of {len(counts)}"])
    print_table(name, ["suite", "tests", "branch outcomes, by gcov"], rows)
    verdicts = Counter(row["verdict"] for row in read_rows(folder / "generated/targets.csv"))
    print(
        "\nTargets:", ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    )
    print("Reports:", *(os.path.relpath(path) for path in sorted(folder.glob("*/report.html"))))


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    reduce_a_projects_tests(FOLDER / "jansson")
    for name in FIRST_RUN:
        run_pipeline(name, FOLDER / name)
    print("\n# What it found")
    for name in FIRST_RUN:
        report(name, FOLDER / name)


if __name__ == "__main__":
    main()
