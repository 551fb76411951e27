"""Protocol-like state machines, whose def-use pairs a walk over all configurations gives.

The loop has no bound, and which tests of `phase` can hold depends on the order of the states.
"""

import random
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from harness import print_table, scratch
from pairs.oracle import Pairs, false_proofs, pairs_of
from unit_tests.subject import Subject

PHASES = 6
SECONDS = 10
SIZES = [12, 24, 50, 100]
SEEDS = range(1000, 1003)
RESUMED_LINE, PHASE_LINE = 2, 3
COLUMNS = ["states", "machines", "feasible", "covered", "others", "proved", "undecided", "seconds"]


class State(NamedTuple):
    expects: int
    """The phase that it tests for."""
    sets: int
    """The phase that it then moves to."""
    plain: int
    resumed: int
    """The next state if `resumed` is set."""


def machine(seed: int, size: int) -> list[State]:
    draw = random.Random(seed)
    return [
        State(
            draw.randrange(PHASES),
            draw.randrange(PHASES),
            (n + 1) % size,
            (n + draw.choice((1, 1, 2, 3))) % size,
        )
        for n in range(size)
    ]


def use_line(state: int) -> int:
    return 8 + 5 * state


def source(states: list[State]) -> str:
    lines = ["int __VERIFIER_nondet_int(void);", "int handshake(int resumed) {"]
    lines += ["int phase = 0;", "int state = 0;", "for (;;) {", "switch (state) {"]
    for n, state in enumerate(states):
        lines += [
            f"case {n}:",
            f"if (phase == {state.expects})",
            f"phase = {state.sets};",
            f"if (__VERIFIER_nondet_int() <= 0) return {n};",
            f"if (resumed) state = {state.resumed}; else state = {state.plain}; break;",
        ]
    return "\n".join([*lines, "}", "}", "}", ""])


def feasible(states: list[State]) -> Pairs:
    """The pairs of `phase` and of `resumed`, each with the way that its test goes."""
    made = set()
    for resumed in (False, True):
        now, seen = (0, 0, PHASE_LINE), set()
        while now not in seen:
            seen.add(now)
            n, phase, defined = now
            state, line = states[n], use_line(n)
            holds = phase == state.expects
            made |= {("phase", defined, line, holds), ("resumed", RESUMED_LINE, line + 3, resumed)}
            phase, defined = (state.sets, line + 1) if holds else (phase, defined)
            now = (state.resumed if resumed else state.plain, phase, defined)
    return Pairs(f"p-use,{variable},{defined},{line}" for variable, defined, line, _ in made)


def judge(seed: int, size: int, folder: Path) -> list[float]:
    """Feasible pairs, those covered, the others, those proved, the undecided ones of any variable,
    and the seconds until the last test was found.
    """
    states, path = machine(seed, size), folder / "machine.c"
    path.write_text(source(states))
    options = ["--cover=all-uses", f"--max-time={SECONDS}"]
    result = Subject("handshake", path).generate(folder / "out", *options)
    truth = feasible(states)
    # The compiler decides how many branches a switch has, so `state` has no known count.
    known = [row for row in result.rows if row["variable"] != "state"]
    covered = pairs_of(known, "covered")
    is_contradicted = any("contradicts a proof" in row["reason"] for row in result.rows)
    if false_proofs(known, truth) or covered - truth or truth - pairs_of(known) or is_contradicted:
        raise SystemExit(f"seed {seed}, {size} states: a verdict is wrong")
    proved = pairs_of(known, "infeasible").total()
    others = len(known) - truth.total()
    undecided = sum(row["verdict"] not in ("covered", "infeasible") for row in result.rows)
    return [truth.total(), covered.total(), others, proved, undecided, result.search_seconds]


def machines(sizes: Iterable[int] = SIZES, seeds: range = SEEDS) -> None:
    table: list[list[object]] = []
    with scratch() as folder:
        for size in sizes:
            *counts, seconds = zip(*(judge(seed, size, folder) for seed in seeds), strict=True)
            table.append([size, len(seeds), *map(sum, counts), max(seconds)])
    print_table(f"State machines, {SECONDS} s each", COLUMNS, table)


if __name__ == "__main__":
    print(source(machine(int(sys.argv[1]), int(sys.argv[2]))), end="")
