"""How soon `generate` has ended after Ctrl-C, with its results written."""

import os
import signal
import subprocess
import time
from collections.abc import Sequence

from fuzzing.contenders import generate
from fuzzing.subjects import BUILDS, Subject, in_each_build
from harness import print_table, read_rows, scratch

MOMENTS = [0.01, 0.05, 0.1, 0.2, 0.5]
"""When the key is pressed, as parts of the search's time."""
TARGET_SECONDS = 2
PATIENCE_SECONDS = 30
INTERRUPTED = 128 + signal.SIGINT


def seconds_to_end(subject: Subject, seconds: int, moment: float) -> float:
    with scratch() as folder:
        limits = ["--max-time", str(seconds), "--seeds", str(subject.write_seed(folder))]
        # A job in the background inherits an ignored SIGINT.
        line = ["env", "--default-signal=INT", *generate(subject, folder, *limits)]
        with subprocess.Popen(line, stdout=subprocess.DEVNULL, start_new_session=True) as search:
            time.sleep(moment * seconds)
            # A terminal signals the whole group.
            os.killpg(search.pid, signal.SIGINT)
            start = time.perf_counter()
            try:
                search.wait(PATIENCE_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(search.pid, signal.SIGKILL)
                return float("inf")
            taken = time.perf_counter() - start
        # While it still reads the binary, the signal itself ends it, and there is nothing to keep.
        if search.returncode == -signal.SIGINT and not (folder / "generated").exists():
            return taken
        if search.returncode != INTERRUPTED or not read_rows(folder / "generated/targets.csv"):
            raise SystemExit(f"{line} ended with {search.returncode}, or left no results")
        return taken


def interrupt(subjects: Sequence[Subject], seconds: int) -> None:
    rows, slowest = [], 0.0
    for subject in in_each_build(subjects):
        times = [seconds_to_end(subject, seconds, moment) for moment in MOMENTS]
        rows.append([subject.label, BUILDS[subject.build], *times])
        slowest = max(slowest, *times)
    columns = ["program", "build", *(f"after {moment * seconds:g} s" for moment in MOMENTS)]
    print_table("Seconds from Ctrl-C to the end", columns, rows)
    if slowest > TARGET_SECONDS:
        raise SystemExit(f"the slowest took {slowest:.1f} s, and the target is {TARGET_SECONDS} s")
