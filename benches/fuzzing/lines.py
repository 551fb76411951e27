"""How many lines the tests run when all of a program's inputs are searched."""

import json
import os
import subprocess

from fuzzing.contenders import generate, run_quietly
from fuzzing.subjects import CFLOW, GZIP
from harness import command, confined, print_table, program, scratch
from harness.gcov import counts_in

VARIED = ("--vary-args", "--vary-env", "--vary-faults")


def all_inputs(seconds: int) -> None:
    """`trace` replays the suite on a gcov build, since only it can make the calls fail."""
    rows = []
    for subject in (GZIP, CFLOW):
        with scratch() as folder:
            options = ["--max-time", str(seconds), "--seeds", str(subject.write_seed(folder))]
            run_quietly(generate(subject, folder, *options, *VARIED))
            suite = ["--suite", folder / "generated/suite.csv", "-o", folder / "traces"]
            replay = [command("trace"), "-q", "--status-only", "--no-sandbox", "--timeout", "10"]
            subprocess.run(
                [*confined(folder), *replay, *suite, program(f"{subject.name}-gcov")],
                env={**os.environ, "GCOV_PREFIX": str(folder / "counts")},
                stderr=subprocess.DEVNULL,
                check=False,
            )
            counts = counts_in(folder / "counts", of_lines=True)
            tests = json.loads((folder / "generated/summary.json").read_text())["tests"]
        ran = sum(map(bool, counts.values()))
        rows.append([subject.label, ran, len(counts), 100 * ran / len(counts), tests])
    title = f"Lines by gcov after {seconds} s with {' '.join(VARIED)}"
    print_table(title, ["program", "ran", "all", "percent", "tests"], rows)
