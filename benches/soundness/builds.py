"""Draws compilers, linkers and their flags."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

LEVELS = ["-O0", "-O0", "-O1", "-O2", "-O2", "-O3", "-Os", "-Og"]
POSITIONS = ["", "", "-no-pie -fno-pie", "-fPIC", "-static", "-static-pie"]
LINKERS = [
    "",
    "",
    "-fuse-ld=gold",
    "-fuse-ld=lld",
    "-fuse-ld=mold",
    "-fuse-ld=gold -ffunction-sections -Wl,--icf=all",
    "-fuse-ld=lld -ffunction-sections -Wl,--icf=all",
]
DEBUG = ["", "", "-gdwarf-2", "-gdwarf-3", "-gdwarf-4", "-gdwarf-5", "-fdebug-types-section", "-gz"]
EITHER = [
    "-flto",
    "-fno-plt",
    "-Wl,-x",
    "-Wl,-z,now",
    "-Wl,-z,norelro",
    "-fstack-protector-all",
    "-fstack-clash-protection",
    "-fcf-protection=full",
    "-D_FORTIFY_SOURCE=2",
    "-fno-omit-frame-pointer",
    "-fomit-frame-pointer",
    "-fno-builtin",
    "-mno-red-zone",
    "-mstackrealign",
    "-march=x86-64-v2",
    "-march=native",
    "-funroll-loops",
    "-ftrivial-auto-var-init=pattern",
]
OWN = {
    "gcc": [
        "-mfpmath=387",
        "-mcmodel=medium",
        "-fipa-pta",
        "-fzero-call-used-regs=all",
        "-fno-jump-tables",
    ],
    "clang": ["-fbasic-block-sections=all", "-mretpoline", "-fno-jump-tables"],
}
"""The flags that are drawn for one compiler only."""
CLASHES = [
    ("-static-pie", "-fuse-ld=gold"),
    ("-static", "-Wl,--icf=all"),
    ("-static-pie", "-Wl,--icf=all"),
    ("-flto", "-fuse-ld=lld"),
    ("-flto", "-fuse-ld=mold"),
    ("-flto", "-fuse-ld=gold"),
    ("-flto", "-fbasic-block-sections=all"),
    ("-mretpoline", "-fcf-protection=full"),
]
"""Pairs that a toolchain rejects, or with which it links a program that does not start."""
STATIC = ["-static", "-static-pie"]
CPP = {"gcc": "g++", "clang": "clang++"}


@dataclass(frozen=True)
class Build:
    compiler: str
    flags: tuple[str, ...]

    @staticmethod
    def parse(text: str) -> "Build":
        compiler, *flags = text.split()
        return Build(compiler, tuple(flags))

    @staticmethod
    def draw(seed: str, compiler: str | None = None, without: Sequence[str] = ()) -> "Build":
        random = Random(seed)
        compiler = compiler or random.choice(list(OWN))
        while True:
            chosen = [random.choice(among) for among in (LEVELS, POSITIONS, LINKERS, DEBUG)]
            chosen += random.sample(EITHER + OWN[compiler], random.randrange(5))
            build = Build.parse(" ".join([compiler, *chosen]))
            clashes = any({*pair} <= {*build.flags} for pair in CLASHES)
            if not clashes and not {*without} & {*build.flags}:
                return build

    def __str__(self) -> str:
        return " ".join([self.compiler, *self.flags])

    def run(self, source: Path, output: Path, *more: str | Path) -> Path:
        driver = CPP[self.compiler] if source.suffix == ".cpp" else self.compiler
        # gcc and clang keep their intermediate code in formats that only their own plug-in reads.
        linker = ["-fuse-ld=lld"] * (self.compiler == "clang" and "-flto" in self.flags)
        line = [driver, "-g", "-w", *self.flags, *linker, source, "-o", output, *more]
        run = subprocess.run(line, cwd=source.parent, capture_output=True, text=True)
        if run.returncode:
            raise SystemExit(f"{' '.join(map(str, line))} failed:\n{run.stderr}")
        return output

    def for_library(self) -> "Build":
        kept = [flag for flag in self.flags if not flag.endswith("-pie")]
        return Build(self.compiler, (*kept, "-shared", "-fPIC"))
