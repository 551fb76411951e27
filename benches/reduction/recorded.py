"""Records a redundant suite, and mines it."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import command, program, read_rows, redundant_suite

SEEDS = range(1, 4)


@dataclass(frozen=True)
class Recorded:
    binary: Path
    suite: Path
    traces: Path
    mined: Path

    def mine(self, *options: str) -> dict[str, Any]:
        """Returns kept.json."""
        arguments: list[str | Path] = [command("mine"), self.traces, "-o", self.mined, *options]
        printed = subprocess.check_output([*arguments, "--quiet", "--format=json"])
        document: dict[str, Any] = json.loads(printed)
        return document

    def kept(self, *options: str) -> list[str]:
        return [run["name"] for run in self.mine(*options)["kept"]]

    def functions_entered(self) -> dict[str, set[str]]:
        self.mine()
        nodes = [row["function"] for row in read_rows(self.mined / "nodes.csv")]
        return {
            row["name"]: {
                node for node, bit in zip(nodes, row["vector"], strict=True) if bit == "1"
            }
            for row in read_rows(self.mined / "vectors.csv")
        }


def record(name: str, seed: int, folder: Path) -> Recorded:
    """Traces the 300 tests of this seed on `gzip` or `cflow`, built at -O0."""
    binary, traces = program(f"{name}-O0"), folder / "traces"
    suite = redundant_suite(name, folder / "suite", seed)
    subprocess.check_call([command("trace"), "--quiet", "--suite", suite, "-o", traces, binary])
    return Recorded(binary, suite, traces, folder / "mined")
