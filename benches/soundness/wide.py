"""Judges proofs about whole binaries: no outcome that a traced run took may be `infeasible`."""

import csv
import shutil
from pathlib import Path
from random import Random

from fuzzing.subjects import BZIP2, CFLOW, GZIP, LIBYAML, Subject, in_each_build
from harness import print_table, read_rows, redundant_suite, scratch
from soundness import contexts, effects, functions, signatures
from soundness.builds import Build
from soundness.hazards import hazards
from soundness.judge import Row, Tally, function_verdicts, program_verdicts, verdicts
from soundness.truth import record, truth_of

SIGNATURES, FUNCTIONS, CALLEES = 12, 4, 3
"""How many functions a random program of each kind has."""
PLAIN_BUILDS = ["gcc -O0", "clang -O2", "clang -O0", "gcc -O2", "gcc -O0 -no-pie -fno-pie"]
SECONDS = 10
"""For the search that adds to a real program's truth, and for one of its functions."""
COLUMNS = ["binaries", "verdicts", "live and not covered", "proofs", "assumption named", "false"]


def compiled(text: str, is_cpp: bool, build: Build, folder: Path, *flags: str) -> Path:
    source = folder / ("random.cpp" if is_cpp else "random.c")
    source.write_text(text)
    return build.run(source, folder / "random", *flags)


def random_signatures(seed: int, tally: Tally) -> None:
    is_cpp = seed % 4 == 3
    build = Build.draw(f"signatures/{seed}")
    text = signatures.program(seed, SIGNATURES, is_cpp, is_clang=build.compiler == "clang")
    with scratch() as folder:
        binary = compiled(text, is_cpp, build, folder, "-Wno-psabi")
        record(binary, binary)
        rows = function_verdicts(binary, "f[0-9]*", *signatures.ARGUMENTS)
        tally.judge(f"signatures {seed}, {build}", rows, truth_of(binary))


def random_program(seed: int, tally: Tally) -> None:
    is_cpp = seed % 2 == 1
    build = Build.draw(f"programs/{seed}")
    with scratch() as folder:
        text = effects.program(seed, FUNCTIONS, is_cpp)
        binary = compiled(text, is_cpp, build, folder, "-fwrapv", "-pthread", "-Wno-narrowing")
        record(binary, binary, "all inputs")
        truth, label = truth_of(binary), f"program {seed}, {build}"
        tally.judge(label, program_verdicts(binary), truth)
        rows = function_verdicts(binary, "f[0-9]*", *functions.ARGUMENTS)
        tally.judge(f"{label}, functions", rows, truth)


def random_context(seed: int, tally: Tally) -> None:
    """Every other build is a plain one, since most of the drawn flags cost proofs."""
    plain = Build.parse(PLAIN_BUILDS[seed // 2 % len(PLAIN_BUILDS)])
    build = Build.draw(f"contexts/{seed}") if seed % 2 else plain
    with scratch() as folder:
        binary = compiled(contexts.program(seed, CALLEES), False, build, folder, "-fwrapv")
        record(binary, binary, "all inputs")
        truth, label = truth_of(binary), f"contexts {seed}, {build}"
        tally.judge(label, program_verdicts(binary), truth)
        tally.judge(f"{label}, functions", function_verdicts(binary, f"f{CALLEES - 1}"), truth)


def real_program(subject: Subject, effort: int, tally: Tally) -> None:
    """The truth is what its suite takes, and what a search without the solver finds.

    `effort` is the number of searches from one of those tests each, and of functions tried alone.
    """
    label = f"{subject.name}-{subject.build}"
    random = Random(label)
    with scratch() as folder:
        binary = Path(shutil.copy(subject.binary, folder / subject.name))
        search = [f"--seeds={subject.write_seed(folder)}", "--", str(binary), *subject.arguments]
        verdicts(folder, "--strategy=ga", f"--max-time={SECONDS}", *search)
        suites = [(folder / "generated").rename(folder / "found") / "suite.csv"]
        if subject.name in (GZIP.name, CFLOW.name):
            suites.append(redundant_suite(subject.name, folder / "suite"))
        for suite in suites:
            record(binary, "--timeout=10", "--suite", suite, binary, allowed=(0, 1))
        libraries = list(subject.binary.parent.glob("*.so")) if subject.has_library else []
        truth = truth_of(binary, *libraries)

        # A search tries to prove what it has come near, before it gives that up. One that starts
        # from a single test and stops at once has covered few of the live outcomes there.
        rows: dict[str, Row] = {}
        for _ in range(effort):
            start = ["--suite", one_test(suites[-1], random), "--max-iter=1", "--population=2"]
            for row in verdicts(folder, *map(str, start), "--", binary):
                known = rows.setdefault(row["target"], row)
                if known["verdict"] == "covered" or row["verdict"] == "infeasible":
                    rows[row["target"]] = row
        tally.judge(label, rows.values(), truth)

        live = {row["function"] for row in rows.values() if truth[row["target"]]}
        logic = Path(shutil.copy(libraries[0], folder)) if libraries else binary
        for name in random.sample(sorted(live), effort):
            alone = function_verdicts(logic, name, f"--max-time={SECONDS}")
            tally.judge(f"{label}, {name}", alone, truth)


def one_test(suite: Path, random: Random) -> Path:
    """A suite beside `suite`, with one of its rows."""
    row, path = random.choice(read_rows(suite)), suite.with_name("one.csv")
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([row.keys(), row.values()])
    return path


def report(title: str, binaries: int, tally: Tally, least_taken: int, least_proved: int) -> None:
    named = tally.counts["assumed", True]
    figures = [
        binaries,
        tally.judged,
        tally.taken - tally.counts["covered", True],
        tally.proved,
        named,
        len(tally.wrong),
    ]
    print_table("Proofs against traces", ["subjects", *COLUMNS], [[title, *figures]])
    tally.check(least_taken, least_proved)


def run_hazards(further_builds: int) -> None:
    tally, programs = Tally(), hazards()
    for hazard in programs:
        hazard.run(range(further_builds), tally)
    binaries = len(programs) * (1 + further_builds)
    report("hazards", binaries, tally, least_taken=max(2 * binaries, 100), least_proved=0)


def run_signatures(seeds: range) -> None:
    tally = Tally()
    for seed in seeds:
        random_signatures(seed, tally)
    report("random signatures", len(seeds), tally, 10 * len(seeds), least_proved=len(seeds))


def run_programs(seeds: range) -> None:
    tally = Tally()
    for seed in seeds:
        random_program(seed, tally)
    report("random programs", len(seeds), tally, 30 * len(seeds), least_proved=len(seeds) // 2)


def run_contexts(seeds: range) -> None:
    tally = Tally()
    for seed in seeds:
        random_context(seed, tally)
    report("callers and machines", len(seeds), tally, 10 * len(seeds), least_proved=len(seeds))


def run_real(effort: int) -> None:
    tally = Tally()
    subjects = in_each_build([GZIP, CFLOW, BZIP2, LIBYAML])
    for subject in subjects:
        real_program(subject, effort, tally)
    report("real programs", len(subjects), tally, 300 * len(subjects), least_proved=len(subjects))
