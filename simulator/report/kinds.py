"""Figures for generation and causal tasks."""

import base64
import csv
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lifelong.simulator.report.drawing import BLUE, GREY, ORANGE, canvas, name_tasks, short
from lifelong.simulator.result import Result
from lifelong.simulator.wording import METRICS

MOST_MOMENTS, MOST_TASKS, MOST_LINES = 4, 12, 12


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


def errors_over_time(result: Result, metric: str) -> Figure:
    figure, axes = canvas()
    steps, scores, positions = np.arange(1, len(result.tasks) + 1), result.scores, result.positions(metric)
    for position in positions:
        style: dict[str, Any] = {} if len(positions) <= MOST_LINES else {"color": GREY, "linewidth": 0.7}
        axes.plot(
            steps, scores[:, position], marker="o", ms=4, label=short(result.tasks[position].name), **style
        )
    name_tasks(axes.xaxis, [task.name for task in result.tasks])
    axes.set(xlabel="after task", ylabel=METRICS[metric], xlim=(0.6, len(steps) + 0.4))
    axes.set_ylim(0, 1.1 * np.nanmax(scores[:, positions]) or 1)
    if len(positions) <= MOST_LINES:
        figure.legend(
            axes.lines,
            [str(line.get_label()) for line in axes.lines],
            loc="outside upper center",
            ncols=3,
            fontsize=8,
        )
    return figure


def effects(result: Result, position: int) -> Figure:
    """The rows' effects, beside the average effect and its interval."""
    task, (figure, axes) = result.tasks[position], canvas(5.0, 2.6)
    file, found = _attachment(result, task.files["effects.csv"]), task.details["effects"]
    if file.is_file():
        with file.open(encoding="utf-8", newline="") as stream:
            rows = np.array([row[-len(found) :] for row in csv.reader(stream)][1:], dtype=float)
        axes.hist(
            rows,
            30,
            color=[BLUE] if len(found) == 1 else None,
            label=[f"rows: {short(one['arm'])}" for one in found],
        )
    for number, one in enumerate(found):
        axes.axvspan(*one["interval"], color=ORANGE, alpha=0.3, linewidth=0)
        axes.axvline(
            one["average_effect"], color=ORANGE, label=None if number else "average, with 95% interval"
        )
    axes.set(xlabel=f"estimated effect against {short(task.details['control'])}", ylabel="rows")
    figure.legend(loc="outside upper center", ncols=3, fontsize=8)
    return figure
