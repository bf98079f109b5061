"""All that goes into learning a task, all that comes out, and what a task kind must supply."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from torch import Tensor

from lifelong.agent.observation import Candidate
from lifelong.agent.records import Expert, TaskRecord
from lifelong.agent.routes import Route
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.streams.errors import InputError
from lifelong.streams.task import Examples, Task


@dataclass(frozen=True)
class Lesson:
    """`expert` and `cell` are what the route names.

    `closest_cells` guide a search. `old_tasks` are those of a shared expert, to protect.
    """

    task: Task
    route: Route
    settings: AgentSettings
    seed: int
    expert: Expert | None = None
    cell: str | None = None
    closest_cells: tuple[str, ...] = ()
    old_tasks: tuple[TaskRecord, ...] = ()

    @property
    def source(self) -> Expert:
        assert self.expert is not None, f"{self.route.brief()} names no expert"
        return self.expert


@dataclass(frozen=True)
class Outcome:
    """`expert` is None when the source's weights serve unchanged. `tensors` are stored with the task."""

    expert: Expert | None
    tensors: dict[str, Tensor]
    mirror: bool
    validation_score: float | None
    search: dict[str, Any] | None = None


class Kind(Protocol):
    metric: str

    def routes(
        self, task: Task, candidates: Sequence[Candidate], cells: Sequence[str], settings: AgentSettings
    ) -> list[Route]: ...

    def learn(self, lesson: Lesson, runtime: Runtime) -> Outcome: ...

    def scores(
        self, expert: Expert, tests: Sequence[tuple[TaskRecord, Examples]], runtime: Runtime
    ) -> list[float]: ...


def exemplars_of(task: TaskRecord) -> Examples:
    if not len(task.exemplars):
        raise InputError(f"this route needs exemplars of {task.name!r}, and agent.exemplars is 0")
    return task.exemplars
