"""Reads the library's own files out of an lcov tracefile."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

Line = tuple[str, int]
Conditions = list[tuple[bool, ...]]
"""A line's conditions in source order, each with whether its outcomes were taken."""


@dataclass
class Coverage:
    lines: dict[Line, bool] = field(default_factory=dict)
    functions: dict[tuple[Line, str], bool] = field(default_factory=dict)
    conditions: dict[Line, Conditions] = field(default_factory=dict)


def read_lcov(text: str, own: Callable[[str], str | None]) -> Coverage:
    coverage = Coverage()
    blocks: dict[tuple[Line, int], dict[int, bool]] = defaultdict(dict)
    starts: dict[str, int] = {}
    file = None
    for record in text.splitlines():
        kind, _, value = record.partition(":")
        cells = value.split(",")
        if kind == "SF":
            file = own(value)
        elif file is None:
            continue
        elif kind == "DA":
            coverage.lines[file, int(cells[0])] = cells[1] != "0"
        elif kind == "FN":
            starts[cells[-1]] = int(cells[0])
        elif kind == "FNDA":
            coverage.functions[(file, starts[cells[-1]]), cells[-1]] = cells[0] != "0"
        elif kind == "BRDA":
            line, block, branch = map(int, cells[:3])
            blocks[(file, line), block][branch] = cells[3] not in ("0", "-")
    for (place, _), outcomes in sorted(blocks.items()):
        taken = tuple(outcomes[branch] for branch in sorted(outcomes))
        coverage.conditions.setdefault(place, []).append(taken)
    return coverage
