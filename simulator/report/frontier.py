"""A comparison's score against each kind of cost."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

from markupsafe import Markup

from lifelong.simulator.comparison.table import QUANTITIES, Comparison
from lifelong.simulator.report.axes import log_axis, value_axis
from lifelong.simulator.report.chart import Chart
from lifelong.simulator.report.drawing import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SHAPES, SKY, Symbol
from lifelong.simulator.wording import number, printable, scaled

COSTS = {"flops": "FLOPs", "parameters": "parameters", "seconds": "seconds"}
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK)


def undominated(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """The points of cost and score that no other beats on both, cheapest first."""
    kept: list[tuple[float, float]] = []
    for cost, score in sorted(points, key=lambda point: (point[0], -point[1])):
        if not kept or score > kept[-1][1]:
            kept.append((cost, score))
    return kept


def frontier(comparison: Comparison, key: str, cost: str) -> Markup:
    found: dict[str, Any] = {name: one for name, one in comparison.policies.items() if one[key]}
    (title, scale), show = QUANTITIES[key], number if cost == "seconds" else scaled
    points = [(one[cost]["mean"], scale * one[key]["mean"]) for one in found.values()]
    halves = [scale * (one[key]["interval"] or 0) for one in found.values()]
    # The intervals of a few seeds can be far wider than the means' range, so they are cut off at the frame.
    costs, means = zip(*points, strict=True)
    margin = min(max(halves), (max(means) - min(means)) / 4) or max(halves)
    top = min(max(means) + margin, scale) if key == "average_accuracy" else max(means) + margin
    up = value_axis(title, [min(means) - margin, top])
    chart = Chart(log_axis(COSTS[cost], costs, show), up, 240)
    best = undominated(points)
    steps = [
        (x, y)
        for (_, before), (x, after) in zip([best[0], *best], best, strict=False)
        for y in (before, after)
    ]
    xs, ys = zip(*steps, (chart.across.high, best[-1][1]), strict=True)
    chart.line(xs, ys, GREY, 1, stroke_dasharray="4 4")
    symbols = map(Symbol, cycle(COLOURS), cycle(SHAPES))
    for name, (x, y), half, symbol in zip(found, points, halves, symbols, strict=False):
        chart.line((x, x), (max(y - half, up.low), min(y + half, up.high)), symbol.colour, 1, opacity=0.6)
        interval = f" ± {number(half)}" if half else ""
        chart.point(
            x, y, symbol, f"{printable(name)}\n{title}: {number(y)}{interval}\n{COSTS[cost]}: {show(x)}"
        )
    chart.label(points, list(found))
    return chart.svg(f"{title} against {COSTS[cost]}")


def figures(comparison: Comparison) -> dict[str, Markup]:
    """By file name. A stream without accuracies is drawn by its objective."""
    key = next((key for key in ("average_accuracy", "objective") if key in comparison.quantities), None)
    return {f"frontier-{cost}": frontier(comparison, key, cost) for cost in COSTS if key}
