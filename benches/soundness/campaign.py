"""Builds batches of random functions, and compares each verdict with what brute force reaches."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import scratch
from soundness.functions import ARGUMENTS, OUTSIDE, program
from soundness.judge import Tally, source_truth, source_verdicts, verdicts
from soundness.truth import record, truth_of

BUILDS = [
    "gcc -O0",
    "gcc -O2",
    "clang -O0",
    "clang -O2",
    "gcc -O0 -no-pie -fno-pie",
    "gcc -O1 -fno-builtin",
]
"""A batch's seed picks one of these."""
SOURCE_BUILDS = ["gcc -O0 -fno-jump-tables", "clang -O0", "gcc -O0"]
"""Those whose senses are known. Without a table, several jumps lead to `default`."""


def build(seed: int, count: int, folder: Path, builds: Sequence[str] = BUILDS) -> Path:
    (folder / "batch.c").write_text(program(seed, count))
    (folder / "outside.c").write_text(OUTSIDE)
    compiler = [*builds[seed % len(builds)].split(), "-w", "-fwrapv"]
    subprocess.run([*compiler, "-c", "outside.c"], cwd=folder, check=True)
    subprocess.run([*compiler, "-g", "batch.c", "outside.o", "-o", "batch"], cwd=folder, check=True)
    return folder / "batch"


def run(seeds: Sequence[int], count: int, methods: Mapping[str, Sequence[str]]) -> dict[str, Tally]:
    """Ends the program at the first batch with a verdict that brute force contradicts."""
    tallies = {method: Tally() for method in methods}
    for seed in seeds:
        with scratch() as folder:
            binary = build(seed, count, folder)
            record(binary, binary)
            truth = truth_of(binary)
            expected = {name for name in truth if re.match(r"f\d+:", name)}
            for method, options in methods.items():
                label = f"seed {seed}, {method}"
                rows = verdicts(folder, "--function=f[0-9]*", *ARGUMENTS, *options, binary)
                if missing := expected - {row["target"] for row in rows}:
                    raise SystemExit(f"{label}: no verdict on {sorted(missing)}")
                tallies[method].judge(label, rows, truth, is_complete=True)
                tallies[method].check(least_taken=0, least_proved=0)
    return tallies


def run_on_source(seeds: Sequence[int], count: int) -> Tally:
    """The same for the rows that join a condition's copies, such as the jumps to one label."""
    tally, joined = Tally(), 0
    for seed in seeds:
        with scratch() as folder:
            binary = build(seed, count, folder, SOURCE_BUILDS)
            record(binary, binary)
            subject = ["--function=f[0-9]*", *ARGUMENTS, str(binary)]
            copies = verdicts(folder, "--list", *subject)
            rows = source_verdicts(folder, "--no-search", *subject)
            tally.judge(f"seed {seed}", rows, source_truth(copies, truth_of(binary)))
            joined += sum(bool(row["sense"]) for row in copies)
            joined -= sum(bool(row["sense"]) for row in rows)
    if joined <= 0:
        raise SystemExit("no condition had several copies")
    return tally


def summary(tally: Tally) -> list[object]:
    """Outcomes, dead ones, those proved, those called likely infeasible, and how rightly."""
    right, wrong = tally.counts["likely-infeasible", False], tally.counts["likely-infeasible", True]
    accuracy = f"{100 * right / (right + wrong):.1f}" if right + wrong else "-"
    return [tally.judged, tally.judged - tally.taken, tally.proved, right + wrong, wrong, accuracy]
