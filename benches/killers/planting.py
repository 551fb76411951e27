"""Faults that no operator of `pathlode mutate` makes, placed by clang's syntax tree."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from itertools import combinations, zip_longest
from pathlib import Path
from random import Random
from typing import Any

Node = dict[str, Any]


class Kind(Enum):
    WRONG_VARIABLE = "wrong variable"
    MISSING_CLAUSE = "missing clause"
    SWAPPED_ARGUMENTS = "swapped arguments"


@dataclass(frozen=True)
class Fault:
    kind: Kind
    place: slice
    replacement: str

    def apply(self, source: str) -> str:
        return source[: self.place.start] + self.replacement + source[self.place.stop :]

    def describe(self, source: str) -> str:
        line = source.count("\n", 0, self.place.start) + 1
        return f"{line}: {self.kind.value}, {source[self.place]!r} to {self.replacement!r}"


def shuffled_faults(path: Path) -> list[Fault]:
    """All faults of the file. The kinds take turns, since most are wrong variables."""
    dump: list[str | Path] = ["clang", "-fsyntax-only", "-Xclang", "-ast-dump=json", path]
    tree = json.loads(subprocess.check_output(dump))
    tree["inner"] = [it for it in tree["inner"] if is_own(it)]
    faults = list(faults_under(tree, path.read_text(), {}))
    Random(path.stem).shuffle(faults)
    by_kind = ([fault for fault in faults if fault.kind is kind] for kind in Kind)
    return [fault for turn in zip_longest(*by_kind) for fault in turn if fault]


def is_own(declaration: Node) -> bool:
    return "offset" in declaration["loc"] and "includedFrom" not in declaration["loc"]


def faults_under(node: Node, source: str, scope: dict[str, str]) -> Iterator[Fault]:
    """`scope` has the type of each variable that is visible, and gains those of `node`."""
    if node.get("kind") in ("FunctionDecl", "CompoundStmt", "ForStmt"):
        scope = dict(scope)
    yield from faults_at(node, source, scope)
    for child in node.get("inner", []):
        yield from faults_under(child, source, scope)
    if node.get("kind") in ("VarDecl", "ParmVarDecl") and "name" in node:
        scope[node["name"]] = type_of(node)


def faults_at(node: Node, source: str, scope: dict[str, str]) -> Iterator[Fault]:
    if not (place := place_of(node)):
        return
    if node["kind"] == "DeclRefExpr" and (name := source[place]) in scope:
        for other in scope:
            if other != name and scope[other] == scope[name]:
                yield Fault(Kind.WRONG_VARIABLE, place, other)
    elif node.get("opcode") in ("&&", "||"):
        left, right = node["inner"]
        # In `a && b && c`, the inner operator drops `a` or `b`, and the outer one only `c`.
        for kept in [left] if left.get("opcode") == node["opcode"] else [left, right]:
            if rest := place_of(kept):
                yield Fault(Kind.MISSING_CLAUSE, place, source[rest])
    elif node["kind"] == "CallExpr":
        for first, second in combinations(node["inner"][1:], 2):
            one, two = place_of(first), place_of(second)
            if one and two and type_of(first) == type_of(second):
                swapped = source[two] + source[one.stop : two.start] + source[one]
                yield Fault(Kind.SWAPPED_ARGUMENTS, slice(one.start, two.stop), swapped)


def place_of(node: Node) -> slice | None:
    """`None` if it starts or ends in a macro."""
    begin, end = (node.get("range", {}).get(side, {}) for side in ("begin", "end"))
    if "offset" not in begin or "offset" not in end:
        return None
    return slice(begin["offset"], end["offset"] + end["tokLen"])


def type_of(node: Node) -> str:
    return str(node["type"]["qualType"])
