"""Lists the lines on which `trace -r` and llvm-cov differ, for a project or for one file.

A condition reads TF, with a dash for an outcome not taken. A switch reads [x-x], a mark an outcome.
"""

import argparse
import shlex
from collections import Counter
from pathlib import Path

from source_coverage.agreement import agreement, difference
from source_coverage.builds import Build, build, digest
from source_coverage.lcov import Conditions, Coverage, Line, read_lcov
from source_coverage.llvm_cov import Truth, truth
from source_coverage.projects import C_AND_CPP, CLANG, GCC, RUST, RUSTC, single_file
from source_coverage.totals import our_totals, their_totals

RAN = {True: "ran", False: "not run", None: "none"}


def spell(conditions: Conditions) -> str:
    def one(taken: tuple[bool, ...]) -> str:
        if len(taken) == 2:
            return "-T"[taken[0]] + "-F"[taken[1]]
        return f"[{''.join('-x'[outcome] for outcome in taken)}]"

    return " ".join(map(one, conditions)) or "none"


def show(plain: Build, line: Line, kind: str, ours: str, theirs: str) -> None:
    file, number = line
    text = (plain.folder / file).read_text(errors="replace").split("\n")[number - 1].strip()
    print(f"{file}:{number}: {kind}: ours {ours}, llvm-cov {theirs} | {text}")


def list_conditions(known: Truth, plain: Build, ours: Coverage, everything: bool) -> None:
    found = agreement(known, plain, ours)
    kinds = {line: difference(*found.lines[line]) for line in found.differing()}
    for line in sorted(found.lines) if everything else kinds:
        show(plain, line, kinds.get(line, "same"), *map(spell, found.lines[line]))
    print(
        f"{found.percent():.1f}% of {len(found.lines)} lines agree; {len(found.left_out)} left out;"
        f" differing: {dict(Counter(kinds.values()))}; sources in {plain.folder}"
    )


def list_lines(known: Truth, plain: Build, ours: Coverage) -> None:
    theirs = read_lcov(known.lcov, known.build.own)
    for line in sorted(ours.lines.keys() | theirs.lines.keys()):
        if ours.lines.get(line) != theirs.lines.get(line):
            show(plain, line, "line", RAN[ours.lines.get(line)], RAN[theirs.lines.get(line)])
    our_starts, their_starts = (
        {line: ran for (line, _), ran in sorted(side.functions.items(), key=lambda f: f[1])}
        for side in (ours, theirs)
    )
    for line in sorted(our_starts.keys() | their_starts.keys()):
        if our_starts.get(line) != their_starts.get(line):
            show(plain, line, "function", RAN[our_starts.get(line)], RAN[their_starts.get(line)])
    for kind, total in our_totals(ours).items():
        print(f"{kind}: ours {total}, llvm-cov {their_totals(known)[kind]}")


def main() -> None:
    projects = {project.name: project for project in [*C_AND_CPP, *RUST]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", help=f"a C or C++ file, or one of: {', '.join(projects)}")
    parser.add_argument("compiler", nargs="?", choices=["gcc", "clang"], default="gcc")
    parser.add_argument("--all", action="store_true", help="also the conditions that agree")
    parser.add_argument("--reuse", action="store_true", help="keep the traces of an older trace")
    parser.add_argument("--args", default="", help="the arguments of the file's program")
    parser.add_argument("--flags", default="", help="more compiler flags for the file")
    options = parser.parse_args()

    path = Path(options.subject)
    if options.subject in projects:
        project = projects[options.subject]
    elif path.is_file():
        name = f"file-{digest(path.name, path.read_bytes(), options.args, options.flags)}"
        project = single_file(path, shlex.split(options.args), shlex.split(options.flags), name)
    else:
        parser.error(f"{path} is neither a file nor one of: {', '.join(projects)}")
    plain = build(
        project, RUSTC if project in RUST else GCC if options.compiler == "gcc" else CLANG
    )
    ours = read_lcov(plain.report(plain.traces(not options.reuse), "--format=lcov"), plain.own)
    if project in RUST:
        list_lines(truth(project), plain, ours)
    else:
        list_conditions(truth(project), plain, ours, options.all)


if __name__ == "__main__":
    main()
