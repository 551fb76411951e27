"""The command line of a benchmark script: all its cases, or the ones named."""

import argparse
import os
import platform
from collections.abc import Callable, Mapping
from pathlib import Path


def main(description: str | None, cases: Mapping[str, Callable[[], None]]) -> None:
    """Runs the cases named on the command line, or else all of them."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("case", nargs="*", help=f"any of: {', '.join(cases)}")
    chosen = parser.parse_args().case or list(cases)
    if unknown := [name for name in chosen if name not in cases]:
        parser.error(f"no case {unknown[0]}; choose from: {', '.join(cases)}")
    print(hardware(), flush=True)
    for name in chosen:
        cases[name]()


def hardware() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(line for line in lines if line.startswith("model name"))
    cores = len(os.sched_getaffinity(0))
    return f"{model.partition(': ')[2]}, {cores} cores, Linux {platform.release()}"
