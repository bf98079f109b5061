"""The distance from every task of a stream to every other, as a value."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

Matrix = list[list[float]]


@dataclass(frozen=True)
class AffinityTable:
    """`distances[a][b]` runs from source `a` to target `b`; it is the mean, and `spread` the standard
    deviation, of `by_seed`. `trusted[a][b]` is false if any seed flagged the pair; `flags` says why.
    """

    scenario: str
    measure: str
    seeds: list[int]
    tasks: list[str]
    distances: Matrix
    spread: Matrix | None
    by_seed: list[Matrix]
    trusted: list[list[bool]]
    flags: list[str]
    notes: list[str]
    nearest: dict[str, str | None]
    seconds: float
    flops: int
    report: str

    def summary(self) -> dict[str, object]:
        return asdict(self)

    def cell(self, source: int, target: int) -> str:
        spread = f" ± {self.spread[source][target]:.3f}" if self.spread else ""
        return f"{self.distances[source][target]:.3f}{spread}{'' if self.trusted[source][target] else ' *'}"


def nearest_sources(
    tasks: Sequence[str], distances: np.ndarray, trusted: np.ndarray
) -> dict[str, str | None]:
    """For each target, the closest other task with a trusted distance."""
    usable = np.where(trusted & ~np.eye(len(tasks), dtype=bool), distances, np.inf)
    return {
        target: tasks[int(column.argmin())] if np.isfinite(column.min()) else None
        for target, column in zip(tasks, usable.T, strict=True)
    }
