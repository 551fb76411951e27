"""How many tests each way of reducing keeps, and how many of the suite's faults they find."""

import hashlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from random import Random
from statistics import mean

from faults import Matrix, build_matrix
from harness import REPOSITORY, print_table, program, read_suite, scratch
from reduction import afl_cmin
from reduction.recorded import SEEDS, Recorded, record

CACHE = REPOSITORY / "target/mutants"
FAULTS = 100
RANDOM_PICKS = 200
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
            matrix = cached_matrix(recorded, seed)
            kept = afl_cmin.minimise(program(f"{name}-afl"), read_suite(recorded.suite))
            scores[PEER].append(score(matrix, kept))
            for level in LEVELS:
                scores[f"--preserve {level}"].append(
                    score(matrix, recorded.kept("--preserve", level))
                )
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


def score(matrix: Matrix, kept: Collection[str]) -> Score:
    def found(tests: Collection[str]) -> float:
        return 1 - len(matrix.missed(set(tests))) / len(matrix.mutants)

    random = Random(1)
    picks = (random.sample(matrix.tests, len(kept)) for _ in range(RANDOM_PICKS))
    return Score(len(kept), found(kept), mean(map(found, picks)))


def cached_matrix(recorded: Recorded, seed: int) -> Matrix:
    """A matrix takes a minute or two, and holds as long as the binary and the suite do."""
    inputs = sorted(path for path in recorded.suite.parent.rglob("*") if path.is_file())
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in [recorded.binary, *inputs]))
    path = CACHE / f"{recorded.binary.name}-{seed}-{FAULTS}-{digest.hexdigest()[:12]}.json"
    if not path.exists():
        entered = recorded.functions_entered()
        CACHE.mkdir(parents=True, exist_ok=True)
        build_matrix(recorded.binary, recorded.suite, FAULTS, seed, entered=entered).save(path)
    return Matrix.load(path)
