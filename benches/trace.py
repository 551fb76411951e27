"""What `trace` costs in time, disk and memory, beside uftrace."""

import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from harness import Contender, command, in_turns, main, measure, print_table, program, scratch
from tracing.subjects import large_binary

Arguments = Sequence[str | Path]

UFTRACE = ["uftrace", "record", "-P", ".", "--no-libcall", "--no-event"]
LIKE_UFTRACE = ["--time", "--no-branches"]
WORKLOADS = ["gzip-O0", "gzip-O2", "cflow-O0", "cflow-O2"]
MEBIBYTE = 1 << 20


def c_text(folder: Path, mebibytes: int) -> Path:
    """Writes a file of gzip's own sources, repeated to the size asked for."""
    sources = sorted(program("gzip-src").rglob("*.c"))
    text = b"".join(source.read_bytes() for source in sources)[:MEBIBYTE]
    path = folder / f"text-{mebibytes}"
    path.write_bytes(text * mebibytes)
    return path


def workload(build: str, folder: Path) -> Arguments:
    if build.startswith("gzip"):
        return [program(build), "-c", c_text(folder, 1)]
    names = ["gzip.c", "deflate.c", "inflate.c", "trees.c", "util.c"]
    return [program(build), *(program("gzip-src") / name for name in names)]


def contender(prefix: Arguments, run: Arguments, folder: Path, cold: bool = False) -> Contender:
    """A run that starts without the traces of the last one, and if `cold` without its cache."""

    def clear() -> None:
        for name in ["traces", "uftrace.data", *(["cache"] if cold else [])]:
            shutil.rmtree(folder / name, ignore_errors=True)

    environment = {"XDG_CACHE_HOME": str(folder / "cache")}
    return Contender([*prefix, *run], cwd=folder, environment=environment, prepare=clear)


def costs(run: Arguments, folder: Path, rounds: int) -> tuple[float, float, float, float]:
    """Milliseconds untraced, and those that uftrace, timed `trace` and default `trace` add."""
    trace = command("trace")
    prefixes: list[Arguments] = [[], UFTRACE, [trace, *LIKE_UFTRACE], [trace]]
    contenders = {str(prefix): contender(prefix, run, folder) for prefix in prefixes}
    plain, peer, timed, default = (1000 * u.seconds for u in in_turns(contenders, rounds).values())
    return plain, peer - plain, timed - plain, default - plain


def cost() -> None:
    rows = []
    for build in WORKLOADS:
        with scratch() as folder:
            plain, peer, timed, default = costs(workload(build, folder), folder, rounds=15)
        rows.append([build, plain, peer, timed, timed / peer, default, default / peer])
    print_table(
        "Milliseconds above the untraced run, and the ratio to uftrace",
        ["workload", "untraced", "uftrace", " ".join(LIKE_UFTRACE), "ratio", "default", "ratio"],
        rows,
    )


def tiny() -> None:
    rows = []
    for build in WORKLOADS:
        with scratch() as folder:
            (folder / "tiny.c").write_text("int main(void) { return 0; }\n")
            run: Arguments = [program(build), *(["-c"] if "gzip" in build else []), "tiny.c"]
            rows.append([build, *costs(run, folder, rounds=15)])
    print_table(
        "Milliseconds above the untraced run of a one-line input",
        ["program", "untraced", "uftrace", " ".join(LIKE_UFTRACE), "default"],
        rows,
    )


def bytes_per_event(options: Arguments, run: Arguments, folder: Path) -> tuple[int, float]:
    """Counts the whole file, symbol table included."""
    measure(contender([command("trace"), "--no-inputs", *options], run, folder))
    events = subprocess.check_output([command("trace"), "-r", folder / "traces", "--format=events"])
    count = events.count(b"\n") - 1
    return count, sum(file.stat().st_size for file in (folder / "traces").iterdir()) / count


def size() -> None:
    rows = []
    for build in WORKLOADS:
        with scratch() as folder:
            run = workload(build, folder)
            events, default = bytes_per_event([], run, folder)
            _, timed = bytes_per_event(LIKE_UFTRACE, run, folder)
            measure(contender(UFTRACE, run, folder))
            peer = sum(file.stat().st_size for file in folder.glob("uftrace.data/[0-9]*.dat"))
            dump = subprocess.check_output(["uftrace", "dump"], cwd=folder)
        rows.append([build, events, peer / (2 * dump.count(b"[entry]")), timed, default])
    print_table(
        "Bytes on disk for each event",
        ["workload", "events", "uftrace", " ".join(LIKE_UFTRACE), "default"],
        rows,
    )


def peak_mebibytes(arguments: Arguments, folder: Path) -> float:
    """The highest resident size of any process that runs in `folder`, waited for or not."""
    peak = 0
    with subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for entry in Path("/proc").glob("[0-9]*"):
                with suppress(OSError, IndexError):
                    if Path(os.readlink(entry / "cwd")) == folder:
                        status = (entry / "status").read_text()
                        peak = max(peak, int(status.split("VmHWM:")[1].split()[0]))
            time.sleep(0.01)
    if process.returncode != 0:
        raise SystemExit(f"{arguments[0]} exited with {process.returncode}")
    return peak / 1024


def memory() -> None:
    rows = []
    for mebibytes in [2, 16]:
        with scratch() as folder:
            run: Arguments = [program("gzip-O0"), "-c", c_text(folder, mebibytes)]
            trace = command("trace")
            commands: list[Arguments] = [
                [*UFTRACE, *run],
                [trace, "--name=run", "--no-inputs", *LIKE_UFTRACE, *run],
                [trace, "--name=run", "--no-inputs", *run],
                [trace, "-r", "traces", "--format=folded", "--depth=99"],
            ]
            rows.append([f"{mebibytes} MiB", *(peak_mebibytes(c, folder) for c in commands)])
    print_table(
        "Peak MiB of the largest process, as gzip -O0 runs longer",
        ["input", "uftrace", " ".join(LIKE_UFTRACE), "default", "-r"],
        rows,
    )


def large() -> None:
    binary = large_binary()
    run: Arguments = [binary, "--version"]
    with scratch() as folder:
        contenders = {
            "untraced": contender([], run, folder),
            "uftrace": contender(UFTRACE, run, folder),
            "trace, the first time": contender([command("trace")], run, folder, cold=True),
            "trace, again": contender([command("trace")], run, folder),
        }
        usages = in_turns(contenders, rounds=3)
    print_table(
        f"Starting a Rust program of {binary.stat().st_size / 1e6:.0f} MB",
        ["run", "seconds"],
        [[name, usage.seconds] for name, usage in usages.items()],
    )


if __name__ == "__main__":
    cases = {"cost": cost, "tiny": tiny, "size": size, "memory": memory, "large": large}
    main(__doc__, cases)
