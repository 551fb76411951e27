"""The figures that He et al. report: events before and after folding, patterns, and reduction."""

from statistics import median

from harness import print_table, read_rows, scratch
from reduction.recorded import record

NODES = ["functions", "patterns", "branches"]
FIGURES = [
    "events",
    "events after folding",
    "ratio",
    "patterns in all runs",
    "patterns in the median run",
    *(f"runs kept at 0.8, over {over}" for over in NODES),
]


def measure() -> None:
    columns = {name: figures(name) for name in ("gzip", "cflow")}
    rows = zip(FIGURES, *columns.values(), strict=True)
    print_table("The paper's method alone: 300 tests, seed 1", ["figure", *columns], rows)


def figures(name: str) -> list[object]:
    with scratch() as folder:
        recorded = record(name, 1, folder)
        summary = recorded.mine()["summary"]
        runs = read_rows(recorded.mined / "runs.csv")
        return [
            summary["events"],
            summary["reduced_events"],
            summary["events"] / summary["reduced_events"],
            summary["patterns"],
            round(median(int(run["patterns"]) for run in runs)),
            *(len(recorded.kept("--preserve=none", f"--over={over}")) for over in NODES),
        ]
