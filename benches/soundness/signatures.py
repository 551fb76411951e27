"""Writes functions with random parameters, and a main that takes every outcome that it can.

Each function has a parameter `n`, which `--arg` keeps below 10, and tests all its other numbers
against 50. A prover that looks for `n` in the wrong register calls one of those tests dead.
"""

from dataclasses import dataclass, field
from random import Random

ARGUMENTS = ["--arg=n=0..9"]
PLAIN = ["char", "short", "int", "int", "long", "unsigned char", "float", "float", "double"]
WIDE = ["long double", "__int128", "__float128"]
HEAD = """volatile int sink, zero, high = 99;
typedef int pair __attribute__((vector_size(8)));
typedef float quad __attribute__((vector_size(16)));
typedef long loose __attribute__((aligned(4)));
"""


@dataclass
class Type:
    name: str
    numbers: list[str] = field(default_factory=lambda: [""])
    """What follows a variable's name to reach each number in it."""


class Writer:
    def __init__(self, seed: str, is_cpp: bool, is_clang: bool) -> None:
        self.random = Random(seed)
        self.is_cpp, self.is_clang = is_cpp, is_clang
        self.records: list[str] = []

    def chance(self, chance: float) -> bool:
        return self.random.random() < chance

    def type(self, depth: int) -> Type:
        if depth and self.chance(0.55):
            return self.record(depth - 1)
        if self.chance(0.8):
            return Type(self.random.choice(PLAIN))
        odd = [Type("pair", ["[0]", "[1]"]), Type("quad", ["[0]", "[3]"]), Type("loose")]
        return self.random.choice([*odd, *map(Type, WIDE)])

    def member(self, name: str, depth: int) -> tuple[str, list[str]]:
        inner = self.type(depth if self.chance(0.4) else 0)
        numbers = [f".{name}{number}" for number in inner.numbers]
        pick = self.random.choice
        return pick(
            [(f"{inner.name} {name};", numbers)] * 7
            + [
                (f"{inner.name} {name} __attribute__((aligned({pick([8, 16, 32])})));", numbers),
                (f"{inner.name} {name} __attribute__((packed));", numbers),
                (f"{pick(PLAIN)} {name}[2];", [f".{name}[0]", f".{name}[1]"]),
                (f"{pick(['int', 'long'])} {name} : {pick([9, 17, 31])};", [f".{name}"]),
                (f"{pick(['int', 'long'])} : {pick([0, 8, 32])};", []),
                (f"{pick(PLAIN)} {name}[0];", []),
                (f"struct {{}} {name};", []),
            ]
        )

    def record(self, depth: int) -> Type:
        members = [self.member(f"m{index}", depth) for index in range(self.random.randint(1, 3))]
        tag, is_union = f"r{len(self.records)}", self.chance(0.15)
        name = f"{'union' if is_union else 'struct'} {tag}"
        text = [declaration for declaration, _ in members]
        if self.is_cpp and depth and not is_union and self.chance(0.5):
            text.append(self.special_member(tag))
        attribute = self.random.choice(["", "", "", "", "packed", "aligned(16)"])
        self.records.append(f"{name} {{ {' '.join(text)} }} __attribute__(({attribute}));")
        used = members[:1] if is_union else members
        return Type(name, [number for _, numbers in used for number in numbers])

    def special_member(self, tag: str) -> str:
        """Some of these make C++ pass a hidden pointer."""
        copy = f"{tag}(const {tag} &other) {{ __builtin_memcpy(this, &other, sizeof other); }}"
        return self.random.choice(
            [
                f"~{tag}() {{ sink = 0; }}",
                f"~{tag}() = default;",
                f"{tag}() = default; {copy}",
                "static int shared;",
            ]
        )

    def convention(self) -> str:
        others = ["regcall", "preserve_most", "swiftcall", "vectorcall"] * self.is_clang
        return self.random.choice(["ms_abi", *others]) if self.chance(0.1) else ""

    def function(self, name: str) -> tuple[str, str]:
        """Its definition, and the block of main that calls it."""
        count = self.random.choice([1, 2, 2, 3, 4, 8])
        parameters = [(f"p{index}", self.type(2)) for index in range(count)]
        unused = {parameter for parameter, _ in parameters if self.chance(0.2)}
        tested = [p + number for p, t in parameters if p not in unused for number in t.numbers]
        locals_ = " ".join(f"static {type_.name} {p};" for p, type_ in parameters)
        kind = self.random.choice(["int", "int", "char", "long", "float", "double"])
        parameters.insert(self.random.randint(0, count), ("n", Type(kind)))
        names = ", ".join(parameter for parameter, _ in parameters)
        declared = [f"{type_.name} {parameter}" for parameter, type_ in parameters]
        is_old_style = not self.is_cpp and self.chance(0.2)
        head = f"({names}) {'; '.join(declared)};" if is_old_style else f"({', '.join(declared)})"
        result = self.type(2).name
        linkage = "static" if self.chance(0.4) else 'extern "C"' * self.is_cpp
        lines = [
            f"{linkage} __attribute__((noinline, {self.convention()})) {result} {name}{head} {{",
            *(f"if ({number} > 50) sink = {index};" for index, number in enumerate(tested[:12])),
            "if (n > 50) sink = -1;",
            f"static {result} result; return result;",
            "}",
        ]
        fill = " ".join(f"{number} = round ? high : zero;" for number in tested)
        calls = f"{kind} n = zero + round; {fill} {name}({names}); n += 7; {name}({names});"
        return "\n".join(lines), f"for (int round = 0; round < 2; round++) {{ {locals_} {calls} }}"


def program(seed: int, count: int, is_cpp: bool, is_clang: bool) -> str:
    writer = Writer(f"signatures/{seed}", is_cpp, is_clang)
    functions, calls = zip(*(writer.function(f"f{number}") for number in range(count)), strict=True)
    return "\n".join([HEAD, *writer.records, *functions, "int main(void) {", *calls, "}", ""])
