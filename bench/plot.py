# SPDX-License-Identifier: BSD-3-Clause
"""The size curves as an SVG: the whole steps against every rival, and then
the speed-ups of all curves."""

from dataclasses import dataclass
from math import ceil, floor, log2, log10
from typing import TextIO
from xml.sax.saxutils import escape

from catalog import KIB, MIB
from report import curves, over_the_best
from rounds import Result

Line = dict[int, float]

WIDTH, HEIGHT = 460, 340  # of a panel
COLUMNS = 2
LEFT, RIGHT, TOP, BOTTOM = 58, 22, 34, 46

# These stay apart for colour-blind readers too.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#000000"]


def size_label(size: int) -> str:
    for unit, name in [(MIB, "MiB"), (KIB, "KiB")]:
        if size >= unit:
            return f"{size // unit} {name}"
    return f"{size} B"


def time_label(nanoseconds: float) -> str:
    for unit, name in [(1e6, "ms"), (1e3, "µs")]:
        if nanoseconds >= unit:
            return f"{nanoseconds / unit:g} {name}"
    return f"{nanoseconds:g} ns"


def text(x: float, y: float, words: str, anchor: str, more: str = "") -> str:
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{more}>'
        f"{escape(words)}</text>"
    )


def path(points: list[tuple[float, float]], colour: str, width: int) -> str:
    steps = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return (
        f'<polyline points="{steps}" fill="none" stroke="{colour}" '
        f'stroke-width="{width}"/>'
    )


@dataclass(frozen=True)
class Panel:
    """Both axes are logarithmic."""

    title: str
    lines: dict[str, Line]
    ticks: dict[float, str]  # the lowest and highest bound the panel

    @property
    def sizes(self) -> list[int]:
        return sorted({size for line in self.lines.values() for size in line})

    def x(self, size: int) -> float:
        first, last = self.sizes[0], self.sizes[-1]
        share = log2(size / first) / log2(last / first)
        return LEFT + share * (WIDTH - LEFT - RIGHT)

    def y(self, value: float) -> float:
        low, high = min(self.ticks), max(self.ticks)
        share = log2(high / value) / log2(high / low)
        return TOP + share * (HEIGHT - TOP - BOTTOM)

    def grid(self) -> list[str]:
        base = HEIGHT - BOTTOM
        parts = [text(WIDTH / 2, HEIGHT - 10, "Message size", "middle")]
        for value, label in self.ticks.items():
            y = self.y(value)
            shade = "#777" if value == 1 else "#ddd"
            parts.append(path([(LEFT, y), (WIDTH - RIGHT, y)], shade, 1))
            parts.append(text(LEFT - 6, y + 4, label, "end"))
        for size in [8**power for power in range(1, 9)]:
            if self.sizes[0] <= size <= self.sizes[-1]:
                x = self.x(size)
                parts.append(path([(x, TOP), (x, base)], "#ddd", 1))
                parts.append(text(x, base + 16, size_label(size), "middle"))
        return parts

    def draw(self) -> list[str]:
        parts = [text(LEFT, 20, self.title, "start", ' font-weight="bold"')]
        parts += self.grid()
        for number, (name, line) in enumerate(self.lines.items()):
            colour = COLOURS[number % len(COLOURS)]
            points = [(self.x(size), self.y(line[size])) for size in line]
            y = TOP + 14 + 15 * number
            parts.append(path(points, colour, 2))
            parts.append(path([(LEFT + 8, y), (LEFT + 26, y)], colour, 2))
            parts.append(text(LEFT + 31, y + 4, name, "start"))
        return parts


def extremes(lines: dict[str, Line]) -> tuple[float, float]:
    values = [value for line in lines.values() for value in line.values()]
    return min(values), max(values)


def times_panel(title: str, curve: list[Result]) -> Panel:
    ours = curve[0].test.ours.name
    names = [ours, *dict.fromkeys(each.rival for each in curve)]
    lines = {
        name: {
            each.size: each.value(name)
            for each in curve
            if name in (ours, each.rival)
        }
        for name in names
    }
    low, high = extremes(lines)
    powers = range(floor(log10(low)), floor(log10(high)) + 2)
    ticks = {10.0**power: time_label(10.0**power) for power in powers}
    return Panel(f"Time: {title}", lines, ticks)


def ratio_ticks(lines: dict[str, Line]) -> dict[float, str]:
    low, high = extremes(lines)
    powers = range(min(floor(log2(low)), 0), max(ceil(log2(high)), 1) + 1)
    return {2.0**power: f"{2.0**power:g}x" for power in powers}


def rivals_panel(title: str, curve: list[Result]) -> Panel:
    lines: dict[str, Line] = {}
    for each in curve:
        lines.setdefault(f"over {each.rival}", {})[each.size] = each.speedup
    return Panel(f"Speed-up: {title}", lines, ratio_ticks(lines))


def speedups_panel(found: dict[str, list[Result]]) -> Panel:
    lines = {title: over_the_best(curve) for title, curve in found.items()}
    return Panel("Speed-up over the best rival", lines, ratio_ticks(lines))


def make_panels(results: list[Result]) -> list[Panel]:
    patterns, others = (
        curves([r for r in results if (r.test.kind == "steps") == wanted])
        for wanted in (True, False)
    )
    panels = [rivals_panel(*each) for each in patterns.items()]
    if patterns:
        panels.append(times_panel(*next(iter(patterns.items()))))
    if others:
        panels.append(times_panel(*next(iter(others.items()))))
        panels.append(speedups_panel(others))
    return panels


def write_svg(results: list[Result], file: TextIO) -> None:
    """Needs a curve among the results."""
    panels = make_panels(results)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH * COLUMNS}" '
        f'height="{HEIGHT * ceil(len(panels) / COLUMNS)}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for number, panel in enumerate(panels):
        row, column = divmod(number, COLUMNS)
        place = f"{column * WIDTH} {row * HEIGHT}"
        parts += [f'<g transform="translate({place})">', *panel.draw(), "</g>"]
    print(*parts, "</svg>", sep="\n", file=file)
