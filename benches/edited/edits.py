"""Makes edits at random, on lines that have code, whether or not a test runs them."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from edited.projects import Checkout, Replacement
from harness import command
from runners.projects import output

HARMLESS = ("comment", "move")
OPERATORS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "+": "-"}
OPERATORS |= {"-": "+", "&&": "||", "||": "&&", "+=": "-=", "*": "/"}
STATEMENT = r"^\s+(?!return|let |break|continue|goto|else|case|throw)[\w.>*+-]+( \S?= |\(|\+\+).*;$"
DEFINITIONS = {
    ".c": r"(?m)^(?!static)\w[^\n;]*\) \{\n(?:(?![}#]).*\n)*?\}\n",
    ".cpp": r"(?m)^\w[^\n;]*::[^\n;]*\{\n(?:(?![}#]).*\n)*?\}\n",
    ".rs": r"(?m)^(?:(?:#\[|//).*\n)*(?:pub\S* )?fn .*\{\n(?:(?!\}).*\n)*?\}\n",
}


@dataclass(frozen=True)
class Edit:
    kind: str
    file: str
    text: str
    """All of the file."""
    line: int | None = None
    """Where it is, if that is in a function."""

    def apply(self, checkout: Checkout) -> None:
        (checkout.folder / self.file).write_text(self.text, "latin-1")


class Editor:
    def __init__(self, checkout: Checkout, traces: Path, seed: int) -> None:
        self.checkout = checkout
        self.random = random.Random(seed)
        self.lines: dict[str, list[int]] = defaultdict(list)
        """Those with code."""
        self.functions: dict[str, list[int]] = defaultdict(list)
        """Where each begins."""
        read: list[str | Path] = [command("trace"), "-r", traces, "--format=lcov"]
        for options in ([], ["--all-code", "--file=*test*/*"]):
            file = ""
            for record in output(checkout.folder, *read, *options).splitlines():
                name, _, value = record.partition(":")
                if name == "SF":
                    file = value.removeprefix(f"{checkout.folder}/")
                elif name in ("DA", "FN"):
                    found = self.lines if name == "DA" else self.functions
                    found[file].append(int(value.split(",")[0]))

    def read(self, file: str) -> str:
        return (self.checkout.folder / file).read_text("latin-1")

    def replace(self, replacement: Replacement) -> Edit:
        kind, file, old, new = replacement
        text = self.read(file)
        if old not in text:
            raise SystemExit(f"{file} lacks {old}")
        return Edit(kind, file, text.replace(old, new, 1) if old else f"{text}\n{new}\n")

    def at_random(self, kind: str) -> Iterator[Edit]:
        """Without end. Not all of them compile."""
        project = self.checkout.project
        pattern = project.tests if kind == "test code" else project.sources
        files = sorted(it for it in self.lines if re.fullmatch(pattern, it))
        places = [(file, line) for file in files for line in self.lines[file]]
        while True:
            if edit := self.edit(kind, *self.random.choice(places)):
                yield edit

    def edit(self, kind: str, file: str, line: int) -> Edit | None:
        if kind == "file":
            return self.edit_of_input()
        if kind == "move":
            return self.move(file)
        lines = self.read(file).split("\n")
        changed = self.changed(kind, lines[line - 1], file.endswith(".rs"))
        if changed is None:
            return None
        lines[line - 1] = changed
        return Edit(kind, file, "\n".join(lines), line)

    def changed(self, kind: str, text: str, is_rust: bool) -> str | None:
        def one(pattern: str, new: Callable[[str], str]) -> str | None:
            code = re.sub(r"//.*|/\*.*", "", text)
            if "string" not in kind:
                code = re.sub(r'"(\\.|[^"])*"', lambda it: "_" * len(it[0]), code)
            if found := list(re.finditer(pattern, code)):
                match = self.random.choice(found)
                return text[: match.start()] + new(match[0]) + text[match.end() :]
            return None

        is_statement = re.match(STATEMENT, text)
        match kind:
            case "operator":
                return one(
                    f"(?<= )({'|'.join(map(re.escape, OPERATORS))})(?= )", OPERATORS.__getitem__
                )
            case "constant":
                return one(
                    r"(?<![\w.'\\])\d+(?![\w.])|(?<=')[ -&*-Z](?=')|\b(true|false)\b", successor
                )
            case "string":
                return one(r'(?<=[ (=]")[A-Za-z]', str.swapcase)
            case "test code":
                return self.changed(self.random.choice(["constant", "string"]), text, is_rust)
            case "statement":
                return ";" if is_statement else None
            case "variable" if is_statement and is_rust:
                return f"let added = [0u8; 24];\nstd::hint::black_box(&added);\n{text}"
            case "variable" if is_statement:
                return f"{{ volatile char added[24];\nadded[1] = 0;\n{text} }}"
            case "comment" if is_statement:
                return f"/* A comment\n   of two lines. */\n{text}"
        return None

    def edit_of_input(self) -> Edit | None:
        folder = self.checkout.folder
        file = str(self.random.choice(sorted(folder.glob("test/suites/*/*/*"))).relative_to(folder))
        text = self.read(file)
        return Edit("file", file, f"{text[:-2]}7{text[-2:]}") if text.isascii() else None

    def move(self, file: str) -> Edit | None:
        """A function goes behind a later one."""
        text = self.read(file)
        found = list(re.finditer(DEFINITIONS[Path(file).suffix], text))
        if len(found) < 2:
            return None
        first, last = sorted(self.random.sample(found, 2), key=lambda it: it.start())
        between = text[first.end() : last.end()]
        if re.search(r"(?m)^#(if|endif|else)", between):
            return None
        return Edit("move", file, text[: first.start()] + between + first[0] + text[last.end() :])


def successor(constant: str) -> str:
    if constant in ("true", "false"):
        return "true" if constant == "false" else "false"
    return str(int(constant) + 1) if constant.isdigit() else chr(ord(constant) + 1)
