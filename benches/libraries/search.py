"""Runs `generate --api` on a library, and builds what it has written."""

import os
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from harness import command
from libraries.subjects import Library, linked
from source_coverage.builds import cached
from source_coverage.projects import run

SECONDS = int(os.environ.get("SEARCH_SECONDS", "60"))
Result = TypeVar("Result")


def side_by_side(work: Callable[[Library], Result], libraries: Iterable[Library]) -> list[Result]:
    """Each search has one core."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(work, libraries))


def searched(library: Library) -> Path:
    """The library's folder, with a `plain` build and the `generated` tests. Both cases share it."""

    def search(parent: Path) -> None:
        folder = parent / library.name
        library.unpack(folder)
        plain = library.build(folder, "plain", "-O0")
        options = ["-q", "-j1", f"--max-time={SECONDS}", f"--api={library.header}"]
        run(folder, command("generate"), *options, plain)

    version = f"{command('generate').stat().st_mtime} {SECONDS}"
    return cached(f"api-{library.name}", search, version) / library.name


def build_tests(library: Library, build: Path, *flags: str, compiler: str = "") -> tuple[Path, int]:
    """The generated tests as a program beside `build`, and the number of warnings."""
    folder = build.parents[1]
    source = folder / "generated" / ("tests.cc" if library.is_cpp else "tests.c")
    headers, built = f"-I{(folder / library.header).parent}", build.with_name("generated-tests")
    line = [compiler or library.compiler, "-g", "-Wall", "-Wextra", *flags, headers, str(source)]
    done = subprocess.run([*line, *linked(build), "-o", built], capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"the tests of {library.name} do not compile:\n{done.stderr}")
    return built, done.stderr.count("warning:")
