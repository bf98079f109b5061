"""A comparison's score against each kind of cost."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from lifelong.simulator.comparison.table import QUANTITIES, Comparison
from lifelong.simulator.report.drawing import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY, canvas, short, svg

COSTS = {"flops": "FLOPs", "parameters": "parameters", "seconds": "seconds"}
COLOURS, MARKERS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, "black"), "os^DvPX*"


def undominated(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """The points of cost and score that no other beats on both, cheapest first."""
    kept: list[tuple[float, float]] = []
    for cost, score in sorted(points, key=lambda point: (point[0], -point[1])):
        if not kept or score > kept[-1][1]:
            kept.append((cost, score))
    return kept


def frontier(comparison: Comparison, key: str, cost: str) -> Figure:
    found: dict[str, Any] = {name: one for name, one in comparison.policies.items() if one[key]}
    figure, axes = canvas(5.0, 3.2 + 0.07 * len(found))
    (title, scale), points, handles = QUANTITIES[key], [], []
    for one, colour, marker in zip(found.values(), cycle(COLOURS), cycle(MARKERS)):
        points.append((one[cost]["mean"], scale * one[key]["mean"]))
        handles.append(
            axes.errorbar(
                *points[-1], scale * (one[key]["interval"] or 0), fmt=marker, color=colour, elinewidth=0.8
            )
        )
    axes.step(*zip(*undominated(points), strict=True), where="post", color=GREY, linestyle="--", zorder=0)
    axes.set(xlabel=COSTS[cost], ylabel=title, xscale="log")
    axes.set_xlim(min(points)[0] / 1.6, max(points)[0] * 1.6)
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)),
        major_formatter=EngFormatter(),
        minor_formatter=NullFormatter(),
    )
    figure.legend(handles, list(map(short, found)), loc="outside upper center", ncols=3, fontsize=8)
    return figure


def figures(comparison: Comparison) -> dict[str, Markup]:
    """By file name. A stream without accuracies is drawn by its objective."""
    key = next((key for key in ("average_accuracy", "objective") if key in comparison.quantities), None)
    return {f"frontier-{cost}": svg(frontier, comparison, key, cost) for cost in COSTS if key}
