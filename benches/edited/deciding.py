"""How long it takes to decide, for 1,000 tests or a few more."""

import json
import math
import shutil
from pathlib import Path

from edited.edits import Editor
from edited.projects import PROJECTS, Checkout
from harness import Contender, command, in_turns, print_table, scratch
from runners.projects import JOBS, output
from source_coverage.projects import run

TESTS = 1000


def commands(checkout: Checkout) -> list[list[str]]:
    """Those that run all its tests."""
    folder, runner = checkout.folder, checkout.project.runner
    if runner[0] == "ctest":
        tests = json.loads(output(folder / "build", "ctest", "--show-only=json-v1"))["tests"]
        return [test["command"] for test in tests if test["name"] != "script"]
    if runner[0] == "cargo":
        built = output(folder, *checkout.project.builder, "--message-format=json").splitlines()
        executables = filter(None, (json.loads(line).get("executable") for line in built))
        return [[it, *runner[runner.index("--") + 1 :]] for it in executables]
    return [[str(folder / runner[0])]]


def measure(checkout: Checkout, work: Path) -> list[object]:
    """The project's tests are listed several times, under other names."""
    folder, lists = checkout.folder, checkout.folder / "repeated"
    tests = len(output(folder, *checkout.trace("--list")).splitlines())
    repeated = commands(checkout) * math.ceil((TESTS + 10) / tests)
    shutil.rmtree(lists, ignore_errors=True)
    lists.mkdir()
    lines = (f"add_test(t{number} {' '.join(it)})\n" for number, it in enumerate(repeated))
    (lists / "CTestTestfile.cmake").write_text("".join(lines))

    def trace(*options: str) -> list[str | Path]:
        ctest = ["ctest", "--test-dir", "repeated"]
        return [command("trace"), "--tests", JOBS, "-o", work / "traces", *options, "--", *ctest]

    environment = {"XDG_CACHE_HOME": str(work / "cache")}
    run(folder, "env", f"XDG_CACHE_HOME={work}/cache", *trace())
    editor = Editor(checkout, work / "traces", 0)
    edits = editor.at_random("comment")

    def rebuild() -> None:
        next(edits).apply(checkout)
        run(folder, *checkout.project.builder)

    contenders = {
        "rebuilt": Contender(trace("--list", "--changed"), folder, None, environment, rebuild),
        "again": Contender(trace("--list", "--changed"), folder, None, environment),
        "listing": Contender(trace("--list"), folder, None, environment),
        "running": Contender(trace("--no-record"), folder, None, environment),
    }
    rebuilt, again, listing, running = (it.seconds for it in in_turns(contenders, 3).values())
    count = len(list((work / "traces").iterdir()))
    deciding = again - listing
    return [checkout.project.name, count, deciding, rebuilt - again, deciding / (running - listing)]


def deciding() -> None:
    rows = []
    for project in PROJECTS:
        with project.checkout() as checkout, scratch() as work:
            rows.append(measure(checkout, work))
    columns = ["project", "tests", "deciding, s", "reading what was rebuilt, s", "to running them"]
    print_table("Deciding after a rebuild", columns, rows)
