"""The judge must fail where it should. It is given real traces, and rows with planted faults."""

import subprocess
import unittest

from harness import scratch
from soundness.judge import Row, Tally, verdicts
from soundness.truth import Truth, record, truth_of

SOURCE = """int main(int count, char **words) {
    if (count > 5)
        if (count < 3) return 1;
    return 0;
}
"""


class Judge(unittest.TestCase):
    rows: list[Row]
    truth: Truth

    @classmethod
    def setUpClass(cls) -> None:
        with scratch() as folder:
            (folder / "p.c").write_text(SOURCE)
            subprocess.run(["gcc", "-g", "p.c", "-o", "p"], cwd=folder, check=True)
            record(folder / "p", "./p")
            record(folder / "p", "./p", *"abcdef")
            cls.truth = truth_of(folder / "p")
            cls.rows = verdicts(folder, "--function=main", "--no-search", folder / "p")

    def check(self, rows: list[Row]) -> None:
        tally = Tally()
        tally.judge("p", rows, self.truth, is_complete=True)
        tally.check(least_taken=3, least_proved=1)

    def fails_with(self, message: str, target: str, /, **cells: str) -> None:
        rows = [row | cells if row["target"] == target else row for row in self.rows]
        with self.assertRaisesRegex(SystemExit, message):
            self.check(rows)

    def test_true_rows_pass(self) -> None:
        self.check(self.rows)

    def test_a_false_proof_fails(self) -> None:
        for target in ["main:2:jump", "main:2:fall", "main:3:jump"]:
            self.fails_with(f"{target} is not infeasible", target, verdict="infeasible")

    def test_a_false_test_fails(self) -> None:
        self.fails_with("is not covered", "main:3:fall", verdict="covered")

    def test_an_unmatched_row_fails(self) -> None:
        self.fails_with("know no outcome", "main:2:jump", target="main:2#2:jump")

    def test_no_proof_fails(self) -> None:
        self.fails_with("too little", "main:3:fall", verdict="unknown")

    def test_no_rows_fail(self) -> None:
        with self.assertRaisesRegex(SystemExit, "too little"):
            self.check([])
