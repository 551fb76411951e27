"""Draws coverage over time as SVG: one panel a program, one line a tool."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape

Timeline = Sequence[tuple[float, int]]

WIDTH, HEIGHT, LEFT, TOP, RIGHT, BOTTOM = 420, 260, 52, 34, 330, 220
COLOURS = ("#8a5a00", "#1f5fbf", "#17703f")


def plot(curves: Mapping[str, Mapping[str, Timeline]], seconds: int) -> str:
    height = HEIGHT * ((len(curves) + 1) // 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {2 * WIDTH} {height}" '
        'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="#fff"/>'
    ]
    for place, (title, lines) in enumerate(curves.items()):
        corner = f"{WIDTH * (place % 2)} {HEIGHT * (place // 2)}"
        parts += [f'<g transform="translate({corner})">', *panel(title, lines, seconds), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = "#333") -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(words)}</text>'


def panel(title: str, lines: Mapping[str, Timeline], seconds: int) -> Iterator[str]:
    top = 200 * (max(line[-1][1] for line in lines.values()) // 200 + 1)

    def x(time: float) -> float:
        return LEFT + (RIGHT - LEFT) * min(time / seconds, 1)

    def y(outcomes: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * outcomes / top

    yield text(LEFT, 20, f"{title}: outcomes of the binary")
    for quarter in range(5):
        level, time = top * quarter // 4, seconds * quarter / 4
        yield f'<path d="M{LEFT} {y(level):.0f}H{RIGHT}" stroke="#ddd"/>'
        yield text(LEFT - 6, y(level) + 4, str(level), "end")
        yield text(x(time), BOTTOM + 16, f"{time:g} s", "middle")
    label = float(BOTTOM)
    ranked = sorted(zip(lines.items(), COLOURS, strict=False), key=lambda pair: pair[0][1][-1][1])
    for (name, line), colour in ranked:
        points = " ".join(dict.fromkeys(f"{x(time):.0f},{y(n):.0f}" for time, n in line))
        yield f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        label = min(label - 13, y(line[-1][1]) + 4)
        yield text(RIGHT + 6, label, name, colour=colour)
