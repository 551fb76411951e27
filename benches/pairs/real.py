"""Pairs of real code, and what each guide of the symbolic searcher is worth."""

import math
import random
import statistics
from pathlib import Path

from harness import print_table, program, scratch
from pairs.oracle import FIXTURES
from pairs.papers import ALL_USES, SUBJECTS, states_explored
from unit_tests.libraries import musl_flags
from unit_tests.subject import Subject

SECONDS = 10
SECONDS_A_PAIR = 1
SAMPLE = 41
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
                table.append([file, strategy, *counts])
    columns = ["code", "strategy", "pairs", "covered", "proved", "undecided"]
    print_table(f"Real code, {SECONDS} s a search", columns, table)


def single_real_pairs() -> None:
    """A sample of the pairs, each in a search of its own. Listing and compiling are not timed."""
    table: list[list[object]] = []
    with scratch() as folder:
        chosen = folder / "chosen.csv"
        for file, subject in real_subjects(folder).items():
            whole = subject.generate(folder / "out", ALL_USES, "--max-time=0.1")
            listed = [row for row in whole.rows if not row["target"].endswith("+unlisted")]
            times: list[float] = []
            for row in random.Random(0).sample(listed, SAMPLE):
                chosen.write_text(f"target\n{row['target']}\n")
                line = [ALL_USES, f"--max-time={SECONDS_A_PAIR}", f"--targets={chosen}"]
                alone = subject.generate(folder / "out", *line)
                if alone.rows[0]["verdict"] in ("covered", "infeasible"):
                    times.append(1000 * alone.search_seconds)
            with_undecided = times + [math.inf] * (SAMPLE - len(times))
            medians = [statistics.median(of) for of in (times or [math.inf], with_undecided)]
            table.append([file, SAMPLE, len(times), *medians])
    columns = ["code", "pairs", "decided", "median ms of those", "median ms of all"]
    print_table(f"One pair a search, of at most {SECONDS_A_PAIR} s", columns, table)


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
