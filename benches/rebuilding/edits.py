"""Puts a row of mutants.csv into the source."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def edited(source: bytes, row: dict[str, str]) -> bytes:
    lines = source.splitlines(keepends=True)
    start = len(b"".join(lines[: int(row["line"]) - 1])) + int(row["column"]) - 1
    original = row["original"].encode()
    if not source.startswith(original, start):
        raise SystemExit(f"{row['mutant']} is not at its place")
    return source[:start] + row["replacement"].encode() + source[start + len(original) :]


@contextmanager
def planted(row: dict[str, str]) -> Iterator[None]:
    path = Path(row["file"])
    source = path.read_bytes()
    path.write_bytes(edited(source, row))
    try:
        yield
    finally:
        path.write_bytes(source)
