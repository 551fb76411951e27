"""What `generate --cover mutants` decides on the papers' subjects, and whether it is right."""

import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import REPOSITORY, confined, print_table, scratch
from rebuilding.edits import edited
from unit_tests.papers import SORTS
from unit_tests.subject import SUBJECTS, Subject

HERE = Path(__file__).parent
MARKED = REPOSITORY / "fixtures/dataflow/papers.c"
"""Its code is all in the macros of an oracle, where no mutant is made, so it is expanded first."""
SEARCH_SECONDS = 10
PATIENCE_SECONDS = 0.5
"""Tests that take longer hang. Without a mutant they take milliseconds."""
SANITIZER = "-fsanitize=address"
INT, LONG = f"{-(2**31)}..{2**31 - 1}", f"{-(2**63)}..{2**63 - 1}"


@dataclass(frozen=True)
class Function:
    name: str
    source: Path
    domains: Sequence[str]
    """Of the inputs, for compare.c."""
    call: str
    """For call.c."""
    options: Sequence[str] = ()


def of_numbers(name: str, source: Path, domains: Sequence[str], *options: str) -> Function:
    arguments = ", ".join(f"in[{place}]" for place in range(len(domains)))
    return Function(name, source, domains, f"out->result = {name}({arguments})", options)


FUNCTIONS = [
    of_numbers("tritype", SUBJECTS / "classic.c", [INT] * 3),
    of_numbers("mid", SUBJECTS / "classic.c", [INT] * 3),
    Function(
        "find",
        SUBJECTS / "classic.c",
        [INT] * 7,
        "out->result = find(array, in[6])",
        ["--arg=s[6]"],
    ),
    *(
        Function(it, SUBJECTS / "sorts.c", ["0..1000"] * 6, f"{it}(array)", ["--arg=a[6]=0..1000"])
        for it in SORTS
    ),
    of_numbers("m1", SUBJECTS / "m1.c", ["real"] * 2),
    of_numbers("linear3", SUBJECTS / "linear3.c", [INT] * 3),
    Function(
        "account_op",
        MARKED,
        [INT, LONG, INT, INT, INT, INT],
        "struct account it = {in[0], in[1]}; fees = in[5];"
        "out->result = account_op(&it, in[2], in[3], in[4]);"
        "out->written[0] = it.number; out->written[1] = it.balance; out->written[2] = fees",
        ["--arg=account[1]", "--callees"],
    ),
    of_numbers("power", MARKED, [INT, "-1000..1000"], "--arg=exponent=-1000..1000"),
]


@dataclass(frozen=True)
class Judge:
    """Rebuilds one function as a library, for its tests and for brute force."""

    function: Function
    folder: Path
    compare: Path

    def build(self, source: bytes, library: str = "libedited.so") -> None:
        (self.folder / "edited.c").write_bytes(source)
        macros = [f'-DSUBJECT="{self.folder}/edited.c"', f"-DCALL={self.function.call}"]
        self.compile("-shared", "-fPIC", *macros, HERE / "call.c", "-o", library)

    def compile(self, *arguments: str | Path) -> None:
        subprocess.run(["gcc", "-O0", "-w", *arguments], cwd=self.folder, check=True)

    def link(self, suite: str) -> None:
        library = ["-L.", "-ledited", f"-Wl,-rpath,{self.folder}"]
        self.compile(f"{suite}/tests.c", *library, "-o", f"{suite}/plain")
        self.compile(SANITIZER, "-c", f"{suite}/tests.c", "-o", f"{suite}/tests.o")

    def fails(self, suite: str, sanitized: bool) -> bool:
        """On the source that was built last."""
        tests, seconds = f"{suite}/plain", PATIENCE_SECONDS
        if sanitized:
            tests, seconds = f"{suite}/sanitized", 10 * PATIENCE_SECONDS
            self.compile(SANITIZER, f"{suite}/tests.o", "edited.c", "-o", tests)
        return self.run(seconds, tests).returncode != 0

    def difference(self, numbers: Sequence[str]) -> str | None:
        """How the source that was built last differs from the original."""
        libraries = ["./liboriginal.so", "./libedited.so"]
        done = self.run(60, self.compare, *libraries, *self.function.domains, "--", *numbers)
        if done.returncode != 0:
            raise SystemExit(f"{self.function.name}: brute force exits with {done.returncode}")
        return None if done.stdout == b"same\n" else done.stdout.decode().strip()

    def run(self, seconds: float, *line: str | Path) -> subprocess.CompletedProcess[bytes]:
        """`timeout` also ends the processes that tests.c starts."""
        guard = [*confined(self.folder), "timeout", "--signal=KILL", str(seconds)]
        return subprocess.run([*guard, *line], cwd=self.folder, capture_output=True)


def edit_of(row: dict[str, str]) -> dict[str, str]:
    """A row of targets.csv as one of mutants.csv, without the guards against formulas."""
    original, replacement = (re.sub("^'(?=[-=+@])", "", row[it]) for it in ("condition", "sense"))
    return row | {"mutant": row["target"], "original": original, "replacement": replacement}


def numbers_in(source: bytes, tests: Path) -> list[str]:
    """Brute force alone would never pass the equalities of linear3."""
    code = re.sub(r"/\*.*?\*/", "", source.decode() + tests.read_text(), flags=re.DOTALL)
    return sorted(set(re.findall(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?", code)))


def judge_mutant(judge: Judge, row: dict[str, str], numbers: Sequence[str]) -> Counter[str]:
    """Brute force also runs on killed mutants, which shows how much it can notice."""
    edit = f"{row['mutant']}, {row['original']!r} to {row['replacement']!r}"
    sanitized, difference = SANITIZER in row["reason"], judge.difference(numbers)
    tally = Counter(mutants=1, peer=int(judge.fails("branches", sanitized)))
    if row["verdict"] == "covered":
        is_confirmed = judge.fails("mutants", sanitized)
        tally.update(killed=1, confirmed=int(is_confirmed), noticed=int(bool(difference)))
        if not is_confirmed:
            print(f"unconfirmed {edit}: brute force: {difference or 'same'}", file=sys.stderr)
    elif row["verdict"] == "infeasible":
        is_false = bool(difference or tally["peer"] or judge.fails("mutants", False))
        tally.update(proved=1, false=int(is_false))
        if is_false:
            print(f"false proof {edit}: {difference or 'a test fails'}", file=sys.stderr)
    else:
        tally.update(left=1)
        print(f"left {edit}: {row['reason']}; brute force: {difference or 'same'}", file=sys.stderr)
    return tally


def measure(function: Function, compare: Path) -> Counter[str]:
    with scratch() as folder:
        source, copy = function.source.read_bytes(), folder / function.source.name
        if function.source == MARKED:
            source = subprocess.check_output(["gcc", "-E", "-P", MARKED])
        copy.write_bytes(source)
        subject = Subject(function.name, copy, [*function.options, f"--max-time={SEARCH_SECONDS}"])
        rows = subject.generate(folder / "mutants", "--cover=mutants").rows
        subject.generate(folder / "branches")
        judge = Judge(function, folder, compare)
        numbers = numbers_in(source, folder / "mutants/tests.c")
        judge.build(source, "liboriginal.so")
        judge.build(source)
        for suite in ("mutants", "branches"):
            judge.link(suite)
            if judge.fails(suite, False) or judge.fails(suite, True):
                raise SystemExit(f"{function.name}: the tests for {suite} fail without a mutant")
        if difference := judge.difference(numbers):
            raise SystemExit(f"{function.name} {difference} without a mutant")
        tally: Counter[str] = Counter()
        for row in map(edit_of, rows):
            judge.build(edited(source, row))
            tally += judge_mutant(judge, row, numbers)
        return tally


def row_of(name: str, tally: Counter[str]) -> list[object]:
    decided = 100 * (tally["killed"] + tally["proved"]) / tally["mutants"]
    verdicts = [tally[it] for it in ("mutants", "killed", "proved", "left")]
    checks = [tally[it] for it in ("confirmed", "noticed", "false", "peer")]
    return [name, *verdicts, f"{decided:.1f}", *checks]


def papers_subjects() -> None:
    """Each kill is checked by rebuilding, and each proof by brute force."""
    with scratch() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        compare = folder / "compare"
        subprocess.run(["gcc", "-O2", HERE / "compare.c", "-o", compare, "-ldl", "-lm"], check=True)
        tallies = list(pool.map(lambda function: measure(function, compare), FUNCTIONS))
    total: Counter[str] = sum(tallies, Counter())
    rows = [row_of(it.name, tally) for it, tally in zip(FUNCTIONS, tallies, strict=True)]
    columns = ["function", "mutants", "killed", "proved", "left", "% decided"]
    checks = ["kills rebuilt", "by brute force", "false proofs", "killed by branch tests"]
    print_table(
        "Mutants of the papers' subjects", columns + checks, [*rows, row_of("total", total)]
    )
    if total["false"]:
        raise SystemExit(f"{total['false']} proofs are false")
