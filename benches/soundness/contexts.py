"""Writes random programs in which what is dead depends on callers, globals and state machines.

Their functions check what they are given, keep state in globals, in blocks on the heap and in their
callers' frames, call themselves, and are called back by the C library.
"""

from random import Random

HEAD = """#include <stdlib.h>
#include <string.h>
#define APART __attribute__((noinline))
struct box { int state, count; struct box *next; int *out; char bytes[4]; };
static int mode = %d, level, fixed = %d, lent, *lender = &lent;
static struct box spare, *saved = &spare;
volatile int result;
static int order(const void *a, const void *b) { level = %d; return *(int *)a - *(int *)b; }
static APART struct box *make(int state) {
    struct box *made = malloc(sizeof *made);
    if (!made) abort();
    made->state = state, made->count = 0, made->next = &spare, made->out = lender;
    return made;
}
static APART void copy(char *to, const char *from, int n) { while (n--) *to++ = *from++; }
static APART void seventh(int a, int b, int c, int d, int e, int f, int *to) { *to = a + f; }
"""
MAIN = """
int main(int argc, char **argv) {
    spare.next = &spare, spare.out = &lent;
    for (int input = 0; input < (argc > 1 ? 1 << 12 : 0); input++) {
        int x = input & 15, y = input >> 4 & 3, depth = 2;
        struct box own = {%d, 0, &spare, &y}, *b = &own, *p = make(%d);
        %s
        saved = spare.next = &spare, spare.out = &lent;
    }
    return 0;
}
"""
NUMBERS = ["x", "y", "mode", "level", "lent", "b->state", "b->count", "p->state", "own.state"]
FAR_NUMBERS = ["*b->out", "b->next->state", "saved->state", "*lender"]
LARGEST = 5


class Writer:
    def __init__(self, random: Random, callees: list[str], is_main: bool = False) -> None:
        self.random, self.callees, self.is_main = random, callees, is_main

    def small(self) -> int:
        return self.random.randint(0, LARGEST)

    def place(self) -> str:
        return self.random.choice(NUMBERS * 2 + FAR_NUMBERS)

    def value(self) -> str:
        place = self.place()
        computed = [place, f"({place} + 1) & 7", f"x & {self.small()}", f"y ? {self.small()} : 1"]
        return self.random.choice([str(self.small())] * 4 + computed)

    def condition(self) -> str:
        left = self.random.choice([self.place()] * 6 + ["fixed", "input >> 6 & 3"])
        right = self.random.choice([str(self.small())] * 3 + [self.place()])
        return f"({left}) {self.random.choice(['==', '!=', '<', '>='])} {right}"

    def box(self) -> str:
        return self.random.choice(["b", "p", "&own", "&own", "&spare", "b->next", "make(1)"])

    def block(self, depth: int) -> str:
        count = self.random.randint(1, 2)
        return "{\n" + "".join(self.statement(depth + 1) + "\n" for _ in range(count)) + "}"

    def machine(self, depth: int) -> str:
        state = self.random.choice(["y", "mode", "b->state", "own.state"])
        cases = "".join(
            f"case {n}: {self.block(depth + 1)} {state} = bits & 1 ? {self.small()} : {n}; break;\n"
            for n in self.random.sample(range(LARGEST + 1), 5)
        )
        return f"for (int bits = input >> 7; bits; bits >>= 1) switch ({state}) {{\n{cases}}}"

    def call(self) -> str:
        callee = self.random.choice(self.callees)
        call = f"{callee}(input, {self.value()}, {self.box()}, depth - 1)"
        return f"if (depth > 0) {self.random.choice(['x', 'y', 'result'])} = {call};"

    def lend(self) -> str:
        """Only `main` may let the address of a local outlive a statement."""
        lasting = [f"saved = {self.box()};", f"b->next = {self.box()};", "p->out = &x;"]
        passing = [
            f"b = {self.box()};",
            f"p = make({self.small()});",
            f"own.next = {self.box()};",
            "own.out = &x;",
            f"{{ struct box t; copy((char *)&t, (char *){self.box()}, sizeof t); *t.out = 4; }}",
            f"{{ struct box t; memcpy(&t, {self.box()}, sizeof t); t.next->state = 3; }}",
            f"seventh({self.small()}, 0, 0, 0, 0, 1, &{self.place()});",
            "b->bytes[x & 3] = 1;",
            "{ int two[2] = {x, y}; qsort(two, 2, sizeof *two, order); }",
        ]
        return self.random.choice(passing + lasting * self.is_main)

    def statement(self, depth: int) -> str:
        kinds = ["assign"] * 3 + ["lend", "lend", "check", "check", "call", "call"]
        kinds += ["if", "if", "loop"] * (depth < 2) + ["machine"] * (depth == 0)
        match self.random.choice(kinds):
            case "assign":
                return f"{self.place()} = {self.value()};"
            case "lend":
                return self.lend()
            case "check":
                return f"if ({self.condition()}) result++;"
            case "call":
                return self.call()
            case "if":
                return f"if ({self.condition()}) {self.block(depth)} else {self.block(depth)}"
            case "loop":
                return f"for (int i = 0; i < (x & 3); i++) {self.block(depth)}"
            case _:
                return self.machine(depth)

    def body(self) -> str:
        return "\n".join(self.statement(0) for _ in range(self.random.randint(3, 5)))


def program(seed: int, count: int) -> str:
    random = Random(f"contexts/{seed}")
    text = HEAD % tuple(random.randint(0, LARGEST) for _ in range(3))
    names = [f"f{number}" for number in range(count)]
    for number, name in enumerate(names):
        writer = Writer(random, names[: number + 1])
        text += f"static APART int {name}(int input, int x, struct box *b, int depth) {{\n"
        text += "if (!b) return -1;\n"
        text += f"int y = {writer.small()}; struct box own = {{x, 0, b, &y}}, *p = b;\n"
        text += f"{writer.body()}\nreturn {writer.value()};\n}}\n"
    writer = Writer(random, names, is_main=True)
    calls = "".join(f"result = {it}(input, {writer.value()}, b, depth);\n" for it in names)
    return text + MAIN % (writer.small(), writer.small(), f"{writer.body()}\n{calls}")
