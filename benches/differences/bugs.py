"""Searches each planted bug's build against the sound one, from the mined runs."""

import statistics
import subprocess
import time
from pathlib import Path

from differences.planting import Bug, Planted, planted
from harness import command, print_table, read_rows, read_suite, scratch

SECONDS = 30


def bugs(name: str) -> None:
    subject = planted(name)
    times = {bug: search(subject, bug) for bug in subject.bugs}
    found = [seconds for seconds in times.values() if seconds is not None]
    print_table(
        f"{name}: bugs that the mined suite misses and another test shows, {SECONDS} s each",
        ["bug", "seconds to a minimised difference"],
        ([bug.name, "none" if seconds is None else seconds] for bug, seconds in times.items()),
    )
    median = f"{statistics.median(found):.1f} s" if found else "none"
    print(f"\n{len(found)} of {len(times)} shown, in a median of {median}.")
    print(f"{subject.unwitnessed} more were passed over, since no test at all shows them.")


def search(subject: Planted, bug: Bug) -> float | None:
    """The time of the whole command, if it has found a difference that is one."""
    with scratch() as folder:
        faulty, output = folder / subject.binary.name, folder / "generated"
        bug.plant(subject.binary, faulty)
        arguments: list[str | Path] = [subject.mined, "--program", faulty, "-o", output]
        arguments += ["--against", subject.binary, "--vary-args", f"--max-time={SECONDS}", "-q"]
        start = time.perf_counter()
        subprocess.run([command("generate"), *arguments], stdout=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - start
        rows = [row for row in read_rows(output / "targets.csv") if row["verdict"] == "covered"]
        if not rows:
            return None
        if not any(differs(output, row["test"], [subject.binary, faulty], folder) for row in rows):
            print(f"{bug.name}: not counted, since no test shows the reported difference")
            return None
        return seconds


def differs(output: Path, name: str, builds: list[Path], sandbox: Path) -> bool:
    """Runs the test on each build twice, under one path, with none of Pathlode but its sandbox."""
    tests = [test for test in read_suite(output / "suite.csv") if test.name == name]
    if not tests:
        tests = read_suite(output / "differences/suite.csv")
    link = sandbox / "bin" / builds[0].name
    link.parent.mkdir(exist_ok=True)
    outcomes = []
    for build in [*builds, *reversed(builds)]:
        link.unlink(missing_ok=True)
        link.symlink_to(build)
        outcomes.append([test.run([link], {}, sandbox, seconds=3) for test in tests])
    return outcomes[0] == outcomes[3] != outcomes[1] == outcomes[2]
