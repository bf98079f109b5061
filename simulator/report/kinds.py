"""Figures for generation and causal tasks."""

import base64
import csv
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from lifelong.simulator.report.answers import counted
from lifelong.simulator.report.axes import value_axis
from lifelong.simulator.report.chart import Chart
from lifelong.simulator.report.drawing import GREEN, INK, ORANGE, PURPLE, SKY, Symbol, short
from lifelong.simulator.result import Result
from lifelong.simulator.wording import number

MOST_MOMENTS, MOST_TASKS, BINS = 4, 12, 30
ARM_COLOURS = (SKY, ORANGE, GREEN, PURPLE)


def of_kind(result: Result, kind: str) -> list[tuple[int, Any]]:
    """The latest tasks of this kind, with their positions."""
    return [(position, task) for position, task in enumerate(result.tasks) if task.kind == kind][-MOST_TASKS:]


def _attachment(result: Result, path: str) -> Path:
    # The last two parts only: a shared folder must not be able to name files outside itself.
    return Path(result.run, "tasks", *(part for part in Path(path).parts[-2:] if part not in ("..", "/")))


def sample_grids(result: Result, position: int) -> list[tuple[str, str]]:
    """The first and the latest moments of a task's samples: the task just learned, and the picture's URL."""
    moments = [
        (entry.name, _attachment(result, entry.attachments[position]["samples.png"]))
        for entry in result.journal
        if position in entry.attachments
    ]
    return [
        (name, "data:image/png;base64," + base64.b64encode(file.read_bytes()).decode())
        for name, file in moments[:1] + moments[1:][1 - MOST_MOMENTS :]
        if file.is_file()
    ]


def mode_histories(result: Result, position: int) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each of a task's modes when it was learned, and at the end."""
    first, last = result.journal[position].details[position], result.tasks[position].details
    return list(zip(first["modes"], last["modes"], strict=True))


def effects(result: Result, position: int) -> Markup:
    """The rows' effects, beside the average effect and its interval."""
    task = result.tasks[position]
    file, found = _attachment(result, task.files["effects.csv"]), task.details["effects"]
    rows = np.empty((0, len(found)))
    if file.is_file():
        with file.open(encoding="utf-8", newline="") as stream:
            rows = np.array([row[-len(found) :] for row in csv.reader(stream)][1:], dtype=float)
    label = f"estimated effect against {short(task.details['control'])}"
    across = value_axis(label, np.append(rows, [one["interval"] for one in found]))
    edges = np.linspace(across.low, across.high, BINS + 1)
    counts = np.array([np.histogram(column, edges)[0] for column in rows.T])
    chart, width = Chart(across, value_axis("rows", [0, counts.max()]), 140), np.diff(edges)[0] / len(found)
    for arm, (one, colour) in enumerate(zip(found, cycle(ARM_COLOURS))):
        chart.explain(f"arm {short(one['arm'])}", Symbol(colour, "square"))
        for low, high, count in zip(edges[:-1], edges[1:], counts[arm], strict=True):
            tip = f"{one['arm']}: {counted(count, 'row')} from {number(low)} to {number(high)}"
            chart.bar((low + arm * width, low + (arm + 0.92) * width), (0, count), colour, tip)
    for arm, one in enumerate(found):
        level, mean = chart.up.high * (1 - 0.06 * arm), one["average_effect"]
        chart.line((mean, mean), (0, level), INK, 1, stroke_dasharray="3 3")
        chart.line(one["interval"], (level, level), INK, 2, "" if arm else "average, with 95% interval")
        chart.point(
            mean, level, Symbol(INK, "circle"), f"average effect of {one['arm']}: {number(mean)}", 0.8
        )
    return chart.svg(f"The effects in {task.name}")
