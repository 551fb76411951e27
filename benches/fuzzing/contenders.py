"""Runs AFL++ or `generate` on one subject, and scores what it kept by gcov."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from fuzzing.subjects import Subject
from harness import Gcov, Test, command, program, read_rows, read_suite, scratch

AFL_SETTINGS = {
    "AFL_SKIP_CPUFREQ": "1",
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": "1",
    "AFL_NO_AFFINITY": "1",
    "AFL_NO_UI": "1",
}
CHECKPOINTS = (0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class Campaign:
    outcomes: int
    """By gcov, in the program's own files."""
    runs_a_second: float
    tests: int
    timeline: list[tuple[float, int]]
    """Seconds, and the outcomes of the binary that were taken by then."""
    seconds: float
    """Until the tool had ended."""


def as_test(subject: Subject, path: Path) -> Test:
    arguments = [str(path) if word == "@@" else word for word in subject.arguments]
    stdin = None if "@@" in subject.arguments else path
    return Test(path.name, arguments, path.parent, stdin=stdin)


def gcov(subject: Subject) -> Gcov:
    return Gcov(program(f"{subject.name}-gcov"))


def seed_alone(subject: Subject) -> tuple[int, int]:
    """How many outcomes the seed takes, and how many there are."""
    with scratch() as folder:
        counts = gcov(subject).counts([as_test(subject, subject.write_seed(folder) / "seed")])
    return sum(map(bool, counts.values())), len(counts)


def generate(subject: Subject, folder: Path, *options: str | Path) -> list[str | Path]:
    """The command that searches `subject` on one core, into `folder`/generated.

    It counts the machine's outcomes, as gcov does.
    """
    output = ["-q", "-j1", "--all-code", "-o", str(folder / "generated")]
    return [command("generate"), *output, *options, "--", subject.binary, *subject.arguments]


def run_quietly(arguments: list[str | Path]) -> None:
    environment = {**os.environ, **AFL_SETTINGS, "LC_ALL": "C"}
    subprocess.run(arguments, env=environment, stdout=subprocess.DEVNULL, check=True)


def pathlode(subject: Subject, seconds: int, seed: int, *options: str) -> Campaign:
    with scratch() as folder:
        limits = ["--max-time", str(seconds), "--seed", str(seed)]
        seeds = subject.write_seed(folder)
        run_quietly(generate(subject, folder, *limits, "--seeds", seeds, *options))
        summary = json.loads((folder / "generated/summary.json").read_text())
        tests = read_suite(folder / "generated/suite.csv")
        timeline = [(time, covered) for time, covered in summary["timeline"]]
        speed = summary["executions"] / timeline[-1][0]
        return Campaign(
            len(gcov(subject).taken(tests)), speed, len(tests), timeline, summary["seconds"]
        )


def afl(subject: Subject, seconds: int, seed: int) -> Campaign:
    builds = ["-c", str(program(f"{subject.name}-cmplog")), "--"]
    builds.append(str(program(f"{subject.name}-afl")))
    with scratch() as folder:
        limits = ["-V", str(seconds), "-s", str(seed)]
        folders = ["-i", str(subject.write_seed(folder)), "-o", str(folder / "afl")]
        run_quietly(["afl-fuzz", *limits, *folders, *builds, *subject.arguments])
        lines = (folder / "afl/default/fuzzer_stats").read_text().splitlines()
        statistics = {key.strip(): value for key, value in (s.split(":", 1) for s in lines)}
        queue = sorted((folder / "afl/default/queue").glob("id:*"))
        outcomes = gcov(subject).taken(as_test(subject, path) for path in queue)
        times = [part * seconds for part in CHECKPOINTS]
        timeline = [(time, outcomes_by(subject, queue, time)) for time in times]
        speed = int(statistics["execs_done"]) / seconds
        return Campaign(len(outcomes), speed, len(queue), timeline, seconds)


def outcomes_by(subject: Subject, queue: list[Path], seconds: float) -> int:
    """The outcomes of the -O0 binary that AFL++'s finds took by then, counted as ours are."""
    with scratch() as folder:
        (folder / "found").mkdir()
        for path in queue:
            found_at = re.search(r"time:(\d+)", path.name)
            if not found_at or int(found_at[1]) <= 1000 * seconds:
                (folder / "found" / path.name[3:9]).hardlink_to(path)
        no_search = ["--strategy", "random", "--max-iter", "1", "--population", "1"]
        run_quietly(generate(subject, folder, *no_search, "--seeds", folder / "found"))
        rows = read_rows(folder / "generated/targets.csv")
    return sum(row["strategy"] == "seed" for row in rows)
