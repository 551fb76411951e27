"""Small C programs for cflow to read."""

from random import Random

from suites.draft import WORDS, pick

DECLARATIONS = [
    ("#include <stdio.h>", 0.7),
    ("#define MAX(a, b) \\\n  ((a) > (b) ? (a) : (b))", 0.3),
    ("/* a comment\n   on two lines */", 0.5),
    ("// a line comment", 0.3),
    ("typedef unsigned long word_t;\nword_t width;", 0.3),
    ("struct node { int v; struct node *next; } head;", 0.25),
    ("typedef struct { int x, y; } point_t;\nstatic point_t origin;", 0.15),
    ("enum color { RED, GREEN = 2 };", 0.15),
    ("static int table[] = { 1, 0x2f, 017 };", 0.2),
    ('const char *msg = "a\\t\\"b\\"\\n";', 0.2),
    ("int (*handler)(int, char **);", 0.1),
    ("extern int errno_like;", 0.15),
    ("double ratio = 1.5e3;", 0.1),
    ("void die(const char *, ...) __attribute__((noreturn));", 0.06),
    ('#line 40 "other.c"', 0.03),
    ("union u { int i; char c[4]; };", 0.06),
    ("int old PARAMS((int a));", 0.04),
]


def c_program(random: Random, has_main: bool = True, prefix: str = "") -> tuple[str, list[str]]:
    """A program's text, and the names of its functions other than main."""
    words = random.sample(WORDS[2:], random.choice([1, 2, 3, 3, 4, 6]))
    names = [prefix + word for word in words]
    if random.random() < 0.2:
        names[0] = "_" + names[0]
    cyclic = random.random() < 0.25
    parts = [*pick(random, DECLARATIONS), "int counter;"]
    for place, name in enumerate(names + ["main"] * has_main):
        parts += function(random, name, names if cyclic else names[:place])
    return "\n".join(parts) + "\n", names


def function(random: Random, name: str, callees: list[str]) -> list[str]:
    """A definition, perhaps after a prototype."""
    is_main = name == "main"
    static = "static " if not is_main and random.random() < 0.3 else ""
    signature = f"{name}(n)\n  int n;" if random.random() < 0.08 else f"{name}(int n)"
    prototype = [f"{static}int {name}(int);"] if not is_main and random.random() < 0.2 else []
    statements = [statement(random, callees, 0) for _ in range(random.randint(1, 3))]
    if is_main:
        statements.append(f"{callees[-1]}(1);")
    body = "\n  ".join([*statements, "return n;"])
    return [*prototype, f"{static}int\n{signature}\n{{\n  {body}\n}}"]


def statement(random: Random, callees: list[str], depth: int) -> str:
    callee = random.choice([*callees, "printf", "abs"])
    call = f"{callee}({random.choice(['n', 'n - 1', '0', 'counter'])})"
    draw = random.random()
    if draw < 0.2 and depth < 2:
        head = random.choice(["if (n > 0)", "while (n--)", "for (; n < 9; n++)"])
        return f"{head} {{\n    {statement(random, callees, depth + 1)}\n  }}"
    if draw < 0.4:
        return random.choice(
            [
                "counter += n;",
                f"{{ int tmp = {call}; n = tmp; }}",
                'puts("hi");',
                "n = 'x';",
                "{ static int calls; calls++; }",
                "head.next->v = n;",
                f"switch (n) {{ case 1: {call}; break; default: ; }}",
            ]
        )
    return call + ";"
