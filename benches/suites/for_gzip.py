"""The tests of gzip."""

import shlex

from suites.archives import damage, gz, lzw, payload, pkzip
from suites.draft import Draft


def fill(draft: Draft, total: int) -> None:
    random, put = draft.random, draft.put
    plain = [put("plain", ".txt", payload(random)) for _ in range(45)]
    empty = put("empty", ".txt", b"")
    plain += [empty, put("big", ".bin", payload(random, "period", 70000))]
    plain.append(put("big", ".bin", bytes(70000)))
    good = [put("good", ".gz", gz(random, payload(random))) for _ in range(35)]
    good.append(put("empty", ".gz", gz(random, b"")))
    good.append(put("big", ".gz", gz(random, payload(random, "text", 70000))))
    good.append(put("multi", ".gz", gz(random, payload(random)) + gz(random, payload(random))))
    put("only", ".gz", gz(random, payload(random)), "inputs/dir")

    for line in (
        "--help", "-V", "-L", "--bogus", "-c inputs/missing", "-dc inputs/missing",
        "-c inputs/dir", "-tvr inputs/dir", f"-c -S '' {plain[0]}", f"-dc -S .txt {plain[1]}",
        f"-dcf {plain[2]}", f"-dc {good[0][:-3]}", f"-c {empty}", f"-dc {empty}", f"-l {plain[3]}",
    ):  # fmt: skip
        draft.add("cli", shlex.split(line))
    add_other_formats(draft)
    while len(draft.rows) < total:
        add_everyday_test(draft, plain, good)


def add_on_file(draft: Draft, kind: str, options: list[str], path: str) -> None:
    if draft.random.random() < 0.2:
        draft.add(kind, options, stdin=path)
    else:
        draft.add(kind, [*options, path])


def add_other_formats(draft: Draft) -> None:
    random = draft.random
    for _ in range(3):
        data = lzw(payload(random, size=random.choice([30, 250])))
        add_on_file(draft, "lzw", ["-dc"], draft.put("old", ".Z", data))
        option = random.choice(["-dc", "-tv"])
        data = pkzip(random, payload(random))
        add_on_file(draft, "zip", [option], draft.put("one", ".zip", data))
    for magic in (b"\x1f\x1e", b"\x1f\xa0", b"\x1f\x9d\x90"):
        path = draft.put("legacy", ".z", magic + random.randbytes(40))
        add_on_file(draft, "badlegacy", ["-dc"], path)


def add_everyday_test(draft: Draft, plain: list[str], good: list[str]) -> None:
    random = draft.random
    draw, talk = random.random(), draft.some(("-v", 0.2), ("-q", 0.06))
    if draw < 0.45:
        level = [f"-{random.randint(1, 9)}"] if random.random() < 0.75 else []
        options = ["-c", *level, *talk, *draft.some(("-n", 0.4), ("--rsyncable", 0.06))]
        add_on_file(draft, "compress", options, random.choice(plain))
    elif draw < 0.65:
        options = ["-dc", *talk, *draft.some(("-N", 0.1), ("-f", 0.1))]
        add_on_file(draft, "decompress", options, random.choice(good))
    elif draw < 0.73:
        add_on_file(draft, "test", ["-t", *talk], random.choice(good))
    elif draw < 0.80:
        options = ["-l", *talk, *draft.some(("-N", 0.15))]
        draft.add("list", options + random.sample(good, random.choice([1, 1, 2, 3])))
    elif draw < 0.83:
        option, files = random.choice([("-c", plain), ("-dc", good)])
        draft.add("many", [option, *talk, *random.sample(files, 2)])
    else:
        fault, data = damage(random, gz(random, payload(random)))
        options = [random.choice(["-dc", "-dc", "-t"]), *talk]
        add_on_file(draft, f"bad{fault}", options, draft.put(fault, ".gz", data))
