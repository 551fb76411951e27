"""What a very large program costs on top of `--max-time`."""

import json
import subprocess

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
    body = "int f{0}(int x) {{ if (x > {0}) return x + 1; if (x & 1) return 2; return 0; }}\n"
    functions = "".join(map(body.format, range(FUNCTIONS)))
    table = ",".join(f"f{number}" for number in range(FUNCTIONS))
    with scratch() as folder:
        (folder / "large.c").write_text(f"{functions}int (*table[])(int) = {{{table}}};\n{MAIN}")
        subprocess.run(["clang", "-g", "large.c", "-o", "large"], cwd=folder, check=True)
        output = folder / "generated"
        options = ["-q", "--max-time", str(seconds), "-o", str(output)]
        run_quietly([command("generate"), *options, "--", folder / "large"])
        summary = json.loads((output / "summary.json").read_text())
        megabytes = (output / "report.html").stat().st_size / 1e6
    figures = [summary["targets"], summary["timeline"][0][0], summary["seconds"], megabytes]
    columns = ["targets", "seconds to the first step", "seconds in all", "report, MB"]
    print_table(f"{FUNCTIONS} functions, with --max-time {seconds}", columns, [figures])
