"""Continual-learning metrics, kept up to date one row of the score matrix at a time."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

Metrics = dict[str, float | None]


class Scoreboard:
    """Needs only the scores that changed with each task. An undefined metric is None.

    A metric of the latest row needs all of that row; of earlier rows, it uses the cells that were measured.
    """

    def __init__(self) -> None:
        self._places: dict[int, int] = {}
        self._first, self._current, self._best_before, self._averages = np.empty((4, 0))

    def add(self, position: int, metric: str, changed: Mapping[int, float | None]) -> None:
        """Record one more task, given its own score and those that moved, by position in the stream.

        Only accuracies count here. None or NaN is a score that was not measured.
        """
        if metric == "accuracy":
            self._places[position] = len(self._places)
            before = np.append(self._best_before, np.nan)[: len(self._current)]
            self._best_before = np.fmax(before, self._current)
            self._first, self._current, self._averages = (
                np.append(values, np.nan) for values in (self._first, self._current, self._averages)
            )
        # A checkpoint may fall on a task of another kind, and then it completes the latest row.
        if ours := [task for task in changed if task in self._places]:
            self._current[[self._places[task] for task in ours]] = [changed[task] for task in ours]
            self._first[-1] = self._current[-1]
            self._averages[-1] = math.fsum(self._current.tolist()) / len(self._current)

    def metrics(self, alone: Sequence[float] | None = None) -> Metrics:
        """`alone` holds each task's score when it is learned by itself."""
        old, steps = self._current[:-1], np.flatnonzero(~np.isnan(self._averages))
        averages = self._averages[steps]
        latest = {
            "average_accuracy": _mean(averages[-1:]),
            "forgetting": _mean_gap(self._best_before, old),
            "backward_transfer": _mean_gap(old, self._first[:-1]),
            "average_incremental_accuracy": _mean(averages),
            "learning_curve_area": (
                float(np.trapezoid(averages, steps) / np.ptp(steps)) if len(steps) > 1 else None
            ),
        }
        forward = None if alone is None else _mean_gap(self._first[1:], alone[1:])
        return (dict.fromkeys(latest) if np.isnan(self._current).any() else latest) | {
            "forward_transfer": forward
        }


def matrix_metrics(
    matrix: np.ndarray, alone: Sequence[float] | None = None, untrained: Sequence[float] | None = None
) -> Metrics:
    """All metrics of `matrix[i][j]`, the score on task `j` after task `i`; NaN stands for not measured."""
    board = Scoreboard()
    for position, row in enumerate(matrix):
        board.add(position, "accuracy", dict(enumerate(row[: position + 1].tolist())))
    before_learning = np.diagonal(matrix, 1)
    zero_shot = None
    if untrained is not None and not np.isnan(before_learning).any():
        zero_shot = _mean_gap(before_learning.tolist(), untrained[1:])
    return board.metrics(alone) | {"zero_shot_forward_transfer": zero_shot}


def error_metrics(histories: Sequence[Sequence[float]]) -> dict[str, float | None]:
    """For a metric where lower is better, from each task's scores at every moment since it was learned.

    As for accuracy, positive forgetting and negative backward transfer both mean worse.
    """
    old = [history for history in histories if len(history) > 1]
    final = [history[-1] for history in old]
    found = {
        "average": _mean(np.array([history[-1] for history in histories])),
        "forgetting": _mean_gap(final, [np.fmin.reduce(history[:-1]) for history in old]),
        "backward_transfer": _mean_gap([history[0] for history in old], final),
    }
    return {"tasks": len(histories), **(dict.fromkeys(found) if np.isnan(final).any() else found)}


def _mean_gap(values: ArrayLike, references: ArrayLike) -> float | None:
    return _mean(np.subtract(values, references))


def _mean(values: np.ndarray) -> float | None:
    """Of those that were measured."""
    measured = values[~np.isnan(values)].tolist()
    return math.fsum(measured) / len(measured) if measured else None
