"""Makes large trace files out of the chunks of real ones, by the layout in docs/formats.md."""

import struct
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

RUN, MODULE, EVENTS, COUNTS, INPUT, NOTE, END = range(1, 8)
SIGNATURE = b"\x89PATHLODE\r\n\x1a" + struct.pack("<I", 1)
HEADER = struct.Struct("<BBIII")
HEADER_SIZE = HEADER.size + 4
EXIT = 0


@dataclass(frozen=True)
class Trace:
    """The chunks of a trace, joined by kind."""

    chunks: dict[int, bytes]

    @staticmethod
    def read(path: Path) -> "Trace":
        data, offset = path.read_bytes(), len(SIGNATURE)
        chunks = dict.fromkeys(range(RUN, END + 1), b"")
        while offset < len(data):
            kind, _, stored_size, _, _ = HEADER.unpack_from(data, offset)
            end = offset + HEADER_SIZE + stored_size
            chunks[kind] += data[offset:end]
            offset = end
        return Trace(chunks)

    def write(self, folder: Path, name: str, body: Iterable[bytes]) -> None:
        """Writes this run under another name, with `body` in place of its events and counts."""
        run = self.chunks[RUN][HEADER_SIZE:]
        renamed = varint(len(name)) + name.encode() + run[1 + run[0] :]
        folder.mkdir(exist_ok=True)
        with (folder / f"{name}.trace").open("wb") as file:
            file.writelines(
                [SIGNATURE, chunk(RUN, renamed), self.chunks[MODULE], self.chunks[INPUT]]
            )
            file.writelines(body)
            file.write(self.chunks[END])

    def body(self) -> bytes:
        return self.chunks[EVENTS] + self.chunks[COUNTS]


def events_chunk(words: Sequence[int]) -> bytes:
    """Each word is EXIT, or one more than the number of the function that is entered."""
    pid_and_tid = varint(1) * 2
    column = struct.pack(f"<{len(words)}H", *words)
    return chunk(EVENTS, pid_and_tid + varint(len(column)) + column)


def chunk(kind: int, payload: bytes) -> bytes:
    header = HEADER.pack(kind, 0, len(payload), len(payload), zlib.crc32(payload))
    return header + struct.pack("<I", zlib.crc32(header)) + payload


def varint(number: int) -> bytes:
    low, high = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + varint(high) if high else bytes([low])
