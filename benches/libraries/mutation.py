"""How many of the same mutants the generated tests catch, and the library's own."""

import csv
import io
import re
import shutil
import subprocess
from pathlib import Path

from harness import command, print_table
from libraries.search import build_tests, searched, side_by_side
from libraries.subjects import Library, chosen
from source_coverage.projects import run

SAMPLE = 100


def verdicts(library: Library, folder: Path, traces: str, *options: str) -> dict[str, str]:
    files = [f"--file={it}" for it in library.files(folder)]
    line = [str(command("pathlode")), "mutate", "-q", "-j1", traces, f"-o{traces}-mutants", *files]
    done = subprocess.run([*line, *options], cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{library.name}: {done.stderr}")
    return {row["mutant"]: row["verdict"] for row in csv.DictReader(io.StringIO(done.stdout))}


def record(folder: Path, traces: str, runs: list[tuple[Path, list[str]]]) -> None:
    """As a CTest project, so that a test is judged by its status alone."""
    (project := folder / f"{traces}-tests").mkdir()
    with (project / "CTestTestfile.cmake").open("w") as file:
        for number, (cwd, line) in enumerate(runs):
            file.write(f"add_test(t{number} {' '.join(line)})\n")
            file.write(f"set_tests_properties(t{number} PROPERTIES WORKING_DIRECTORY {cwd})\n")
    tracing = [str(command("trace")), "-q", "-j1", "--tests", "-o", traces]
    subprocess.run(
        [*tracing, "--", "ctest", "--test-dir", project], cwd=folder, capture_output=True
    )


def measure(library: Library) -> list[object]:
    folder = searched(library)
    shutil.rmtree(folder / "scores", ignore_errors=True)
    run(folder, "mkdir", "scores")
    build = folder / "plain/libsubject.so"
    tests, _ = build_tests(library, build)
    source = next((folder / "generated").glob("tests.c*")).read_text()
    names = re.findall(r'^    \{"(\w+)", \1\},$', source, re.MULTILINE)
    record(folder, "scores/generated", [(folder, [str(tests), it]) for it in names])
    record(folder, "scores/own", library.own_runs(build))
    every = len(verdicts(library, folder, "scores/generated", "--list"))
    shard = f"--shard=0/{max(1, every // SAMPLE)}"
    ours, own = (verdicts(library, folder, f"scores/{it}", shard) for it in ("generated", "own"))
    shared = [it for it in ours if it in own and "equivalent" not in (ours[it], own[it])]
    caught = (sum(one[it] in ("killed", "timeout") for it in shared) for one in (ours, own))
    return [library.name, every, len(shared), *(100 * it / len(shared) for it in caught)]


def mutation_scores() -> None:
    columns = ["library", "mutants", "sampled", "% caught by the generated tests", "by its own"]
    print_table("Mutation scores", columns, side_by_side(measure, chosen()))
