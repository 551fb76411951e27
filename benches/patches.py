"""Measures `generate --against`: planted bugs that it shows, and refactorings that it proves."""

from differences.bugs import bugs
from differences.refactorings import refactorings
from differences.soundness import soundness
from harness import main

if __name__ == "__main__":
    cases = {"gzip": lambda: bugs("gzip"), "cflow": lambda: bugs("cflow")}
    main(__doc__, {**cases, "refactorings": refactorings, "soundness": soundness})
