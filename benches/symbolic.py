"""Measures symbolic execution: hard branches, paths, prefix constraints, and soundness."""

import random
import statistics
from collections.abc import Sequence

from harness import REPOSITORY, main, print_table, read_rows, scratch
from soundness import campaign, wide
from unit_tests.fuzzer import hard_subjects
from unit_tests.papers import SORTS, TARGETS, check_paths
from unit_tests.subject import SUBJECTS, Result, Subject, taken

FURTHER = REPOSITORY / "fixtures/symbolic"
SEEDS = 8
PREFIX_METHODS = {
    "no constraints": ["--no-prefix-constraints"],
    "constraints": [],
    "constraints, equal groups": ["--equal-groups"],
}
BATCH = 25
COLUMNS = ["method", "outcomes", "dead", "proved", "likely-infeasible", "of those live", "% right"]


def count(result: Result, verdict: str) -> int:
    return sum(row["verdict"] == verdict for row in result.rows)


def branches(title: str, subjects: dict[str, tuple[Subject, int]]) -> None:
    table = []
    for name, (subject, feasible) in subjects.items():
        for strategy in ["auto", "symbolic"]:
            with scratch() as folder:
                result = subject.generate(folder, f"--strategy={strategy}")
                counts = subject.confirm(folder)
            proofs = [len(counts) - feasible, count(result, "infeasible")]
            table.append([f"{name}, {strategy}", feasible, taken(counts), *proofs, result.seconds])
    columns = ["function, strategy", "feasible", "covered by gcov", "dead", "proved", "seconds"]
    print_table(title, columns, table)


def hard() -> None:
    branches("Hard branches", hard_subjects())


def further() -> None:
    subjects = {}
    for row in read_rows(FURTHER / "harder.csv"):
        options = [f"--arg={argument}" for argument in row["args"].split()]
        subject = Subject(row["function"], FURTHER / "harder.c", options)
        subjects[row["function"]] = subject, int(row["feasible"])
    branches("Further hard branches", subjects)


def paths() -> None:
    subjects = [
        (Subject(name, SUBJECTS / "sorts.c", ["--arg=a[6]"]), SORTS[name]) for name in SORTS
    ]
    subjects.append((Subject("find", SUBJECTS / "classic.c", ["--arg=s[6]"]), 2624))
    table = []
    for subject, feasible in subjects:
        with scratch() as folder:
            result = subject.generate(folder, "--cover=paths")
            check_paths(subject, result, folder)
        covered, proved = count(result, "covered"), count(result, "infeasible")
        left = len(result.rows) - covered - proved
        table.append([subject.function, feasible, covered, proved, left, result.seconds])
    columns = ["function", "feasible paths", "covered", "proved infeasible", "undecided", "seconds"]
    print_table("All paths", columns, table)


def prefixes() -> None:
    """Zhu's experiment with and without the constraints, and the load of each group."""
    table = []
    for name in SORTS:
        subject = Subject(name, SUBJECTS / "sorts.c", ["--arg=a[6]=0..1000"])
        with scratch() as folder:
            found = subject.generate(folder / "all", "--cover=paths", "--strategy=symbolic")
            feasible = sorted(row["target"] for row in found.covered())
            for method, options in PREFIX_METHODS.items():
                results = []
                for seed in range(SEEDS):
                    (folder / "targets").write_text(
                        "\n".join(random.Random(seed).sample(feasible, TARGETS))
                    )
                    search = [
                        "--strategy=ga",
                        "--population=20",
                        "--max-iter=100",
                        f"--seed={seed}",
                    ]
                    results.append(
                        subject.generate(
                            folder / "out", *search, *options, f"--targets={folder / 'targets'}"
                        )
                    )
                table.append([f"{name}, {method}", *effort(results)])
    columns = ["sort, method", "% covered", "generations", "executions", "% of the time busy"]
    print_table(f"Prefix constraints, mean of {SEEDS} seeds", columns, table)


def effort(results: list[Result]) -> list[object]:
    """A group makes 20 runs in each generation until it is done, and then waits for the slowest."""
    covered = statistics.mean(100 * len(result.covered()) / TARGETS for result in results)
    generations = statistics.mean(
        max(int(row["iterations"]) for row in result.rows) for result in results
    )
    executions = statistics.mean(result.executions for result in results)
    return [
        f"{covered:.1f}",
        float(generations),
        round(executions),
        round(100 * executions / (80 * generations)),
    ]


def soundness(title: str, seeds: range, size: int, methods: dict[str, list[str]]) -> None:
    tallies = campaign.run(seeds, size, methods)
    functions = len(seeds) * size
    for method, tally in tallies.items():
        # A function has about six live outcomes and two provable ones. The GA proves nothing.
        tally.check(least_taken=3 * functions, least_proved=0 if method == "ga" else functions)
    rows = [[method, *campaign.summary(tally)] for method, tally in tallies.items()]
    print_table(f"{title}: {functions:,} random functions, no false proof", COLUMNS, rows)


def proofs() -> None:
    """Without a search, which would hide a false proof of whatever it covers."""
    soundness("Proofs", range(100, 184), BATCH, {"proofs alone": ["--no-search"]})


def conditions(seeds: Sequence[int] = range(100, 124), size: int = BATCH) -> None:
    """The proofs of a condition's copies, taken together."""
    tally, functions = campaign.run_on_source(seeds, size), len(seeds) * size
    tally.check(least_taken=2 * functions, least_proved=functions // 2)
    title = f"Conditions: {functions:,} random functions, no false proof"
    print_table(title, COLUMNS, [["proofs alone", *campaign.summary(tally)]])


def accuracy() -> None:
    methods = {"auto": [], "ga": ["--strategy=ga"]}
    soundness("Verdicts", range(100, 120), BATCH, methods)


def hazards() -> None:
    wide.run_hazards(further_builds=15)


def signatures() -> None:
    wide.run_signatures(range(200))


def programs() -> None:
    wide.run_programs(range(100))


def contexts() -> None:
    wide.run_contexts(range(60))


def real() -> None:
    wide.run_real(effort=8)


def quick() -> None:
    """The slice that the tests run."""
    soundness("Proofs", range(2, 2 + len(campaign.BUILDS)), 5, {"proofs alone": ["--no-search"]})
    # This batch shows a comparison of ranges that is off by one.
    soundness("Proofs", range(121, 122), BATCH, {"proofs alone": ["--no-search"]})
    conditions([6], 5)
    wide.run_hazards(further_builds=0)
    wide.run_signatures(range(8))
    wide.run_programs(range(4))
    wide.run_contexts(range(0, 4, 2))


if __name__ == "__main__":
    cases = [hard, further, paths, prefixes, proofs, conditions, accuracy, quick]
    cases += [hazards, signatures, programs, contexts, real]
    main(__doc__, {case.__name__: case for case in cases})
