"""Checks the proofs that two functions are the same against a run of both on every input."""

import re
import subprocess
from collections import Counter
from pathlib import Path
from random import Random

from harness import command, confined, print_table, read_rows, scratch

FUNCTIONS = 60
SECONDS = 60
BUILDS = [
    ("gcc -O0", "gcc -O0"),
    ("gcc -O2", "gcc -O2"),
    ("gcc -O0", "clang -O1"),
    ("clang -O0", "clang -O0"),
]
PROLOGUE = "unsigned state;\nstatic const unsigned char table[4] = {3, 1, 4, 1};\n"
SLIPS = [("<", "<="), ("==", "!="), ("+", "|"), ("^", "+"), ("1", "2"), ("x", "y"), ("7", "3")]
TRUTH = """#include <dlfcn.h>
#include <stdio.h>
typedef unsigned function(unsigned char, unsigned char, unsigned *, unsigned *);
int main(int count, char **names) {
    void *builds[] = {dlopen("./old.so", RTLD_NOW), dlopen("./new.so", RTLD_NOW)};
    for (int at = 1; at < count; at++) {
        function *calls[] = {dlsym(builds[0], names[at]), dlsym(builds[1], names[at])};
        unsigned *states[] = {dlsym(builds[0], "state"), dlsym(builds[1], "state")}, differs = 0;
        for (unsigned input = 0; input < 1 << 18 && !differs; input++) {
            unsigned left[2][4], start = input >> 17 ? input * 2654435761u : 0;
            for (int build = 0; build < 2; build++) {
                unsigned *own = left[build];
                own[0] = start, own[1] = start / 3, *states[build] = start / 5;
                own[2] = calls[build](input, input >> 8, own, own + (input >> 16 & 1));
                own[3] = *states[build];
            }
            for (int part = 0; part < 4; part++) differs |= left[0][part] != left[1][part];
        }
        if (differs) puts(names[at]);
    }
}
"""
"""Prints those that differ: for all arguments, pointers apart and equal, and two memories."""


def expression(random: Random, depth: int) -> str:
    if depth == 0 or random.random() < 0.25:
        return random.choice(["a", "b", "x", "y", "x", "y", "1", "7", "*p", "*q", "state"])
    left, right = expression(random, depth - 1), expression(random, depth - 1)
    operator = random.choice(["+", "-", "^", "&", "<", "==", "table"])
    return f"table[{left} & 3]" if operator == "table" else f"(0u + {left} {operator} {right})"


def statement(random: Random, depth: int) -> str:
    kind = random.random() if depth else 1
    if kind < 0.3:
        arms = statement(random, depth - 1), statement(random, depth - 1)
        return f"if ({expression(random, 2)}) {{ {arms[0]} }} else {{ {arms[1]} }}"
    if kind < 0.5:
        bound, body = random.choice(["a", "(b & 7)", "3"]), statement(random, 0)
        return f"for (unsigned i = 0; i < {bound}; i++) {{ {body} y += i; }}"
    return f"{random.choice(['x', 'y', 'x', 'y', '*p', '*q', 'state'])} = {expression(random, 2)};"


def versions(random: Random, name: str) -> tuple[str, str]:
    """A function, and the same with one slip, which may or may not matter."""
    head = f"unsigned {name}(unsigned char a, unsigned char b, unsigned *p, unsigned *q)"
    body = " ".join(statement(random, 2) for _ in range(3))
    places = [
        (found.start(), right, wrong)
        for right, wrong in SLIPS
        for found in re.finditer(rf"(?<=[ (]){re.escape(right)}(?=[ );])", body)
    ]
    at, right, wrong = random.choice(places or [(0, "", "")])
    old, new = (
        f"{head} {{ unsigned x = a, y = b; {text} return x; }}\n"
        for text in (body, body[:at] + wrong + body[at + len(right) :])
    )
    return old, new


def judge(seed: int, compilers: tuple[str, str], folder: Path) -> Counter[str]:
    random, names = Random(seed), [f"f{number}" for number in range(FUNCTIONS)]
    texts = zip(*(versions(random, name) for name in names), strict=True)
    for build, compiler, text in zip(["old", "new"], compilers, texts, strict=True):
        (folder / f"{build}.c").write_text(PROLOGUE + "".join(text))
        flags = ["-g", "-w", "-fPIC", "-shared", f"{build}.c", "-o", f"{build}.so"]
        subprocess.run([*compiler.split(), *flags], cwd=folder, check=True)
    (folder / "truth.c").write_text(TRUTH)
    subprocess.run(["cc", "-O2", "truth.c", "-o", "truth", "-ldl"], cwd=folder, check=True)
    truth: list[str | Path] = [*confined(folder), "./truth", *names]
    differing = subprocess.check_output(truth, cwd=folder, text=True).split()
    options = ["--function=f*", "--against=old.so", "--no-search", f"--max-time={SECONDS}", "-q"]
    arguments: list[str | Path] = [command("generate"), *options, "new.so"]
    subprocess.run(arguments, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    rows = read_rows(folder / "generated/targets.csv")
    proved = {row["function"] for row in rows if row["verdict"] == "infeasible"}
    return Counter(
        differ=len(differing),
        alike=FUNCTIONS - len(differing),
        proved=len(proved),
        wrongly=len(proved.intersection(differing)),
    )


def soundness() -> None:
    table = []
    for seed, compilers in enumerate(BUILDS):
        with scratch() as folder:
            table.append([" against ".join(compilers), *judge(seed, compilers, folder).values()])
    columns = ["old against new", "differ", "no run differs", "proved", "false proofs"]
    print_table(f"{FUNCTIONS} random functions, each with one slip", columns, table)
