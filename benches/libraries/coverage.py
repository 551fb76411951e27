"""The lines that the generated tests run, by gcov, and whether they hold in other builds."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from harness import confined, print_table
from libraries.search import SECONDS, build_tests, searched, side_by_side
from libraries.subjects import Library, chosen, linked
from source_coverage.projects import run

HARNESS = Path(__file__).with_name("fuzz.c")
VARIANTS = ["gcov", "optimised", "sanitized", "fuzzer"]


def in_sandbox(folder: Path, line: Sequence[str | Path], cwd: Path | None = None) -> str:
    """What it prints."""
    return subprocess.run(
        [*confined(folder), *line],
        cwd=cwd or folder,
        env=os.environ | {"TMPDIR": str(folder)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    ).stdout


def take_lines(library: Library, build: Path) -> float:
    """The percentage of the lines of its source files that have run since the last call."""
    ran: dict[tuple[str, int], bool] = {}
    own = {it.name for it in library.files(build.parents[1])}
    for notes in build.parent.glob("*.gcno"):
        line: list[str | Path] = ["gcov", "--json-format", "--stdout", notes]
        report = json.loads(subprocess.run(line, capture_output=True, check=True).stdout)
        for file in report["files"]:
            for it in file["lines"] if (name := Path(file["file"]).name) in own else []:
                key = (name, it["line_number"])
                ran[key] = ran.get(key, False) or it["count"] > 0
        notes.with_suffix(".gcda").unlink(missing_ok=True)
    return 100 * sum(ran.values()) / len(ran)


def fuzzed_lines(library: Library, build: Path) -> float:
    """libFuzzer starts from nothing, as the search does."""
    folder, which = build.parents[1], f"-D{library.name.upper().replace('-', '_')}"
    (corpus := folder / "fuzzer/corpus").mkdir(parents=True)
    fuzzer, replay = corpus.with_name("fuzzer"), build.with_name("replay")
    language = ["-xc++"] if library.is_cpp else []
    harness = ["-w", which, "-I.", *library.flags, *language, str(HARNESS)]
    clang = ["clang++" if library.is_cpp else "clang", "-O1", "-fsanitize=fuzzer"]
    run(folder, *clang, *harness, *library.files(folder), "-o", fuzzer)
    in_sandbox(folder, [fuzzer, "-seed=1", f"-max_total_time={SECONDS}", corpus])
    run(folder, library.compiler, "-DREPLAY", *harness, "-xnone", *linked(build), "-o", replay)
    in_sandbox(folder, [replay, *corpus.iterdir()])
    return take_lines(library, build)


def failed(folder: Path, tests: Path) -> int:
    counts = re.search(r"(\d+) passed, (\d+) failed", in_sandbox(folder, [tests]))
    if not counts or counts[1] == "0":
        raise SystemExit(f"{tests} did not run")
    return int(counts[2])


def measure(library: Library) -> tuple[list[object], list[object]]:
    folder = searched(library)
    for variant in VARIANTS:
        shutil.rmtree(folder / variant, ignore_errors=True)
    summary = json.loads((folder / "generated/summary.json").read_text())
    counted = library.build(folder, "gcov", "-O0", "--coverage")
    tests, warnings = build_tests(library, counted)
    failures = [failed(folder, tests)]
    ours = take_lines(library, counted)
    clang = "clang++" if library.is_cpp else "clang"
    for variant, flag, compiler in (
        ("optimised", "-O2", clang),
        ("sanitized", "-fsanitize=address", ""),
    ):
        tests, more = build_tests(
            library, library.build(folder, variant, flag), flag, compiler=compiler
        )
        failures.append(failed(folder, tests))
        warnings += more
    fuzzed = fuzzed_lines(library, counted)
    for cwd, line in library.own_runs(counted, "--coverage"):
        in_sandbox(folder, line, cwd)
    own = take_lines(library, counted)
    for failure in summary["failures"]:
        print(f"{library.name}: {failure}", file=sys.stderr)
    crashes = [len(summary["failures"]), len(summary["misuse"])]
    return (
        [
            library.name,
            library.target,
            ours,
            own,
            fuzzed,
            summary["executions"],
            summary["seconds"],
        ],
        [library.name, summary["tests"], warnings, *failures, *crashes],
    )


def coverage() -> None:
    lines, tests = zip(*side_by_side(measure, chosen()), strict=True)
    columns = ["library", "target", "generated", "own suite", "libFuzzer", "runs", "seconds in all"]
    print_table("Percent of the lines", columns, lines)
    columns = ["library", "tests", "warnings", "fail at -O0", "at -O2", "under ASan"]
    print_table("The tests", [*columns, "crashes called bugs", "likely misuse"], tests)
