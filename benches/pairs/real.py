"""Pairs of real code, and what each guide of the symbolic searcher is worth."""

from pathlib import Path

from harness import print_table, program, scratch
from pairs.oracle import FIXTURES
from pairs.papers import ALL_USES, SUBJECTS, states_explored
from unit_tests.libraries import musl_flags
from unit_tests.subject import Subject

SECONDS = 10
SEARCHERS = {
    "cut points, distance, redefinitions": [],
    "without cut points": ["--without=cut-points"],
    "without distance": ["--without=distance"],
    "without redefinitions": ["--without=redefinitions"],
    "depth first": ["--searcher=depth-first"],
    "breadth first": ["--searcher=breadth-first"],
    "random": ["--searcher=random"],
}


def real_subjects(folder: Path) -> dict[str, Subject]:
    zlib = program("zlib-src")
    parts = ["inflate", "inftrees", "inffast", "adler32", "crc32", "zutil"]
    with_zlib = [f"-I{zlib}", *(str(zlib / f"{part}.c") for part in parts)]
    cjson = program("cjson-src")
    strptime = program("musl-src") / "src/time/strptime.c"
    return {
        "cJSON.c": Subject(
            "parse_json",
            FIXTURES / "parse_json.c",
            ["--callees"],
            [f"-I{cjson}", f"{cjson}/cJSON.c"],
        ),
        "inflate.c": Subject(
            "inflate_bytes", FIXTURES / "inflate_bytes.c", ["--callees"], with_zlib
        ),
        "strptime.c": Subject("strptime", strptime, flags=musl_flags(folder)),
    }


def real_code() -> None:
    table: list[list[object]] = []
    with scratch() as folder:
        for file, subject in real_subjects(folder).items():
            made: set[str] = set()
            for strategy in ["auto", "symbolic"]:
                line = [ALL_USES, f"--strategy={strategy}", f"--max-time={SECONDS}"]
                result = subject.generate(folder / "out", *line)
                made |= {row["target"] for row in result.covered()}
                proved = {row["target"] for row in result.rows if row["verdict"] == "infeasible"}
                if made & proved:
                    raise SystemExit(f"proved, and yet covered: {sorted(made & proved)}")
                pairs, covered = len(result.rows), len(result.covered())
                counts = [pairs, covered, len(proved), pairs - covered - len(proved)]
                table.append([file, strategy, *counts, 1000 * result.seconds / pairs])
    columns = ["code", "strategy", "pairs", "covered", "proved", "undecided", "ms a pair"]
    print_table(f"Real code, {SECONDS} s a search", columns, table)


def coverable(subject: Subject, folder: Path) -> Path:
    """A list of the pairs that a search without the solver covers, so none is infeasible."""
    result = subject.generate(folder / "out", ALL_USES, "--no-solver", "--max-iter=60")
    ids = [row["target"] for row in result.covered() if not row["target"].endswith("+unlisted")]
    chosen = folder / f"{subject.function}.csv"
    chosen.write_text("\n".join(["target", *ids, ""]))
    return chosen


def ablation() -> None:
    with scratch() as folder:
        real = real_subjects(folder)
        groups = {"The papers' subjects": SUBJECTS, "musl's strptime": [real["strptime.c"]]}
        for title, subjects in groups.items():
            limit = [] if subjects is SUBJECTS else [f"--max-time={SECONDS / 2}"]
            lists = [coverable(subject, folder) for subject in subjects]
            table: list[list[object]] = []
            for name, options in SEARCHERS.items():
                pairs, covered, states, seconds = 0, 0, 0, 0.0
                for subject, chosen in zip(subjects, lists, strict=True):
                    line = [ALL_USES, "--strategy=symbolic", *limit]
                    result = subject.generate(folder / "out", *line, *options, "--targets", chosen)
                    pairs += len(result.rows)
                    covered += len(result.covered())
                    states += states_explored(folder / "out")
                    seconds += result.seconds
                table.append([name, pairs, covered, states, seconds])
            print_table(title, ["searcher", "pairs", "covered", "states", "seconds"], table)
