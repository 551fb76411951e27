"""How many faults of other kinds than our mutants a suite still finds after `mine --mutants`."""

import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from random import Random

from faults.runner import CPU_MICROSECONDS, ENVIRONMENT, Runner
from harness import REPOSITORY, Test, command, confined, print_table, read_suite, scratch
from killers.inputs import PROGRAMS, write_suite
from killers.planting import Fault, Kind, shuffled_faults

SOURCES = REPOSITORY / "fixtures/faulty"
TESTS, FAULTS = 1000, 40
SAMPLES = 20
"""The peer is the mean of so many random subsets."""

Result = tuple[int, str]
"""A status, and a hash of stdout."""


@dataclass(frozen=True)
class Subsets:
    plain: Sequence[Test]
    with_mutants: Sequence[Test]
    samples: Sequence[Sequence[Test]]


@dataclass(frozen=True)
class Finding:
    """Which subsets find a fault that the full suite finds."""

    fault: Fault
    plain: bool
    with_mutants: bool
    share_of_samples: float


@dataclass
class Trial:
    """Runs tests on the build that `runner` has, none of them twice."""

    runner: Runner
    expected: dict[str, Result]
    differs: dict[str, bool] = field(default_factory=dict)

    def is_found_by(self, tests: Sequence[Test]) -> bool:
        return any(self.differs.get(test.name) for test in tests) or any(map(self.fails, tests))

    def fails(self, test: Test) -> bool:
        if test.name not in self.differs:
            self.differs[test.name] = self.runner.run(test)[:2] != self.expected[test.name]
        return self.differs[test.name]


@contextmanager
def confined_runner(folder: Path, suite: Path) -> Iterator[Runner]:
    launcher, sandbox = folder / "launch", folder / "sandbox"
    sandbox.mkdir()
    subprocess.check_call(["cc", "-O2", Path(__file__).with_name("replay.c"), "-o", launcher])
    with subprocess.Popen(
        [*confined(sandbox), launcher, folder / "faulty", str(CPU_MICROSECONDS)],
        cwd=suite.parent,
        env=ENVIRONMENT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stdin and process.stdout
        yield Runner(folder / "faulty", "faulty", process.stdin, process.stdout)


def compiles(source: str, executable: Path) -> bool:
    line: list[str | Path] = ["gcc", "-O0", "-w", "-xc", "-", "-o", executable]
    return subprocess.run(line, input=source, text=True, capture_output=True).returncode == 0


def reduce(source: Path, suite: Path, folder: Path) -> Subsets:
    def run(*line: str | Path) -> str:
        done = subprocess.run(line, cwd=folder, capture_output=True, text=True)
        if done.returncode != 0:
            raise SystemExit(f"{line[0]} exited with {done.returncode}:\n{done.stderr}")
        return done.stdout

    def kept(*options: str) -> list[Test]:
        names = run(command("mine"), "traces", "--format=names", *options).split()
        return [tests[name] for name in names]

    tests = {test.name: test for test in read_suite(suite)}
    run("gcc", "-O0", "-g", source, "-o", source.stem)
    run(command("trace"), "--suite", suite, folder / source.stem)
    run(command("pathlode"), "mutate")
    plain, with_mutants = kept(), kept("--mutants=mutants")
    random = Random(source.stem)
    samples = [random.sample(list(tests.values()), len(with_mutants)) for _ in range(SAMPLES)]
    return Subsets(plain, with_mutants, samples)


def findings(source: Path, suite: Path, subsets: Subsets, runner: Runner) -> Iterator[Finding]:
    """The subsets set the order of the tests, but not which faults count."""
    text, tests = source.read_text(), read_suite(suite)
    if not compiles(text, runner.executable):
        raise SystemExit(f"{source} does not compile")
    expected = {test.name: runner.run(test)[:2] for test in tests}
    if not all(0 <= status <= 2 for status, _ in expected.values()):
        raise SystemExit(f"{source} fails without a fault")
    for fault in shuffled_faults(source):
        if not compiles(fault.apply(text), runner.executable):
            continue
        trial = Trial(runner, expected)
        plain, with_mutants = map(trial.is_found_by, [subsets.plain, subsets.with_mutants])
        if trial.is_found_by(tests):
            share = statistics.fmean(map(trial.is_found_by, subsets.samples))
            if not with_mutants:
                print(f"lost {source.name}:{fault.describe(text)}", file=sys.stderr)
            yield Finding(fault, plain, with_mutants, share)


def measure(name: str) -> tuple[Subsets, list[Finding]]:
    source = SOURCES / f"{name}.c"
    with scratch() as folder:
        suite = write_suite(name, folder / "suite", TESTS)
        subsets = reduce(source, suite, folder)
        with confined_runner(folder, suite) as runner:
            return subsets, list(islice(findings(source, suite, subsets, runner), FAULTS))


def counts(found: Sequence[Finding]) -> tuple[int, int, int, str]:
    plain, with_mutants = sum(it.plain for it in found), sum(it.with_mutants for it in found)
    return len(found), plain, with_mutants, f"{sum(it.share_of_samples for it in found):.1f}"


def row_of(name: str, subsets: Sequence[Subsets], found: Sequence[Finding]) -> list[object]:
    faults, plain, with_mutants, by_chance = counts(found)
    kept = sum(len(it.plain) for it in subsets), sum(len(it.with_mutants) for it in subsets)
    return [name, TESTS * len(subsets), faults, kept[0], plain, kept[1], with_mutants, by_chance]


def reduced_suites() -> None:
    """Wrong variables, missing clauses and swapped arguments in four small programs."""
    measured = {name: measure(name) for name in PROGRAMS}
    everything = [finding for _, found in measured.values() for finding in found]
    rows = [row_of(name, [subsets], found) for name, (subsets, found) in measured.items()]
    rows.append(row_of("total", [subsets for subsets, _ in measured.values()], everything))
    columns = ["program", "tests", "faults", "kept by mine", "found", "with --mutants", "found"]
    print_table("Faults that reduced suites find", [*columns, "by as many random tests"], rows)
    kinds = ([it.value, *counts([f for f in everything if f.fault.kind is it])] for it in Kind)
    columns = ["kind", "faults", "found after mine", "with --mutants", "by as many random tests"]
    print_table("The same faults by kind", columns, kinds)
