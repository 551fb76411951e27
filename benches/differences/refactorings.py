"""Compares the papers' subjects with versions that are written otherwise, and with broken ones."""

import subprocess
import time
from pathlib import Path

from harness import REPOSITORY, command, print_table, read_rows, scratch

SUBJECTS = REPOSITORY / "fixtures/subjects"
REFACTORED = REPOSITORY / "fixtures/patches/refactored.c"
SECONDS = 30
CASES = [
    ("tritype", "classic.c", 1, ("x + z > y;", "x + z >= y;")),
    ("tritype", "classic.c", 2, ("long x = a,", "int x = a,")),
    ("mid", "classic.c", 1, ("larger(x, y), z)", "larger(x, z), y)")),
    ("mid", "classic.c", 2, ("if (x > y) return y;", "if (x > y && x != 77777) return y;")),
    ("find", "classic.c", 1, ("s[j] > pivot; j--", "j > i && s[j] >= pivot; j--")),
    ("m1", "m1.c", 1, ("y * y > x", "y * y >= x")),
    ("bubble_sort", "sorts.c", 1, ("end > 0 &&", "end > 1 &&")),
    ("insertion_sort", "sorts.c", 1, ("place[-1] > value", "place[-1] - value > 0")),
    ("selection_sort", "sorts.c", 1, ("i < 5; i++) swap", "i < 4; i++) swap")),
    ("shell_sort", "sorts.c", 1, ("{3, 1}", "{3, 2}")),
]
"""A function, its original, the variant of its refactoring, and a slip that breaks that."""


def refactorings() -> None:
    table = []
    for function, original, variant, (right, wrong) in CASES:
        text = f"#define VARIANT {variant}\n{REFACTORED.read_text()}"
        if text.count(right) != 1:
            raise SystemExit(f"{REFACTORED} must have `{right}` once")
        versions = [text, text.replace(right, wrong)]
        results = [compare(function, SUBJECTS / original, version) for version in versions]
        table.append([f"{function} {variant}", *results[0], *results[1]])
    columns = ["function, variant", "refactored", "seconds", "with a slip", "seconds"]
    print_table(f"Refactorings of the papers' subjects, {SECONDS} s each", columns, table)


def compare(function: str, original: Path, text: str) -> tuple[str, float]:
    with scratch() as folder:
        (folder / "new.c").write_text(text)
        arguments: list[str | Path] = ["--function", function, "--against", original, "new.c", "-q"]
        if function == "find" or function.endswith("sort"):
            arguments.append("--arg=s[6]" if function == "find" else "--arg=a[6]")
        start = time.perf_counter()
        subprocess.run(
            [command("generate"), *arguments, f"--max-time={SECONDS}"],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        (row,) = read_rows(folder / "generated/targets.csv")
        words = {"infeasible": "proved the same", "covered": "differs"}
        return words.get(row["verdict"], "undecided"), time.perf_counter() - start
