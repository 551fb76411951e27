"""Finds the `switch` statements of a C or C++ file, by its brackets alone."""

import bisect
import functools
import re
from dataclasses import dataclass
from pathlib import Path

Position = tuple[int, int]
"""A line and a column in bytes, both from 1."""

TOKEN = re.compile(
    r"""(?P<skip> //[^\n]* | /\*.*?\*/ | \#\s*(?:if|el|endif)[^\n]* | \\\n )
      | R"(?P<mark>\w*)\(.*?\)(?P=mark)" | "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)*'
      | \d[\w']* | \w+ | :: | \S""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Switch:
    keyword: Position
    body: Position
    end: Position


class Source:
    def __init__(self, text: str) -> None:
        starts = [0, *(found.end() for found in re.finditer("\n", text))]
        self.words: list[str] = []
        self.positions: list[Position] = []
        for token in TOKEN.finditer(text):
            if not token["skip"]:
                line = bisect.bisect(starts, token.start())
                self.words.append(token[0])
                self.positions.append((line, token.start() - starts[line - 1] + 1))
        self.switches = [self.switch(i) for i, word in enumerate(self.words) if word == "switch"]

    def closing(self, opening: int, pair: str) -> int:
        depth = 0
        for index in range(opening, len(self.words)):
            depth += (self.words[index] == pair[0]) - (self.words[index] == pair[1])
            if depth == 0 and self.words[index] == pair[1]:
                return index
        return len(self.words) - 1

    def switch(self, keyword: int) -> Switch:
        body = self.closing(keyword, "()") + 1
        end = self.closing(body, "{}") if self.words[body] == "{" else self.words.index(";", body)
        return Switch(self.positions[keyword], self.positions[body], self.positions[end])

    def word(self, position: Position) -> str:
        return self.words[bisect.bisect(self.positions, position) - 1]

    def adjacent(self, colon: Position, label: Position) -> bool:
        """Whether nothing but the colon stands between the two."""
        index = bisect.bisect_left(self.positions, label)
        return self.words[index - 1] == ":" and self.positions[index - 1] <= colon < label

    def switch_around(self, position: Position) -> Switch | None:
        return next((s for s in reversed(self.switches) if s.body <= position <= s.end), None)


@functools.cache
def source(path: str) -> Source:
    return Source(Path(path).read_bytes().decode("latin-1"))
