"""How many lines the tests run when all of a program's inputs are searched."""

import subprocess
from pathlib import Path

from fuzzing.contenders import generate, run_quietly
from fuzzing.subjects import CFLOW, GZIP
from harness import REPOSITORY, print_table, program, read_suite, scratch
from harness.gcov import counts_in

VARIED = ("--vary-args", "--vary-env", "--vary-faults")


def all_inputs(seconds: int) -> None:
    rows: list[list[str | float]] = []
    for subject in (GZIP, CFLOW):
        with scratch() as folder, scratch() as counted:
            options = ["--max-time", str(seconds), "--seeds", str(subject.write_seed(folder))]
            run_quietly(generate(subject, folder, *options, *VARIED))
            tests = read_suite(folder / "generated/suite.csv")
            preload = ["env", f"LD_PRELOAD={failing_calls(folder)}"]
            build = program(f"{subject.name}-gcov")
            for test in tests:
                prefix = [*preload, f"PATHLODE_FAULTS={test.faults}"] if test.faults else []
                test.run([*prefix, build], {"GCOV_PREFIX": str(counted)}, sandbox=counted)
            counts = counts_in(counted, of_lines=True)
        ran = sum(map(bool, counts.values()))
        rows.append([subject.label, ran, len(counts), 100 * ran / len(counts), len(tests)])
    title = f"Lines by gcov after {seconds} s with {' '.join(VARIED)}"
    print_table(title, ["program", "ran", "all", "percent", "tests"], rows)


def failing_calls(folder: Path) -> Path:
    """Builds the library that `trace` preloads. Its sandbox would keep gcov's counts from us."""
    library, source = folder / "faults.so", REPOSITORY / "tracer/preload/faults.c"
    flags = ["-O2", "-shared", "-fPIC", "-nostdlib", "-ffreestanding", "-fno-strict-aliasing"]
    subprocess.check_call(["cc", *flags, "-Wl,-z,now", source, "-o", library])
    return library
