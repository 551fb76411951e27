"""The real programs, each with its fixed arguments and its one seed."""

import bz2
import gzip
from dataclasses import dataclass
from pathlib import Path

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

    @property
    def label(self) -> str:
        return " ".join([self.name, *self.arguments])

    def write_seed(self, folder: Path) -> Path:
        """Makes a folder in `folder` that holds the seed alone."""
        seeds = folder / "seeds"
        seeds.mkdir()
        (seeds / "seed").write_bytes(self.seed)
        return seeds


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
