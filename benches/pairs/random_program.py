"""Writes random marked functions, with loops, arrays, aliasing, globals and calls."""

import random

LARGEST = 23
"""Both parameters run from 0 to this, so a loop can outlast any bound of the checker."""
STATEFUL = 1000
PREAMBLE = """#include "marks.h"
#include <stdlib.h>
#include <string.h>
int shared, kept;
int subject(int a, int b);
static void change(int *target, int by) { PARAMETER(target) PARAMETER(by)
    if (TEST(USE(by) > 11))
        DEF(*USE(target), USE(by) + 1);
    if (TEST(USE(kept) > 3))
        DEF(shared, USE(*USE(target)) & 7);
}
static void down(int *outer, int depth) { PARAMETER(outer) PARAMETER(depth)
    int own;
    DEF(own, USE(*USE(outer)) & 3);
    if (TEST(USE(depth) > 0))
        down(&own, USE(depth) - 1);
    if (TEST(USE(own) == 2))
        DEF(*USE(outer), 1);
    else if (TEST(USE(depth) == 0))
        DEF(*USE(outer), 2);
}
int subject(int a, int b) { PARAMETER(a) PARAMETER(b)
    int x, y, z, i, j, t[4], *p;
    DEF(kept, USE(a) & 7);
    DEF(shared, 1);
    DEF(x, USE(a));
    DEF(y, USE(b));
    DEF(z, 0);
    DEF(p, &x);
    DEF(t[0], 0);
    DEF(t[1], 5);
    DEF(t[2], USE(a));
    DEF(t[3], USE(b));
"""
DRIVER = f"""#include SUBJECT
void begin_run(void);
int main(void) {{
    for (int a = 0; a <= {LARGEST}; a++)
        for (int b = 0; b <= {LARGEST}; b++) begin_run(), subject(a, b);
}}
"""
SCALARS = ["a", "b", "x", "y", "z", "shared", "kept"]


class Writer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.lines: list[str] = []
        self.counters: list[str] = []

    def place(self, scalars: list[str]) -> str:
        index = f"USE({self.random.choice(SCALARS + self.counters)}) & 3"
        return self.random.choice([*scalars, "*USE(p)", f"t[{index}]"])

    def value(self) -> str:
        first, second = self.random.sample(SCALARS + self.counters, 2)
        operand = self.random.choice([f"USE({second})", str(self.random.randint(1, 20))])
        return f"(USE({self.place([first] * 4)}) {self.random.choice('+-^&')} {operand})"

    def condition(self) -> str:
        first, second = self.random.sample(SCALARS + self.counters, 2)
        other = self.random.choice([f"USE({second})", str(self.random.randint(0, 22))])
        relation = self.random.choice(["<", ">", "==", "!="])
        return f"TEST(USE({self.place([first] * 4)}) {relation} {other})"

    def block(self, head: str, depth: int) -> None:
        self.lines.append(head + " {")
        for _ in range(self.random.randint(1, 3)):
            self.statement(depth + 1)
        self.lines.append("}")

    def loop(self, depth: int) -> None:
        counter = "ij"[len(self.counters)]
        end = self.random.choice(["3", "USE(a)", "USE(b)"])
        self.counters.append(counter)
        step = f"DEF({counter}, USE({counter}) + 1)"
        self.block(f"for (DEF({counter}, 0); TEST(USE({counter}) < {end}); {step})", depth)
        self.counters.pop()

    def statement(self, depth: int) -> None:
        kinds = ["assign"] * 4 + ["point", "call", "outside"]
        kinds += ["if", "if", "either", "loop"] * (depth < 2) + ["return"] * (depth > 0)
        match self.random.choice(kinds):
            case "assign":
                self.lines.append(f"DEF({self.place(SCALARS[2:])}, {self.value()});")
            case "point":
                self.lines.append(f"DEF(p, &{self.random.choice(['x', 'y', 'shared'])});")
            case "call":
                target = self.random.choice(["USE(p)", "&y", "&shared"])
                self.lines.append(f"change({target}, {self.value()});")
            case "outside":
                self.lines.append('if (strverscmp("a", "b") > 0) return 0;')
            case "if":
                self.block(f"if ({self.condition()})", depth)
            case "either":
                self.block(f"if ({self.condition()})", depth)
                self.block("else", depth)
            case "loop":
                self.loop(depth)
            case _:
                self.lines.append(f"if ({self.condition()})\nreturn {self.value()};")


class StatefulWriter(Writer):
    """Adds state machines, blocks on the heap, and a callee that passes its local to itself."""

    def machine(self) -> None:
        state = self.random.choice(["z", "kept", "*USE(p)"])
        self.lines.append(f"DEF({state}, 0);")
        self.lines.append("for (DEF(i, USE(a)); TEST(USE(i) > 0); DEF(i, USE(i) >> 1)) {")
        self.counters.append("i")
        for number in range(3):
            self.lines.append(f"{'else ' * bool(number)}if (TEST(USE({state}) == {number})) {{")
            self.statement(2)
            self.lines.append("if (TEST(USE(i) & 1))")
            self.lines += [f"DEF({state}, {self.random.randrange(4)});", "}"]
        self.counters.pop()
        self.lines.append("}")

    def statement(self, depth: int) -> None:
        match self.random.choice(["plain"] * 4 + ["new", "down"] + ["machine"] * 3 * (depth == 0)):
            case "machine":
                self.machine()
            case "new":
                self.lines += [
                    "DEF(p, malloc(sizeof(int)));",
                    f"DEF(*USE(p), {self.random.randrange(4)});",
                ]
            case "down":
                self.lines.append(f"down({self.random.choice(['USE(p)', '&x'])}, USE(b) & 3);")
            case _:
                super().statement(depth)


def random_program(seed: int) -> str:
    """From `STATEFUL` on, the seeds give stateful ones."""
    writer = Writer(seed) if seed < STATEFUL else StatefulWriter(seed)
    for _ in range(writer.random.randint(3, 6)):
        writer.statement(0)
    return PREAMBLE + "\n".join([*writer.lines, f"return {writer.value()};", "}", ""])
