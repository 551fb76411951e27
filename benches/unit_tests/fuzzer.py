"""Hard branches and the rate of executions, beside libFuzzer."""

import os
import re
import statistics
import subprocess
from pathlib import Path

from harness import print_table, read_rows, scratch
from unit_tests.subject import SUBJECTS, Subject, taken

TARGETS = Path(__file__).with_name("fuzz_targets.c")
SECONDS = 5


def hard_subjects() -> dict[str, tuple[Subject, int]]:
    """Each with the number of its feasible outcomes."""
    subjects = {}
    for row in read_rows(SUBJECTS / "hard.csv"):
        name, options = row["function"], [f"--arg={row['args']}"] if row["args"] else []
        subjects[name] = Subject(name, SUBJECTS / f"{name}.c", options), int(row["feasible"])
    return subjects


def fuzz(subject: Subject, folder: Path, seconds: int, *options: str) -> float:
    """Fills `folder`/corpus, and returns the executions a second. No sanitizer slows it down."""
    (folder / "corpus").mkdir(parents=True)
    defines = [f'-DSUBJECT="{subject.source}"', f"-DFUZZ_{subject.function}", "-DFUZZING"]
    build: list[str | Path] = [
        "clang",
        "-O0",
        "-w",
        "-fsanitize=fuzzer",
        *defines,
        TARGETS,
        "-o",
        folder / "fuzzer",
    ]
    subprocess.run(build, check=True)
    line = ["./fuzzer", "-seed=1", "-max_len=80", f"-max_total_time={seconds}", *options, "corpus"]
    said = subprocess.run(line, cwd=folder, check=True, capture_output=True, text=True).stderr
    runs, whole_seconds = re.findall(r"Done (\d+) runs in (\d+) second", said)[-1]
    return int(runs) / int(whole_seconds)


def hard() -> None:
    """Branch outcomes by gcov, with no solver."""
    table = []
    for name, (subject, feasible) in hard_subjects().items():
        with scratch() as folder:
            result = subject.generate(folder / "ours", "--no-solver", f"--max-time={SECONDS}")
            counts = [taken(subject.confirm(folder / "ours"))]
            for profile in "01":
                fuzz(subject, folder / profile, SECONDS, f"-use_value_profile={profile}")
                corpus = (folder / profile / "corpus").iterdir()
                counts.append(taken(subject.replay(TARGETS, folder / profile / "gcov", *corpus)))
        last = max(int(row["executions"]) for row in result.covered())
        table.append((name, [feasible, *counts], last))
    totals = [sum(column) for column in zip(*(counts for _, counts, _ in table), strict=True)]
    rows = [[name, *counts, last] for name, counts, last in table] + [["all", *totals, ""]]
    columns = ["function", "feasible", "generate", "libFuzzer", "with value profile"]
    title = f"Hard branches: outcomes covered in {SECONDS} s on one core"
    print_table(title, [*columns, "our runs to the last"], rows)


def speed() -> None:
    """Each subject has a dead outcome, so the search goes on until the time is up."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    table = []
    for name in ["dead_ends", "congruences", "text_guards"]:
        subject, ours, theirs = hard_subjects()[name][0], [], []
        for _ in range(3):
            with scratch() as folder:
                result = subject.generate(folder / "ours", "--no-solver", "--max-time=2")
                ours.append(result.executions / result.search_seconds)
                theirs.append(fuzz(subject, folder / "theirs", 1))
        rates = statistics.median(ours), statistics.median(theirs)
        table.append([name, *rates, rates[0] / rates[1]])
    os.sched_setaffinity(0, cores)
    print_table(
        "Executions a second on one core", ["function", "generate", "libFuzzer", "ratio"], table
    )
