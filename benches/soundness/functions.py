"""Writes random C functions, and a main that calls each with every input that matters to it."""

from random import Random

OUTSIDE = """
extern unsigned char g;
static unsigned *kept;
void remember(unsigned *place) { kept = place; }
void poke(unsigned value) { *kept ^= value; g += value & 3; }
unsigned twice(unsigned (*function)(unsigned), unsigned value) { return function(function(value)); }
"""
"""Compiled without debug information, so that nothing is known of it."""

HEAD = """#include <ctype.h>
#include <stdlib.h>
#include <string.h>
void remember(unsigned *place);
void poke(unsigned value);
unsigned twice(unsigned (*function)(unsigned), unsigned value);
#define APART __attribute__((noinline))
unsigned char g;
static const short table[16] = {3, -1, 4, 1, -5, 9, 2, 6, 500, 3, 5, -8, 9, 7, 9, 300};
static unsigned bump(unsigned value) { g++; return value + g; }
static APART void put(unsigned *to, unsigned value) { *to = value; }
static unsigned fold(unsigned x, int depth) { return depth ? fold(x * 3, depth - 1) ^ 5 : x; }
"""

MAIN = """
#define TRY(function) \\
    for (int input = 0; input < 1 << 15; input++) { \\
        unsigned char cells[2] = {input >> 11 & 1, input >> 12 & 1}; \\
        g = input >> 13 & 1; \\
        result = function(input, input >> 8 & 7, cells, cells + (input >> 14)); \\
    }
volatile int result;
int main(void) { %s return 0; }
"""

ARGUMENTS = ["--arg=n=0..7", "--arg=p[1]", "--arg=q[1]"]
VARIABLES = ["x", "y", "z", "s", "c", "w"]
CONSTANTS = [0, 1, 2, 3, 4, 5, 7, 8, 10, 16, 31, 100, 127, 128, 255, 256, 1000, 65535]
EDGES = ["-1", "-7", "0x7fffffff", "0x80000000u", "0xffffffffu", "0x9e3779b9u", "0x100000001"]
TYPES = ["int", "unsigned", "signed char", "unsigned char", "short", "long", "unsigned long"]


def program(seed: int, count: int) -> str:
    functions = [Writer(Random(f"{seed}/{number}")).function(number) for number in range(count)]
    return HEAD + "".join(functions) + MAIN % " ".join(f"TRY(f{number})" for number in range(count))


class Writer:
    """Makes one function. Only `a`, `n`, the lowest bits of memory, and `p == q` matter to it."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.names = [*VARIABLES, "a", "n", "g", "*p", "*q"]
        self.labels = 0
        self.calls_outside = random.random() < 0.3

    def function(self, number: int) -> str:
        lines = [
            f"APART int f{number}(signed char a, int n, unsigned char *p, unsigned char *q) {{",
            "g &= 1; *p &= 1; *q &= 1;",
            f"unsigned x = a * {self.constant()}, y = n; int z = a; short s = a * n;",
            "unsigned char c = a + n, text[8] = {0}; long w = a; int cells[4] = {n, a, 2, 0};",
            "remember(&x);" * self.calls_outside,
            *self.block(2, self.random.randint(2, 4)),
            "return x + y + z + s + c + w + cells[1] + text[2];",
            "}",
        ]
        return "\n".join(lines) + "\n"

    def constant(self) -> str:
        return str(self.random.choice(CONSTANTS if self.random.random() < 0.8 else EDGES))

    def expression(self, depth: int) -> str:
        pick = self.random.choice
        if depth == 0:
            return pick(self.names) if self.random.random() < 0.75 else self.constant()
        a, b = self.expression(depth - 1), self.expression(self.random.randrange(depth))
        return pick(
            [
                f"({a} {pick('+-*&|^+-')} {b})",
                f"({a} {pick('+-*&|^')} {self.constant()})",
                f"({a} {pick('/%')} {pick([2, 3, 6, 7, 10, -3, 641, '7u', '10ul'])})",
                f"({a} {pick('/%')} (({b} & 15) + 1))",
                f"({a} {pick(['<<', '>>'])} {pick(['1', '3', '8', '31', f'({b} & 31)'])})",
                f"({pick(TYPES)}){a}",
                f"({pick('-~!')} {a})",
                pick([f"table[{a} & 15]", f"cells[{a} & 3]", f"text[{a} & 7]"]),
                pick([f"({a} < {b} ? {a} : {b})", f"abs((short){a})", f"!!isdigit({a} & 127)"]),
            ]
        )

    def condition(self) -> str:
        pick = self.random.choice
        relation = pick(["<", "<=", ">", ">=", "==", "!="])
        left = self.expression(pick([0, 0, 1, 1, 2]))
        right = self.constant() if self.random.random() < 0.6 else self.expression(pick([0, 1]))
        match self.random.randrange(14):
            case 0 | 1:
                return f"({self.condition()} {pick(['&&', '||'])} {self.condition()})"
            case 2:
                real = pick(["float", "double"])
                operation = f"{pick('+-*/')} {pick(['0.5f', '3.0'])}"
                return f"({real})(short){left} {operation} {relation} {right}"
            case 3:
                return pick(
                    ["strlen((char *)text)", 'strcmp((char *)text, "\\3")', "(p == q)"]
                ) + pick([" > 0", " == 0"])
            case _:
                return f"{left} {relation} {right}"

    def block(self, depth: int, count: int) -> list[str]:
        return [line for _ in range(count) for line in self.statement(depth)]

    def statement(self, depth: int) -> list[str]:
        nested = [self.choice] * 5 + [self.loop] * 2
        if depth > 0 and self.random.random() < 0.6:
            return self.random.choice([*nested, self.switch, self.tangle])(depth - 1)
        return [self.assignment() if self.random.random() < 0.75 else self.call()]

    def assignment(self) -> str:
        index = self.expression(0)
        places = [*VARIABLES, *VARIABLES, "g", "*p", "*q", f"cells[{index} & 3]"]
        place = self.random.choice([*places, f"text[({index} & 7u) % 7]", f"*({index} ? &x : &y)"])
        operator = self.random.choice(["=", "=", "+=", "^=", "-="])
        return f"{place} {operator} {self.expression(self.random.randrange(3))};"

    def call(self) -> str:
        value = self.expression(1)
        calls = [
            f"put(&{self.random.choice('xy')}, {value});",
            f"y = bump({value});",
            f"y = fold({value}, n);",
            f"memset(text, {value}, n);",
            "memcpy(text, cells, n);",
            f"memcpy(&s, text + ({value} & 3), 2);",
            "w = strtol((char *)text, 0, 10);",
        ]
        outside = [f"poke({value});", f"y = twice(bump, {value});"] * 3 * self.calls_outside
        return self.random.choice(calls + outside)

    def choice(self, depth: int) -> list[str]:
        lines = [f"if ({self.condition()}) {{", *self.block(depth, self.random.randint(1, 2))]
        if self.random.random() < 0.4:
            lines += ["} else {", *self.block(depth, 1)]
        return [*lines, f"return {self.constant()};" * (self.random.random() < 0.1), "}"]

    def loop(self, depth: int) -> list[str]:
        counter = f"i{depth}"
        limit = self.random.choice(["n", "3", "20", "(a & 15)", "(a & 63)" if depth else "5"])
        step = self.random.choice("112")
        head = self.random.choice(
            [
                f"for (int {counter} = 0; {counter} < {limit}; {counter} += {step})",
                f"for (unsigned {counter} = {limit}; {counter} > 0; {counter}--)",
            ]
        )
        self.names += [counter] * 3
        body = self.block(depth, self.random.randint(1, 2))
        if self.random.random() < 0.4:
            body.insert(0, f"if ({self.condition()}) {self.random.choice(['break', 'continue'])};")
        del self.names[-3:]
        return [head + " {", *body, "}"]

    def switch(self, depth: int) -> list[str]:
        lines = [
            f"switch ({self.expression(1)} {self.random.choice(['& 7', '% 6', '& 14', '+ 0'])}) {{"
        ]
        for case in range(self.random.randint(5, 8)):
            lines.append(
                f"case {case}: {self.assignment()}" + " break;" * (self.random.random() < 0.8)
            )
        return [*lines, "default: ;", *self.block(depth, self.random.randrange(2)), "}"]

    def tangle(self, depth: int) -> list[str]:
        """A loop with two entries."""
        self.labels += 1
        label = self.labels
        return [
            f"{{ int turns{label} = n;",
            f"if ({self.condition()}) goto middle{label};",
            f"top{label}: {self.assignment()}",
            f"middle{label}: ;",
            *self.block(depth, 1),
            f"if (turns{label}-- > 0) goto top{label};",
            "}",
        ]
