"""Draws time against size, as SVG:

./dev bench sweep | python3 tests/bench/plot.py >doc/allreduce.svg
./dev bench curve | python3 tests/bench/plot.py >doc/wireup.svg
"""

import json
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

PANEL, HEIGHT, LEFT, TOP, GAP = 250, 270, 58, 56, 24
# In the order of the legend.
STYLES = [("#0072b2", "none"), ("#d55e00", "6 3"), ("#009e73", "2 3")]


@dataclass(frozen=True)
class Chart:
    title: str
    contenders: list[str]
    sizes: dict[int, str]
    times: dict[float, str]
    shortest_time: float


ALLREDUCE = Chart(
    "Time of an allreduce against its size; lower is better",
    ["muster", "Open MPI", "Gloo"],
    {8: "8 B", 1 << 10: "1 KiB", 1 << 16: "64 KiB", 1 << 20: "1 MiB", 1 << 26: "64 MiB"},
    {1: "1 µs", 1e2: "100 µs", 1e4: "10 ms", 1e6: "1 s"},
    0.1,
)
WIRE_UP = Chart(
    "A round against the number of ranks",
    ["muster", "--mpi=pmi2", "--mpi=pmix"],
    {4**power: str(4**power) for power in range(1, 6)},
    {1e2: "100 µs", 1e3: "1 ms", 1e4: "10 ms", 1e5: "100 ms", 1e6: "1 s", 1e7: "10 s"},
    50,
)


def scale(value: float, least: float, most: float) -> float:
    return math.log(value / least) / math.log(most / least)


def y_of(chart: Chart, microseconds: float) -> float:
    return TOP + HEIGHT * (1 - scale(microseconds, chart.shortest_time, max(chart.times)))


def text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def line(points: list[tuple[float, float]], contender: int | None = None) -> str:
    style = 'stroke="#ddd"'
    if contender is not None:
        colour, dashes = STYLES[contender]
        style = f'stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
    listed = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{listed}" fill="none" {style}/>'


def panel(chart: Chart, left: float, sweep: dict[str, Any]) -> Iterator[str]:
    def x_of(size: int) -> float:
        return left + PANEL * scale(size, min(chart.sizes) / 2, max(chart.sizes) * 2)

    title = sweep.get("client") or f"{sweep['shape']} (nodes x ranks on each)"
    yield text(left + PANEL / 2, TOP - 10, title)
    for time in chart.times:
        yield line([(left, y_of(chart, time)), (left + PANEL, y_of(chart, time))])
    for size, name in chart.sizes.items():
        yield line([(x_of(size), TOP), (x_of(size), TOP + HEIGHT)])
        yield text(x_of(size), TOP + HEIGHT + 16, name)
    for name, by_size in sweep["us"].items():
        points = [(x_of(int(size)), y_of(chart, time)) for size, time in by_size.items()]
        yield line(points, chart.contenders.index(name))


def main() -> None:
    sweeps = [json.loads(row) for row in sys.stdin if row.startswith("{")]
    chart = WIRE_UP if "client" in sweeps[0] else ALLREDUCE
    width = LEFT + len(sweeps) * (PANEL + GAP)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {TOP + HEIGHT + 28}"'
        ' font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 20, chart.title, "start"),
        *(text(LEFT - 6, y_of(chart, time) + 4, name, "end") for time, name in chart.times.items()),
    ]
    for index, name in enumerate(chart.contenders):
        x = width - 330 + 110 * index
        parts += [line([(x, 16), (x + 28, 16)], index), text(x + 34, 20, name, "start")]
    for index, sweep in enumerate(sweeps):
        parts += panel(chart, LEFT + index * (PANEL + GAP), sweep)
    print(*parts, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
