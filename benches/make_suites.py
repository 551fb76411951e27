#!/usr/bin/env python3
"""Writes a redundant test suite for gzip and one for cflow.

Each is FOLDER/PROGRAM/suite.csv with an inputs/ beside it. No test changes a file. gzip stores
mtimes, so all inputs have a fixed one: copy them with `cp -a`.
"""

import argparse
from pathlib import Path

from suites import WRITERS, write_suite


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tests", type=int, default=300)
    options = parser.parse_args()
    for name in WRITERS:
        write_suite(name, options.folder / name, options.seed, options.tests)


if __name__ == "__main__":
    main()
