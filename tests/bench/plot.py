"""Draws time against size from a sweep, as SVG:

./dev bench sweep | python3 tests/bench/plot.py >doc/allreduce.svg
"""

import json
import math
import sys
from collections.abc import Iterator

PANEL, HEIGHT, LEFT, TOP, GAP = 250, 270, 58, 56, 24
COLOURS = {"muster": "#0072b2", "Open MPI": "#d55e00", "Gloo": "#009e73"}
DASHES = {"muster": "none", "Open MPI": "6 3", "Gloo": "2 3"}
SIZES = {8: "8 B", 1 << 10: "1 KiB", 1 << 16: "64 KiB", 1 << 20: "1 MiB", 1 << 26: "64 MiB"}
TIMES = {1: "1 µs", 1e2: "100 µs", 1e4: "10 ms", 1e6: "1 s"}


def scale(value: float, least: float, most: float) -> float:
    return math.log(value / least) / math.log(most / least)


def y_of(microseconds: float) -> float:
    return TOP + HEIGHT * (1 - scale(microseconds, 0.1, 1e6))


def text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def line(points: list[tuple[float, float]], library: str = "") -> str:
    style = 'stroke="#ddd"'
    if library:
        style = f'stroke="{COLOURS[library]}" stroke-width="2" stroke-dasharray="{DASHES[library]}"'
    listed = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{listed}" fill="none" {style}/>'


def panel(left: float, shape: str, times: dict[str, dict[str, float]]) -> Iterator[str]:
    def x_of(size: int) -> float:
        return left + PANEL * scale(size, 4, 1 << 27)

    yield text(left + PANEL / 2, TOP - 10, f"{shape} (nodes x ranks on each)")
    for time in TIMES:
        yield line([(left, y_of(time)), (left + PANEL, y_of(time))])
    for size, name in SIZES.items():
        yield line([(x_of(size), TOP), (x_of(size), TOP + HEIGHT)])
        yield text(x_of(size), TOP + HEIGHT + 16, name)
    for library, by_size in times.items():
        yield line([(x_of(int(size)), y_of(time)) for size, time in by_size.items()], library)


def main() -> None:
    sweeps = [json.loads(row) for row in sys.stdin if row.startswith("{")]
    width = LEFT + len(sweeps) * (PANEL + GAP)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {TOP + HEIGHT + 28}"'
        ' font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 20, "Time of an allreduce against its size; lower is better", "start"),
        *(text(LEFT - 6, y_of(time) + 4, name, "end") for time, name in TIMES.items()),
    ]
    for index, library in enumerate(COLOURS):
        x = width - 330 + 110 * index
        parts += [line([(x, 16), (x + 28, 16)], library), text(x + 34, 20, library, "start")]
    for index, sweep in enumerate(sweeps):
        parts += panel(LEFT + index * (PANEL + GAP), sweep["shape"], sweep["us"])
    print(*parts, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
