"""The measured projects: which files are their own, how they build, and what their tests are."""

import codecs
import json
import os
import re
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import program


@dataclass(frozen=True)
class Toolchain:
    name: str
    c: str = ""
    cpp: str = ""
    flags: tuple[str, ...] = ()


PLAIN = ("-g", "-O0")
GCC = Toolchain("gcc", "gcc", "g++", PLAIN)
CLANG = Toolchain("clang", "clang", "clang++", PLAIN)
GCOV = Toolchain("gcov", "gcc", "g++", (*PLAIN, "--coverage"))
CLANG_COVERAGE = Toolchain(
    "llvm-cov", "clang", "clang++", ("-O0", "-fprofile-instr-generate", "-fcoverage-mapping")
)
RUSTC = Toolchain("rustc")
RUSTC_COVERAGE = Toolchain("llvm-cov", flags=("-Cinstrument-coverage",))

Command = list[str]
"""A test. Its program is named relative to the build's folder, and it runs in `Project.cwd`."""


@dataclass(frozen=True)
class Project:
    name: str
    source: Callable[[], Path]
    own: str
    """A regular expression for the paths of the library's own files."""
    compile: Callable[[Path, Toolchain], list[Command]]
    """Builds in a copy of the source, and returns the tests."""
    cwd: str = "."
    must_pass: bool = True


def run(folder: Path, *arguments: str | Path) -> None:
    done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise SystemExit(f"{arguments[0]} failed in {folder}:\n{done.stdout}{done.stderr}")


def cjson(folder: Path, tools: Toolchain) -> list[Command]:
    """Each test includes cJSON.c, so the library is in 21 programs."""
    run(folder, tools.c, *tools.flags, "-c", "tests/unity/src/unity.c", "cJSON_Utils.c")
    tests = [f for f in sorted(folder.glob("tests/*.c")) if "UNITY_BEGIN" in f.read_text()]
    for test in tests:
        utilities = ["cJSON_Utils.o"] if "cJSON_Utils.h" in test.read_text() else []
        run(folder, tools.c, *tools.flags, test, "unity.o", *utilities, "-lm", "-o", test.stem)
    return [[test.stem] for test in tests]


def jansson(folder: Path, tools: Toolchain) -> list[Command]:
    """A shared library and what ctest would run. The hash seed is fixed, so that runs repeat."""
    seed = folder / "src/hashtable_seed.c"
    seed.write_text(seed.read_text().replace('"/dev/urandom"', '"/dev/zero"'))
    options = ["-DJANSSON_BUILD_SHARED_LIBS=ON", "-DJANSSON_BUILD_DOCS=OFF", "-DJANSSON_EXAMPLES=0"]
    compiler = [f"-DCMAKE_C_COMPILER={tools.c}", f"-DCMAKE_C_FLAGS={' '.join(tools.flags)}"]
    run(folder, "cmake", "-B", "build", *options, *compiler)
    run(folder, "cmake", "--build", "build", "-j1")
    listing = subprocess.check_output(["ctest", "--show-only=json-v1"], cwd=folder / "build")
    commands = [test["command"] for test in json.loads(listing)["tests"]]
    return [[word.removeprefix(f"{folder}/") for word in command] for command in commands]


def tinyxml2(folder: Path, tools: Toolchain) -> list[Command]:
    run(folder, tools.cpp, *tools.flags, "tinyxml2.cpp", "xmltest.cpp", "-o", "xmltest")
    return [["xmltest"]]


def yaml_cpp(folder: Path, tools: Toolchain) -> list[Command]:
    """The tests of loading nodes, and the `parse` tool on the examples of the specification."""
    compiler = [tools.cpp, *tools.flags, "-std=c++14", "-Iinclude"]
    library = ["libyaml-cpp.so", f"-Wl,-rpath,{folder}"]
    run(folder, *compiler, "-shared", "-fPIC", *sorted(folder.glob("src/*.cpp")), "-o", library[0])
    run(folder, *compiler, "util/parse.cpp", *library, "-o", "parse")
    test = "test/integration/load_node_test.cpp"
    run(folder, *compiler, test, *library, "-lgtest_main", "-lgtest", "-pthread", "-o", "load_node")
    return [["load_node"], *(["parse", name] for name in write_yaml_examples(folder))]


def write_yaml_examples(folder: Path) -> list[str]:
    literal = r'"((?:[^"\\]|\\.)*)"'
    header = (folder / "test/specexamples.h").read_text(encoding="latin-1")
    names = []
    for example in re.finditer(rf"(ex\w+) =((?:\s*{literal})+)", header):
        text = codecs.decode("".join(re.findall(literal, example[2])), "unicode_escape")
        names.append(f"{example[1]}.yaml")
        (folder / names[-1]).write_text(text, encoding="latin-1")
    return names


def crate(targets: Sequence[str], *arguments: str) -> Callable[[Path, Toolchain], list[Command]]:
    def compile_tests(folder: Path, tools: Toolchain) -> list[Command]:
        # Only the crates' benchmarks and optional features need other crates.
        manifest = folder / "Cargo.toml"
        unused = r"(?m)^\[((dev-)?dependencies\.\w+|\[bench\])\]\n(.+\n)*"
        manifest.write_text(re.sub(unused, "", manifest.read_text()) + "\n[workspace]\n")
        (folder / "Cargo.lock").unlink(missing_ok=True)
        cargo = ["cargo", "test", "-j1", "--quiet", "--offline", "--no-run", "--target-dir=target"]
        flags = " ".join([*tools.flags, "--cap-lints=allow"])
        messages = subprocess.check_output(
            [*cargo, *targets, "--message-format=json"],
            cwd=folder,
            env={**os.environ, "RUSTFLAGS": flags},
        )
        built = [json.loads(line).get("executable") for line in messages.splitlines()]
        paths = sorted(os.path.relpath(path, folder) for path in built if path)
        return [[path, "--test-threads=1", *arguments] for path in paths]

    return compile_tests


def single_file(path: Path, arguments: Sequence[str], flags: Sequence[str], name: str) -> Project:
    """A self-contained C or C++ program that runs once, with any exit status."""

    def compile_file(folder: Path, tools: Toolchain) -> list[Command]:
        compiler = tools.c if path.suffix == ".c" else tools.cpp
        run(folder, compiler, *tools.flags, path.name, *flags, "-lm", "-pthread", "-o", "a.out")
        return [["a.out", *arguments]]

    return Project(name, lambda: path, re.escape(path.name), compile_file, must_pass=False)


def downloaded(name: str) -> Callable[[], Path]:
    return lambda: program(f"{name}-src")


CJSON = Project("cjson", downloaded("cjson"), r"cJSON\w*\.[ch]", cjson, cwd="tests")
JANSSON = Project("jansson", downloaded("jansson"), "src/.*", jansson)
TINYXML2 = Project("tinyxml2", downloaded("tinyxml2"), r"tinyxml2\.(cpp|h)", tinyxml2)
YAML_CPP = Project("yaml-cpp", downloaded("yaml-cpp"), "(src|include)/.*", yaml_cpp)
C_AND_CPP = [CJSON, JANSSON, TINYXML2, YAML_CPP]

SLOW_TEST = "test_all_utf8_char_in_paths"
RUST = [
    Project("httparse", downloaded("httparse"), "src/.*", crate(["--tests"], "--skip", SLOW_TEST)),
    Project("httparse-uri", downloaded("httparse"), "src/.*", crate(["--test=uri"])),
    Project("semver", downloaded("semver"), "src/.*", crate(["--tests"])),
]
