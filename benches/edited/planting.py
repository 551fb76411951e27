"""Plants one edit at a time, and compares what is chosen with what then fails."""

import csv
import json
import os
import signal
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from edited.edits import HARMLESS, Edit, Editor
from edited.projects import PROJECTS, Checkout
from harness import command, confined, print_table, scratch
from runners.projects import output
from source_coverage.projects import run

SEED = int(os.environ.get("SEED", "1"))
SHARE = float(os.environ.get("SHARE", "1"))
"""Of the edits at random, for a shorter run."""


@dataclass(frozen=True)
class Outcome:
    project: str
    edit: Edit
    failed: int
    missed: int
    shares: tuple[float, float, float]
    """Of the tests: ours, by function and by file."""
    first_failure: tuple[int, int] | None
    """How many run up to it: in our order, and in the runner's order of the same tests."""


class Peers:
    """Selection by the source diff, from the functions that each test ran."""

    def __init__(self, checkout: Checkout, traces: Path, editor: Editor) -> None:
        self.editor = editor
        self.by_function: dict[tuple[str, int], set[str]] = defaultdict(set)
        self.by_file: dict[str, set[str]] = defaultdict(set)
        mined = traces.with_name("mined")
        run(checkout.folder, command("mine"), traces, "--over=functions", "--all-code", "-o", mined)
        csv.field_size_limit(1 << 30)
        with open(mined / "nodes.csv") as nodes, open(mined / "vectors.csv") as vectors:
            places = [
                (it["file"].removeprefix(f"{checkout.folder}/"), int(it["line"] or 0))
                for it in csv.DictReader(nodes)
            ]
            for row in csv.DictReader(vectors):
                for (file, line), bit in zip(places, row["vector"].lstrip("'"), strict=True):
                    if bit == "1" and file in editor.functions:
                        self.by_function[self.function(file, line)].add(row["name"])
                        self.by_file[file].add(row["name"])

    def function(self, file: str, line: int) -> tuple[str, int]:
        return file, max((it for it in self.editor.functions[file] if it <= line), default=0)

    def counts(self, edit: Edit, tests: int) -> tuple[int, int]:
        """An edit outside functions counts for its file, and one in a file without any for all."""
        by_file = len(self.by_file[edit.file]) if edit.file in self.editor.functions else tests
        if edit.line is None:
            return 0 if edit.kind == "move" else by_file, by_file
        return len(self.by_function[self.function(edit.file, edit.line)]), by_file


def verdicts(checkout: Checkout, names: list[str]) -> tuple[set[str], bool]:
    """Those that fail untraced, in the sandbox, and whether one ran out of time."""
    if not names:
        return set(), False
    trace = checkout.trace("--no-record", "--json", "--select=-")
    done = subprocess.run(
        ["prlimit", "--cpu=2", *confined(checkout.folder), *trace],
        cwd=checkout.folder,
        env={**os.environ, "CARGO_HOME": str(checkout.folder / "target/home")},
        input="\n".join(names).encode(),
        capture_output=True,
    )
    runs = json.loads(done.stdout)["runs"] if done.stdout else []
    passed = {it["name"] for it in runs if it["verdict"] != "failed"}
    return set(names) - passed, any(it["status"] == 128 + signal.SIGKILL for it in runs)


def failing(checkout: Checkout, names: list[str], chosen: list[str]) -> set[str]:
    """All that were left out are run. Of the chosen, no more are once one never ends."""
    failed, hangs = verdicts(checkout, [*sorted(set(names) - set(chosen)), *chosen[:4]])
    for part in (chosen[4:20], chosen[20:]):
        if not hangs:
            more, hangs = verdicts(checkout, part)
            failed |= more
    return failed


def planted_edits(checkout: Checkout, editor: Editor) -> Iterator[Edit]:
    """Each is in place, and built, until the next is asked for."""

    def builds(edit: Edit) -> bool:
        edit.apply(checkout)
        return checkout.builds()

    for replacement in checkout.project.replacements:
        if not builds(edit := editor.replace(replacement)):
            raise SystemExit(f"{replacement} does not build")
        yield edit
        checkout.restore()
    for kind, count in checkout.project.edits.items():
        edits, left = editor.at_random(kind), max(1, round(count * SHARE))
        while left:
            if builds(edit := next(edits)):
                left -= 1
                yield edit
            checkout.restore()


def outcomes(checkout: Checkout, work: Path) -> Iterator[Outcome]:
    traces, project = work / "traces", checkout.project.name
    names = output(checkout.folder, *checkout.trace("--list")).splitlines()
    if broken := failing(checkout, names, []):
        raise SystemExit(f"these fail without an edit: {sorted(broken)[:5]}")
    run(checkout.folder, *checkout.trace("-o", traces))
    editor = Editor(checkout, traces, SEED)
    peers = Peers(checkout, traces, editor)
    for edit in planted_edits(checkout, editor):
        listing = checkout.trace("--changed", "--list", "-o", traces)
        done = subprocess.run(listing, cwd=checkout.folder, capture_output=True, text=True)
        chosen = done.stdout.splitlines()
        # A runner that cannot list the cases has them all as one test.
        chosen = chosen if set(chosen) <= set(names) else names
        failed = failing(checkout, names, chosen)
        missed = failed - set(chosen)
        in_order = [it for it in names if it in set(chosen)]
        places = [
            next((place for place, it in enumerate(order, 1) if it in failed), 0)
            for order in (chosen, in_order)
        ]
        by_function, by_file = peers.counts(edit, len(names))
        counts = f"{len(chosen)} chosen, {by_function} by function, {len(failed)} fail"
        reasons = Counter(it.partition(": ")[2] for it in done.stderr.splitlines()[1:])
        reason = "".join(f"; {text[:120]}" for text, _ in reasons.most_common(1))
        print(f"{edit.kind} at {edit.file}:{edit.line}: {counts}{reason}", file=sys.stderr)
        if missed:
            print(f"  MISSED {sorted(missed)[:5]}", file=sys.stderr)
        shares = (len(chosen) / len(names), by_function / len(names), by_file / len(names))
        first = (places[0], places[1]) if places[0] else None
        yield Outcome(project, edit, len(failed), len(missed), shares, first)


def row(title: str, found: list[Outcome]) -> list[object]:
    shares = [f"{mean(it.shares[which] for it in found):.1%}" for which in range(3)]
    failing_edits = sum(it.failed > 0 for it in found)
    counts = [sum(it.failed for it in found), sum(it.missed for it in found)]
    return [title, len(found), failing_edits, *counts, *shares]


def planted() -> None:
    found: list[Outcome] = []
    for project in PROJECTS:
        if os.environ.get("PROJECT", project.name) == project.name:
            with project.checkout() as checkout, scratch() as work:
                found += outcomes(checkout, work)
    groups: dict[str, list[Outcome]] = defaultdict(list)
    for it in found:
        is_in_function = it.edit.line is not None and it.edit.kind not in HARMLESS
        groups[it.project].append(it)
        groups[f"{it.project}, in functions"] += [it] * is_in_function
    kinds: dict[str, list[Outcome]] = defaultdict(list)
    for it in found:
        kinds[it.edit.kind].append(it)
    columns = ["edits", "that break a test", "failing tests", "left out"]
    columns += ["chosen", "by function", "by file"]
    for title, parts in [("project", {**groups, "all": found}), ("kind", kinds)]:
        rows = [row(name, part) for name, part in parts.items()]
        print_table(f"Planted edits, by {title}", [title, *columns], rows)
    firsts = [it.first_failure for it in found if it.first_failure]
    means = [float(mean(it[which] for it in firsts)) for which in range(2)]
    columns = ["edits", "in our order", "in the runner's"]
    print_table("Chosen tests that run up to the first failure", columns, [[len(firsts), *means]])
