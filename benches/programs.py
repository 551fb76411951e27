"""`generate` on whole programs, beside AFL++ with cmplog: one core and the same seed each."""

import argparse
import os
import statistics
from collections.abc import Sequence

from fuzzing import SUBJECTS, Campaign, Subject, planted_crash, plot, soak
from fuzzing.contenders import afl, pathlode, seed_alone
from fuzzing.interrupt import interrupt
from fuzzing.subjects import BUILDS, in_each_build
from harness import REPOSITORY, print_table
from harness.cases import hardware

Results = dict[str, list[Campaign]]
PEER, OURS, VARIED = "AFL++", "generate", "--vary-args"


def compete(subject: Subject, seconds: int, runs: int) -> Results:
    """The contenders take turns, so that a change in the machine's load hits all alike."""
    results: Results = {}
    for seed in range(1, runs + 1):
        results.setdefault(PEER, []).append(afl(subject, seconds, seed))
        results.setdefault(OURS, []).append(pathlode(subject, seconds, seed))
        if subject.has_options:
            results.setdefault(VARIED, []).append(pathlode(subject, seconds, seed, VARIED))
    return results


def median_run(campaigns: Sequence[Campaign]) -> Campaign:
    return sorted(campaigns, key=lambda campaign: campaign.outcomes)[(len(campaigns) - 1) // 2]


def coverage(subjects: Sequence[Subject], seconds: int, runs: int) -> None:
    rows: list[list[str | int | float]] = []
    curves = {}
    for subject in subjects:
        results = compete(subject, seconds, runs)
        alone, total = seed_alone(subject)
        peer = median_run(results[PEER]).outcomes
        for name, campaigns in results.items():
            outcomes = median_run(campaigns).outcomes
            each = " ".join(str(campaign.outcomes) for campaign in campaigns)
            speed = statistics.median(campaign.runs_a_second for campaign in campaigns)
            tests = median_run(campaigns).tests
            label = f"{subject.label} ({alone} of {total})"
            rows.append([label, name, outcomes, each, outcomes / peer, speed, tests])
        curves[subject.label] = {name: median_run(c).timeline for name, c in results.items()}
    columns = ["program (seed alone)", "tool", "outcomes", "each run", "ratio", "runs/s", "tests"]
    print_table(f"Branch outcomes by gcov after {seconds} s, median of {runs}", columns, rows)
    picture = REPOSITORY / "target/bench/programs.svg"
    picture.parent.mkdir(parents=True, exist_ok=True)
    picture.write_text(plot(curves, seconds))
    print(f"\nCoverage over time: {picture}")


def builds(subjects: Sequence[Subject], seconds: int) -> None:
    """Whichever build was searched, gcov scores the tests on its own, so the figures compare."""
    rows = []
    for subject in in_each_build(subjects):
        run = pathlode(subject, seconds, seed=1)
        figures = [run.outcomes, run.runs_a_second, run.tests, run.seconds]
        rows.append([subject.label, BUILDS[subject.build], *figures])
    columns = ["program", "build", "outcomes", "runs/s", "tests", "seconds in all"]
    print_table(f"Branch outcomes by gcov after {seconds} s on each build", columns, rows)


def main() -> None:
    cases = ["coverage", "builds", "interrupt", "crash", "soak"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="*", help=f"any of: {', '.join(cases)}")
    parser.add_argument("--seconds", type=int, default=60, help="for each run of each tool")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--program", action="append", choices=list(SUBJECTS))
    parser.add_argument("--soak-seconds", type=int, default=600)
    options = parser.parse_args()
    if unknown := set(options.case) - set(cases):
        parser.error(f"no case {min(unknown)}; choose from: {', '.join(cases)}")
    print(hardware(), flush=True)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    chosen = options.case or cases
    subjects = [SUBJECTS[name] for name in options.program or SUBJECTS]
    if "coverage" in chosen:
        coverage(subjects, options.seconds, options.runs)
    if "builds" in chosen:
        builds(subjects, options.seconds)
    if "interrupt" in chosen:
        interrupt(subjects, options.seconds)
    if "crash" in chosen:
        planted_crash(options.runs)
    if "soak" in chosen:
        soak(options.soak_seconds)


if __name__ == "__main__":
    main()
