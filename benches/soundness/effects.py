"""Writes random programs whose control and memory change behind a function's back.

They are the random functions, with exceptions and destructors in C++, and with longjmp, signal
handlers and threads that are joined in C.
"""

from random import Random

from soundness import functions

C_HEAD = """#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
static jmp_buf *catcher;
static APART void fail(int really) { if (really && catcher) _longjmp(*catcher, 1); }
static void *flip(void *place) { *(unsigned *)place ^= 1; g++; return 0; }
static void handle(int number) { g += 2; }
"""
CPP_HEAD = """static APART void fail(int really) { if (really) throw really; }
struct Guard { unsigned &place; ~Guard() { if (place & 1) place += 3; else g++; } };
struct Shape { virtual unsigned change(unsigned &place) { return place; } };
struct Other : Shape { unsigned change(unsigned &place) { fail(place == 3); return place++; } };
static Shape shape;
static Other other;
static Shape *shapes[2] = {&shape, &other};
"""
MAIN = """
volatile int result;
int main(int argc, char **argv) {
    for (int input = 0; input < (argc > 1 ? 1 << 15 : 1); input += 61) {
        unsigned char cells[2];
        %s
    }
    return 0;
}
"""
CALL = (
    "cells[0] = input >> 11, cells[1] = input >> 12, g = input >> 13; "
    "result = f%d(input, input >> 8 & 7, cells, cells + (input >> 14));"
)


class Writer(functions.Writer):
    def __init__(self, random: Random, effects: list[str]) -> None:
        super().__init__(random)
        self.effects = effects
        self.calls_outside = False

    def statement(self, depth: int) -> list[str]:
        if self.random.random() < 0.8:
            return super().statement(depth)
        self.labels += 1
        mark, inner = f"mark{self.labels}", max(depth - 1, 0)
        if "exceptions" in self.effects:
            return self.random.choice([self.catch, self.catch, self.guard])(mark, inner)
        match self.random.choice(self.effects):
            case "longjmp":
                return self.jump(mark, inner)
            case "signals":
                return ["signal(SIGUSR1, handle);", f"if ({self.condition()}) raise(SIGUSR1);"]
            case _:
                start = f"pthread_t {mark}; pthread_create(&{mark}, 0, flip, &y);"
                return [f"if (n == 7 && a % 8 == 0) {{ {start} pthread_join({mark}, 0); }}"]

    def tangle(self, depth: int) -> list[str]:
        """C++ forbids a jump past a declaration."""
        return self.loop(depth) if "exceptions" in self.effects else super().tangle(depth)

    def failing(self, mark: str, depth: int) -> list[str]:
        body = self.block(depth, 1)
        return [f"{mark} = 1;", *body, f"fail({self.condition()});", f"{mark} = 2;"]

    def outcome(self, mark: str) -> list[str]:
        return [f"if ({mark} == 1) {self.assignment()}", "}"]

    def catch(self, mark: str, depth: int) -> list[str]:
        handler = f"}} catch (int) {{ {self.assignment()} }}"
        body = self.failing(mark, depth)
        return [f"{{ volatile int {mark} = 0;", "try {", *body, handler, *self.outcome(mark)]

    def guard(self, mark: str, depth: int) -> list[str]:
        call = f"z = shapes[{self.expression(0)} & 1]->change(y);"
        return [f"{{ Guard {mark}{{x}};", call, *self.block(depth, 1), "}"]

    def jump(self, mark: str, depth: int) -> list[str]:
        start = [f"{{ volatile int {mark} = 0; jmp_buf here, *outer = catcher; catcher = &here;"]
        # A block of its own could be left by `break`, with the catcher still set.
        body = [f"{mark} = 1;", self.assignment(), f"fail({self.condition()});", f"{mark} = 2;"]
        return [*start, "if (!_setjmp(here)) {", *body, "} catcher = outer;", *self.outcome(mark)]


def program(seed: int, count: int, is_cpp: bool) -> str:
    """In C, most programs lack some effects, since naming one may cost all proofs about memory."""
    random = Random(f"effects/{seed}")
    effects = random.choice([["longjmp"], ["longjmp"], ["signals"], ["threads", "longjmp"]])
    effects = ["exceptions"] if is_cpp else effects
    bodies = [Writer(Random(f"{seed}/{n}"), effects).function(n) for n in range(count)]
    calls = [CALL % number for number in range(count)]
    if is_cpp:
        bodies = [f'extern "C" {body}' for body in bodies]
        calls = [f"try {{ {call} }} catch (int) {{}}" for call in calls]
    head = functions.HEAD + (CPP_HEAD if is_cpp else C_HEAD)
    return head + "".join(bodies) + MAIN % "\n".join(calls)
