"""Time and memory for very long traces, and for very many."""

import itertools
import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

from harness import Contender, Usage, command, measure, print_table, program, scratch
from reduction.recorded import record
from reduction.splicing import EVENTS, EXIT, Trace, events_chunk

MEGABYTE = 1_000_000
BILLION = 1_000_000_000


def mine(traces: Path, *options: str) -> tuple[Usage, dict[str, Any]]:
    mined = traces.with_name("measured")
    usage = measure(Contender([command("mine"), traces, "-o", mined, *options]))
    summary = json.loads((mined / "kept.json").read_text())["summary"]
    shutil.rmtree(mined)
    return usage, summary


def long_traces() -> None:
    sources = sorted(program("gzip-src").glob("*.c"))
    with scratch() as folder:
        (folder / "text").write_bytes(b"".join(path.read_bytes() for path in sources))
        gzip, gzip_events = trace_one(folder, [program("gzip-O0"), "-c", folder / "text"])
        cflow, cflow_events = trace_one(folder, [program("cflow-O0"), *sources])
        workloads = {
            "gzip's calls, over and over": (gzip, repeated(gzip, gzip_events, BILLION)),
            "cflow's calls, over and over": (cflow, repeated(cflow, cflow_events, BILLION // 10)),
            "random calls, which do not fold": (cflow, random_calls(BILLION // 10)),
            "nested 100,000 deep": (gzip, [events_chunk([1] * 100_000 + [EXIT] * 100_000)]),
        }
        print_table(
            "One trace, on one core",
            ["trace", "events", "seconds", "million events a second", "peak MB"],
            [[name, *long_trace(folder, *workload)] for name, workload in workloads.items()],
        )


def trace_one(folder: Path, arguments: Sequence[str | Path]) -> tuple[Trace, int]:
    """The trace of one command, and its number of events."""
    traces = folder / "one"
    measure(Contender([command("trace"), "-o", traces, *arguments]))
    trace, events = Trace.read(next(traces.glob("*.trace"))), mine(traces)[1]["events"]
    shutil.rmtree(traces)
    return trace, events


def repeated(trace: Trace, events: int, wanted: int) -> Iterator[bytes]:
    return itertools.repeat(trace.chunks[EVENTS], -(-wanted // events))


def random_calls(events: int) -> Iterator[bytes]:
    """A random walk of entries and exits under one call, with more patterns than are listed."""
    random, size = Random(1), 50_000

    def walk() -> bytes:
        words: list[int] = []
        depth = 0
        while len(words) + depth < size:
            enters = depth == 0 or random.random() < 0.45
            words.append(random.randint(1, 200) if enters else EXIT)
            depth += 1 if enters else -1
        return events_chunk(words + [EXIT] * depth)

    yield events_chunk([1])
    walks = itertools.cycle(walk() for _ in range(120))
    yield from itertools.islice(walks, events // size)
    yield events_chunk([EXIT])


def long_trace(folder: Path, trace: Trace, body: Iterable[bytes]) -> list[object]:
    traces = folder / "long"
    trace.write(traces, "long", body)
    usage, summary = mine(traces, "-j1")
    shutil.rmtree(traces)
    speed = summary["events"] / usage.seconds / 1e6
    return [summary["events"], usage.seconds, speed, usage.peak_bytes / MEGABYTE]


def many_runs() -> None:
    """Each run is two of cflow's tests in one trace, so that few runs are the same."""
    rows = []
    with scratch() as folder:
        recorded = record("cflow", 1, folder)
        real = [Trace.read(path) for path in sorted(recorded.traces.glob("*.trace"))]
        random, traces = Random(1), folder / "many"
        for written, size in itertools.pairwise([0, 1_000, 10_000, 100_000]):
            for index in range(written, size):
                first, second = random.sample(real, 2)
                first.write(traces, f"run{index:06}", [first.body(), second.body()])
            thresholds = ["0.8"] if size > 10_000 else ["0.8", "0.99"]
            rows += [[size, *many(traces, threshold)] for threshold in thresholds]
    columns = ["runs", "threshold", "kept", "million events", "seconds", "peak MB"]
    print_table("Many runs, on all cores", columns, rows)


def many(traces: Path, threshold: str) -> list[object]:
    usage, summary = mine(traces, "--threshold", threshold)
    kept, events = summary["runs"]["kept"], summary["events"] / 1e6
    return [threshold, kept, events, usage.seconds, usage.peak_bytes / MEGABYTE]
