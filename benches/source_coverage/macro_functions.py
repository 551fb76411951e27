"""Finds the macro call that defines a function, which llvm-cov does not name."""

import functools
import os
import subprocess
from pathlib import Path
from typing import Any

from source_coverage.builds import build
from source_coverage.lcov import Line
from source_coverage.projects import CLANG, Project


@functools.cache
def lines_of_macros(path: str) -> set[int]:
    lines, continued = set(), False
    for number, text in enumerate(Path(path).read_bytes().split(b"\n"), 1):
        if continued or text.translate(None, b" \t").startswith(b"#define"):
            lines.add(number)
            continued = text.rstrip().endswith(b"\\")
    return lines


@functools.cache
def symbols(project: Project) -> dict[str, tuple[Path, str]]:
    """The binary and address of each symbol in clang's plain build."""
    found = {}
    for binary in build(project, CLANG).binaries():
        for row in subprocess.check_output(
            ["nm", "--defined-only", binary], text=True
        ).splitlines():
            address, _, name = row.split()
            found[name] = binary, address
    return found


@functools.cache
def symbol_line(project: Project, name: str) -> Line | None:
    if name not in symbols(project):
        return None
    binary, address = symbols(project)[name]
    answer = subprocess.check_output(["llvm-addr2line", "-e", binary, address], text=True)
    path, _, line = answer.strip().rpartition(":")
    return os.path.relpath(path, build(project, CLANG).folder), int(line)


def defining_call(project: Project, function: dict[str, Any]) -> Line | None:
    """None for a function that is written out, or was not compiled."""
    if function["regions"][0][0] not in lines_of_macros(function["filenames"][0]):
        return None
    return symbol_line(project, function["name"].rpartition(":")[2])
