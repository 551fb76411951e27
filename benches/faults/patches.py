"""Lists the faults that a change to one conditional jump can put into a binary."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FAULT_KINDS = ["negate", "never", "always", "boundary"]

BOUNDARY = {2: 6, 6: 2, 3: 7, 7: 3, 12: 14, 14: 12, 13: 15, 15: 13}
"""Condition codes that differ only on equality: b and be, ae and a, l and le, ge and g."""

FUNCTION = re.compile(r"([0-9a-f]+) <(.+)> \(File Offset: 0x([0-9a-f]+)\):")
SOURCE_LINE = re.compile(r"/\S+:\d+")
JUMP = re.compile(r"\s*([0-9a-f]+):\t(7[0-9a-f] \w\w|0f 8[0-9a-f](?: \w\w){4}) *\t")
BUNDLED = re.compile(r"/(lib|gnu|wordsplit)/")


@dataclass(frozen=True)
class Patch:
    offset: int
    code: bytes
    kind: str
    function: str
    where: str

    def apply(self, image: bytes) -> bytes:
        return image[: self.offset] + self.code + image[self.offset + len(self.code) :]


def patches(binary: Path) -> Iterator[Patch]:
    """Every fault in the program's own files, in order of address."""
    listing = subprocess.check_output(["objdump", "-dlwF", "-j", ".text", binary], text=True)
    function, shift, where = "", 0, ""
    for line in listing.splitlines():
        if found := FUNCTION.match(line):
            function, shift, where = found[2], int(found[3], 16) - int(found[1], 16), ""
        elif found := SOURCE_LINE.match(line):
            where = "" if BUNDLED.search(found[0]) else Path(found[0]).name
        elif where and (found := JUMP.match(line)):
            for kind, code in replacements(bytes.fromhex(found[2])).items():
                yield Patch(int(found[1], 16) + shift, code, kind, function, where)


def replacements(jump: bytes) -> dict[str, bytes]:
    """What to write over the start of a short or a near jump, for each kind of fault."""
    is_short = len(jump) == 2
    prefix, opcode = (b"", jump[0]) if is_short else (jump[:1], jump[1])
    codes = {
        "negate": prefix + bytes([opcode ^ 1]),
        "never": b"\x90" * len(jump),
        "always": b"\xeb" if is_short else b"\x90\xe9",
    }
    if opcode & 15 in BOUNDARY:
        codes["boundary"] = prefix + bytes([opcode & 0xF0 | BOUNDARY[opcode & 15]])
    return codes
