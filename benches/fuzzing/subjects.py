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
    has_library: bool = False
    """Whether its logic is in a shared library of its own."""
    is_rust: bool = False
    """Then it is scored by the edges of AFL++'s build, since there is no gcov."""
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


JAVASCRIPT = b"function f(x) { return x + 1; }\nvar a = [f(1), 'two'];\nprint(a.length);\n"
MARKDOWN = b"# Title\n\nSome *text* and a [link](to).\n\n- one\n- two\n"

GZIP = Subject("gzip", ("-dc",), gzip.compress(TEXT, mtime=0))
CFLOW = Subject("cflow", ("@@",), C_FILE)
BZIP2 = Subject("bzip2", ("-dc",), bz2.compress(TEXT))
LIBYAML = Subject("libyaml", ("@@",), b"name: demo\nitems:\n  - 1\n  - two\n", has_library=True)
# The search was tuned on the first four only.
SUBJECTS = {
    subject.name: subject
    for subject in [
        CFLOW,
        Subject("bc", ("-q",), b"define f(x) { return (x + 1) }\nf(2) * 3\n"),
        LIBYAML,
        Subject("file", ("@@",), TEXT, has_library=True),
        Subject("expat", ("@@",), b'<a b="1"><c>text</c></a>\n', has_library=True),
        Subject("mujs", ("@@",), JAVASCRIPT, has_library=True),
        Subject("astyle", (), C_FILE),
        Subject("pulldown-cmark", (), MARKDOWN, is_rust=True),
    ]
}
