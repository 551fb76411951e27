"""How many tests each way of reducing keeps, and how many of the suite's faults they find."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import islice
from random import Random
from statistics import mean

from faults import trials
from harness import print_table, program, read_suite, scratch
from reduction import afl_cmin
from reduction.recorded import SEEDS, Recorded, record

FAULTS = 100
RANDOM_PICKS = 3
PEER = "afl-cmin's rule"
LEVELS = ["counts", "peaks", "branches", "functions", "none"]


@dataclass(frozen=True)
class Score:
    kept: int
    found: float
    """A share of the faults that the whole suite finds."""
    found_by_chance: float
    """The same for random picks of as many tests."""


def measure(name: str) -> None:
    scores: dict[str, list[Score]] = defaultdict(list)
    for seed in SEEDS:
        with scratch() as folder:
            recorded = record(name, seed, folder)
            peer = afl_cmin.minimise(program(f"{name}-afl"), read_suite(recorded.suite))
            ours = {f"--preserve {level}": recorded.kept("--preserve", level) for level in LEVELS}
            for method, result in score(recorded, seed, {PEER: peer, **ours}).items():
                scores[method].append(result)
    peer_kept = mean(score.kept for score in scores[PEER])
    print_table(
        f"{name}: 300 tests, {FAULTS} faults, mean of {len(SEEDS)} seeds",
        ["method", "kept", "÷ afl-cmin", "faults found", "worst seed", "random pick"],
        (
            [
                method,
                f"{mean(score.kept for score in row):.1f}",
                f"{mean(score.kept for score in row) / peer_kept:.2f}",
                f"{mean(score.found for score in row):.1%}",
                f"{min(score.found for score in row):.1%}",
                f"{mean(score.found_by_chance for score in row):.1%}",
            ]
            for method, row in scores.items()
        ),
    )


def score(recorded: Recorded, seed: int, kept: Mapping[str, Collection[str]]) -> dict[str, Score]:
    """Runs on each mutant only the tests that it takes to judge each method."""
    entered = recorded.functions_entered()
    random = Random(seed)
    orders = [random.sample(sorted(entered), len(entered)) for _ in range(RANDOM_PICKS)]
    found: Counter[str] = Counter()
    by_chance: Counter[str] = Counter()
    faults = 0
    with trials(recorded.binary, recorded.suite, seed, entered=entered) as each:
        for trial in islice((trial for trial in each if trial.is_detected_by(entered)), FAULTS):
            faults += 1
            for method, names in kept.items():
                found[method] += trial.is_detected_by(set(names))
                picks = (set(order[: len(names)]) for order in orders)
                by_chance[method] += sum(map(trial.is_detected_by, picks))
    return {
        method: Score(len(names), found[method] / faults, by_chance[method] / faults / RANDOM_PICKS)
        for method, names in kept.items()
    }
