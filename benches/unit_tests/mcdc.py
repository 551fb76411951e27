"""`--cover mcdc` beside gcc 14's `-fcondition-coverage`, which has the same criterion."""

import functools
import json
import os
import random
import shutil
import subprocess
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


def formula(pick: random.Random, operands: int) -> str:
    """Its operands share three variables, so that many depend on each other."""
    if operands == 1:
        one, other = pick.sample("abc", 2)
        value = pick.choice([other, str(pick.randrange(1, VALUES - 1))])
        return f"id({one}) {pick.choice(['<', '>', '==', '!=', '>='])} {value}"
    left = pick.randrange(1, operands)
    joint = pick.choice(["&&", "||"])
    text = f"({formula(pick, left)} {joint} {formula(pick, operands - left)})"
    return pick.choice(["", "", "!"]) + text


def formulas() -> None:
    """The truth is what gcc counts when a function is run on all of its inputs."""
    pick, totals = random.Random(int(os.environ.get("SEED", "1"))), [0] * 6
    loops = "".join(f"for (int {it} = 0; {it} < {VALUES}; {it}++) " for it in "abc")
    ranges = [f"--arg={it}=0..{VALUES - 1}" for it in "abc"]
    for _ in range(FUNCTIONS):
        with scratch() as folder:
            source = folder / "subject.c"
            tests = [f"if ({formula(pick, pick.randrange(2, 9))})\n" for _ in range(2)]
            source.write_text(
                "static int id(int value) { return value; }\n"
                f"int subject(int a, int b, int c) {{\n{tests[0]} return 1;\n"
                f"{tests[1]} return 2;\nreturn 0; }}\n"
            )
            driver = folder / "all.c"
            driver.write_text(f"#include SUBJECT\nint main() {{ {loops}subject(a, b, c); }}")
            truth = by_gcc(driver, source, "subject")
            rows = Subject("subject", source, ranges).generate(folder / "out", MCDC).rows
            confirmed = by_gcc(folder / "out/tests.c", source, "subject")
            for row, has_pair, is_confirmed in zip(rows, truth, confirmed, strict=True):
                is_covered, is_proved = (row["verdict"] == it for it in ["covered", "infeasible"])
                wrong = [is_covered and not is_confirmed, is_proved and has_pair]
                if any(wrong):
                    print(row, source.read_text())
                counts = [1, has_pair, is_covered, is_proved, *wrong]
                totals = [total + it for total, it in zip(totals, counts, strict=True)]
    columns = [
        "conditions",
        "have a pair",
        "covered",
        "proved",
        "wrongly covered",
        "wrongly proved",
    ]
    print_table(f"MC/DC of {FUNCTIONS} random functions", columns, [totals])


def mcdc() -> None:
    papers()
    formulas()
