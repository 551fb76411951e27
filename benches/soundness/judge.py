"""Compares the verdicts of `generate` with what recorded runs did."""

import csv
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness import command
from soundness.truth import Truth

Row = dict[str, str]
HANG_SECONDS = 600


def verdicts(folder: Path, *arguments: str | Path, may_refuse: bool = False) -> list[Row]:
    """One for each outcome of the machine code."""
    return source_verdicts(folder, "--all-code", *arguments, may_refuse=may_refuse)


def source_verdicts(folder: Path, *arguments: str | Path, may_refuse: bool = False) -> list[Row]:
    """One for all the copies of each outcome of the source."""
    line = [command("generate"), "--quiet", "-j1", "-o", folder / "generated", *arguments]
    run = subprocess.run(
        line, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=HANG_SECONDS
    )
    if run.returncode and not (may_refuse and run.returncode == 1):
        raise SystemExit(f"{line} ended with {run.returncode}: {run.stderr}")
    return list(csv.DictReader(run.stdout.splitlines()))


def function_verdicts(binary: Path, functions: str, *options: str) -> list[Row]:
    """Without a search, which would hide a false proof of whatever it covers."""
    arguments = [f"--function={functions}", "--no-search", *options]
    return verdicts(binary.parent, *arguments, binary, may_refuse=True)


def program_verdicts(binary: Path) -> list[Row]:
    """The program gets no arguments, and must then do little, for the same reason."""
    return verdicts(binary.parent, "--strategy=symbolic", "--", binary)


def source_truth(copies: Sequence[Row], truth: Truth) -> Truth:
    """For each of the machine's outcomes that has a sense, whether a run took any of its copies."""

    def outcome(row: Row) -> tuple[str, ...]:
        return tuple(row[name] for name in ("file", "line", "column", "condition", "sense"))

    known = [row for row in copies if row["sense"]]
    taken = {outcome(row) for row in known if truth[row["target"]]}
    return truth | {row["target"]: outcome(row) in taken for row in known}


@dataclass
class Tally:
    """How many outcomes got each verdict, by whether a run took them."""

    counts: Counter[tuple[str, bool]] = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)

    def judge(
        self,
        label: str,
        rows: Iterable[Row],
        truth: Truth,
        is_complete: bool = False,
        assumes: str | None = None,
    ) -> None:
        """If the runs were made on every input, `is_complete`, they also refute a `covered`.

        A proof whose reason matches `assumes` has named what the runs break, and is not false.
        """
        for row in rows:
            if row["target"].endswith(":straight") and row["verdict"] != "infeasible":
                continue  # The one target of a function without branches.
            if row["target"] not in truth:
                raise SystemExit(f"{label}: the traces know no outcome {row['target']}")
            verdict, is_taken = row["verdict"], truth[row["target"]]
            if (
                verdict == "infeasible"
                and is_taken
                and assumes
                and re.search(f"assuming.*({assumes})", row["reason"])
            ):
                verdict = "assumed"
            self.counts[verdict, is_taken] += 1
            if (
                (verdict == "infeasible" and is_taken)
                or (verdict == "covered" and is_complete and not is_taken)
                or "contradicts a proof" in row["reason"]
            ):
                self.wrong.append(f"{label}: {row['target']} is not {verdict}: {row['reason']}")

    @property
    def judged(self) -> int:
        return self.counts.total()

    @property
    def taken(self) -> int:
        return sum(count for (_, is_taken), count in self.counts.items() if is_taken)

    @property
    def proved(self) -> int:
        return self.counts["infeasible", False]

    def check(self, least_taken: int, least_proved: int) -> None:
        """Ends the program at a wrong verdict, or if too few were seen for that to mean much."""
        if self.wrong:
            raise SystemExit("\n".join([*self.wrong, f"{len(self.wrong)} wrong verdicts"]))
        if self.taken < least_taken or self.proved < least_proved:
            raise SystemExit(
                f"too little was judged: {self.taken} outcomes that a run took, and {self.proved} "
                f"proofs, where {least_taken} and {least_proved} are needed"
            )
