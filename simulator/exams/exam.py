"""What an exam is given, and what it gives."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from lifelong.agent.cache import storable
from lifelong.agent.records import Expert, TaskRecord
from lifelong.agent.runtime import Runtime
from lifelong.simulator.scenario import Scoring


@dataclass(frozen=True)
class Hall:
    """What all the exams of a run share. `judges` keeps the networks that score samples."""

    runtime: Runtime
    seed: int
    scoring: Scoring
    judges: dict[str, Any] = field(default_factory=dict)


@storable
@dataclass(frozen=True)
class Score:
    """`details` is JSON. `files` maps a name to content for the run folder."""

    value: float
    details: dict[str, Any] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)


class Exam(Protocol):
    """Made from a trial and the hall. It keeps what it needs, and is sat again when the expert changes."""

    metric: str
    content: object  # All that its scores depend on, for the cache.

    def score(self, expert: Expert, record: TaskRecord, hall: Hall) -> Score: ...
