"""All that goes into learning a task, all that comes out, and what a task kind must supply."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from torch import Tensor, nn

from lifelong.agent.cache import storable
from lifelong.agent.observation import Candidate
from lifelong.agent.records import Expert, TaskRecord, stored
from lifelong.agent.regularizers import REGULARIZERS
from lifelong.agent.routes import Fresh, Regularize, Reuse, Route, Search, Transfer
from lifelong.agent.runtime import Runtime
from lifelong.agent.search import SEARCHES
from lifelong.agent.settings import AgentSettings
from lifelong.streams.errors import InputError, unknown_name
from lifelong.streams.task import Examples, Task


@dataclass(frozen=True)
class Lesson:
    """`expert` and `cell` are what the route names.

    `closest_cells` guide a search. `old_tasks` are those that the kind recalls for this route.
    """

    task: Task
    route: Route
    settings: AgentSettings
    seed: int
    expert: Expert | None = None
    cell: str | None = None
    closest_cells: tuple[str, ...] = ()
    old_tasks: tuple[TaskRecord, ...] = ()

    def content(self) -> object:
        """What decides the outcome. A user's method yields a value that no cache key can be made of."""
        task, method = self.task, getattr(self.route, "method", None)
        is_ours = not isinstance(self.route, Regularize | Search) or method in {
            *REGULARIZERS.built_in,
            *SEARCHES.built_in,
        }
        return (
            (task.kind, task.class_names, task.train, task.validation),
            (self.route.name, method) if is_ours else object(),
            (self.settings, self.seed, self.expert, self.cell, self.closest_cells),
            [old.content() for old in self.old_tasks],
        )

    @property
    def source(self) -> Expert:
        assert self.expert is not None, f"{self.route.brief()} names no expert"
        return self.expert


@storable
@dataclass(frozen=True)
class Outcome:
    """`expert` is None when the source's weights serve unchanged. The rest is stored with the task.

    `estimate` stands in for the utility of a task without validation rows.
    """

    expert: Expert | None
    tensors: dict[str, Tensor]
    mirror: bool = False
    validation_score: float | None = None
    search: dict[str, Any] | None = None
    estimate: float | None = None
    notes: tuple[str, ...] = ()


class Kind(Protocol):
    """`family` names its experts' networks, and `measure` the affinity that suits it."""

    family: str
    measure: str

    def serves(self, expert: Expert, record: TaskRecord, task: Task) -> bool:
        """Whether an expert of this family, which solves `record`, can take the task's inputs."""

    def network(self, expert: Expert, record: TaskRecord, runtime: Runtime) -> nn.Module: ...

    def routes(
        self, task: Task, candidates: Sequence[Candidate], cells: Sequence[str], settings: AgentSettings
    ) -> list[Route]: ...

    def size(self, task: Task, settings: AgentSettings, cell: str | None) -> int:
        """The most parameters that a new expert for the task can have."""

    def recall(self, route: Route, own: list[TaskRecord], others: list[TaskRecord]) -> list[TaskRecord]:
        """The old tasks that learning needs, among those of the route's expert and of other candidates."""

    def learn(self, lesson: Lesson, runtime: Runtime) -> Outcome: ...

    def utility(self, expert: Expert, record: TaskRecord, validation: Examples, runtime: Runtime) -> float:
        """From 0 to 1, without test data."""


def routes_without_search(candidates: Sequence[Candidate]) -> list[Route]:
    routes: list[Route] = [Fresh()]
    for expert in (candidate.expert for candidate in candidates):
        routes += [Reuse(expert), Transfer(expert), Regularize(expert), Regularize(expert, "none")]
    return routes


def method_of(route: Regularize | Transfer, kind: str, *known: str) -> str:
    """The route's method, checked; the first of `known` is the default."""
    if route.method not in (None, *known):
        raise InputError(unknown_name(f"{kind} {route.name} method", route.method, known))
    return route.method or known[0]


def exemplar_tensors(lesson: Lesson) -> dict[str, Tensor]:
    rows, count = lesson.task.train, lesson.settings.exemplars
    parts = (rows if count == "all" else rows.per_class(count)).parts
    return {f"exemplars/{name}": stored(t) for name, t in zip(("x", "y", "outcome"), parts, strict=False)}


def exemplars_of(task: TaskRecord) -> Examples:
    if not len(task.exemplars):
        raise InputError(f"this route needs exemplars of {task.name!r}, and agent.exemplars is 0")
    return task.exemplars
