"""Plants bugs that a mined suite misses, and that are known to be able to show.

A bug is a change to one conditional jump, taken in a seeded order. It can show if one of 900 tests
gives another status or output with it, twice in a row. The suite is mined from the first 300 of
those, and the search never sees the others.
"""

import json
import shutil
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path

from faults import trials
from harness import command, program, redundant_suite
from reduction.recorded import Recorded

SEED = 1
RECORDED_TESTS = 300
ALL_TESTS = 900
BUGS = 25


@dataclass(frozen=True)
class Bug:
    offset: int
    code: str
    """In hexadecimal."""
    name: str

    def plant(self, binary: Path, copy: Path) -> None:
        image, code = binary.read_bytes(), bytes.fromhex(self.code)
        copy.write_bytes(image[: self.offset] + code + image[self.offset + len(code) :])
        copy.chmod(0o755)


@dataclass(frozen=True)
class Planted:
    binary: Path
    mined: Path
    bugs: list[Bug]
    unwitnessed: int
    """How many more the mined suite missed on the way, which no other test shows either."""


def planted(name: str) -> Planted:
    """They are kept beside the build of `gzip` or `cflow`, since choosing them takes minutes."""
    binary = program(f"{name}-O0")
    folder = program(f"{name}-src").with_name(f"{name}-O0") / "planted-bugs"
    listing = folder / "bugs.json"
    if not listing.exists():
        shutil.rmtree(folder, ignore_errors=True)
        bugs, unwitnessed = choose(name, binary, folder)
        listing.write_text(json.dumps([[asdict(bug) for bug in bugs], unwitnessed]))
    stored, unwitnessed = json.loads(listing.read_text())
    return Planted(binary, folder / "first/mined", [Bug(**bug) for bug in stored], unwitnessed)


def choose(name: str, binary: Path, folder: Path) -> tuple[list[Bug], int]:
    suite = redundant_suite(name, folder / "suite", SEED, ALL_TESTS)
    first = suite.with_name("first.csv")
    first.write_text("".join(suite.read_text().splitlines(keepends=True)[: 1 + RECORDED_TESTS]))
    kept = set(record(binary, first, folder / "first").kept())
    entered = record(binary, suite, folder / "all").functions_entered()
    shutil.rmtree(folder / "all")
    bugs: list[Bug] = []
    unwitnessed = 0
    with trials(binary, suite, SEED, entered=entered) as each:
        for trial in each:
            if trial.is_detected_by(kept):
                continue
            if not trial.is_detected_by(entered):
                unwitnessed += 1
                continue
            patch = trial.patch
            where = f"{patch.where} {patch.function} {patch.kind}"
            bugs.append(Bug(patch.offset, patch.code.hex(), where))
            if len(bugs) == BUGS:
                break
    return bugs, unwitnessed


def record(binary: Path, suite: Path, folder: Path) -> Recorded:
    traces = folder / "traces"
    subprocess.check_call([command("trace"), "--quiet", "--suite", suite, "-o", traces, binary])
    return Recorded(binary, suite, traces, folder / "mined")
