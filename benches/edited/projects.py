"""How each project is built and rebuilt, and the edits that only it can have."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from harness import command, program
from runners.projects import JANSSON, JOBS, Httparse
from source_coverage.builds import cached
from source_coverage.projects import SLOW_TEST, run

Replacement = tuple[str, str, str, str]
"""A kind of edit, a file, a text in it, and what takes its place. No text is the file's end."""


class Project:
    name: str
    sources: str
    """A regular expression for the files that get edits at random."""
    tests: str
    """The same for its tests."""
    runner: ClassVar[list[str]]
    builder: ClassVar[list[str]]
    edits: ClassVar[dict[str, int]]
    """How many of each kind are made at random."""
    replacements: ClassVar[list[Replacement]]

    def set_up(self, folder: Path) -> None:
        raise NotImplementedError

    @contextmanager
    def checkout(self) -> Iterator["Checkout"]:
        def make(folder: Path) -> None:
            ignore = shutil.ignore_patterns(".complete")
            shutil.copytree(program(f"{self.name}-src"), folder / "work", ignore=ignore)
            (folder / "work/.git").mkdir()
            self.set_up(folder / "work")
            run(folder / "work", *self.builder)
            shutil.copytree(folder / "work", folder / "clean", symlinks=True)

        folder = cached(f"{self.name}-edited", make, version="1")
        checkout = Checkout(self, folder / "work", folder / "clean")
        checkout.restore()
        try:
            yield checkout
        finally:
            checkout.restore()


@dataclass(frozen=True)
class Checkout:
    project: Project
    folder: Path
    clean: Path

    def builds(self) -> bool:
        done = subprocess.run(self.project.builder, cwd=self.folder, capture_output=True)
        return done.returncode == 0

    def trace(self, *options: str | Path) -> list[str | Path]:
        return [command("trace"), "--tests", JOBS, *options, "--", *self.project.runner]

    def restore(self) -> None:
        """Puts back sources and products with their times, so that nothing need be rebuilt."""
        for parent, _, names in os.walk(self.clean):
            for old in (Path(parent, name) for name in names):
                new = self.folder / old.relative_to(self.clean)
                if not new.exists() or new.lstat().st_mtime_ns != old.lstat().st_mtime_ns:
                    new.unlink(missing_ok=True)
                    new.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(old, new, follow_symlinks=False)


def constructor(statement: str) -> str:
    return f"__attribute__((constructor)) static void early(void) {{ {statement} }}\n"


class Jansson(Project):
    """A shared library, with one file built without `-g`, and one more test that is a script."""

    name = "jansson"
    sources = r"src/\w+\.c"
    tests = r"test/(suites/api|bin)/\w+\.c"
    runner: ClassVar = ["ctest", "--test-dir", "build"]
    builder: ClassVar = ["ninja", "-C", "build"]
    edits: ClassVar = {
        **{"operator": 35, "constant": 30, "string": 15, "statement": 20, "variable": 10},
        **{"test code": 12, "file": 10, "comment": 6, "move": 6},
    }
    replacements: ClassVar = [
        ("table", "src/pack_unpack.c", '"object", "array"', '"objekt", "array"'),
        ("table", "src/pack_unpack.c", '"real",   "true"', '"true",   "real"'),
        ("table", "src/pack_unpack.c", "{[siIbfFOon", "{[siIbfFOo"),
        ("table", "src/dump.c", 'whitespace[] = " ', 'whitespace[] = "\\t'),
        ("initial value", "src/value.c", "{JSON_TRUE, (size_t)-1}", "{JSON_FALSE, (size_t)-1}"),
        ("initial value", "src/value.c", "{JSON_NULL, (size_t)-1}", "{JSON_NULL, 1}"),
        ("initial value", "src/hashtable_seed.c", "hashtable_seed = 0", "hashtable_seed = 9"),
        ("pointer", "src/memory.c", "do_malloc = malloc", "do_malloc = (json_malloc_t)labs"),
        ("pointer", "src/memory.c", "do_free = free", "do_free = (json_free_t)labs"),
        ("macro", "src/dump.c", "INTEGER_STR_LENGTH 100", "INTEGER_STR_LENGTH 10"),
        ("macro", "src/dump.c", "REAL_STR_LENGTH    100", "REAL_STR_LENGTH    8"),
        ("macro", "src/dump.c", "((f)&0x1F)", "((f)&0x1)"),
        ("macro", "src/hashtable.c", "HASHTABLE_ORDER 3", "HASHTABLE_ORDER 0"),
        ("macro", "src/strbuffer.c", "STRBUFFER_FACTOR   2", "STRBUFFER_FACTOR   3"),
        ("macro", "src/jansson.h", "ERROR_TEXT_LENGTH   160", "ERROR_TEXT_LENGTH   40"),
        ("flag", "CMakeLists.txt", "-g0", "-g0 -funsigned-char"),
        ("flag", "CMakeLists.txt", "", "target_compile_options(jansson PRIVATE -funsigned-char)"),
        ("flag", "CMakeLists.txt", "", "target_compile_options(jansson PRIVATE -DNDEBUG)"),
        ("constructor", "src/memory.c", "", constructor("do_malloc = 0;")),
        ("constructor", "src/hashtable_seed.c", "", constructor("json_object_seed(5);")),
        ("constructor", "test/suites/api/test_copy.c", "", constructor("exit(1);")),
        ("no -g", "src/utf.c", "codepoint < 0x800", "codepoint < 0x400"),
        ("no -g", "src/utf.c", "u <= 0xBF", "u <= 0xCF"),
        ("no -g", "src/utf.c", "value > 0x10FFFF", "value > 0xFFFF"),
        ("script", "test/run.sh", "valid/empty-array", "valid/missing"),
        ("script", "test/run.sh", "", "false"),
        ("command", "CMakeLists.txt", "${SUITE_TEST_CMD} --strip ${TESTDIR})\n               endif",
            "${SUITE_TEST_CMD} --env ${TESTDIR})\n               endif"),
        ("command", "CMakeLists.txt", "", "set_tests_properties(script PROPERTIES WILL_FAIL 1)"),
        ("command", "CMakeLists.txt", "",
            "set_tests_properties(test_copy PROPERTIES ENVIRONMENT LD_BIND_NOW=1)"),
    ]  # fmt: skip

    def set_up(self, folder: Path) -> None:
        seed = folder / "src/hashtable_seed.c"
        seed.write_text(seed.read_text().replace('"/dev/urandom"', '"/dev/zero"'))
        (folder / "test/run.sh").write_text('bin/json_process "$1"/test/suites/valid/empty-array\n')
        with open(folder / "CMakeLists.txt", "a") as lists:
            lists.write(
                'set_source_files_properties(src/utf.c PROPERTIES COMPILE_FLAGS "-g0")\n'
                "add_test(script sh ${CMAKE_SOURCE_DIR}/test/run.sh ${CMAKE_SOURCE_DIR})\n"
            )
        run(folder, "cmake", "-GNinja", "-B", "build", *JANSSON.options, "-DCMAKE_C_FLAGS=-g -O0")


class YamlCpp(Project):
    """The tests that need no gmock. Its base64 is a library of its own, without `-g`."""

    name = "yaml-cpp"
    sources = r"src/\w+\.cpp"
    tests = r"test/(regex|ostream_wrapper)_test\.cpp"
    runner: ClassVar = ["./yaml-tests"]
    builder: ClassVar = ["ninja"]
    edits: ClassVar = {
        **{"operator": 12, "constant": 8, "string": 7, "statement": 10, "variable": 4},
        **{"test code": 2, "comment": 2, "move": 2},
    }
    replacements: ClassVar = [
        ("table", "src/emitterutils.cpp", '"0123456789abcdef"', '"0123456789ABCDEF"'),
        ("table", "src/convert.cpp", '{"on", "off"}', '{"off", "on"}'),
        ("no -g", "src/binary.cpp", '"ABCDEF', '"BACDEF'),
        ("no -g", "src/binary.cpp", "PAD = '='", "PAD = '-'"),
        ("vtable", "src/nodebuilder.h", "  void OnMapEnd() override;",
            "  void OnMapEnd() override;\n"
            "  void OnAnchor(const Mark&, const std::string&) override { throw 1; }"),
        ("vtable", "include/yaml-cpp/emitfromevents.h", "  void OnDocumentEnd() override;",
            "  void OnDocumentEnd() override;\n"
            "  void OnAnchor(const Mark&, const std::string&) override { throw 1; }"),
        ("constructor", "src/null.cpp", "", constructor("__builtin_exit(1);")),
        ("macro", "src/stream.cpp", "PREFETCH_SIZE 2048", "PREFETCH_SIZE 1"),
    ]  # fmt: skip

    def set_up(self, folder: Path) -> None:
        tests = [*folder.glob("test/*_test.cpp"), *folder.glob("test/*/*_test.cpp")]
        tests = [it for it in tests if not re.search(r"gmock|handler", it.read_text("latin-1"))]
        library = [it for it in folder.glob("src/*.cpp") if it.stem != "binary"]
        own, cases = (" ".join(sorted(f"{it.stem}.o" for it in part)) for part in (library, tests))
        lines = [
            "rule compile",
            " command = g++ $g -std=c++14 -fPIC -Iinclude -Isrc -Itest -MD -c $in -o $out",
            " depfile = $stem.d",
            "rule link",
            " command = g++ $in $more -Wl,-rpath,$$PWD -o $out",
        ]
        for source in [*library, *tests, folder / "src/binary.cpp"]:
            lines += [f"build {source.stem}.o: compile {source}", f" stem = {source.stem}"]
            lines += [" g = -g"] * (source.stem != "binary")
        lines += [
            "build libbase64.so: link binary.o\n more = -shared",
            f"build libyaml-cpp.so: link {own} || libbase64.so\n more = -shared -L. -lbase64",
            f"build yaml-tests: link {cases} || libyaml-cpp.so",
            " more = -L. -lyaml-cpp -lbase64 -lgtest_main -lgtest -pthread",
        ]
        (folder / "build.ninja").write_text("\n".join(lines) + "\n")


class Crate(Project):
    """Its unit tests and one file of integration tests."""

    name = "httparse"
    sources = r"src/(lib|iter|simd/(swar|runtime|avx2))\.rs"
    tests = r"tests/uri\.rs"
    targets: ClassVar = ["cargo", "test", "--offline", "--lib", "--test=uri"]
    runner: ClassVar = [*targets, "--", "--skip", SLOW_TEST]
    builder: ClassVar = [*targets, "--no-run"]
    edits: ClassVar = {
        **{"operator": 16, "constant": 20, "string": 4, "statement": 10, "variable": 6},
        **{"test code": 4, "comment": 3, "move": 3},
    }
    replacements: ClassVar = [
        ("table", "src/lib.rs", "b'!'..=0x7e | 0x80..=0xFF", "b'!'..=0x7d | 0x80..=0xFF"),
        ("table", "src/lib.rs", "b'-' | b'.' | b'^'", "b'.' | b'^'"),
        ("table", "src/lib.rs", "b'\\t' | b' '..=0x7e", "b' '..=0x7e"),
        ("initial value", "src/simd/runtime.rs", "AtomicU8::new(0)", "AtomicU8::new(3)"),
        ("initial value", "src/lib.rs", 'Header { name: "", value', 'Header { name: "x", value'),
        ("macro", "src/macros.rs", "b' ' => Err($err)", "b'\\t' => Err($err)"),
        ("flag", "Cargo.toml", "", "[profile.dev]\noverflow-checks = false\n"),
        ("attribute", "src/lib.rs", "    #[test]\n", "    #[test]\n    #[should_panic]\n"),
    ]

    def set_up(self, folder: Path) -> None:
        Httparse(self.name, []).compile(folder, [])


PROJECTS = [Jansson(), YamlCpp(), Crate()]
