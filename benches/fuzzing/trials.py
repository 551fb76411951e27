"""Two trials with no peer: a crash behind a checksum, and a long search that must leave nothing."""

import json
import os
import subprocess
import time
import zlib
from contextlib import suppress
from pathlib import Path

from fuzzing.contenders import generate, run_quietly
from fuzzing.subjects import GZIP
from harness import REPOSITORY, command, print_table, program, scratch

RECORD = b"X" + (0xDEADC0DE).to_bytes(4, "little")
SMALLEST_CRASH = b"PLD\x7f\x05\x00" + RECORD + zlib.crc32(RECORD).to_bytes(4, "little")
SAMPLES = 10


def planted_crash(runs: int) -> None:
    rows: list[list[str | int | float]] = []
    for level, seed in ((level, seed) for level in ("-O0", "-O2") for seed in range(1, runs + 1)):
        with scratch() as folder:
            source, binary = REPOSITORY / "fixtures/generate/sealed.c", folder / "sealed"
            subprocess.run(["gcc", "-g", level, source, "-o", binary], check=True)
            output = folder / "generated"
            options = ["-q", "-j1", "--seed", str(seed), "-o", str(output)]
            run_quietly([command("generate"), *options, "--", binary])
            crashes = [path.read_bytes() for path in output.glob("crashes/inputs/*.stdin")]
            seconds = json.loads((output / "summary.json").read_text())["seconds"]
            is_smallest = "yes" if crashes == [SMALLEST_CRASH] else "no"
            rows.append([level, seed, len(crashes), is_smallest, seconds])
    columns = ["build", "seed", "crashes", "the smallest input", "seconds in all"]
    print_table("A crash behind a magic number, a length and a CRC, from no seed", columns, rows)


def resident_megabytes(process: int) -> int:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next((int(line.split()[1]) >> 10 for line in lines if line.startswith("VmRSS")), 0)


def files_beneath(*folders: Path) -> dict[Path, tuple[int, int, int]]:
    paths = (path for folder in folders for path in folder.rglob("*"))
    statuses = {path: path.lstat() for path in paths if "generated" not in path.parts}
    return {path: (s.st_size, s.st_mode, s.st_mtime_ns) for path, s in statuses.items()}


def processes_marked(mark: str) -> int:
    count = 0
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            count += mark.encode() in environment.read_bytes()
    return count


def soak(seconds: int) -> None:
    """Watches the working folder, HOME, TMPDIR and the program's own folder."""

    with scratch() as folder:
        seeds = GZIP.write_seed(folder)
        for name in ("a", "b.gz", "input"):
            (folder / name).write_bytes(GZIP.seed)
        watched = (folder, program("gzip-O0").parent)
        before = files_beneath(*watched)
        options = ["--vary-args", "--max-time", str(seconds), "--seeds", str(seeds)]
        environment = {**os.environ, "HOME": str(folder), "TMPDIR": str(folder)}
        arguments = generate(GZIP, folder, *options)
        memory = []
        with subprocess.Popen(
            arguments, cwd=folder, env=environment, stdout=subprocess.DEVNULL
        ) as search:
            for _ in range(SAMPLES):
                time.sleep(seconds / SAMPLES)
                memory.append(str(resident_megabytes(search.pid)))
        if search.returncode:
            raise SystemExit(f"generate failed with status {search.returncode}")
        changed = set(before.items()) ^ set(files_beneath(*watched).items())
        executions = json.loads((folder / "generated/summary.json").read_text())["executions"]
        row = ["gzip", executions, len(changed), processes_marked(f"HOME={folder}")]
    columns = ["program", "runs", "files changed", "processes left", "resident MiB at each tenth"]
    print_table(f"{seconds} s with --vary-args", columns, [[*row, " ".join(memory)]])
