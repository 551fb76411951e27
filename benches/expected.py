"""Whether a generated suite fails on planted bugs, and passes on other builds of its source."""

import json
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

from faults.patches import patches
from fuzzing.contenders import generate
from fuzzing.subjects import CFLOW, GZIP, Subject
from harness import command, main, print_table, program, read_rows, read_suite, scratch
from harness.suite import Outcome

BC = Subject("bc", (), b"scale = 3\n1 + 2 * 7 / 4\ndefine f(x) { return x ^ 2 - 1 }\nf(12)\n")
SEARCH_SECONDS, BUGS = 10, 30
PATIENCE_SECONDS = 1
"""A bug that makes a test take longer is not counted."""


def failures(suite: Path, binary: Path, *options: str) -> int:
    places = [f"--output={suite.with_name('replays')}", f"--suite={suite}"]
    replay: list[str | Path] = [command("trace"), "-q", "--json", *places, *options, binary]
    done = subprocess.run(replay, capture_output=True, check=False)
    runs = json.loads(done.stdout)["runs"]
    failed = sum(bool(run["differs"]) for run in runs)
    if done.returncode != bool(failed):
        raise SystemExit(f"{failed} tests differ, and trace exits with {done.returncode}")
    return failed


def outcomes(suite: Path, binary: Path) -> list[Outcome] | None:
    """What the tests do, as this script sees it. `None` if one times out."""
    found = []
    with scratch() as sandbox:
        for test in read_suite(suite / "suite.csv"):
            if not (outcome := test.run([binary], {}, sandbox, PATIENCE_SECONDS)):
                return None
            found.append(outcome)
    return found


def install(image: bytes, binary: Path) -> None:
    """As a new file, since the last bug may not have ended yet."""
    binary.unlink(missing_ok=True)
    binary.write_bytes(image)
    binary.chmod(0o755)


def noticeable_bugs(subject: Subject, suite: Path, binary: Path) -> Iterator[None]:
    """Plants one bug after another in `binary`, and yields if it changes what some test does."""
    image = subject.binary.read_bytes()
    install(image, binary)
    sound, again = outcomes(suite, binary), outcomes(suite, binary)
    if not sound or not again:
        raise SystemExit(f"a test of {subject.name} takes over {PATIENCE_SECONDS} s")
    steady = [place for place, outcome in enumerate(sound) if outcome == again[place]]
    covered = [row for row in read_rows(suite / "targets.csv") if row["verdict"] == "covered"]
    reached = {f"{Path(row['file']).name}:{row['line']}" for row in covered}
    pool = [patch for patch in patches(subject.binary) if patch.where in reached]
    Random(subject.name).shuffle(pool)
    for patch in pool:
        install(patch.apply(image), binary)
        found = outcomes(suite, binary)
        if found and any(found[place] != sound[place] for place in steady):
            yield


def row_of(subject: Subject) -> list[object]:
    with scratch() as folder:
        seeds = f"--seeds={subject.write_seed(folder)}"
        search = generate(subject, folder, f"--max-time={SEARCH_SECONDS}", seeds)
        subprocess.run(search, stdout=subprocess.DEVNULL, check=True)
        suite, faulty = folder / "generated", folder / subject.name
        kilobytes = sum(path.stat().st_size for path in (suite / "expected").rglob("*.*")) / 1000
        others = [failures(suite, program(f"{subject.name}-{it}")) for it in ("O2", "clang")]
        caught: Counter[str] = Counter()
        for _ in zip(range(BUGS), noticeable_bugs(subject, suite, faulty), strict=False):
            caught["bugs"] += 1
            caught["results"] += failures(suite, faulty) > 0
            caught["status"] += failures(suite, faulty, "--status-only") > 0
        tests = len(read_rows(suite / "suite.csv"))
    counts = [caught[it] for it in ("bugs", "results", "status")]
    return [subject.name, tests, kilobytes, *others, *counts]


def bugs() -> None:
    columns = ["program", "tests", "kB", "fail at -O2", "fail with clang", "bugs", "caught"]
    rows = map(row_of, [GZIP, CFLOW, BC])
    print_table("Generated suites", [*columns, "caught by the status alone"], rows)


if __name__ == "__main__":
    main(__doc__, {"bugs": bugs})
