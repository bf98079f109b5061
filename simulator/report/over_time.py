"""Scores, forgetting and costs as the stream goes by. A score or a metric may be missing at any moment."""

from collections.abc import Callable
from typing import Any

import numpy as np
from markupsafe import Markup

from lifelong.simulator.report.axes import task_axis, value_axis
from lifelong.simulator.report.chart import Chart
from lifelong.simulator.report.drawing import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, ROUTES, Symbol, tag
from lifelong.simulator.report.heat_map import Legend, heat_map
from lifelong.simulator.result import Result
from lifelong.simulator.wording import METRICS, number, points, scaled, score

MOST_TASK_LINES = 40
PHASES = {"training": BLUE, "affinity": ORANGE, "search": RED, "evaluation": GREEN, "loading": PURPLE}


def mark_size(tasks: int) -> float:
    return float(np.clip(5 / tasks**0.5, 0.35, 1))


def _timeline(result: Result, label: str, values: Any, *show: Callable[[float], str]) -> tuple[Chart, range]:
    names = [task.name for task in result.tasks]
    return Chart(task_axis("after task", names), value_axis(label, values, *show)), range(1, len(names) + 1)


def _readings(chart: Chart, result: Result, lines: Callable[[int], list[str]]) -> None:
    chart.readings(len(result.tasks), lambda at: "\n".join([f"After {result.tasks[at].name}", *lines(at)]))


def _series(result: Result, metric: str) -> np.ndarray:
    return np.asarray(np.array([entry.metrics[metric] for entry in result.journal], dtype=float) * 100)


def _shown(value: float, metric: str) -> str:
    return score(None if np.isnan(value) else value, metric)


def scored_metrics(result: Result) -> list[str]:
    """Those that some task has a score in."""
    is_scored = np.isfinite(result.scores).any(0)
    return [metric for metric in ("accuracy", *METRICS) if is_scored[result.positions(metric)].any()]


def scores(result: Result, metric: str) -> Markup:
    positions, matrix, is_accuracy = result.positions(metric), result.scores, metric == "accuracy"
    values = matrix[:, positions] * (100 if is_accuracy else 1)
    label = "test accuracy (%)" if is_accuracy else METRICS[metric]
    means = (
        _series(result, "average_accuracy")
        if is_accuracy
        else np.ma.masked_invalid(values).mean(1).filled(np.nan)
    )
    histories: Any = values.T if len(positions) <= MOST_TASK_LINES else np.empty(0)
    drawn = [*histories.flat, *values[positions].diagonal(), *means, *([] if is_accuracy else [0])]
    chart, steps = _timeline(result, label, drawn)
    for column in histories:
        chart.line(steps, column, GREY, 0.8, opacity=0.7)
    _readings(
        chart, result, lambda at: [f"average: {_shown(means[at] / (100 if is_accuracy else 1), metric)}"]
    )
    for position, column in zip(positions, values.T, strict=True):
        task = result.tasks[position]
        learned, final = (_shown(matrix[row, position], metric) for row in (position, -1))
        tip = f"{task.name} ({task.route})\nwhen learned: {learned}\nat the end: {final}"
        chart.point(position + 1, column[position], ROUTES[task.route], tip, mark_size(len(steps)))
    chart.line(steps, means, INK, 2, "average", pointer_events="none")
    taken = {result.tasks[position].route for position in positions}
    for route in filter(taken.__contains__, ROUTES):
        chart.explain(route, ROUTES[route])
    return chart.svg(f"{label} over the stream")


def score_matrix(result: Result) -> Markup:
    names = [result.tasks[position].name for position in result.positions("accuracy")]
    return heat_map(result.accuracies * 100, names, Legend("after", "scored on", "accuracy (%)", 1))


def forgetting(result: Result) -> Markup:
    lost, moved = _series(result, "forgetting"), _series(result, "backward_transfer")
    chart, steps = _timeline(result, "points", [*lost, *moved, -1, 1])
    chart.line(steps, lost, RED, 2, "forgetting")
    chart.line(steps, moved, BLUE, 1.5, "backward transfer", stroke_dasharray="4 4")

    def lines(position: int) -> list[str]:
        found = result.journal[position].metrics
        return [
            f"{key.replace('_', ' ')}: {points(found[key])}" for key in ("forgetting", "backward_transfer")
        ]

    _readings(chart, result, lines)
    return chart.svg("Forgetting and backward transfer over the stream")


def spending(result: Result, quantity: str) -> Markup:
    """Seconds or FLOPs so far, stacked by phase."""
    label, show = ("seconds so far", number) if quantity == "seconds" else ("FLOPs so far", scaled)
    spent = {
        phase: np.cumsum(
            [getattr(entry.cost, quantity).get(phase, 0) for entry in result.journal], dtype=float
        )
        for phase in PHASES
    }
    spent = {phase: totals for phase, totals in spent.items() if totals[-1]}
    floor = np.zeros(len(result.tasks))
    chart, steps = _timeline(result, label, [0, sum(totals[-1] for totals in spent.values())], show)
    for phase, totals in spent.items():
        outline = chart.path([*steps, *steps[::-1]], [*(floor + totals), *floor[::-1]])
        chart.parts.append(tag("path", d=outline, fill=PHASES[phase], stroke="white", stroke_width=0.5))
        chart.explain(phase, Symbol(PHASES[phase], "square"))
        floor = floor + totals
    _readings(
        chart, result, lambda at: [f"{phase}: {show(one[at])}" for phase, one in reversed(spent.items())]
    )
    return chart.svg(f"{label}, by phase")


def size(result: Result) -> Markup:
    costs = [entry.cost for entry in result.journal]
    chart, steps = _timeline(result, "parameters", [0, *(cost.parameters for cost in costs)], scaled)
    chart.line(steps, [cost.parameters for cost in costs], BLUE, 2, "experts, heads and extractors")

    def lines(position: int) -> list[str]:
        cost = costs[position]
        return [
            f"parameters: {scaled(cost.parameters)}",
            f"experts: {cost.experts}",
            f"stored: {scaled(cost.memory_bytes, 'B')}",
        ]

    _readings(chart, result, lines)
    return chart.svg("The agent's parameters over the stream")
