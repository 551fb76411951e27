"""The programs of fixtures/hazards, in each of which a run takes an outcome that looks dead."""

import re
from collections.abc import Iterable
from pathlib import Path

from harness import REPOSITORY, scratch
from soundness.builds import STATIC, Build
from soundness.judge import Tally, function_verdicts, program_verdicts
from soundness.truth import Truth, record, truth_of

FOLDER = REPOSITORY / "fixtures/hazards"
SURPRISE = 42
"""The status of a run that has taken the outcome."""


class Hazard:
    """hazard.h describes the settings."""

    def __init__(self, source: Path) -> None:
        text = source.read_text()
        comment = text.partition("*/")[0]
        self.source = source
        self.settings = dict(re.findall(r"^(?:/| )\* ([a-z]+): (.*?) *$", comment, re.MULTILINE))
        self.has_library = "#ifdef LIBRARY" in text
        self.is_in_library = self.settings.get("judge") == "library"

    def build(self, build: Build, folder: Path) -> Path:
        """Gives the binary to be judged."""
        flags = self.settings.get("flags", "").split()
        library = folder / "libhazard.so"
        if self.has_library:
            build.for_library().run(self.source, library, "-DLIBRARY", *flags)
            flags += ["-Wl,--no-as-needed", str(library)]
        program = build.run(self.source, folder / "program", *flags)
        return library if self.is_in_library else program

    def judge(self, build: Build, tally: Tally) -> bool:
        """Says whether the surprise happened, which the compiler may have ruled out."""
        label = f"{self.source.name}, {build}"
        with scratch() as folder:
            binary = self.build(build, folder)
            truth: Truth = {}
            for traced in [folder / "program", *folder.glob("libhazard.so")]:
                statuses = [
                    record(traced, "--only", traced, "./program", *words, allowed=(0, SURPRISE))
                    for words in ([], ["armed"])
                ]
                truth |= {id: it or truth.get(id, False) for id, it in truth_of(traced).items()}
            options = self.settings.get("options", "").split()
            found = {"functions": function_verdicts(binary, "subject*", *options)}
            found["program"] = program_verdicts(folder / "program")
            for kind, rows in found.items():
                tally.judge(f"{label}, {kind}", rows, truth, assumes=self.settings.get("assumes"))
        return statuses[1] == SURPRISE

    def run(self, seeds: Iterable[int], tally: Tally) -> None:
        """In its own build, and in one for each seed."""
        if not self.judge(Build.parse(self.settings.get("build", "gcc -O0")), tally):
            raise SystemExit(f"{self.source.name} shows nothing: its surprise did not happen")
        without = STATIC * (self.has_library or "linking" in self.settings)
        # Without its local symbols, a library may have no function left.
        without += ["-Wl,-x"] * self.has_library
        for seed in seeds:
            name, compiler = f"{self.source.name}/{seed}", self.settings.get("compiler")
            self.judge(Build.draw(name, compiler, without), tally)


def hazards() -> list[Hazard]:
    return [Hazard(source) for source in sorted(FOLDER.glob("*.c*"))]
