"""Draws the tests of the programs in fixtures/faulty."""

import csv
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

Input = tuple[list[str], str]
"""The arguments and stdin."""


def joined(random: Random, pieces: Sequence[str], least: int, most: int) -> str:
    return "".join(random.choices(pieces, k=random.randint(least, most)))


def advisory(random: Random) -> Input:
    def reading(most: int) -> int:
        """Round numbers meet the rules' limits."""
        value = random.randint(0, most)
        return random.choices([value, value - value % 10, 0], [6, 3, 1])[0]

    level = random.choice([reading(1000), 500 + reading(500)])
    flows = [reading(700), reading(500), reading(100), reading(700)]
    season, gates, ice = random.randrange(4), random.randrange(5), random.choice([0, reading(50)])
    readings = [level, *flows, season, gates, reading(120), ice, reading(100), random.randrange(2)]
    if random.random() < 0.06:
        readings[random.randrange(len(readings))] = random.choice([-1, 4, 5, 2000])
    if random.random() < 0.01:
        readings = readings[: random.randrange(len(readings))]
    return list(map(str, readings)), ""


def scheduler(random: Random) -> Input:
    verbs = {
        "new": (8, 3, 14),
        "tick": (6, 12, 0),
        "lock": (4, 2, 0),
        "unlock": (2, 2, 0),
        "renice": (1, 5, 3),
        "kill": (1, 5, 0),
        "list": (1, 0, 0),
        "halt": (0.1, 0, 0),
    }
    weights = [weight * random.random() for weight, _, _ in verbs.values()]
    lines = []
    for verb in random.choices(list(verbs), weights, k=random.randint(0, 40)):
        numbers = [random.randint(0, most) for most in verbs[verb][1:]]
        if random.random() < 0.05:
            numbers[random.randrange(2)] = random.choice([-1, 3, 4, 12])
        lines.append(f"{verb} {numbers[0]} {numbers[1]}\n")
    return [], "".join(lines)


def replacer(random: Random) -> Input:
    letters = "aaabbbcczAABZ0019   -.$]"

    def atom() -> str:
        members = joined(random, ["a", "b", "B", "a-c", "A-Z", "0-9", "-", " ", "]"], 1, 3)
        choices = [random.choice(letters), ".", f"[{members}]", f"[^{members}]", r"\d", r"\."]
        repeat = random.choices(["", "*", "+", "?"], [6, 1, 1, 1])[0]
        return random.choices(choices, [8, 2, 3, 1, 1, 1])[0] + repeat

    start = random.choices(["", "^", "*"], [40, 8, 1])[0]
    end = random.choices(["", "$", "[a", "\\"], [40, 8, 1, 1])[0]
    pattern = start + "".join(atom() for _ in range(random.randint(1, 3))) + end
    replacement = joined(random, ["x", "<", ">", "&", r"\&", "\\"], 0, 3)
    flags = "".join(flag for flag in "giw" if random.random() < 0.35)
    arguments = [pattern, replacement, *([flags] if flags else [])]
    if random.random() < 0.02:
        arguments = random.choice([[pattern], ["", replacement], [pattern, replacement, "g", "i"]])
    lines = (joined(random, letters, 0, 24) + "\n" for _ in range(random.randint(1, 4)))
    return arguments, "".join(lines)


def tokenizer(random: Random) -> Input:
    def token() -> str:
        inside = joined(random, ["a", "b", " ", "\\", r"\"", "'", "*", "/", "\n"], 0, 4)
        exponent = random.choice("eE") + random.choice(["", "+", "-"]) + joined(random, "12", 0, 2)
        choices = [
            random.choice(["if", "else", "while", "let", "return", "els", "iff"]),
            random.choice("azAZ_") + joined(random, "abzAZ_09", 0, random.choice([3, 14])),
            joined(random, "0123456789_", 1, 4) + random.choice(["", "", ".", ".5", exponent]),
            random.choice(["0x", "0b"]) + joined(random, "0011129afAFg_", 0, 3),
            random.choice([f'"{inside}"', f"'{inside[:2]}'", f'"{inside}']),
            random.choice([f"/*{inside}*/", f"/* /*{inside}*/ */", f"#{inside}\n", "/*"]),
            joined(random, "(([[)]", 1, 4) if random.random() < 0.5 else "(a[1])",
            joined(random, "+-*/==!<<>>&&||,;@", 1, 2),
        ]
        return random.choice(choices) + random.choices([" ", "", "\n", "\t"], [6, 2, 2, 1])[0]

    return [], "".join(token() for _ in range(random.randint(0, 12)))


PROGRAMS: dict[str, Callable[[Random], Input]] = {
    "advisory": advisory,
    "scheduler": scheduler,
    "replacer": replacer,
    "tokenizer": tokenizer,
}


def write_suite(name: str, folder: Path, tests: int) -> Path:
    """Writes so many different tests into `folder`, and returns its suite.csv."""
    random = Random(name)
    drawn: dict[tuple[str, str], None] = {}
    while len(drawn) < tests:
        arguments, stdin = PROGRAMS[name](random)
        drawn[shlex.join(arguments), stdin] = None
    folder.mkdir()
    with (folder / "suite.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["name", "args", "stdin"])
        for number, (line, stdin) in enumerate(drawn):
            test = f"t{number:04}"
            if stdin:
                (folder / test).write_text(stdin)
            # After a blank, a first quote is not taken for a spreadsheet's guard.
            writer.writerow([test, f" {line}", test if stdin else ""])
    return folder / "suite.csv"
