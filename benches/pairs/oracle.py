"""Def-use pairs as the macros of fixtures/dataflow/marks.h see them."""

import subprocess
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from harness import REPOSITORY

FIXTURES = REPOSITORY / "fixtures/dataflow"

Pairs = Counter[str]
"""How many pairs there are of each `kind,variable,def_line,line`."""


def build(driver: Path, program: Path, *flags: str) -> Path:
    """Compiles a `driver` that includes a marked subject."""
    compiler = ["gcc", "-O1", "-w", "-fwrapv", "-DORACLE", f"-I{FIXTURES}", *flags]
    subprocess.run([*compiler, driver, FIXTURES / "oracle.c", "-o", program], check=True)
    return program


def pairs_made(program: Path, *arguments: str) -> Pairs:
    lines = subprocess.check_output([program, *arguments], text=True).splitlines()
    return Counter(line for line in lines if line.startswith(("c-use,", "p-use,")))


def pairs_of(rows: Iterable[dict[str, str]], verdict: str | None = None) -> Pairs:
    chosen = (row for row in rows if verdict in (None, row["verdict"]))
    return Counter(f"{r['kind']},{r['variable']},{r['def_line']},{r['line']}" for r in chosen)


def false_proofs(rows: list[dict[str, str]], feasible: Pairs) -> int:
    """Proofs beyond the number of infeasible pairs, and proofs that a test has contradicted."""
    listed = pairs_of(rows)
    excess = pairs_of(rows, "infeasible") - (listed - feasible)
    return excess.total() + sum("contradicts a proof" in row["reason"] for row in rows)
