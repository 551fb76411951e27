#!/usr/bin/env python3
"""Scores a reduced suite by the faults that it still finds.

`build` patches one conditional jump of a binary at a time and runs the whole suite, until enough
mutants are detected by stdout, stderr or exit status. `score` lists the ones that a subset misses.
"""

import argparse
import csv
import sys
from pathlib import Path

from faults import FAULT_KINDS, Matrix, build_matrix


def build(options: argparse.Namespace) -> int:
    suite = options.suite / "suite.csv" if options.suite.is_dir() else options.suite
    matrix = build_matrix(options.binary, suite, options.count, options.seed, options.kind)
    matrix.save(options.matrix)
    print(f"{len(matrix.mutants)} mutants detected by {len(matrix.tests)} tests")
    return 0


def score(options: argparse.Namespace) -> int:
    matrix = Matrix.load(options.matrix)
    with options.kept.open(newline="") as file:
        kept = {row[0] for row in csv.reader(file) if row} - {"name"}
    if unknown := kept - set(matrix.tests):
        print("unknown tests:", *sorted(unknown), file=sys.stderr)
        return 2
    missed = matrix.missed(kept)
    for mutant in missed:
        finder = matrix.tests[mutant.killers[0]]
        print(f"lost {mutant.where} {mutant.function} {mutant.kind}, which {finder} detects")
    found = f"{len(matrix.mutants) - len(missed)}/{len(matrix.mutants)}"
    print(f"{len(kept)}/{len(matrix.tests)} tests detect {found} mutants")
    return int(options.max_lost is not None and len(missed) > options.max_lost)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)

    builder = commands.add_parser("build")
    for name in ("binary", "suite", "matrix"):
        builder.add_argument(name, type=Path)
    builder.add_argument("--count", type=int, default=100)
    builder.add_argument("--seed", type=int, default=1)
    builder.add_argument("--kind", choices=FAULT_KINDS, help="make only faults of this kind")
    builder.set_defaults(run=build)

    scorer = commands.add_parser("score")
    scorer.add_argument("matrix", type=Path)
    scorer.add_argument("kept", type=Path, help="a suite.csv, or one test name a line")
    scorer.add_argument("--max-lost", type=int, help="exit with 1 if more are missed")
    scorer.set_defaults(run=score)

    options = parser.parse_args()
    return int(options.run(options))


if __name__ == "__main__":
    sys.exit(main())
