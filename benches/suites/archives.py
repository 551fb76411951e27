"""Data to compress, and files in the formats that gzip reads, sound and damaged."""

import struct
import zlib
from random import Random

from suites.draft import MTIME, WORDS

KINDS = ["text"] * 4 + ["log", "csv", "random", "zeros", "period", "mixed"]
SIZES = [1, 20, 90, 300, 300, 1000, 1000, 2500, 6000]
FAULTS = ["trunc", "trunc", "flip", "flip", "crc", "len", "magic", "method", "flags", "junk", "nul"]
HEADER_CRC, EXTRA, NAME, COMMENT = 2, 4, 8, 16


def payload(random: Random, kind: str | None = None, size: int | None = None) -> bytes:
    kind = kind or random.choice(KINDS)
    size = random.choice(SIZES) if size is None else size
    if kind == "random":
        return random.randbytes(size)
    if kind == "zeros":
        return bytes(size)
    if kind == "period":
        return (random.randbytes(random.randint(2, 40)) * size)[:size]
    if kind == "mixed":
        return payload(random, "text", size // 2) + random.randbytes(size - size // 2)
    text = ""
    while len(text) < size:
        text += line(random, kind) + "\n"
    return text[:size].encode()


def line(random: Random, kind: str) -> str:
    if kind == "text":
        return " ".join(random.choices(WORDS, k=random.randint(3, 12))) + "."
    if kind == "log":
        day, word = random.randint(1, 28), random.choice(WORDS)
        return f"2020-01-{day:02d} INFO {word} id={random.randrange(9999)}"
    return ",".join(str(random.randrange(1000)) for _ in range(5))


def deflate(data: bytes, level: int = 6) -> bytes:
    compressor = zlib.compressobj(level, zlib.DEFLATED, -15)
    return compressor.compress(data) + compressor.flush()


def gz(random: Random, data: bytes) -> bytes:
    chances = {HEADER_CRC: 0.08, EXTRA: 0.08, NAME: 0.5, COMMENT: 0.08}
    flags = sum(flag for flag, chance in chances.items() if random.random() < chance)
    header = struct.pack("<BBBBIBB", 31, 139, 8, flags, random.choice([0, MTIME]), 0, 3)
    fields = {EXTRA: b"\4\0AB\0\0", NAME: b"orig.txt\0", COMMENT: b"a comment\0"}
    header += b"".join(field for flag, field in fields.items() if flags & flag)
    if flags & HEADER_CRC:
        header += struct.pack("<H", zlib.crc32(header) & 0xFFFF)
    body = deflate(data, random.choice([0, 1, 6, 6, 6, 9]))
    return header + body + struct.pack("<II", zlib.crc32(data), len(data))


def pkzip(random: Random, data: bytes) -> bytes:
    method = random.choice([0, 8])
    body = deflate(data) if method else data
    fields = (20, 0, method, 0, 0, zlib.crc32(data), len(body), len(data), 1, 0)
    return b"PK\3\4" + struct.pack("<HHHHHIIIHH", *fields) + b"a" + body


def lzw(data: bytes) -> bytes:
    """A .Z file of 9-bit codes only, for which the data is cut to 250 bytes."""
    table = {bytes([byte]): byte for byte in range(256)}
    codes, current = [], b""
    for byte in data[:250]:
        longer = current + bytes([byte])
        if longer not in table:
            codes.append(table[current])
            table[longer] = len(table) + 1
            longer = bytes([byte])
        current = longer
    codes.append(table[current])
    bits = sum(code << 9 * place for place, code in enumerate(codes))
    return b"\x1f\x9d\x90" + bits.to_bytes((9 * len(codes) + 7) // 8, "little")


def damage(random: Random, sound: bytes) -> tuple[str, bytes]:
    """The name of a fault, and the .gz file with it."""
    fault = random.choice(FAULTS)
    data = bytearray(sound)
    if fault == "trunc":
        del data[random.randrange(1, len(data)) :]
    elif fault == "flip":
        data[random.randrange(10, min(len(data), 60))] ^= 1 << random.randrange(8)
    elif fault == "junk":
        data += b"trailing junk"
    elif fault == "nul":
        data += bytes(random.choice([1, 20]))
    else:
        flag = random.choice([32, 64])
        flips = {"crc": (-6, 1), "len": (-4, 1), "magic": (0, 64), "method": (2, 1)}
        place, mask = flips.get(fault, (3, flag))
        data[place] ^= mask
    return fault, bytes(data)
