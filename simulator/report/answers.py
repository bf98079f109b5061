"""The report's four questions, each answered in a figure and a sentence."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from lifelong.simulator.result import Result
from lifelong.simulator.wording import METRICS, UNDEFINED, number, percent, points, scaled, score


class Answer(NamedTuple):
    question: str
    figure: str
    unit: str
    sentences: list[str]


class Loss(NamedTuple):
    """A task that ended worse than its best. `blow` is the task whose learning cost it the most at once."""

    task: str
    best: str
    last: str
    blow: str


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def losses(result: Result) -> list[Loss]:
    """The worst first: accuracies by the points lost, then errors by the share that is new."""
    found = []
    for task, column in zip(result.tasks, result.scores.T, strict=True):
        steps = np.flatnonzero(~np.isnan(column))
        merit = column[steps] * (1 if task.metric == "accuracy" else -1)
        if len(steps) and merit[-1] < (best := merit.max()):
            blow = result.tasks[steps[np.diff(merit).argmin() + 1]].name
            shown = (score(abs(value), task.metric) for value in (best, merit[-1]))
            drop = (best - merit[-1]) / (1 if task.metric == "accuracy" else -merit[-1])
            found.append((task.metric != "accuracy", -drop, Loss(task.name, next(shown), next(shown), blow)))
    return [loss for *_, loss in sorted(found)]


def answers(result: Result, lost: list[Loss]) -> dict[str, Answer]:
    """By the id of the section that says more."""
    return {
        "scores": _scores(result),
        "forgetting": _forgetting(result, lost),
        "cost": _cost(result),
        "routes": _routes(result),
    }


def _scores(result: Result) -> Answer:
    figures = [
        (number(found["average"]), f"average {METRICS[key]}") for key, found in result.by_metric.items()
    ]
    if result.positions("accuracy"):
        figures.insert(0, (percent(result.average_accuracy), "average accuracy"))
    sentences = [f"A{unit[1:]} {figure}." for figure, unit in figures[1:]]
    scored = [task for task in result.tasks if task.metric == "accuracy" and task.final_score is not None]
    if len(scored) > 1:
        weakest = min(scored, key=lambda task: task.final_score)
        sentences.insert(0, f"The weakest task is {weakest.name}, at {percent(weakest.final_score)}.")
    return Answer("How well did it do?", *figures[0], sentences)


def _forgetting(result: Result, lost: list[Loss]) -> Answer:
    if result.forgetting is None:
        figure, unit = counted(len(lost), "task"), "ended worse"
    else:
        figure, unit = points(result.forgetting), "of accuracy, on average"
    if lost:
        worst = lost[0]
        sentences = [
            f"{len(lost):,} of {counted(len(result.tasks), 'task')} got worse.",
            f"The hardest hit is {worst.task}: {worst.best} → {worst.last.split()[-1]}.",
        ]
    elif (np.isfinite(result.scores).sum(0) > 1).any():
        sentences = ["No task ended below its best score."]
    else:
        figure, unit, sentences = UNDEFINED, "", ["No task was scored twice."]
    return Answer("What did it forget?", figure, unit, sentences)


def _cost(result: Result) -> Answer:
    size = (
        f"It ends with {scaled(result.parameters)} parameters and {scaled(result.memory_bytes, 'B')} stored."
    )
    cached = ["Cached steps count at their first cost."] if any(task.cached for task in result.tasks) else []
    return Answer(
        "What did it cost?",
        f"{number(result.seconds)} s",
        f"and {scaled(result.flops, 'FLOPs')}",
        [size, *cached],
    )


def _routes(result: Result) -> Answer:
    taken = Counter(task.route for task in result.tasks).most_common()
    sentences = [", ".join(f"{count:,} {route}" for route, count in taken) + "."]
    if result.regret is not None:
        sentences.append(f"A decision was {points(result.regret)} short of the best one tried, on average.")
    return Answer(
        "Why did it route so?",
        counted(result.experts, "expert"),
        f"for {counted(len(result.tasks), 'task')}",
        sentences,
    )
