"""In which setting a run is scored, and after which tasks."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass

CHECKPOINTS = 20
MOST_RESCORED = 100

# By task position. None is a value that may have moved, and has not been measured since.
Measurements = dict[int, float | None]


@dataclass(frozen=True)
class ScoringPlan:
    """Work that grows with the stream waits for one of `checkpoints`, which are evenly spread.

    The last task is always one, and so is every task of a stream whose length is not given.
    """

    setting: str = "task"
    task_count: int = 0
    checkpoints: int = CHECKPOINTS

    def infers_task(self, kind: str) -> bool:
        """Whether tasks of this kind are scored without being told apart."""
        return self.setting != "task" and kind == "classification"

    def is_checkpoint(self, position: int) -> bool:
        done, count = position + 1, self.task_count
        return done >= count or done * self.checkpoints // count > position * self.checkpoints // count

    def measure(
        self,
        position: int,
        moved: Set[int],
        known: Mapping[int, float | None],
        take: Callable[[int], float | None],
        inferred: Set[int] = frozenset(),
    ) -> Measurements:
        """What changes in `known` after the task at `position`, given the tasks that it may have `moved`.

        The `inferred` tasks compete with each other, so they move together.
        """
        if self.is_checkpoint(position):
            due = {*moved, *(task for task, value in known.items() if value is None)}
            due |= inferred if due & inferred else set()
        else:
            due = set(moved if len(moved) <= MOST_RESCORED else {position}) - inferred
        lapsed = {*moved, *(inferred if moved & inferred else ())} - due
        found = dict.fromkeys(lapsed) | {task: take(task) for task in sorted(due)}
        return {
            task: value
            for task, value in found.items()
            if value is not None or task not in known or known[task] is not None
        }
