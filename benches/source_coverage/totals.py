"""How many functions and lines ran, by our report and by llvm-cov's own summary."""

from dataclasses import dataclass

from source_coverage.lcov import Coverage
from source_coverage.llvm_cov import Truth


@dataclass(frozen=True)
class Total:
    ran: int
    count: int

    def percent(self) -> float:
        return 100 * self.ran / self.count if self.count else 0.0

    def __str__(self) -> str:
        return f"{self.percent():.1f}% of {self.count:,}"


def our_totals(coverage: Coverage) -> dict[str, Total]:
    return {
        "functions": Total(sum(coverage.functions.values()), len(coverage.functions)),
        "lines": Total(sum(coverage.lines.values()), len(coverage.lines)),
    }


def their_totals(truth: Truth) -> dict[str, Total]:
    return {
        kind: Total(*(sum(file[kind][n] for file in truth.summaries) for n in ("covered", "count")))
        for kind in ("functions", "lines")
    }
