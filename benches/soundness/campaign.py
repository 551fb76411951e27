"""Builds batches of random functions, and compares each verdict with what brute force reaches."""

import csv
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from harness import command, scratch
from soundness.functions import ARGUMENTS, OUTSIDE, program

BUILDS = [
    "gcc -O0",
    "gcc -O2",
    "clang -O0",
    "clang -O2",
    "gcc -O0 -no-pie -fno-pie",
    "gcc -O1 -fno-builtin",
]
"""A batch's seed picks one of these."""

Tally = Counter[tuple[str, bool]]
"""How many outcomes got each verdict, by whether brute force reaches them."""


def build(seed: int, count: int, folder: Path) -> Path:
    (folder / "batch.c").write_text(program(seed, count))
    (folder / "outside.c").write_text(OUTSIDE)
    compiler = [*BUILDS[seed % len(BUILDS)].split(), "-w", "-fwrapv"]
    subprocess.run([*compiler, "-c", "outside.c"], cwd=folder, check=True)
    subprocess.run([*compiler, "-g", "batch.c", "outside.o", "-o", "batch"], cwd=folder, check=True)
    return folder / "batch"


def brute_force(binary: Path) -> dict[int, list[list[bool]]]:
    """For each line of the batch, its branches, and whether main takes each outcome."""
    traces = binary.parent / "traces"
    subprocess.run([command("trace"), "--quiet", "--no-inputs", "-o", traces, binary], check=True)
    report = subprocess.check_output([command("trace"), "-r", traces, "--format=lcov"], text=True)
    lines: dict[int, list[list[bool]]] = {}
    record = next(part for part in report.split("end_of_record") if "/batch.c\n" in part)
    for entry in re.findall(r"^BRDA:(\d+),\d+,(\d+),(\S+)", record, re.MULTILINE):
        line, way, count = entry
        branches = lines.setdefault(int(line), [])
        if way == "0":
            branches.append([])
        branches[-1].append(count not in "-0")
    return lines


def verdicts(binary: Path, options: Sequence[str]) -> list[dict[str, str]]:
    line = [str(command("generate")), "--function=f[0-9]*", *ARGUMENTS, *options, "--quiet", "-j1"]
    output = subprocess.check_output([*line, "-o", binary.parent / "generated", binary], text=True)
    return list(csv.DictReader(output.splitlines()))


def judge(
    rows: list[dict[str, str]], truth: dict[int, list[list[bool]]]
) -> Iterator[tuple[dict[str, str], bool]]:
    """Each row with whether it is reached. A line that several functions share is left out."""
    rows = [row for row in rows if row["kind"] == "branch" and row["file"].endswith("batch.c")]
    own = Counter((row["function"], int(row["line"])) for row in rows)
    for row in rows:
        branches = truth.get(int(row["line"]), [])
        name = re.search(r"(?:#(\d+))?:(jump|fall|case(\d+))$", row["target"])
        if name and own[row["function"], int(row["line"])] == sum(map(len, branches)):
            way = int(name[3]) - 1 if name[3] else ["jump", "fall"].index(name[2])
            yield row, branches[int(name[1] or 1) - 1][way]


def run(seeds: Iterable[int], count: int, methods: Mapping[str, Sequence[str]]) -> dict[str, Tally]:
    """Ends the program at the first verdict that brute force contradicts."""
    tallies: dict[str, Tally] = {method: Counter() for method in methods}
    for seed in seeds:
        with scratch() as folder:
            binary = build(seed, count, folder)
            truth = brute_force(binary)
            for method, options in methods.items():
                for row, is_reached in judge(verdicts(binary, options), truth):
                    if row["verdict"] == ("infeasible" if is_reached else "covered"):
                        raise SystemExit(f"seed {seed}, {method}: brute force contradicts {row}")
                    tallies[method][row["verdict"], is_reached] += 1
    return tallies


def summary(tally: Tally) -> list[object]:
    """Outcomes, dead ones, those proved, those called likely infeasible, and how rightly."""
    dead = sum(count for (_, is_reached), count in tally.items() if not is_reached)
    right, wrong = tally["likely-infeasible", False], tally["likely-infeasible", True]
    accuracy = f"{100 * right / (right + wrong):.1f}" if right + wrong else "-"
    return [tally.total(), dead, tally["infeasible", False], right + wrong, wrong, accuracy]
