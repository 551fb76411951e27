"""How each library is built, and how its own tests are."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import program
from source_coverage.projects import run


@dataclass(frozen=True)
class OwnTest:
    sources: str
    """A glob: each file that matches is a program."""
    runs: Sequence[str] = ("",)
    """The arguments of each run. One with a star gives a run for each match."""
    flags: Sequence[str] = ()
    folder: str = "."


@dataclass(frozen=True)
class Library:
    name: str
    header: str
    sources: Sequence[str]
    target: int
    """The share of its lines, in percent, that the generated tests are to run."""
    tests: Sequence[OwnTest]
    flags: Sequence[str] = ()
    configure: Sequence[str] = ()

    @property
    def is_cpp(self) -> bool:
        return self.sources[0].endswith(".cpp")

    @property
    def compiler(self) -> str:
        return "g++" if self.is_cpp else "gcc"

    def files(self, folder: Path) -> list[Path]:
        return sorted(file for pattern in self.sources for file in folder.glob(pattern))

    def unpack(self, folder: Path) -> None:
        shutil.copytree(program(f"{self.name}-src"), folder)
        if self.configure:
            run(folder, *self.configure)

    def build(self, folder: Path, variant: str, *flags: str) -> Path:
        """Gives a shared library in a folder of its own."""
        library = folder / variant / "libsubject.so"
        library.parent.mkdir()
        shared = ["-g", "-w", "-fPIC", "-shared", *self.flags, *flags]
        run(folder, self.compiler, *shared, *self.files(folder), "-lm", "-o", library)
        return library

    def own_runs(self, library: Path, *flags: str) -> list[tuple[Path, list[str]]]:
        """Builds its own tests, and gives the folder and the command of each run."""
        folder, runs = library.parents[1], []
        for test in self.tests:
            for source in sorted(folder.glob(test.sources)):
                built = library.with_name(source.stem)
                line = [self.compiler, "-g", "-w", *self.flags, *flags, str(source), *test.flags]
                run(folder, *line, *linked(library), "-o", built)
                for words in test.runs:
                    matches = (
                        [[str(it)] for it in sorted(folder.glob(words))] if "*" in words else []
                    )
                    commands = matches or [words.split()]
                    runs += [(folder / test.folder, [str(built), *it]) for it in commands]
        return runs


def linked(library: Path) -> list[str]:
    return [str(library), f"-Wl,-rpath,{library.parent}", "-lm"]


UNITY = ["tests/unity/src/unity.c"]
CJSON_TESTS = ["parse_*", "print_*", "misc_tests", "c*_tests", "cjson_add", "readme_*", "minify_*"]
JANSSON_FLAGS = ["-DHAVE_CONFIG_H", "-Ibuild/include", "-Ibuild/private_include", "-Isrc"]
JANSSON_CASES = [f"test/suites/{it}/*/" for it in ("valid", "invalid*", "encoding-flags")]
YAML_VERSION = ["MAJOR=0", "MINOR=2", "PATCH=5", 'STRING="0.2.5"']
BZIP2_RUNS = [f"-{n}c sample{n}.ref" for n in "123"] + [
    "-dc sample1.bz2",
    "-dc sample2.bz2",
    "-dsc sample3.bz2",
]
BZIP2_FILES = ["blocksort", "huffman", "crctable", "randtable", "compress", "decompress", "bzlib"]

LIBRARIES = [
    Library(
        "cjson",
        "cJSON.h",
        ["cJSON.c"],
        85,
        [OwnTest(f"tests/{it}.c", flags=UNITY, folder="tests") for it in CJSON_TESTS],
    ),
    Library("libcsv", "csv.h", ["libcsv.c"], 90, [OwnTest("test_csv.c")], ["-I."]),
    Library(
        "jansson",
        "build/include/jansson.h",
        ["src/*.c"],
        75,
        [OwnTest("test/suites/api/*.c"), OwnTest("test/bin/json_process.c", JANSSON_CASES)],
        JANSSON_FLAGS,
        ["cmake", "-B", "build", "-DJANSSON_BUILD_DOCS=OFF", "-DJANSSON_WITHOUT_TESTS=ON"],
    ),
    Library(
        "zlib",
        "zlib.h",
        ["*.c"],
        75,
        [OwnTest("test/example.c"), OwnTest("test/infcover.c")],
        ["-I.", "-D_LARGEFILE64_SOURCE=1"],
        ["./configure"],
    ),
    Library("http-parser", "http_parser.h", ["http_parser.c"], 80, [OwnTest("test.c")]),
    Library("tinyxml2", "tinyxml2.h", ["tinyxml2.cpp"], 80, [OwnTest("xmltest.cpp")]),
    Library(
        "bzip2", "bzlib.h", [f"{it}.c" for it in BZIP2_FILES], 70, [OwnTest("bzip2.c", BZIP2_RUNS)]
    ),
    Library(
        "libyaml",
        "include/yaml.h",
        ["src/*.c"],
        70,
        [OwnTest("tests/test-*.c")],
        ["-Iinclude", *(f"-DYAML_VERSION_{it}" for it in YAML_VERSION)],
    ),
]


def chosen() -> list[Library]:
    """$LIBRARIES may name some of them."""
    names = os.environ.get("LIBRARIES", "").split()
    return [it for it in LIBRARIES if it.name in names or not names]
