"""What a very large program costs on top of `--max-time`."""

import json
import subprocess
import time
from pathlib import Path

from fuzzing.contenders import run_quietly
from harness import command, print_table, scratch

FUNCTIONS = 50_000
MAIN = """#include <stdio.h>
int main(void) {
    unsigned state = getchar();
    for (int i = 0; i < 50; i++) {
        state = state * 1103515245 + 12345;
        table[(state >> 8) % (sizeof table / sizeof *table)](state & 0xffff);
    }
}
"""


def large_program(seconds: int = 5) -> None:
    """Source files are parsed side by side, so their number matters."""
    times = ["--list, s", "then the first step, s", "a search in all, s"]
    columns = ["source files", "targets", *times, "report, MB"]
    rows = [[files, *search(files, seconds)] for files in (100, 1)]
    print_table(f"{FUNCTIONS} functions, with --max-time {seconds}", columns, rows)


def search(files: int, seconds: int) -> list[float]:
    body = "int f{0}(int x) {{ if (x > {0}) return x + 1; if (x & 1) return 2; return 0; }}\n"
    names = [f"f{number}" for number in range(FUNCTIONS)]
    table = f"int {'(int), '.join(names)}(int);\nint (*table[])(int) = {{{','.join(names)}}};\n"
    with scratch() as folder:
        for file in range(files):
            functions = map(body.format, range(file, FUNCTIONS, files))
            (folder / f"part{file}.c").write_text("".join(functions))
        (folder / "main.c").write_text(table + MAIN)
        subprocess.run(["clang", "-g", *folder.glob("*.c"), "-o", "large"], cwd=folder, check=True)
        output = folder / "generated"
        listing = seconds_for(folder, "--list")
        whole = seconds_for(folder, "--max-time", str(seconds), "-o", str(output))
        summary = json.loads((output / "summary.json").read_text())
        megabytes = (output / "report.html").stat().st_size / 1e6
    return [summary["targets"], listing, summary["timeline"][0][0], whole, megabytes]


def seconds_for(folder: Path, *options: str) -> float:
    start = time.monotonic()
    run_quietly([command("generate"), "-q", *options, "--", folder / "large"])
    return time.monotonic() - start
