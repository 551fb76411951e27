"""The projects: how each builds, how its tests are run, and what its runner alone says of them."""

import json
import os
import re
import shlex
import shutil
import subprocess
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from harness import program, scratch
from source_coverage.builds import cached
from source_coverage.projects import SLOW_TEST, run

CORES = len(os.sched_getaffinity(0))
JOBS = f"-j{CORES}"

Verdicts = dict[str, str]
"""For each test's name: passed, failed or skipped."""


@dataclass(frozen=True)
class Single:
    """One test as a command of its own."""

    arguments: list[str]
    cwd: Path


def output(folder: Path, *arguments: str | Path) -> str:
    done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, errors="replace")
    return done.stdout


class Project(ABC):
    name: str
    source: str
    own: str
    """A regular expression for the paths of its own files."""
    rounds = 5

    def build(self, with_coverage: bool = False) -> Path:
        """At -O0, in a copy of the source."""

        def make(folder: Path) -> None:
            ignore = shutil.ignore_patterns(".complete")
            shutil.copytree(
                program(f"{self.source}-src"), folder, dirs_exist_ok=True, ignore=ignore
            )
            self.compile(folder, ["-g", "-O0", *(["--coverage"] if with_coverage else [])])

        return cached(f"{self.source}-runner{'-coverage' if with_coverage else ''}", make)

    @abstractmethod
    def compile(self, folder: Path, flags: list[str]) -> None: ...

    @abstractmethod
    def command(self) -> list[str]:
        """What `trace --tests` is given, in the build's folder."""

    def alone(self, folder: Path) -> list[str]:
        """The same tests without Pathlode, on all cores and with one process a case."""
        return self.command()

    @abstractmethod
    def verdicts(self, folder: Path) -> Verdicts: ...

    @abstractmethod
    def singles(self, folder: Path) -> list[Single]: ...


@dataclass
class CTest(Project):
    name: str
    source: str
    own: str
    options: list[str]

    def compile(self, folder: Path, flags: list[str]) -> None:
        # A fixed hash seed makes jansson's runs repeat.
        for seed in folder.glob("src/hashtable_seed.c"):
            seed.write_text(seed.read_text().replace('"/dev/urandom"', '"/dev/zero"'))
        run(folder, "cmake", "-B", "build", *self.options, f"-DCMAKE_C_FLAGS={' '.join(flags)}")
        run(folder, "cmake", "--build", "build", JOBS)

    def command(self) -> list[str]:
        return ["ctest", "--test-dir", "build", JOBS]

    def verdicts(self, folder: Path) -> Verdicts:
        words = {"run": "passed", "fail": "failed", "notrun": "skipped", "disabled": "skipped"}
        with scratch() as reports:
            output(folder, *self.command(), "--output-junit", reports / "junit.xml")
            cases = ElementTree.parse(reports / "junit.xml").iter("testcase")
            return {case.attrib["name"]: words[case.attrib["status"]] for case in cases}

    def singles(self, folder: Path) -> list[Single]:
        def single(command: list[str], properties: list[dict[str, str]]) -> Single:
            cwd = next(it["value"] for it in properties if it["name"] == "WORKING_DIRECTORY")
            return Single(command, Path(cwd))

        tests = json.loads(output(folder / "build", "ctest", "--show-only=json-v1"))["tests"]
        return [single(test["command"], test["properties"]) for test in tests]


class Serd(Project):
    name = source = "serd"
    own = "(src|include)/.*"

    def compile(self, folder: Path, flags: list[str]) -> None:
        coverage = "-Db_coverage=" + str("--coverage" in flags).lower()
        run(folder, "meson", "setup", "build", "--buildtype=debug", "-Ddocs=disabled", coverage)
        run(folder, "ninja", "-C", "build")

    def command(self) -> list[str]:
        return ["meson", "test", "-C", "build"]

    def verdicts(self, folder: Path) -> Verdicts:
        words = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}
        output(folder, *self.command())
        log = (folder / "build/meson-logs/testlog.json").read_text().splitlines()
        return {it["name"]: words.get(it["result"], "failed") for it in map(json.loads, log)}

    def singles(self, folder: Path) -> list[Single]:
        tests = json.loads((folder / "build/meson-info/intro-tests.json").read_text())
        return [Single(test["cmd"], folder / "build") for test in tests]


class Gzip(Project):
    name = source = "gzip"
    own = r"\w+\.[ch]"
    # One of its tests compresses 4 GiB.
    rounds = 1

    def compile(self, folder: Path, flags: list[str]) -> None:
        run(folder, "./configure", "--disable-dependency-tracking", f"CFLAGS={' '.join(flags)}")
        run(folder, "make", JOBS)

    def command(self) -> list[str]:
        return ["make", "check", JOBS]

    def verdicts(self, folder: Path) -> Verdicts:
        words = {"PASS": "passed", "XFAIL": "passed", "SKIP": "skipped"}
        results = re.findall(
            r"(?m)^(X?PASS|X?FAIL|SKIP|ERROR): (.+)", output(folder, *self.alone(folder))
        )
        return {name: words.get(result, "failed") for result, name in results}

    def singles(self, folder: Path) -> list[Single]:
        return [
            Single(["sh", "-c", 'rm -f "$0" && make "$0"', f"{name}.log"], folder / "tests")
            for name in self.verdicts(folder)
        ]


def one_process_a_case(singles: list[Single], folder: Path) -> str:
    """A shell command that runs them, which all have the same number of arguments, on all cores."""
    programs = sorted({single.arguments[0] for single in singles})
    commands = []
    for number, name in enumerate(programs):
        own = [single.arguments[1:] for single in singles if single.arguments[0] == name]
        cases = folder / f"cases-{number}"
        cases.write_text("".join(f"{word}\0" for words in own for word in words))
        xargs = ["xargs", "-0", f"-n{len(own[0])}", f"-P{CORES}", "-a", str(cases), name]
        commands.append(shlex.join(xargs))
    return " && ".join(commands)


class YamlCpp(Project):
    """The library, shared, and the files of tests that need no gmock."""

    name = source = "yaml-cpp"
    own = "(src|include)/.*"

    def compile(self, folder: Path, flags: list[str]) -> None:
        tests = [*folder.glob("test/*_test.cpp"), *folder.glob("test/*/*_test.cpp")]
        tests = [it for it in tests if not re.search(r"gmock|handler", it.read_text("latin-1"))]
        library = sorted(folder.glob("src/*.cpp"))
        compiler = ["g++", *flags, "-std=c++14", "-fPIC", "-Iinclude", "-Isrc", "-Itest"]
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(lambda it: run(folder, *compiler, "-c", it), [*tests, *library]))
        own, cases = ([f"{it.stem}.o" for it in files] for files in (library, sorted(tests)))
        run(folder, *compiler, "-shared", *own, "-o", "libyaml-cpp.so")
        linked = ["libyaml-cpp.so", f"-Wl,-rpath,{folder}", "-lgtest_main", "-lgtest", "-pthread"]
        run(folder, *compiler, *cases, *linked, "-o", "yaml-tests")

    def command(self) -> list[str]:
        return ["./yaml-tests"]

    def alone(self, folder: Path) -> list[str]:
        return ["sh", "-c", one_process_a_case(self.singles(folder), folder)]

    def verdicts(self, folder: Path) -> Verdicts:
        output(folder, *self.command(), "--gtest_output=json:results.json")
        verdicts = {}
        for suite in json.loads((folder / "results.json").read_text())["testsuites"]:
            for case in suite["testsuite"]:
                verdict = "failed" if case.get("failures") else "passed"
                name = f"{suite['name']}.{case['name']}"
                verdicts[name] = verdict if case["result"] == "COMPLETED" else "skipped"
        return verdicts

    def singles(self, folder: Path) -> list[Single]:
        names = [name for name in self.verdicts(folder) if "DISABLED_" not in name]
        return [Single([f"{folder}/yaml-tests", f"--gtest_filter={it}"], folder) for it in names]


@dataclass
class Httparse(Project):
    """Without one test that takes a minute."""

    name: str
    targets: list[str]
    source = "httparse"
    own = "src/.*"

    def compile(self, folder: Path, flags: list[str]) -> None:
        # Only its benchmarks need other crates.
        manifest = folder / "Cargo.toml"
        unused = r"(?m)^\[((dev-)?dependencies\.\w+|\[bench\])\]\n(.+\n)*"
        manifest.write_text(re.sub(unused, "", manifest.read_text()) + "\n[workspace]\n")
        (folder / "Cargo.lock").unlink(missing_ok=True)
        rustflags = ["--cap-lints=allow"] + ["-Cinstrument-coverage"] * ("--coverage" in flags)
        (folder / ".cargo").mkdir()
        (folder / ".cargo/config.toml").write_text(f"build.rustflags = {rustflags}\n")
        run(folder, "cargo", "test", "--no-run")

    def command(self) -> list[str]:
        return ["cargo", "test", *self.targets, "--", "--skip", SLOW_TEST]

    def alone(self, folder: Path) -> list[str]:
        cases = one_process_a_case(self.singles(folder), folder)
        cargo = shlex.join(
            ["cargo", "test", *(self.targets + ["--no-run"] if self.targets else ["--doc"])]
        )
        return ["sh", "-c", f"{cargo} && {cases}"]

    def verdicts(self, folder: Path) -> Verdicts:
        words = {"ok": "passed", "ignored": "skipped", "FAILED": "failed"}
        # A run, unlike a listing, says how a test is judged after its name.
        line = r"(?m)^test (.+?)(?: - compile| - compile fail| - should panic)? \.\.\. (\w+)"
        results = re.findall(line, output(folder, *self.command()))
        return {name: words[result] for name, result in results}

    def executables(self, folder: Path) -> list[str]:
        build = ["cargo", "test", *self.targets, "--no-run", "--message-format=json"]
        built = [json.loads(line).get("executable") for line in output(folder, *build).splitlines()]
        return sorted(filter(None, built))

    def singles(self, folder: Path) -> list[Single]:
        return [
            Single([executable, "--exact", name], folder)
            for executable in self.executables(folder)
            for name in re.findall(r"(?m)^(.+): test$", output(folder, executable, "--list"))
            if SLOW_TEST not in name
        ]


JANSSON = CTest(
    "jansson",
    "jansson",
    r"src/.*|build/include/.*",
    ["-DJANSSON_BUILD_SHARED_LIBS=ON", "-DJANSSON_BUILD_DOCS=OFF", "-DJANSSON_EXAMPLES=OFF"],
)
CJSON = CTest(
    "cJSON",
    "cjson",
    r"cJSON\w*\.[ch]",
    ["-DENABLE_CUSTOM_COMPILER_FLAGS=OFF", "-DENABLE_CJSON_UTILS=ON"],
)
HTTPARSE_URI = Httparse("httparse, integration", ["--test=uri"])
PROJECTS: list[Project] = [
    JANSSON,
    CJSON,
    YamlCpp(),
    Httparse("httparse", []),
    HTTPARSE_URI,
    Gzip(),
    Serd(),
]
