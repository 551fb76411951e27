"""`--cover mcdc` beside gcc 14's `-fcondition-coverage`, which has the same criterion."""

import functools
import itertools
import json
import os
import random
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import REPOSITORY, confined, print_table, scratch
from pairs.papers import SUBJECTS as DATA_FLOW
from unit_tests.subject import SUBJECTS, Subject

PAPERS = [
    *DATA_FLOW,
    Subject("m1", SUBJECTS / "m1.c"),
    *(
        Subject(f"{name}_sort", SUBJECTS / "sorts.c", ["--arg=a[6]"])
        for name in ["bubble", "insertion", "selection", "shell"]
    ),
    Subject("linear3", SUBJECTS / "linear3.c"),
]
MCDC = "--cover=mcdc"
FUNCTIONS = 60
VALUES = 8


@functools.cache
def tool(name: str) -> str:
    """gcc or gcov of release 14: the system's, or else that of conda-forge."""
    if own := shutil.which(f"{name}-14"):
        return own
    folder = Path(os.environ.get("PATHLODE_PROGRAMS", REPOSITORY / "target/programs")) / "gcc-14"
    if not folder.exists():
        if not shutil.which("micromamba"):
            raise SystemExit("this case needs gcc-14, or micromamba to install it")
        create: list[str | Path] = ["micromamba", "create", "-qy", "-p", folder]
        subprocess.run([*create, "-c", "conda-forge", "gcc_impl_linux-64=14.3.0"], check=True)
    return str(folder / f"bin/x86_64-conda-linux-gnu-{name}")


def by_gcc(driver: Path, source: Path, function: str) -> list[bool]:
    """For each condition of a function that `driver` runs, whether it decides both ways."""
    folder = driver.parent
    build = [tool("gcc"), "-w", "--coverage", "-fcondition-coverage", f'-DSUBJECT="{source}"']
    subprocess.run([*build, driver.name, "-lm", "-o", "a.out"], cwd=folder, check=True)
    subprocess.run([*confined(folder), "./a.out"], cwd=folder, check=True, capture_output=True)
    gcov = [tool("gcov"), "--conditions", "--json-format", "--stdout", f"a-{driver.stem}.gcda"]
    files = json.loads(subprocess.check_output(gcov, cwd=folder))["files"]
    lines = [it for file in files for it in file["lines"] if it.get("function_name") == function]
    return [
        index not in decision["not_covered_true"] + decision["not_covered_false"]
        for line in lines
        for decision in line["conditions"]
        for index in range(decision["count"] // 2)
    ]


def count(rows: list[dict[str, str]], verdict: str) -> int:
    return sum(row["verdict"] == verdict for row in rows)


def papers() -> None:
    table: list[list[object]] = []
    with scratch() as folder:
        for subject in PAPERS:
            out = folder / subject.function
            result = subject.generate(out, MCDC, "--max-time=10")
            rows = [row for row in result.rows if row["function"] == subject.function]
            theirs = by_gcc(out / "tests.c", subject.source, subject.function)
            ours = [row["verdict"] == "covered" for row in rows]
            verdicts = [count(rows, "covered"), count(rows, "infeasible")]
            table.append(
                [
                    subject.function,
                    len(rows),
                    *verdicts,
                    len(rows) - sum(verdicts),
                    f"{sum(theirs)} of {len(theirs)}",
                    "yes" if ours == theirs else "NO",
                    result.seconds,
                ]
            )
    columns = ["conditions", "covered", "proved", "undecided", "by gcc", "the same", "seconds"]
    print_table("MC/DC of the papers' subjects", ["function", *columns], table)


@dataclass(frozen=True)
class Formula:
    """A comparison, or two formulas with `&&` or `||` between them."""

    text: str
    sides: tuple["Formula", ...] = ()
    is_negated: bool = False

    @staticmethod
    def random(pick: random.Random, operands: int) -> "Formula":
        """Its operands share three variables, so that many depend on each other."""
        if operands == 1:
            one, other = pick.sample("abc", 2)
            value = pick.choice([other, str(pick.randrange(1, VALUES - 1))])
            return Formula(f"id({one}) {pick.choice(['<', '>', '==', '!=', '>='])} {value}")
        left = pick.randrange(1, operands)
        sides = Formula.random(pick, left), Formula.random(pick, operands - left)
        return Formula(pick.choice(["&&", "||"]), sides, pick.random() < 0.3)

    def __str__(self) -> str:
        joined = f"{'!' * self.is_negated}({f' {self.text} '.join(map(str, self.sides))})"
        return joined if self.sides else self.text

    def leaves(self) -> list["Formula"]:
        return [leaf for side in self.sides for leaf in side.leaves()] or [self]

    def evaluate(self, values: dict[str, object]) -> tuple[bool, list[tuple[int, bool]]]:
        """Its value, and the operands that are not masked, each with its own."""
        if not self.sides:
            value = bool(eval(self.text, {"id": int}, values))
            return value, [(id(self), value)]
        goes_on = self.text == "&&"
        value, counted = self.sides[0].evaluate(values)
        if value == goes_on:
            value, right = self.sides[1].evaluate(values)
            counted = counted + right if value == goes_on else right
        return value != self.is_negated, counted


def have_pairs(tests: list[Formula]) -> list[bool]:
    """By the definition, on all inputs. A test is reached if those before it are false."""
    seen: set[tuple[int, bool]] = set()
    for values in itertools.product(range(VALUES), repeat=3):
        for test in tests:
            value, counted = test.evaluate(dict(zip("abc", values, strict=True)))
            seen.update(counted)
            if value:
                break
    leaves = [id(leaf) for test in tests for leaf in test.leaves()]
    return [{(it, True), (it, False)} <= seen for it in leaves]


def formulas() -> None:
    pick, totals = random.Random(int(os.environ.get("SEED", "1"))), [0] * 7
    ranges = [f"--arg={it}=0..{VALUES - 1}" for it in "abc"]
    for _ in range(FUNCTIONS):
        with scratch() as folder:
            source = folder / "subject.c"
            tests = [Formula.random(pick, pick.randrange(2, 9)) for _ in range(2)]
            source.write_text(
                "static int id(int value) { return value; }\n"
                f"int subject(int a, int b, int c) {{\nif ({tests[0]})\n return 1;\n"
                f"if ({tests[1]})\n return 2;\nreturn 0; }}\n"
            )
            rows = Subject("subject", source, ranges).generate(folder / "out", MCDC).rows
            confirmed = by_gcc(folder / "out/tests.c", source, "subject")
            for row, has_pair, by_peer in zip(rows, have_pairs(tests), confirmed, strict=True):
                is_covered, is_proved = (row["verdict"] == it for it in ["covered", "infeasible"])
                is_wrong = is_proved if has_pair else is_covered
                if is_wrong or is_covered and not by_peer:
                    print(row, source.read_text())
                counts = [1, has_pair, is_covered, is_proved, is_wrong]
                counts += [is_covered and by_peer, by_peer and not has_pair]
                totals = [total + it for total, it in zip(totals, counts, strict=True)]
    columns = ["conditions", "have a pair", "covered", "proved", "wrong verdicts"]
    columns += ["covered by gcc too", "by gcc, though masked"]
    print_table(f"MC/DC of {FUNCTIONS} random functions", columns, [totals])


def mcdc() -> None:
    papers()
    formulas()
