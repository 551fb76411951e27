"""A C, a C++ and a Rust project: how each is built, built again, and tested."""

import json
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import program
from runners.projects import JANSSON, JOBS
from source_coverage.projects import run


@dataclass(frozen=True)
class CMake:
    name: str
    options: tuple[str, ...]
    compilers: tuple[str, str] = ("gcc", "g++")

    @property
    def title(self) -> str:
        return f"{self.name}, {self.compilers[0]}"

    def set_up(self, folder: Path) -> None:
        shutil.copytree(program(f"{self.name}-src"), folder)
        languages = zip(("C", "CXX"), self.compilers, strict=True)
        flags = [
            option
            for it, compiler in languages
            for option in (f"-DCMAKE_{it}_COMPILER={compiler}", f"-DCMAKE_{it}_FLAGS=-g -O0")
        ]
        run(folder, "cmake", "-G", "Ninja", "-B", "build", *self.options, *flags)
        run(folder, *self.build())

    def build(self) -> list[str]:
        return ["ninja", "-C", "build", JOBS]

    def runner(self) -> list[str]:
        return ["ctest", "--test-dir", "build", JOBS]

    def tests(self, _folder: Path) -> list[str]:
        """They stop at the first failure, and build nothing."""
        return [*self.runner(), "--stop-on-failure"]


@dataclass(frozen=True)
class Crate:
    name: str

    @property
    def title(self) -> str:
        return f"{self.name}, rustc"

    def set_up(self, folder: Path) -> None:
        shutil.copytree(program(f"{self.name}-src"), folder)
        # Its tests need no other crate.
        manifest = folder / "Cargo.toml"
        unused = r"(?m)^\[((dev-)?dependencies\.\w+|\[bench\])\]\n(.+\n)*"
        manifest.write_text(re.sub(unused, "", manifest.read_text()) + "\n[workspace]\n")
        (folder / "Cargo.lock").unlink(missing_ok=True)
        (folder / ".cargo").mkdir()
        (folder / ".cargo/config.toml").write_text('build.rustflags = ["--cap-lints=allow"]\n')
        run(folder, *self.build())

    def build(self) -> list[str]:
        return [*self.runner(), "--no-run"]

    def runner(self) -> list[str]:
        return ["cargo", "test", "--tests"]

    def tests(self, folder: Path) -> list[str]:
        listing = [*self.build(), "--message-format=json"]
        lines = subprocess.run(listing, cwd=folder, capture_output=True, check=True).stdout
        executables = filter(None, (json.loads(it).get("executable") for it in lines.splitlines()))
        return ["sh", "-c", " && ".join(map(shlex.quote, sorted(executables)))]


Project = CMake | Crate

CLANG, SHARED = ("clang", "clang++"), ("-DBUILD_SHARED_LIBS=ON",)
SEMVER = Crate("semver")
PROJECTS: list[Project] = [
    CMake("jansson", tuple(JANSSON.options)),
    CMake("tinyxml2", SHARED, CLANG),
    SEMVER,
]
OTHER_COMPILERS: list[Project] = [
    CMake("jansson", tuple(JANSSON.options), CLANG),
    CMake("tinyxml2", SHARED),
]
