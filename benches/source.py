"""Coverage of the source beside llvm-cov's, Cobertura and patches, and the time of reports."""

import shutil
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

from harness import Contender, command, in_turns, main, print_table, scratch
from source_coverage.agreement import KINDS, agreement, difference
from source_coverage.builds import Build, build
from source_coverage.lcov import Coverage, read_lcov
from source_coverage.llvm_cov import truth
from source_coverage.peers import diff_cover, dtd_errors, python_tool, write_patch
from source_coverage.projects import (
    C_AND_CPP,
    CLANG,
    GCC,
    GCOV,
    JANSSON,
    RUST,
    RUSTC,
    YAML_CPP,
    Command,
)
from source_coverage.totals import Total, our_totals, their_totals

RUNS = 1000


def coverage(plain: Build, *options: str | Path) -> Coverage:
    return read_lcov(plain.report(plain.traces(), "--format=lcov", *options), plain.own)


def conditions() -> None:
    rows = []
    for project in C_AND_CPP:
        known = truth(project)
        for tools in [GCC, CLANG]:
            plain = build(project, tools)
            found = agreement(known, plain, coverage(plain))
            kinds = Counter(difference(*found.lines[line]) for line in found.differing())
            figures = [len(found.lines), f"{found.percent():.1f}%", *(kinds[k] for k in KINDS)]
            rows.append([f"{project.name}, {tools.name}", *figures, len(found.left_out)])
    print_table(
        "Lines whose conditions agree with llvm-cov's (target: 97%), and how the others differ",
        ["build", "lines", "agree", *KINDS, "left out"],
        rows,
    )


def rust() -> None:
    rows = []
    for project in RUST:
        theirs = their_totals(truth(project))
        for kind, ours in our_totals(coverage(build(project, RUSTC))).items():
            points = ours.percent() - theirs[kind].percent()
            rows.append([f"{project.name}, {kind}", ours, theirs[kind], f"{points:+.1f}"])
    print_table(
        "Rust functions and lines that ran (target: within two points)",
        ["crate", "trace", "llvm-cov", "points"],
        rows,
    )


def cobertura() -> None:
    rows, failures = [], []
    for project in [*C_AND_CPP, *RUST]:
        plain = build(project, RUSTC if project in RUST else GCC)
        with scratch() as folder:
            report, patch = folder / "coverage.xml", folder / "patch.diff"
            write_patch(plain, patch)
            report.write_text(plain.report(plain.traces(), "--format=cobertura"))
            errors = dtd_errors(report)
            ours, theirs = coverage(plain, "--diff", patch).lines, diff_cover(plain, report, patch)
        shutil.rmtree(plain.folder / ".git")
        differing = sorted({line for line, _ in ours.items() ^ theirs.items()})
        totals = [Total(sum(side.values()), len(side)) for side in (ours, theirs)]
        rows.append([project.name, "no" if errors else "yes", *totals, len(differing)])
        if errors or differing or not theirs:
            failures.append(f"{project.name}: {errors or differing[:10] or 'no line of the patch'}")
    print_table(
        "Cobertura against its DTD, and the lines of a patch that ran",
        ["project", "valid", "trace --diff", "diff-cover", "lines that differ"],
        rows,
    )
    if failures:
        raise SystemExit("\n".join(failures))


def many(plain: Build) -> list[Command]:
    return list(islice(cycle(plain.tests), RUNS))


def line_of(plain: Build, file: str, text: str) -> str:
    lines = (plain.folder / file).read_text().split("\n")
    return f"{file}:{next(n for n, line in enumerate(lines, 1) if text in line)}"


def gcovr() -> Contender:
    """On counters that the same runs of jansson have already summed."""
    counted = build(JANSSON, GCOV)
    for counters in counted.folder.rglob("*.gcda"):
        counters.unlink()
    counted.run_untraced(many(counted), {})
    return Contender([python_tool("gcovr"), "--filter=src/", "build"], cwd=counted.folder)


def speed() -> None:
    rows = []
    for project, file, text in [
        (JANSSON, "src/dump.c", "switch (json_typeof(json))"),
        (YAML_CPP, "src/scantoken.cpp", "alias = (indicator == Keys::Alias)"),
    ]:
        plain = build(project, GCC)
        reaching = f"--reaching={line_of(plain, file, text)}"
        with scratch() as traces:
            plain.record(many(plain), traces)
            reached = len(plain.report(traces, reaching).splitlines())
            if not 0 < reached < RUNS:
                raise SystemExit(f"{reaching} names {reached} runs; some reach it, and some do not")
            contenders = {
                option: Contender([command("trace"), "-r", traces, option], cwd=plain.folder)
                for option in ["--format=summary", reaching]
            }
            if project is JANSSON:
                contenders["gcovr"] = gcovr()
            summary, query, *peer = (u.seconds for u in in_turns(contenders, rounds=5).values())
        rows.append([project.name, summary, peer[0] if peer else "", query, reached])
    print_table(
        f"Seconds on {RUNS:,} runs (targets: 1 for the summary, 0.2 for --reaching)",
        ["project", "--format summary", "gcovr", "--reaching", "runs named"],
        rows,
    )


if __name__ == "__main__":
    main(__doc__, {"conditions": conditions, "rust": rust, "cobertura": cobertura, "speed": speed})
