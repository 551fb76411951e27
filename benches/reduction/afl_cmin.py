"""Applies afl-cmin's rule to afl-showmap's output, since afl-cmin itself cannot vary arguments."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from harness import Test, scratch


def minimise(build: Path, tests: Sequence[Test]) -> set[str]:
    """For each tuple not yet covered, rarest first, keeps the smallest input that has it."""
    tuples = {test.name: tuples_of(build, test) for test in tests}
    smallest: dict[str, str] = {}
    for test in sorted(sorted(tests, key=lambda test: test.name, reverse=True), key=input_size):
        for key in tuples[test.name]:
            smallest.setdefault(key, test.name)
    holders = Counter(key for keys in tuples.values() for key in keys)
    kept: set[str] = set()
    covered: set[str] = set()
    for key in sorted(holders, key=lambda key: (holders[key], key)):
        if key not in covered:
            kept.add(smallest[key])
            covered |= tuples[smallest[key]]
    return kept


def tuples_of(build: Path, test: Test) -> set[str]:
    """Each edge with its range of counts, in the form that afl-cmin asks for."""
    with scratch() as folder:
        showmap: list[str | Path] = ["afl-showmap", "-Z", "-t", "5000", "-o", folder / "map"]
        test.run([*showmap, "--", build], {"AFL_CMIN_ALLOW_ANY": "1", "AFL_QUIET": "1"})
        tuples = set((folder / "map").read_text().split())
    if not tuples:
        raise SystemExit(f"afl-showmap saw no edge in {test.name}")
    return tuples


def input_size(test: Test) -> int:
    files = [test.folder / argument for argument in test.arguments]
    files += [test.stdin] if test.stdin else []
    return sum(file.stat().st_size for file in files if file.is_file())
