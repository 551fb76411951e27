"""Functions of musl, cJSON and zlib, with no options but a time limit."""

import subprocess
from pathlib import Path

from harness import print_table, program, scratch
from unit_tests.subject import Subject, taken

SECONDS = 6
"""For the search. Compiling, shrinking and replaying must fit in the rest of ten."""
MUSL = {
    "pow": "math/pow.c math/pow_data.c math/exp_data.c math/__math_invalid.c math/__math_oflow.c "
    "math/__math_uflow.c math/__math_xflow.c",
    "atan2": "math/atan2.c",
    "fmod": "math/fmod.c",
    "expm1": "math/expm1.c",
    "__rem_pio2": "math/__rem_pio2.c math/__rem_pio2_large.c",
    "inet_pton": "network/inet_pton.c",
    "strverscmp": "string/strverscmp.c",
    "strptime": "time/strptime.c",
}
"""The file of each function, then the others that it needs."""
CJSON = ["parse_string", "parse_number", "cJSON_Minify", "cJSON_Compare"]
ZLIB = {"adler32_z": "adler32.c", "inflate_table": "inftrees.c"}


def musl_flags(folder: Path) -> list[str]:
    """Compiles against musl's headers, one of which its Makefile generates."""
    musl = program("musl-src")
    (folder / "bits").mkdir()
    templates = [musl / "arch/x86_64/bits/alltypes.h.in", musl / "include/alltypes.h.in"]
    header = subprocess.check_output(["sed", "-f", musl / "tools/mkalltypes.sed", *templates])
    (folder / "bits/alltypes.h").write_bytes(header)
    includes = [
        folder,
        *(musl / part for part in ["arch/x86_64", "arch/generic", "src/internal", "include"]),
    ]
    return ["-nostdinc", "-fno-builtin", "-Dhidden=", *(f"-I{include}" for include in includes)]


def subjects(folder: Path) -> list[tuple[str, Subject]]:
    flags, found = musl_flags(folder), []
    for name, files in MUSL.items():
        source, *others = (program("musl-src") / "src" / file for file in files.split())
        found.append(("musl", Subject(name, source, flags=[*flags, *map(str, others)])))
    found += [("cJSON", Subject(name, program("cjson-src") / "cJSON.c")) for name in CJSON]
    found += [("zlib", Subject(name, program("zlib-src") / file)) for name, file in ZLIB.items()]
    return found


def libraries() -> None:
    table: list[list[object]] = []
    all_outcomes = all_covered = 0
    with scratch() as folder:
        for library, subject in subjects(folder):
            output = folder / subject.function
            result = subject.generate(output, f"--max-time={SECONDS}")
            counts = subject.confirm(output)
            all_outcomes, all_covered = all_outcomes + len(counts), all_covered + taken(counts)
            share = 100 * taken(counts) / len(counts)
            table.append(
                [f"{library} {subject.function}", len(counts), taken(counts), share, result.seconds]
            )
    table.append(["all", all_outcomes, all_covered, 100 * all_covered / all_outcomes, ""])
    print_table("Real code, by gcov", ["function", "outcomes", "covered", "%", "seconds"], table)
