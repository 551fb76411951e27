"""Which branch outcomes recorded runs took, under the ids of targets.csv.

It reads the traces as docs/formats.md describes them. The views of `trace -r` will not do, since
they join the copies of a source line, and a verdict is about one copy.
"""

import ctypes
import struct
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import command

Truth = dict[str, bool]
"""For each outcome of a binary, whether a run took it."""

FILE_HEADER = 16
CHUNK_HEADER = struct.Struct("<BBIIII")
MODULE, COUNTS, END = 2, 4, 7


def record(binary: Path, *arguments: str | Path, allowed: Sequence[int] = (0,)) -> int:
    """Runs `trace ARGUMENTS` beside `binary`, whose truth then includes those runs."""
    line = [command("trace"), "--quiet", "--no-inputs", "-o", traces_of(binary), *arguments]
    run = subprocess.run(line, cwd=binary.parent, stdin=subprocess.DEVNULL, capture_output=True)
    if run.returncode not in allowed:
        raise SystemExit(f"{line} ended with {run.returncode}: {run.stderr.decode()}")
    return run.returncode


def traces_of(binary: Path) -> Path:
    return binary.with_name(f"{binary.name}.traces")


def truth_of(binary: Path, *libraries: Path) -> Truth:
    wanted = {path.resolve() for path in (binary, *libraries)}
    truth: Truth = {}
    tables: dict[bytes, list[tuple[str, str]]] = {}
    for trace in traces_of(binary).glob("*.trace"):
        outcomes: list[tuple[str, ...]] = []
        kinds = set()
        for kind, fields in chunks(trace):
            kinds.add(kind)
            if kind == MODULE:
                path, _build_id = Path(fields.bytes().decode()), fields.bytes()
                size, packed = fields.number(), fields.rest.tobytes()
                if packed not in tables:
                    tables[packed] = list(outcome_ids(Fields(unpack(packed, size))))
                is_wanted = path.resolve() in wanted
                outcomes += [ids if is_wanted else () for ids in tables[packed]]
            elif kind == COUNTS:
                for _ in range(fields.number()):
                    outcome, count = fields.number(), fields.number()
                    truth.update({name: True for name in outcomes[outcome] if count})
        if END not in kinds:
            raise SystemExit(f"{trace} is incomplete")
        truth.update({name: False for ids in outcomes for name in ids if name not in truth})
    return truth


class Fields:
    """The fields of a payload, read in order."""

    def __init__(self, payload: bytes) -> None:
        self.rest = memoryview(payload)

    def number(self) -> int:
        size = next(index for index, byte in enumerate(self.rest) if byte < 128) + 1
        digits, self.rest = self.rest[:size], self.rest[size:]
        return sum((digit & 127) << 7 * place for place, digit in enumerate(digits))

    def bytes(self) -> bytes:
        size = self.number()
        content, self.rest = self.rest[:size], self.rest[size:]
        return content.tobytes()


def chunks(trace: Path) -> Iterator[tuple[int, Fields]]:
    """Those of the kinds that are needed here."""
    data, start = trace.read_bytes(), FILE_HEADER
    while start < len(data):
        kind, is_packed, stored, size, _, _ = CHUNK_HEADER.unpack_from(data, start)
        start += CHUNK_HEADER.size + stored
        if kind in (MODULE, COUNTS, END):
            payload = data[start - stored : start]
            yield kind, Fields(unpack(payload, size) if is_packed else payload)


def unpack(frame: bytes, size: int) -> bytes:
    """With the libzstd that dpkg itself needs."""
    plain = ctypes.create_string_buffer(size)
    sizes = ctypes.c_size_t(size), ctypes.c_size_t(len(frame))
    if ctypes.CDLL("libzstd.so.1").ZSTD_decompress(plain, sizes[0], frame, sizes[1]) != size:
        raise SystemExit("a trace holds a damaged zstd frame")
    return plain.raw


def outcome_ids(table: Fields) -> Iterator[tuple[str, str]]:
    """Each outcome's id, and the id that it has if another function has the same name."""
    for _ in range(table.number()):
        table.bytes()
    functions = []
    for _ in range(table.number()):
        functions.append((table.bytes().decode(), table.number()))
        table.number(), table.number()
    on_line: Counter[tuple[int, int]] = Counter()
    function = line = 0
    for _ in range(table.number()):
        _, to_function, _, to_line, is_table, ways = (table.number() for _ in range(6))
        function, line = (function + to_function) % 2**32, (line + to_line) % 2**32
        on_line[function, line] += 1
        ordinal = on_line[function, line]
        place = f"{line}#{ordinal}" if ordinal > 1 else line
        name, address = functions[function]
        for way in [f"case{way + 1}" for way in range(ways)] if is_table else ["jump", "fall"]:
            yield f"{name}:{place}:{way}", f"{name}@{address:x}:{place}:{way}"
