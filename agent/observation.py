"""What a policy sees."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from lifelong.agent.routes import Route
from lifelong.agent.settings import Objective


@dataclass(frozen=True)
class TaskInfo:
    """`classes` also counts modes and arms. `measure` is the affinity that suits this kind of task."""

    name: str
    kind: str
    position: int
    classes: int
    train_size: int
    shape: tuple[int, ...]
    measure: str


@dataclass(frozen=True)
class Spent:
    """The agent's own work so far, which leaves out the simulator's scoring, and its size."""

    flops: int
    parameters: int


@dataclass(frozen=True)
class ExpertDistance:
    distance: float
    task: str
    trusted: bool


class Distances(Protocol):
    def to_expert(self, expert: str, measure: str) -> ExpertDistance: ...
    def ask(self, measure: str) -> object: ...
    def difficulty(self) -> float: ...


@dataclass(frozen=True)
class Candidate:
    """An expert that could serve the task. `train_size` is that of its largest task."""

    expert: str
    task: str
    tasks: tuple[str, ...]
    cell: str | None
    parameters: int
    train_size: int
    _distances: Distances = field(repr=False, compare=False)

    def distance_by(self, measure: str) -> float:
        """Smaller is closer. Computed on first use, and charged to the ledger."""
        return self._distances.to_expert(self.expert, measure).distance

    def trusted_by(self, measure: str) -> bool:
        """False when the distance rests on a network that does not solve its own task."""
        return self._distances.to_expert(self.expert, measure).trusted


@dataclass(frozen=True)
class Match(Candidate):
    distance: float


@dataclass(frozen=True)
class Observation:
    task: TaskInfo
    candidates: tuple[Candidate, ...]
    routes: tuple[Route, ...]
    spent: Spent
    objective: Objective
    rng: np.random.Generator = field(repr=False)
    _distances: Distances = field(repr=False)
    _view: Callable[[], Any] = field(repr=False)

    def prepare(self, measure: str) -> None:
        """Keep what the measure will need of this task, for when a later one is measured against it."""
        self._distances.ask(measure)

    def closest(self, measure: str) -> Match | None:
        """The nearest candidate with a trusted distance, or None when there is none."""
        self.prepare(measure)
        matches = []
        for candidate in self.candidates:
            found = self._distances.to_expert(candidate.expert, measure)
            if found.trusted:
                matches.append(Match(**{**vars(candidate), "task": found.task}, distance=found.distance))
        return min(matches, key=lambda match: match.distance, default=None)

    @cached_property
    def difficulty(self) -> float:
        """The `probe` error of an untrained network: what an expert must beat to be of any help."""
        return self._distances.difficulty()

    @cached_property
    def memory(self) -> Any:
        """The memory graph, as a frozen `networkx.MultiDiGraph`."""
        return self._view()
