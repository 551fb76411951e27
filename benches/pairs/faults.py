"""Which faults in the machine code an all-uses suite finds, beside a branch suite."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

from faults.patches import FUNCTION, Patch, patches
from harness import confined, print_table, scratch
from pairs.papers import SOURCE, SUBJECTS
from unit_tests.subject import Subject

CRITERIA = ["branches", "all-defs", "all-uses"]
SEEDS = 3
PATIENCE = 0.2
SEARCH = ["--no-solver", "--max-iter=40"]
CALLEES = {"account_op": ["deposit", "withdraw", "settle"]}
STORE = re.compile(
    r"\s*([0-9a-f]+):\t((?:\w\w )+) *\t(?:mov|add|sub)\w* +\S+,\S*\(%r\w+\)( +#.*)?$"
)


def lost_assignments(binary: Path) -> Iterator[Patch]:
    """Each store of the subject's statements, left out."""
    listing = subprocess.check_output(["objdump", "-dlwF", "-j", ".text", binary], text=True)
    function, shift = "", 0
    lines: list[str] = []
    for line in listing.splitlines():
        if found := FUNCTION.match(line):
            function, shift, lines = found[2], int(found[3], 16) - int(found[1], 16), []
        elif line.startswith(str(SOURCE)):
            lines.append(line)
        elif len(lines) > 1 and (found := STORE.match(line)):
            nothing = b"\x90" * len(found[2].split())
            yield Patch(int(found[1], 16) + shift, nothing, "assignment", function, lines[-1])


def is_found(image: bytes, program: Path) -> bool:
    program.unlink(missing_ok=True)
    program.write_bytes(image)
    program.chmod(0o755)
    quiet, line = subprocess.DEVNULL, [*confined(program.parent), program]
    with subprocess.Popen(line, stdout=quiet, stderr=quiet, start_new_session=True) as tests:
        try:
            return tests.wait(PATIENCE) != 0
        except subprocess.TimeoutExpired:
            os.killpg(tests.pid, signal.SIGKILL)
            return True


def score(subject: Subject, folder: Path) -> list[tuple[str, bool]]:
    """The kind of each fault, and whether the tests.c in `folder` finds it."""
    built = folder / "tests"
    subprocess.run(["gcc", "-g", folder / "tests.c", SOURCE, "-o", built], check=True)
    image = built.read_bytes()
    if is_found(image, folder / "mutant"):
        raise SystemExit(f"the tests of {subject.function} fail without a fault")
    own = [subject.function, *CALLEES.get(subject.function, [])]
    chosen = [
        patch for patch in [*patches(built), *lost_assignments(built)] if patch.function in own
    ]
    return [(patch.kind, is_found(patch.apply(image), folder / "mutant")) for patch in chosen]


def faults() -> None:
    kinds = ["negate", "never", "always", "boundary", "assignment"]
    table: list[list[object]] = []
    with scratch() as folder:
        for criterion in CRITERIA:
            tests, scores = 0, []
            for subject in SUBJECTS:
                for seed in range(SEEDS):
                    result = subject.generate(
                        folder / "out", f"--cover={criterion}", f"--seed={seed}", *SEARCH
                    )
                    tests += len({row["test"] for row in result.covered()})
                    scores += score(subject, folder / "out")
            groups = [[found for kind, found in scores if kind == wanted] for wanted in kinds]
            groups.append([found for _, found in scores])
            shares = [f"{sum(group) / SEEDS:.1f} of {len(group) // SEEDS}" for group in groups]
            table.append([criterion, tests / SEEDS, *shares])
    print_table(f"Faults found, mean of {SEEDS} seeds", ["suite", "tests", *kinds, "all"], table)
