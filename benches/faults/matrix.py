"""Finds out, and stores, which tests detect which mutants."""

import json
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass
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


def build_matrix(
    binary: Path,
    suite: Path,
    count: int = 100,
    seed: int = 1,
    kind: str | None = None,
    entered: Mapping[str, Collection[str]] | None = None,
) -> Matrix:
    """Tries one fault a jump, in a seeded order, until the suite has detected `count`.

    `entered` gives the functions that each test enters, to skip tests that cannot reach a fault.
    """
    tests, image = read_suite(suite), binary.read_bytes()
    pool = [patch for patch in patches(binary) if kind in (None, patch.kind)]
    Random(seed).shuffle(pool)
    one_a_jump: dict[int, Patch] = {}
    for patch in pool:
        one_a_jump.setdefault(patch.offset, patch)

    def detected(runner: Runner) -> Iterator[Mutant]:
        runner.install(image)
        expected = steady_behaviours(runner, tests)
        for patch in one_a_jump.values():
            runner.install(patch.apply(image))
            reaching = {
                place: behaviour
                for place, behaviour in expected.items()
                if entered is None or patch.function in entered[tests[place].name]
            }
            if killers := find_killers(runner, tests, reaching):
                yield Mutant(patch.kind, patch.function, patch.where, killers)

    with start_runner(suite.parent, binary.name) as runner:
        return Matrix([test.name for test in tests], list(islice(detected(runner), count)))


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


def find_killers(runner: Runner, tests: list[Test], expected: Mapping[int, Behaviour]) -> list[int]:
    def differs(place: int) -> bool:
        return runner.run(tests[place]) != expected[place]

    killers = list(filter(differs, expected))
    return list(filter(differs, killers)) if len(killers) <= RARE else killers
