"""Continual-learning metrics, kept up to date one row of the score matrix at a time."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

Metrics = dict[str, float | None]


class Scoreboard:
    """Needs only the scores that changed with each task. An undefined metric is None."""

    def __init__(self) -> None:
        self.first: list[float] = []
        self.current: list[float] = []
        self._best_before: list[float] = []
        self._averages: list[float] = []

    def add(self, changed: Mapping[int, float]) -> None:
        """Record one more task, given its own score and those that moved, by position."""
        position = len(self.first)
        self._best_before = [
            *map(max, self._best_before, self.current),
            *self.current[len(self._best_before) :],
        ]
        self.first.append(changed[position])
        self.current.append(changed[position])
        for task, score in changed.items():
            self.current[task] = score
        self._averages.append(fmean(self.current))

    def metrics(self, alone: Sequence[float] | None = None) -> Metrics:
        """`alone` holds each task's score when it is learned by itself."""
        old, averages = self.current[:-1], self._averages
        return {
            "average_accuracy": averages[-1] if averages else None,
            "forgetting": _mean_gap(self._best_before, old),
            "backward_transfer": _mean_gap(old, self.first[:-1]),
            "forward_transfer": _mean_gap(self.first[1:], alone[1:]) if alone is not None else None,
            "average_incremental_accuracy": fmean(averages) if averages else None,
            "learning_curve_area": float(np.trapezoid(averages)) / len(old) if old else None,
        }


def matrix_metrics(
    matrix: np.ndarray, alone: Sequence[float] | None = None, untrained: Sequence[float] | None = None
) -> Metrics:
    """All metrics of `matrix[i][j]`, the score on task `j` after task `i`; NaN stands for not measured."""
    board = Scoreboard()
    for position, row in enumerate(matrix):
        board.add(dict(enumerate(row[: position + 1].tolist())))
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
    return {
        "tasks": len(histories),
        "average": fmean(history[-1] for history in histories),
        "forgetting": _mean_gap(final, [min(history[:-1]) for history in old]),
        "backward_transfer": _mean_gap([history[0] for history in old], final),
    }


def _mean_gap(values: Sequence[float], references: Sequence[float]) -> float | None:
    return fmean(a - b for a, b in zip(values, references, strict=True)) if len(values) else None
