"""Runs AFL++ or `generate` on one subject, and scores what it kept by gcov."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fuzzing.subjects import Subject
from harness import Gcov, Test, command, program, read_suite, scratch

AFL_SETTINGS = {
    "AFL_SKIP_CPUFREQ": "1",
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": "1",
    "AFL_NO_AFFINITY": "1",
    "AFL_NO_UI": "1",
}


@dataclass(frozen=True)
class Campaign:
    outcomes: int
    """By gcov, in the program's own files; for Rust, the edges of AFL++'s build."""
    runs_a_second: float
    tests: int
    seconds: float
    """Until the tool had ended."""


def as_test(subject: Subject, path: Path) -> Test:
    arguments = [str(path) if word == "@@" else word for word in subject.arguments]
    stdin = None if "@@" in subject.arguments else path
    return Test(path.name, arguments, path.parent, stdin=stdin)


def score(subject: Subject, tests: Sequence[Test]) -> int:
    if not subject.is_rust:
        return len(Gcov(program(f"{subject.name}-gcov")).taken(tests))
    with scratch() as folder:
        (folder / "inputs").mkdir()
        for number, test in enumerate(tests):
            if test.stdin:
                shutil.copy(test.stdin, folder / "inputs" / str(number))
        paths = ["-i", str(folder / "inputs"), "-o", str(folder / "edges")]
        run_quietly(["afl-showmap", "-q", "-C", *paths, "--", program(f"{subject.name}-afl")])
        return len((folder / "edges").read_text().splitlines())


def seed_alone(subject: Subject) -> int:
    with scratch() as folder:
        return score(subject, [as_test(subject, subject.write_seed(folder) / "seed")])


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
        speed = summary["executions"] / summary["timeline"][-1][0]
        return Campaign(score(subject, tests), speed, len(tests), summary["seconds"])


def afl(subject: Subject, seconds: int, seed: int, early: int | None = None) -> list[Campaign]:
    """What it has at its end, and before that what it had after `early` seconds."""
    builds = ["-c", str(program(f"{subject.name}-cmplog")), "--"]
    builds.append(str(program(f"{subject.name}-afl")))
    with scratch() as folder:
        limits = ["-V", str(seconds), "-s", str(seed)]
        folders = ["-i", str(subject.write_seed(folder)), "-o", str(folder / "afl")]
        run_quietly(["afl-fuzz", *limits, *folders, *builds, *subject.arguments])
        lines = (folder / "afl/default/fuzzer_stats").read_text().splitlines()
        statistics = {key.strip(): value for key, value in (s.split(":", 1) for s in lines)}
        queue = sorted((folder / "afl/default/queue").glob("id:*"))
        speed = int(statistics["execs_done"]) / seconds

        def after(time: int) -> Campaign:
            tests = [as_test(subject, path) for path in queue if found_at(path) <= time]
            return Campaign(score(subject, tests), speed, len(tests), time)

        return [after(time) for time in (early, seconds) if time]


def found_at(path: Path) -> float:
    milliseconds = re.search(r"time:(\d+)", path.name)
    return int(milliseconds[1]) / 1000 if milliseconds else 0
