"""A suite being put together, and the random choices that go into it."""

import csv
import os
import shlex
from collections.abc import Iterable
from pathlib import Path
from random import Random

MTIME = 1_000_000_000
WORDS = [
    "the", "of", "test", "run", "trace", "loop", "input", "output", "file", "error", "value",
    "block", "header", "stream", "buffer", "length", "table", "index", "window", "match",
]  # fmt: skip


class Draft:
    """Writes input files at once, and the tests in a shuffled order at the end."""

    def __init__(self, root: Path, random: Random) -> None:
        self.root = root
        self.random = random
        self.rows: list[tuple[str, str, str]] = []
        self.files = 0

    def put(self, stem: str, suffix: str, data: bytes | str, folder: str = "inputs") -> str:
        """Writes an input, and returns its path from the suite's folder."""
        self.files += 1
        name = f"{folder}/{stem}{self.files:03d}{suffix}"
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        os.utime(path, (MTIME, MTIME))
        return name

    def add(self, kind: str, arguments: list[str], stdin: str = "") -> None:
        self.rows.append((kind, shlex.join(arguments), stdin))

    def some(self, *options: tuple[str, float]) -> list[str]:
        """The words of each option that its chance lets in."""
        return [word for option in pick(self.random, options) for word in option.split()]

    def save(self) -> Path:
        self.random.shuffle(self.rows)
        path = self.root / "suite.csv"
        with path.open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["name", "args", "stdin"])
            for number, (kind, arguments, stdin) in enumerate(self.rows):
                writer.writerow([f"t{number:03d}-{kind}", arguments, stdin])
        return path


def pick(random: Random, chances: Iterable[tuple[str, float]]) -> list[str]:
    return [item for item, chance in chances if random.random() < chance]
