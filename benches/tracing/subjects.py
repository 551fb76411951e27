"""Builds the Rust programs that `trace` is tried on."""

import json
import subprocess
from pathlib import Path

from harness import REPOSITORY, program


def large_binary() -> Path:
    """Pathlode itself, unoptimised and with full debug information."""
    target = program("gzip-src").parent / "pathlode-O0"
    settings = ["opt-level=0", "debug=2", 'package."*".opt-level=0', "incremental=false"]
    options = [f"--config=profile.dev.{setting}" for setting in settings]
    binary = target / "debug/pathlode"
    if not binary.exists():
        build = ["cargo", "build", "--quiet", "--bin=pathlode", f"--target-dir={target}", *options]
        subprocess.run(build, cwd=REPOSITORY, check=True)
    return binary


def crate_tests(name: str, level: int, folder: Path) -> Path:
    """The unit tests of a crate in Cargo.lock that has no dependencies."""
    query = ["cargo", "metadata", "--format-version=1", "--filter-platform=host-tuple"]
    packages = json.loads(subprocess.check_output(query, cwd=REPOSITORY))["packages"]
    package = next(package for package in packages if package["name"] == name)
    source = Path(package["manifest_path"]).parent / "src/lib.rs"
    tests = folder / f"{name}-O{level}"
    options = [f"--edition={package['edition']}", f"-Copt-level={level}", "--cap-lints=allow"]
    build = ["rustc", "--test", "-g", '--cfg=feature="std"', *options]
    subprocess.run([*build, source, "-o", tests], check=True)
    return tests
