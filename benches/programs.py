"""`generate` on whole programs, beside AFL++ with cmplog: one core and the same seed each."""

import argparse
import os
from pathlib import Path

from fuzzing.contest import Contest
from fuzzing.interrupt import interrupt
from fuzzing.lines import all_inputs
from fuzzing.size import large_program
from fuzzing.subjects import CFLOW, GZIP, SUBJECTS
from fuzzing.trials import planted_crash, soak
from harness.cases import hardware


def main() -> None:
    cases = ["size", "coverage", "libraries", "lines", "interrupt", "crash", "soak"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="*", help=f"any of: {', '.join(cases)}")
    parser.add_argument("--seconds", type=int, default=60, help="for each run of each tool")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--program", action="append", choices=list(SUBJECTS))
    parser.add_argument("--keep", type=Path, help="a folder for each run's result, to go on from")
    parser.add_argument("--soak-seconds", type=int, default=600)
    options = parser.parse_args()
    if unknown := set(options.case) - set(cases):
        parser.error(f"no case {min(unknown)}; choose from: {', '.join(cases)}")
    print(hardware(), flush=True)
    chosen = options.case or cases
    if "size" in chosen:
        large_program()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    subjects = [SUBJECTS[name] for name in options.program or SUBJECTS]
    contest = Contest(options.seconds, options.runs, options.keep)
    if "coverage" in chosen:
        contest.coverage(subjects)
    if "libraries" in chosen:
        contest.libraries(subjects)
    if "lines" in chosen:
        all_inputs(options.seconds)
    if "interrupt" in chosen:
        interrupt([GZIP, CFLOW], options.seconds)
    if "crash" in chosen:
        planted_crash(options.runs)
    if "soak" in chosen:
        soak(options.soak_seconds)


if __name__ == "__main__":
    main()
