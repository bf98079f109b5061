"""Accuracy, forgetting and compute as the stream goes by."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from lifelong.simulator.report.drawing import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    ROUTE_COLOURS,
    canvas,
    heat_map,
    name_tasks,
)
from lifelong.simulator.result import Result

MOST_TASK_LINES = 40
PHASE_COLOURS = {"training": BLUE, "search": RED, "affinity": ORANGE, "evaluation": GREEN, "loading": PURPLE}
ROUTE_MARKERS = {"fresh": "o", "transfer": "^", "reuse": "s", "regularize": "D", "search": "P"}


def _timeline(result: Result, label: str) -> tuple[Figure, Axes, np.ndarray]:
    figure, axes = canvas()
    name_tasks(axes.xaxis, [task.name for task in result.tasks])
    axes.set(xlabel="after task", ylabel=label, xlim=(0.6, len(result.tasks) + 0.4))
    axes.grid(axis="y", alpha=0.25)
    axes.set_axisbelow(True)
    return figure, axes, np.arange(1, len(result.tasks) + 1)


def _series(result: Result, metric: str) -> np.ndarray:
    return np.asarray(np.array([entry.metrics[metric] for entry in result.journal], dtype=float) * 100)


def _legend(figure: Figure) -> None:
    figure.legend(
        loc="outside upper center",
        ncols=6,
        columnspacing=0.9,
        handlelength=1.2,
        handletextpad=0.4,
        fontsize=8,
    )


def accuracy(result: Result) -> Figure:
    figure, axes, steps = _timeline(result, "test accuracy (%)")
    is_accuracy = np.array([task.metric == "accuracy" for task in result.tasks])
    scores = np.where(is_accuracy, result.scores * 100, np.nan)
    if len(steps) <= MOST_TASK_LINES:
        axes.plot(steps, scores, color=GREY, linewidth=0.7, alpha=0.6)
    axes.plot(steps, _series(result, "average_accuracy"), color="black", linewidth=2, label="average")
    routes = np.array([task.route for task in result.tasks])
    for route, colour in ROUTE_COLOURS.items():
        if (taken := (routes == route) & is_accuracy).any():
            size = 6 if len(steps) <= MOST_TASK_LINES else 3
            axes.plot(
                steps[taken],
                scores.diagonal()[taken],
                ROUTE_MARKERS[route],
                color=colour,
                ms=size,
                label=route,
            )
    _legend(figure)
    return figure


def forgetting(result: Result) -> Figure:
    figure, axes, steps = _timeline(result, "points")
    marker = "o" if len(steps) <= MOST_TASK_LINES else ""
    axes.plot(steps, _series(result, "forgetting"), color=RED, marker=marker, label="forgetting")
    axes.plot(steps, _series(result, "backward_transfer"), "--", color=BLUE, label="backward transfer")
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, -1), max(high, 1))
    _legend(figure)
    return figure


def _stacked(result: Result, quantity: str, label: str) -> Figure:
    figure, axes, steps = _timeline(result, label)
    # Starting from the origin gives a run of one task an area too.
    spent = {
        phase: np.cumsum([0, *(getattr(e.cost, quantity)[phase] for e in result.journal)])
        for phase in PHASE_COLOURS
    }
    used = [phase for phase in spent if spent[phase][-1]]
    axes.stackplot(
        [0, *steps], *(spent[p] for p in used), labels=used, colors=[PHASE_COLOURS[p] for p in used]
    )
    axes.set_xlim(0, len(steps))
    axes.yaxis.set_major_formatter(EngFormatter())
    _legend(figure)
    return figure


def seconds(result: Result) -> Figure:
    return _stacked(result, "seconds", "seconds so far")


def flops(result: Result) -> Figure:
    return _stacked(result, "flops", "FLOPs so far")


def size(result: Result) -> Figure:
    figure, axes, steps = _timeline(result, "parameters")
    axes.bar(steps, [entry.cost.parameters for entry in result.journal], 0.7, color=BLUE)
    axes.yaxis.set_major_formatter(EngFormatter())
    return figure


def score_matrix(result: Result) -> Figure:
    names = [result.tasks[position].name for position in result.positions("accuracy")]
    return heat_map(
        result.accuracies * 100, names, "after task", "scored on", "test accuracy (%)", "viridis", ".1f"
    )
