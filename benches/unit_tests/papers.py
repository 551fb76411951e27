"""The experiments of Zhu, Xu and Jiao, and the paths of the classic subjects."""

import random
import statistics
import subprocess
from pathlib import Path

from harness import print_table, scratch
from unit_tests.subject import SUBJECTS, Result, Subject

SORTS = {"bubble_sort": 720, "insertion_sort": 720, "selection_sort": 1359, "shell_sort": 720}
TARGETS = 22
SEEDS = 30
METHODS = {
    "ga": ["--strategy=ga", "--population=20", "--no-solver"],
    "ga, one group": ["--strategy=ga", "--population=80", "--groups=1", "--no-solver"],
    "ga, the paper's operators": [
        "--strategy=ga",
        "--population=20",
        "--paper-operators",
        "--no-elitism",
        "--no-solver",
    ],
    "random": ["--strategy=random", "--population=80"],
}
"""Each makes 80 runs a generation while four groups have targets left."""


def zhu() -> None:
    """22 random feasible paths of each sort, 100 generations, values from 0 to 1000."""
    table = []
    with scratch() as folder:
        library = folder / "sorts.so"
        compile_sorts: list[str | Path] = [
            "gcc",
            "-g",
            "-shared",
            "-fPIC",
            SUBJECTS / "sorts.c",
            "-o",
            library,
        ]
        subprocess.run(compile_sorts, check=True)
        for name, count in SORTS.items():
            subject = Subject(name, SUBJECTS / "sorts.c", ["--arg=a[6]=0..1000"])
            found = subject.generate(folder / name, "--cover=paths", "--max-iter=60")
            paths = sorted(row["target"] for row in found.covered())
            if len(paths) != count:
                raise SystemExit(f"{name} has {count} feasible paths, but {len(paths)} were found")
            for method in METHODS:
                results = [trial(subject, library, paths, method, seed) for seed in range(SEEDS)]
                table.append([f"{name}, {method}", *summary(results)])
    columns = ["sort, method", "% covered", "generations", "executions"]
    print_table(f"Zhu's experiment, mean of {SEEDS} seeds", columns, table)


def trial(subject: Subject, library: Path, paths: list[str], method: str, seed: int) -> Result:
    with scratch() as folder:
        targets = folder / "targets.txt"
        targets.write_text("\n".join(random.Random(seed).sample(paths, TARGETS)))
        options = [*METHODS[method], "--max-iter=100", f"--seed={seed}", f"--targets={targets}"]
        result = subject.generate(folder / "out", *options, binary=library)
        if seed == 0:
            check_paths(subject, result, folder / "out")
        return result


def check_paths(subject: Subject, result: Result, folder: Path) -> None:
    """gcov knows no paths, but it must count as many decisions as the covered paths have."""
    decisions = sum(len(row["target"].rstrip("/").split("/")) for row in result.covered())
    if (counted := sum(subject.confirm(folder))) != decisions:
        raise SystemExit(f"{subject.function}: gcov counts {counted} decisions, not {decisions}")


def summary(results: list[Result]) -> list[object]:
    covered = statistics.mean(100 * len(result.covered()) / TARGETS for result in results)
    generations = (max(int(row["iterations"]) for row in result.rows) for result in results)
    executions = round(statistics.mean(result.executions for result in results))
    return [f"{covered:.1f}", float(statistics.mean(generations)), executions]


def classic_paths() -> None:
    """Every feasible path of tritype, mid and m1, by each strategy alone."""
    table = []
    for name, file, feasible in [
        ("tritype", "classic.c", 14),
        ("mid", "classic.c", 6),
        ("m1", "m1.c", 6),
    ]:
        for strategy in ["ga", "linear", "random"]:
            with scratch() as folder:
                subject = Subject(name, SUBJECTS / file)
                options = ["--cover=paths", f"--strategy={strategy}", "--no-solver"]
                result = subject.generate(folder, *options)
                check_paths(subject, result, folder)
            last = max(int(row["executions"]) for row in result.covered())
            table.append([f"{name}, {strategy}", feasible, len(result.covered()), last])
    columns = ["function, strategy", "feasible paths", "covered", "executions to the last"]
    print_table("Paths of the classic subjects", columns, table)
