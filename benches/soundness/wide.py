"""Judges proofs about whole binaries: no outcome that a traced run took may be `infeasible`."""

import shutil
from pathlib import Path

from fuzzing.subjects import SUBJECTS, Subject, in_each_build
from harness import print_table, redundant_suite, scratch
from soundness import effects, functions, signatures
from soundness.builds import NOT_FOR_CPP, Build
from soundness.hazards import hazards
from soundness.judge import Tally, function_verdicts, program_verdicts, verdicts
from soundness.truth import record, truth_of

SIGNATURES, FUNCTIONS = 12, 4
"""How many functions a random program of each kind has."""
COLUMNS = ["binaries", "verdicts", "live and not covered", "proofs", "assumption named", "false"]


def compiled(text: str, is_cpp: bool, build: Build, folder: Path, *flags: str) -> Path:
    source = folder / ("random.cpp" if is_cpp else "random.c")
    source.write_text(text)
    return build.run(source, folder / "random", *flags)


def random_signatures(seed: int, tally: Tally) -> None:
    is_cpp = seed % 4 == 3
    build = Build.draw(f"signatures/{seed}", without=NOT_FOR_CPP * is_cpp)
    text = signatures.program(seed, SIGNATURES, is_cpp, is_clang=build.compiler == "clang")
    with scratch() as folder:
        binary = compiled(text, is_cpp, build, folder, "-Wno-psabi")
        record(binary, binary)
        rows = function_verdicts(binary, "f[0-9]*", *signatures.ARGUMENTS)
        tally.judge(f"signatures {seed}, {build}", rows, truth_of(binary))


def random_program(seed: int, tally: Tally) -> None:
    is_cpp = seed % 2 == 1
    build = Build.draw(f"programs/{seed}", without=NOT_FOR_CPP * is_cpp)
    with scratch() as folder:
        text = effects.program(seed, FUNCTIONS, is_cpp)
        binary = compiled(text, is_cpp, build, folder, "-fwrapv", "-pthread", "-Wno-narrowing")
        record(binary, binary, "all inputs")
        truth, label = truth_of(binary), f"program {seed}, {build}"
        tally.judge(label, program_verdicts(binary), truth)
        rows = function_verdicts(binary, "f[0-9]*", *functions.ARGUMENTS)
        tally.judge(f"{label}, functions", rows, truth)


def real_program(subject: Subject, seconds: int, tally: Tally) -> None:
    """The truth is what its suite takes, and what a search without the solver finds."""
    limit = f"--max-time={seconds}"
    with scratch() as folder:
        binary = folder / subject.name
        shutil.copy(subject.binary, binary)
        seeds = subject.write_seed(folder)
        search = [f"--seeds={seeds}", "--", str(binary), *subject.arguments]
        verdicts(folder, "--strategy=ga", limit, *search)
        suites = [folder / "generated/suite.csv"]
        if subject.has_options:
            suites.append(redundant_suite(subject.name, folder / "suite"))
        for suite in suites:
            record(binary, "--timeout=10", "--suite", suite, binary, allowed=(0, 1))
        truth, label = truth_of(binary), f"{subject.name}-{subject.build}"
        # It tries to prove each target before it gives that up, and has then covered few.
        tally.judge(label, verdicts(folder, "--max-iter=1", "--population=2", *search), truth)
        tally.judge(f"{label}, functions", function_verdicts(binary, "*", limit), truth)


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


def run_real(seconds: int) -> None:
    tally = Tally()
    subjects = in_each_build(SUBJECTS.values())
    for subject in subjects:
        real_program(subject, seconds, tally)
    report("real programs", len(subjects), tally, 300 * len(subjects), least_proved=len(subjects))
