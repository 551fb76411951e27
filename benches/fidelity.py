"""Whether real test suites and random programs give the same results under `trace` as without."""

import csv
import io
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from harness import command, main, print_table, program, scratch
from tracing.subjects import crate_tests, large_binary

Arguments = Sequence[str | Path]

CSMITH_PROGRAMS = int(os.environ.get("CSMITH_PROGRAMS", "280"))
CSMITH_BUILDS = [
    "gcc -O0",
    "gcc -O2",
    "clang -O0",
    "clang -O2",
    "gcc -Os -fno-inline -no-pie -fno-pie",
    "clang -Oz -fno-inline",
    "gcc -O3 -fno-inline -fcf-protection",
]


def run(arguments: Arguments, folder: Path, seconds: int = 900) -> tuple[int, str]:
    finished = subprocess.run(
        arguments,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=seconds,
        check=False,
    )
    return finished.returncode, finished.stdout.decode(errors="replace")


def calls(traces: Path) -> Counter[str]:
    table = subprocess.check_output([command("trace"), "-r", traces, "--format=calls"], text=True)
    counts: Counter[str] = Counter()
    for row in csv.DictReader(io.StringIO(table)):
        counts[row["function"]] += int(row["calls"])
    return counts


def compare(title: str, plain: Arguments, traced: Arguments, verdict: str, folder: Path) -> None:
    """Runs both in `folder`, where `traced` writes `traces`. `verdict` finds each test's result."""
    outputs = [run(arguments, folder) for arguments in (plain, traced)]
    before, after = (Counter(re.findall(verdict, text, re.MULTILINE)) for _, text in outputs)
    traces = folder / "traces"
    recorded = calls(traces).total()
    row = [before.total(), (before & after).total(), len(list(traces.iterdir()))]
    print_table(
        title,
        ["exit status", "tests", "with the same result", "traces", "calls"],
        [[f"{outputs[0][0]} and {outputs[1][0]}", *row, recorded]],
    )
    if not before or not recorded or before != after or outputs[0][0] != outputs[1][0]:
        raise SystemExit(f"untraced: {before - after}\ntraced: {after - before}\n{outputs[1][1]}")


def only(folder: Path, *files: Path) -> list[str]:
    options = [f"--only={file}" for file in files]
    return [str(command("trace")), *options, "-o", str(folder / "traces"), "--"]


def copy_of(build: str, folder: Path) -> Path:
    program(build)
    return Path(shutil.copytree(program("gzip-src").parent / build, folder / build, symlinks=True))


def gzip() -> None:
    with scratch() as folder:
        build = copy_of("gzip-O2", folder)
        check = ["make", "-C", "tests", "check"]
        wrapper = f"LOG_COMPILER={' '.join(only(build, build / 'gzip'))}"
        compare("gzip: make check", check, [*check, wrapper], r"^[A-Z]{4,5}: \S+$", build)


def cflow() -> None:
    with scratch() as folder:
        build = copy_of("cflow-O2", folder)
        check = ["make", "-C", "tests", "check"]
        # The tests name the folder that was configured, not its copy.
        traced = [*only(build, program("cflow-O2")), *check]
        compare("cflow: make check", check, traced, r"^ *\d+: .*$", build)


def cjson() -> None:
    """Without --only, so each test program and library is recorded."""
    build = program("cjson-O2").parent
    with scratch() as folder:
        (folder / "inputs").symlink_to(build / "tests/inputs")
        (folder / "json-patch-tests").symlink_to(build / "tests/json-patch-tests")
        tests = [test for test in (build / "tests").iterdir() if is_program(test)]
        each = ["sh", "-c", 'for test; do $0 "$test"; done']
        plain, traced = ([*each, prefix, *tests] for prefix in ("env", command("trace")))
        compare("cJSON: unit tests", plain, traced, r"^\S+:\d+:\w+:[A-Z]+", folder)


def is_program(path: Path) -> bool:
    return path.is_file() and os.access(path, os.X_OK)


def zlib() -> None:
    with scratch() as folder:
        build = copy_of("zlib-O2", folder)
        names = ["example", "example64", "minigzip", "minigzip64", "libz.so"]
        traced = [*only(build, *(build / name for name in names)), "make", "test"]
        compare("zlib: make test", ["make", "test"], traced, r"^.*(?:\*\*\*|\(\):).*$", build)


def rust() -> None:
    for crate, level in [("rustc-demangle", 0), ("rustc-demangle", 3), ("shlex", 0)]:
        with scratch() as folder:
            tests = crate_tests(crate, level, folder)
            compare(tests.name, [tests], [command("trace"), tests], r"^test .* \.\.\. \w+", folder)


def large() -> None:
    with scratch() as folder:
        for level in "123":
            run([command("trace"), "-o", "runs", program("gzip-O0"), f"-{level}"], folder)
        mine: Arguments = [large_binary(), "mine", "runs"]
        compare("Pathlode -O0: mine", mine, [command("trace"), *mine], r"^gzip.*$", folder)


def callgrind(subject: Path) -> Counter[str]:
    options = ["--tool=callgrind", "--separate-recs=1", "--compress-strings=no"]
    run(["valgrind", *options, "--callgrind-out-file=profile", subject], subject.parent)
    profile = (subject.parent / "profile").read_text()
    counts: Counter[str] = Counter()
    for name, count in re.findall(r"^cfn=(.*)\ncalls=(\d+)", profile, re.MULTILINE):
        counts[name] += int(count)
    return counts


def csmith_verdict(seed: int) -> str:
    """Compares output and status, and for every tenth program the calls with callgrind's."""
    with scratch() as folder:
        run(["csmith", "--seed", str(seed), "--max-funcs", "6", "-o", "random.c"], folder)
        compiler = CSMITH_BUILDS[seed % len(CSMITH_BUILDS)].split()
        build = [*compiler, "-g", "-w", "-I/usr/include/csmith", "random.c", "-o", "random"]
        subprocess.run(build, cwd=folder, check=True)
        with suppress(subprocess.TimeoutExpired):
            plain = run(["./random"], folder, seconds=1)
            if run([command("trace"), "--timeout=120", "./random"], folder) != plain:
                return f"DIFFERENT output: seed {seed}"
            if seed % 10:
                return "same output"
            ours, theirs = calls(folder / "traces"), callgrind(folder / "random")
            own = [name for name in ours | theirs if name in ours or name.startswith("func_")]
            exact = all(ours[name] == theirs[name] for name in own if "cold" not in name)
            return "same output and calls" if exact else f"DIFFERENT calls: seed {seed}"
        return "does not end untraced"


def csmith() -> None:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = Counter(pool.map(csmith_verdict, range(1, CSMITH_PROGRAMS + 1)))
    print_table("csmith", ["result", "programs"], sorted(verdicts.items()))
    if any(verdict.startswith("DIFFERENT") for verdict in verdicts):
        raise SystemExit("a random program differs under trace")


if __name__ == "__main__":
    cases = [gzip, cflow, cjson, zlib, rust, large, csmith]
    main(__doc__, {case.__name__: case for case in cases})
