"""Turns llvm-cov's branch regions into conditions, as `trace -r --format lcov` writes them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from source_coverage.lcov import Conditions, Line
from source_coverage.llvm_cov import Truth
from source_coverage.macro_functions import defining_call
from source_coverage.switches import Position, Switch, source

EXPANSION = 1

Place = tuple[tuple[str, Position], ...]
"""The files and positions of the macro calls that lead to some text, and then of the text."""


@dataclass(frozen=True, order=True)
class Branch:
    place: Place
    end: Position
    repeat: int
    """Tells apart the conditions of a macro's argument, which all lie where it is used."""

    def word(self) -> str:
        file, position = self.place[-1]
        return source(file).word(position)


def branches(function: dict[str, Any], outermost: Place) -> Iterator[tuple[Branch, int, int]]:
    """With the counts of true and false. The export has no branch for a constant condition."""
    calls = {region[6]: region for region in function["regions"] if region[7] == EXPANSION}

    def place(line: int, column: int, file: int) -> Place:
        outer = (
            place(calls[file][0], calls[file][1], calls[file][5]) if file in calls else outermost
        )
        return (*outer, (function["filenames"][file], (line, column)))

    seen: Counter[tuple[Place, Position]] = Counter()
    for line, column, end_line, end_column, true, false, file, *_ in function["branches"]:
        span = place(line, column, file), (end_line, end_column)
        yield Branch(*span, seen[span]), true, false
        seen[span] += 1


def switch_of(label: Branch) -> tuple[Place, Switch]:
    for depth, (file, position) in reversed(list(enumerate(label.place))):
        if switch := source(file).switch_around(position):
            return (*label.place[:depth], (file, switch.keyword)), switch
    raise SystemExit(f"found no switch for the label at {label.place}")


def stacked(first: Branch, second: Branch) -> bool:
    file, position = second.place[-1]
    return first.place[:-1] == second.place[:-1] and source(file).adjacent(first.end, position)


def implied_default(place: Place, switch: Switch, others: list[Branch]) -> Branch | None:
    """llvm-cov puts it on the whole of the switch's expression."""
    body = (*place[:-1], (place[-1][0], switch.body))
    inside = [branch for branch in others if place < branch.place < body]
    return max(inside, key=lambda b: (-len(b.place), b.end), default=None)


def conditions(truth: Truth) -> dict[Line, Conditions]:
    taken: dict[Branch, tuple[bool, bool]] = {}
    for function in truth.functions:
        call = defining_call(truth.build.project, function)
        outermost = ((str(truth.build.folder / call[0]), (call[1], 1)),) if call else ()
        for branch, true, false in branches(function, outermost):
            was_true, was_false = taken.get(branch, (False, False))
            taken[branch] = was_true or true > 0, was_false or false > 0

    labels: dict[tuple[Place, Switch], list[Branch]] = defaultdict(list)
    plain = []
    for branch in sorted(taken):
        if branch.word() in ("case", "default"):
            labels[switch_of(branch)].append(branch)
        else:
            plain.append(branch)

    found: list[tuple[Place, tuple[bool, ...]]] = []
    for (place, switch), cases in labels.items():
        outcomes: list[bool] = []
        for index, case in enumerate(cases):
            above = index > 0 and stacked(cases[index - 1], case) and outcomes.pop()
            outcomes.append(above or taken[case][0])
        written = any(case.word() == "default" for case in cases)
        if not written and (default := implied_default(place, switch, plain)):
            plain.remove(default)
            outcomes.append(taken[default][0])
        found.append((place, tuple(outcomes)))
    found += [(branch.place, taken[branch]) for branch in plain]

    lines: dict[Line, Conditions] = {}
    for place, condition in sorted(found, key=lambda pair: pair[0]):
        path, (line, _) = place[0]
        if file := truth.build.own(path):
            lines.setdefault((file, line), []).append(condition)
    return lines
