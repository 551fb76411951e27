"""Seeded test suites for gzip and cflow, as redundant as suites that grow over years."""

from pathlib import Path
from random import Random

from suites import for_cflow, for_gzip
from suites.draft import Draft

WRITERS = {"gzip": for_gzip.fill, "cflow": for_cflow.fill}


def write_suite(name: str, folder: Path, seed: int, tests: int) -> Path:
    """Writes the suite of the program `name` into `folder`, and returns its suite.csv."""
    draft = Draft(folder, Random(f"{name}:{seed}"))
    WRITERS[name](draft, tests)
    return draft.save()
