"""Random functions, run on all their inputs by the oracle: no pair made may be `infeasible`."""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from harness import print_table, scratch
from pairs import oracle
from pairs.random_program import DRIVER, LARGEST, STATEFUL, random_program
from unit_tests.subject import Subject

PROGRAMS = 32
OPTIONS = [f"--arg=a=0..{LARGEST}", f"--arg=b=0..{LARGEST}", "--callees", "--max-time=1"]
OPTIONS += ["--strategy=symbolic"]
FAULTS = ["feasible but not listed", "covered wrongly", "proved wrongly"]
LEAST = {"feasible": 10, "covered": 5, "proved": 1, "du-paths proved": 1}
"""For each function, on average. With fewer, finding no fault would mean little."""


def judge(seed: int, folder: Path) -> Counter[str]:
    source, driver = folder / "random.c", folder / "driver.c"
    source.write_text(random_program(seed))
    driver.write_text(DRIVER)
    exhaust = oracle.build(driver, folder / "exhaust", f'-DSUBJECT="{source}"', "-D_GNU_SOURCE")
    feasible = oracle.pairs_made(exhaust)
    subject = Subject("subject", source, OPTIONS, [f"-I{oracle.FIXTURES}", "-D_GNU_SOURCE"])
    rows = subject.generate(folder / "out", "--cover=all-uses").rows
    covered = oracle.pairs_of(rows, "covered")
    paths = subject.generate(folder / "out", "--cover=all-du-paths", "--max-du-paths=4").rows
    return Counter(
        {
            "pairs listed": len(rows),
            "feasible": feasible.total(),
            "feasible but not listed": (feasible - oracle.pairs_of(rows)).total(),
            "covered": covered.total(),
            "proved": oracle.pairs_of(rows, "infeasible").total(),
            "du-paths proved": sum(row["verdict"] == "infeasible" for row in paths),
            "covered wrongly": (covered - feasible).total(),
            "proved wrongly": oracle.false_proofs(rows, feasible)
            + sum("contradicts a proof" in row["reason"] for row in paths),
        }
    )


def soundness(seeds: Iterable[int] = range(PROGRAMS)) -> None:
    totals: Counter[str] = Counter()
    with scratch() as folder:
        for seed in seeds:
            counts = judge(seed, folder)
            if any(counts[fault] for fault in FAULTS):
                raise SystemExit(f"seed {seed}: {dict(counts)}\n{random_program(seed)}")
            totals.update({"functions": 1, **counts})
    print_table("Random functions", ["", "count"], totals.items())
    for name, least in LEAST.items():
        if totals[name] < least * max(totals["functions"], 1):
            raise SystemExit(f"too little was judged: {totals[name]} {name}")


def stateful_soundness() -> None:
    soundness(range(STATEFUL, STATEFUL + PROGRAMS))


if __name__ == "__main__":
    soundness(map(int, sys.argv[1:]))
