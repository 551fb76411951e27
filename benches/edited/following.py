"""Ten edits in a row under `--changed`, and then its coverage beside that of a full recording."""

import json
import os
import sys
import time
from itertools import cycle, islice

from edited.edits import Editor
from edited.projects import PROJECTS, Checkout
from harness import command, print_table, scratch
from runners.projects import output
from source_coverage.projects import run

EDITS = 10
KINDS = ["variable", "comment", "move", "variable"]
"""They keep what the tests do, since these run unconfined."""
FIXED = ["setarch", "-R"]
"""jansson hashes addresses, so with random ones no two recordings count the same."""


def follow(checkout: Checkout) -> list[object]:
    folder = checkout.folder
    with scratch() as work:
        carried, whole, ran, seconds = work / "carried", work / "whole", 0, 0.0
        run(folder, *FIXED, *checkout.trace("-o", carried))
        for seed, kind in enumerate(islice(cycle(KINDS), EDITS)):
            editor = Editor(checkout, carried, seed)
            for edit in editor.at_random(kind):
                before = editor.read(edit.file)
                edit.apply(checkout)
                if checkout.builds():
                    break
                (folder / edit.file).write_text(before, "latin-1")
            start = time.perf_counter()
            results = output(folder, *FIXED, *checkout.trace("--changed", "--json", "-o", carried))
            seconds += time.perf_counter() - start
            ran += len(json.loads(results)["runs"])
        with scratch() as cache:
            start = time.perf_counter()
            run(folder, "env", f"XDG_CACHE_HOME={cache}", *FIXED, *checkout.trace("-o", whole))
            ratio = seconds / EDITS / (time.perf_counter() - start)
        tests = len(list(whole.iterdir()))
        ours, theirs = (records(checkout, str(it)) for it in (carried, whole))
    if not theirs:
        raise SystemExit(f"{checkout.project.name} has no coverage")
    differing = {key for key, _ in ours.items() ^ theirs.items()}
    for key in sorted(differing):
        print(f"{key}: {ours.get(key)} carried, {theirs.get(key)} anew", file=sys.stderr)
    counts = [sum(key[1] == kind for key in theirs) for kind in ("DA", "BRDA")]
    return [checkout.project.name, f"{ran / EDITS / tests:.1%}", ratio, *counts, len(differing)]


def records(checkout: Checkout, traces: str) -> dict[tuple[str, str, str], str]:
    """The count of each line and of each outcome of a condition."""
    found, file = {}, ""
    lcov = output(checkout.folder, command("trace"), "-r", traces, "--format=lcov")
    for kind, _, value in (line.partition(":") for line in lcov.splitlines()):
        if kind == "SF":
            file = value
        elif kind in ("DA", "BRDA"):
            place, _, count = value.rpartition(",")
            found[file, kind, place] = count
    return found


def following() -> None:
    rows = []
    for project in PROJECTS:
        if os.environ.get("PROJECT", project.name) == project.name:
            with project.checkout() as checkout:
                rows.append(follow(checkout))
    columns = ["project", "tests run", "time, to a full recording", "lines", "outcomes", "differ"]
    print_table(f"After {EDITS} edits in a row", columns, rows)
