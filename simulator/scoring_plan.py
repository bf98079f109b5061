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

        To measure one of the `inferred` tasks takes the whole memory, so they always wait for a checkpoint.
        """
        if self.is_checkpoint(position):
            due = {*moved, *(task for task, value in known.items() if value is None)}
        else:
            due = set(moved if len(moved) <= MOST_RESCORED else {position}) - inferred
        found = dict.fromkeys(moved - due) | {task: take(task) for task in sorted(due)}
        return {
            task: value
            for task, value in found.items()
            if value is not None or task not in known or known[task] is not None
        }
