"""Gets the tools that judge a Cobertura file, and asks diff-cover about a patch."""

import json
import random
import subprocess
import sys
from pathlib import Path

from harness import program
from source_coverage.builds import Build, cached
from source_coverage.lcov import Line
from source_coverage.projects import run

PYTHON_TOOLS = ["diff-cover==11.0.1", "gcovr==8.9"]


def python_tool(name: str) -> Path:
    def install(folder: Path) -> None:
        run(folder, sys.executable, "-m", "venv", folder)
        run(folder, folder / "bin/pip", "install", *PYTHON_TOOLS)

    return cached("python-tools", install, " ".join(PYTHON_TOOLS)) / "bin" / name


def dtd_errors(report: Path) -> str:
    dtd = program("cobertura-src") / "cobertura/src/test/resources/dtds/coverage-04.dtd"
    xmllint = ["xmllint", "--noout", "--nonet", "--dtdvalid", str(dtd), str(report)]
    done = subprocess.run(xmllint, capture_output=True, text=True)
    return f"xmllint: {done.stderr}" if done.returncode else ""


def earlier(text: bytes, chance: random.Random) -> bytes:
    """A version from which a patch that adds, changes and removes lines leads to `text`."""
    lines = text.splitlines(keepends=True)
    for start in sorted(chance.sample(range(len(lines)), len(lines) // 40), reverse=True):
        lines[start : start + chance.randrange(9)] = [b"earlier\n"] * chance.randrange(3)
    return b"".join(lines)


def write_patch(plain: Build, patch: Path) -> None:
    """Makes the build's folder a git repository, whose index has earlier versions of own files."""

    def git(*arguments: str, stdin: bytes = b"") -> bytes:
        return subprocess.check_output(["git", *arguments], cwd=plain.folder, input=stdin)

    git("init", "--quiet")
    chance = random.Random(1)
    for path in sorted(plain.folder.rglob("*")):
        if path.is_file() and (name := plain.own(path)):
            blob = git("hash-object", "-w", "--stdin", stdin=earlier(path.read_bytes(), chance))
            git("update-index", "--add", "--cacheinfo", f"100644,{blob.decode().strip()},{name}")
    patch.write_bytes(git("diff", "--no-color", "--src-prefix=a/", "--dst-prefix=b/"))


def diff_cover(plain: Build, report: Path, patch: Path) -> dict[Line, bool]:
    """Whether each line of the patch that has code ran."""
    result = patch.with_suffix(".json")
    options = [f"--diff-file={patch}", f"--format=json:{result}"]
    run(plain.folder, python_tool("diff-cover"), report, *options)
    return {
        (name, line): ran
        for name, file in json.loads(result.read_text())["src_stats"].items()
        for key, ran in [("covered_lines", True), ("violation_lines", False)]
        for line in file[key]
    }
