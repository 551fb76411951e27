"""Finds out, and stores, which tests detect which mutants."""

import json
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from random import Random

from faults.patches import Patch, patches
from faults.runner import Behaviour, Runner, start_runner
from harness import Test, read_suite

RARE = 10
"""A mutant that so few tests detect decides a score, so those tests are run twice."""


@dataclass(frozen=True)
class Mutant:
    kind: str
    function: str
    where: str
    killers: list[int]
    """The tests that detect it, by their place in the suite."""


@dataclass(frozen=True)
class Matrix:
    tests: list[str]
    mutants: list[Mutant]

    def missed(self, kept: Collection[str]) -> list[Mutant]:
        """The mutants that none of the tests of these names detects."""
        places = {place for place, name in enumerate(self.tests) if name in kept}
        return [mutant for mutant in self.mutants if places.isdisjoint(mutant.killers)]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @staticmethod
    def load(path: Path) -> "Matrix":
        stored = json.loads(path.read_text())
        return Matrix(stored["tests"], [Mutant(**mutant) for mutant in stored["mutants"]])


@dataclass
class Trial:
    """The mutant that is installed. It runs a test only when asked about it, and remembers."""

    patch: Patch
    runner: Runner
    tests: list[Test]
    expected: Mapping[int, Behaviour]
    """By place in the suite, for the tests that can reach the fault."""
    known: dict[int, bool] = field(default_factory=dict)

    def differs(self, place: int) -> bool:
        return self.runner.run(self.tests[place]) != self.expected[place]

    def killers(self) -> list[int]:
        killers = list(filter(self.differs, self.expected))
        return list(filter(self.differs, killers)) if len(killers) <= RARE else killers

    def is_detected_by(self, names: Collection[str]) -> bool:
        """Stops at the first of these tests that differs twice in a row."""
        places = [place for place in self.expected if self.tests[place].name in names]
        if any(self.known.get(place) for place in places):
            return True
        for place in places:
            if place not in self.known:
                self.known[place] = self.differs(place) and self.differs(place)
                if self.known[place]:
                    return True
        return False


@contextmanager
def trials(
    binary: Path,
    suite: Path,
    seed: int,
    kind: str | None = None,
    entered: Mapping[str, Collection[str]] | None = None,
) -> Iterator[Iterator[Trial]]:
    """One fault a jump, in a seeded order. A trial holds until the next is taken.

    `entered` gives the functions that each test enters, to skip tests that cannot reach a fault.
    """
    tests, image = read_suite(suite), binary.read_bytes()
    pool = [patch for patch in patches(binary) if kind in (None, patch.kind)]
    Random(seed).shuffle(pool)
    one_a_jump: dict[int, Patch] = {}
    for patch in pool:
        one_a_jump.setdefault(patch.offset, patch)

    def each(runner: Runner) -> Iterator[Trial]:
        runner.install(image)
        expected = steady_behaviours(runner, tests)
        for patch in one_a_jump.values():
            runner.install(patch.apply(image))
            reaching = {
                place: behaviour
                for place, behaviour in expected.items()
                if entered is None or patch.function in entered[tests[place].name]
            }
            yield Trial(patch, runner, tests, reaching)

    with start_runner(suite.parent, binary.name) as runner:
        yield each(runner)


def build_matrix(
    binary: Path, suite: Path, count: int = 100, seed: int = 1, kind: str | None = None
) -> Matrix:
    """Runs every test on each mutant, until the suite has detected `count`."""
    with trials(binary, suite, seed, kind) as each:
        mutants = (
            Mutant(trial.patch.kind, trial.patch.function, trial.patch.where, killers)
            for trial in each
            if (killers := trial.killers())
        )
        return Matrix([test.name for test in read_suite(suite)], list(islice(mutants, count)))


def steady_behaviours(runner: Runner, tests: list[Test]) -> dict[int, Behaviour]:
    """What each test does on the sound program, unless it crashes, times out or varies."""
    steady = {}
    for place, test in enumerate(tests):
        behaviour = runner.run(test)
        if 0 <= behaviour.status != 127 and runner.run(test) == behaviour:
            steady[place] = behaviour
        else:
            print(f"ignoring {test.name}, which is unsteady on the original", file=sys.stderr)
    if not steady:
        raise SystemExit("no test runs: can the user `nobody` reach the temporary folder?")
    return steady
