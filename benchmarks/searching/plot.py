"""A small SVG line chart of latency against size."""

import math
from collections.abc import Mapping

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 640, 340, 50, 590, 50, 290
COLOURS = ("#1f6feb", "#d1570a")
GRID_MS = 5


def latency_plot(title: str, lines: Mapping[str, Mapping[int, float]]) -> str:
    """Each line maps passages to milliseconds. Sizes are on a logarithmic axis."""
    sizes = sorted(next(iter(lines.values())))
    highest = GRID_MS * math.ceil(max(max(line.values()) for line in lines.values()) / GRID_MS)

    def x(size: int) -> int:
        return round(LEFT + (RIGHT - LEFT) * math.log(size / sizes[0], sizes[-1] / sizes[0]))

    def y(milliseconds: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * milliseconds / highest)

    def label(at_x: int, at_y: int, text: str, anchor: str = "middle", colour: str = "#444") -> str:
        return f'<text x="{at_x}" y="{at_y}" text-anchor="{anchor}" fill="{colour}">{text}</text>'

    parts = ['<rect width="100%" height="100%" fill="white"/>', label(WIDTH // 2, 24, title)]
    for level in range(0, highest + 1, GRID_MS):
        parts.append(f'<path d="M{LEFT} {y(level)}H{RIGHT}" stroke="#ddd"/>')
        parts.append(label(LEFT - 8, y(level) + 4, f"{level} ms", "end"))
    parts += [label(x(size), BOTTOM + 20, f"{size:,}") for size in sizes]
    parts.append(label(WIDTH // 2, BOTTOM + 40, "passages in the project"))
    for (name, line), colour in zip(lines.items(), COLOURS, strict=True):
        points = " ".join(f"{x(size)},{y(line[size])}" for size in sizes)
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{x(size)}" cy="{y(line[size])}" r="3" fill="{colour}"/>' for size in sizes]
        parts.append(label(RIGHT + 8, y(line[sizes[-1]]) + 4, name, "start", colour))
    frame = f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="12"'
    return "\n".join([f"<svg {frame}>", *parts, "</svg>\n"])
