"""The tests of cflow."""

import shlex

from suites.c_source import c_program
from suites.draft import Draft

MODES = (
    [("plain", "")] * 5
    + [("tree", "--tree")] * 3
    + [("reverse", "-r")] * 2
    + [("xref", "-x")] * 2
    + [("posix", "--format=posix")] * 2
    + [("dot", "--format=dot")]
)
SYMBOLS = ["__attribute__:wrapper", "PARAMS:wrapper", "word_t:type", "abs:=puts"]


def fill(draft: Draft, total: int) -> None:
    random = draft.random
    texts = [c_program(random, random.random() < 0.9) for _ in range(55)]
    programs = [(draft.put("prog", ".c", text), names) for text, names in texts]
    libraries = [
        draft.put("lib", ".c", c_program(random, False, random.choice(["", "lib_"]))[0])
        for _ in range(6)
    ]
    first = programs[0][0]
    for line in (
        "--help", "--usage", "-V", "--bogus", "", "inputs/missing.c", f"--format=nope {first}",
        f"-i q {first}", f"-s bad {first}", f"--level-indent=bad=1 {first}",
        draft.put("empty", ".c", ""),
    ):  # fmt: skip
        draft.add("cli", shlex.split(line))
    while len(draft.rows) < total:
        add_everyday_test(draft, *random.choice(programs), libraries)


def add_everyday_test(draft: Draft, path: str, names: list[str], libraries: list[str]) -> None:
    random = draft.random
    kind, mode = random.choice(MODES)
    options = mode.split() + some_options(draft, names)
    draw = random.random()
    if draw < 0.08:
        text = c_program(random)[0]
        cut = random.randrange(len(text))
        stray = random.choice(['"', "/*", "}", "((", "@"])
        text = random.choice([text[:cut], text[:cut] + stray + text[cut:]])
        draft.add("broken", [*options, *draft.some(("-v", 0.5)), draft.put("broken", ".c", text)])
    elif draw < 0.12:
        draft.add(kind, [*options, "/dev/stdin"], stdin=path)
    else:
        others = random.sample(libraries, random.choice([0] * 8 + [1, 2]))
        draft.add(kind, [*options, path, *others])


def some_options(draft: Draft, names: list[str]) -> list[str]:
    random = draft.random
    return draft.some(
        ("--brief", 0.15),
        ("-n", 0.12),
        ("-l", 0.08),
        (f"-d {random.randint(1, 4)}", 0.15),
        ("-r", 0.04),
        ("-i " + random.choice(["x", "_", "^s", "s", "t", "x_"]), 0.25),
        ("-A", 0.05),
        ("--no-main", 0.03),
        (f"-m {random.choice(names)}", 0.06),
        (f"--target={random.choice(names)}", 0.04),
        ("--omit-arguments", 0.04),
        ("--omit-symbol-names", 0.04),
        ("--emacs", 0.02),
        ("-a", 0.03),
        ("-S", 0.03),
        ("-v", 0.04),
        ("-p 4", 0.02),
        ("--level-indent=" + random.choice(["2", "begin=::", "0=\\t", "1=-x3"]), 0.03),
        ("-s " + random.choice(SYMBOLS), 0.05),
    )
