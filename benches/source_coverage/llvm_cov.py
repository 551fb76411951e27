"""Runs a project's tests in an instrumented build, and keeps what llvm-cov says of them."""

import functools
import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from source_coverage.builds import Build, build, cached
from source_coverage.projects import CLANG_COVERAGE, RUST, RUSTC_COVERAGE, Project, run


@dataclass(frozen=True)
class Truth:
    build: Build
    functions: list[dict[str, Any]]
    """The export's records of own functions. `compiled` says whether one has machine code."""
    summaries: list[dict[str, dict[str, int]]]
    """The export's summary of each own file."""
    lcov: str


@functools.cache
def rust_llvm() -> Path:
    """The folder of an llvm-cov of rustc's own LLVM: rustup's, or else conda-forge's."""
    libraries = subprocess.check_output(["rustc", "--print=target-libdir"], text=True).strip()
    if (Path(libraries).parent / "bin/llvm-cov").exists():
        return Path(libraries).parent / "bin"
    if not shutil.which("micromamba"):
        raise SystemExit("rustc's llvm-cov is missing: run `rustup component add llvm-tools`")
    about = subprocess.check_output(["rustc", "-vV"], text=True)
    major = about.partition("LLVM version: ")[2].partition(".")[0]
    create = ["micromamba", "create", "-y", "-c", "conda-forge", f"llvm-tools={major}"]
    return cached(f"llvm-{major}", lambda at: run(at, *create, "-p", at / "env")) / "env/bin"


def export(instrumented: Build, tools: Path, folder: Path) -> None:
    instrumented.run_untraced(instrumented.tests, {"LLVM_PROFILE_FILE": f"{folder}/%m.profraw"})
    run(folder, tools / "llvm-profdata", "merge", *folder.glob("*.profraw"), "-o", "profile")
    first, *others = binaries = instrumented.binaries()
    objects = [str(first), *(f"-object={path}" for path in others)]
    ask = [str(tools / "llvm-cov"), "export", f"-instr-profile={folder}/profile", *objects]
    data = json.loads(subprocess.check_output([*ask, "-skip-expansions"]))["data"][0]
    symbols = set(subprocess.check_output(["nm", "--defined-only", *binaries], text=True).split())
    functions = [f for f in data["functions"] if instrumented.own(f["filenames"][0])]
    for function in functions:
        # clang gives a function that it did not compile one region, which never runs.
        named = function["name"].rpartition(":")[2] in symbols
        function["compiled"] = named or function["count"] > 0 or len(function["regions"]) > 1
    summaries = [file["summary"] for file in data["files"] if instrumented.own(file["filename"])]
    lcov = subprocess.check_output([*ask, "-format=lcov"], text=True)
    (folder / "truth.json").write_text(json.dumps([functions, summaries, lcov]))


def truth(project: Project) -> Truth:
    rust = project in RUST
    instrumented = build(project, RUSTC_COVERAGE if rust else CLANG_COVERAGE)
    tools = rust_llvm() if rust else Path()
    folder = cached(
        f"{project.name}-truth", lambda at: export(instrumented, tools, at), instrumented.version
    )
    return Truth(instrumented, *json.loads((folder / "truth.json").read_text()))
