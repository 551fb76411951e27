"""The real programs, each with its fixed arguments and its one seed."""

import bz2
import gzip
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from harness import program

BUILDS = {"O0": "gcc -O0", "O2": "gcc -O2", "clang": "clang -O2"}
TEXT = b"hello hello hello world\n"
C_FILE = b"""#include <stdio.h>
static int f(int x) { return x + 1; }
int main(void) {
  printf("%d", f(1));
}
"""


@dataclass(frozen=True)
class Subject:
    name: str
    arguments: tuple[str, ...]
    seed: bytes
    has_options: bool = False
    """Whether it is also searched with --vary-args."""
    build: str = "O0"
    """The variant of fixtures/programs.sh that `generate` gets."""

    @property
    def binary(self) -> Path:
        return program(f"{self.name}-{self.build}")

    @property
    def label(self) -> str:
        return " ".join([self.name, *self.arguments])

    def write_seed(self, folder: Path) -> Path:
        """Makes a folder in `folder` that holds the seed alone."""
        seeds = folder / "seeds"
        seeds.mkdir()
        (seeds / "seed").write_bytes(self.seed)
        return seeds


def in_each_build(subjects: Iterable[Subject]) -> list[Subject]:
    return [replace(subject, build=build) for subject in subjects for build in BUILDS]


# The search was tuned on the first two only.
SUBJECTS = {
    subject.name: subject
    for subject in [
        Subject("gzip", ("-dc",), gzip.compress(TEXT, mtime=0), has_options=True),
        Subject("cflow", ("@@",), C_FILE, has_options=True),
        Subject("bzip2", ("-dc",), bz2.compress(TEXT)),
        Subject("libyaml", ("@@",), b"name: demo\nitems:\n  - 1\n  - two\n"),
    ]
}
