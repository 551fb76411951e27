"""The subjects of both papers, beside the oracle."""

import json
import statistics
import subprocess
from pathlib import Path

from harness import print_table, read_rows, scratch
from pairs import oracle
from unit_tests.subject import Subject

SOURCE = oracle.FIXTURES / "papers.c"
SUBJECTS = [
    Subject("tritype", SOURCE),
    Subject("account_op", SOURCE, ["--arg=account[1]", "--callees"]),
    Subject("mid", SOURCE),
    Subject("find", SOURCE, ["--arg=s[6]"]),
    Subject("selection", SOURCE, ["--arg=a[6]"]),
    Subject("power", SOURCE, ["--arg=exponent=-1000..1000"]),
]
ALL_USES = "--cover=all-uses"


def library(folder: Path) -> Path:
    built = folder / "papers.so"
    subprocess.run(["gcc", "-g", "-shared", "-fPIC", SOURCE, "-o", built], check=True)
    return built


def papers() -> None:
    table: list[list[object]] = []
    with scratch() as folder:
        exhaust = oracle.build(oracle.FIXTURES / "exhaust.c", folder / "exhaust")
        for subject in SUBJECTS:
            listed, feasible = (
                oracle.pairs_made(exhaust, subject.function, mode)
                for mode in ["listed", "feasible"]
            )
            result = subject.generate(folder / subject.function, ALL_USES)
            ours, covered = oracle.pairs_of(result.rows), oracle.pairs_of(result.rows, "covered")
            differences = [ours - listed, listed - ours, covered - feasible]
            table.append(
                [
                    subject.function,
                    listed.total(),
                    sum(difference.total() for difference in differences),
                    feasible.total(),
                    covered.total(),
                    oracle.pairs_of(result.rows, "infeasible").total(),
                    oracle.false_proofs(result.rows, feasible),
                    1000 * result.seconds / len(result.rows),
                ]
            )
    columns = ["pairs", "disagreements", "feasible", "covered", "proved", "wrongly", "ms a pair"]
    print_table("The papers' subjects, under auto", ["function", *columns], table)


def single_pairs() -> None:
    """Every fourth pair in a search of its own, as Zhang et al. time it."""
    table: list[list[object]] = []
    everything: list[float] = []
    with scratch() as folder:
        built, chosen = library(folder), folder / "chosen.csv"
        for subject in SUBJECTS:
            times = []
            for row in subject.generate(folder / "out", ALL_USES, binary=built).rows[::4]:
                chosen.write_text(f"target\n{row['target']}\n")
                alone = subject.generate(
                    folder / "out", ALL_USES, "--targets", chosen, binary=built
                )
                times.append(1000 * alone.search_seconds)
            table.append([subject.function, statistics.median(times), max(times)])
            everything += times
    table.append(["all", statistics.median(everything), max(everything)])
    print_table("One pair a search", ["function", "median ms", "longest ms"], table)


def test_paths() -> None:
    """Khan and Nadeem's method alone, over several seeds."""
    table: list[list[object]] = []
    with scratch() as folder:
        exhaust = oracle.build(oracle.FIXTURES / "exhaust.c", folder / "exhaust")
        for subject in SUBJECTS:
            feasible = oracle.pairs_made(exhaust, subject.function, "feasible").total()
            figures = []
            for seed in range(3):
                result = subject.generate(
                    folder / "out", ALL_USES, "--strategy=ga", f"--seed={seed}"
                )
                paths = read_rows(folder / "out/test-paths.csv")
                with_data = sum(path["verdict"] == "covered" for path in paths)
                share = 100 * len(result.covered()) / feasible
                figures.append([share, len(paths), with_data, result.executions])
            means = [float(statistics.mean(column)) for column in zip(*figures, strict=True)]
            table.append([subject.function, *means])
    columns = ["function", "% of feasible pairs", "test paths", "with data", "executions"]
    print_table("The two GAs, mean of 3 seeds", columns, table)


def states_explored(folder: Path) -> int:
    return int(json.loads((folder / "summary.json").read_text())["states_explored"])
