"""The contract between a measure and whoever calls it."""

import logging
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from lifelong.agent.affinity import MEASURES
from lifelong.agent.learners import kind_of
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.streams.errors import InputError
from lifelong.streams.task import Task

T = TypeVar("T")
Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Bench:
    """What all the tasks under comparison share. `extractor` gives one frozen network for them all."""

    settings: AgentSettings
    runtime: Runtime
    seed: int
    extractor: Callable[[], nn.Module]


@dataclass(frozen=True, eq=False)
class Solver:
    """A task's trained network; a classifier comes without its head. `version` changes with its weights."""

    network: nn.Module
    accuracy: float | None
    version: int = 0


@dataclass(eq=False)
class Subject:
    """A task as a measure sees it. Of a task in memory, `task` holds only the exemplars."""

    task: Task
    bench: Bench
    make_solver: Callable[["Subject"], Solver]
    kept: Tensors = field(default_factory=dict)
    in_memory: bool = False
    _cache: dict[str, Any] = field(default_factory=dict)

    @property
    def solver(self) -> Solver:
        return self.once("solver", lambda: self.make_solver(self))

    def once(self, key: str, compute: Callable[[], T]) -> T:
        """Compute a value once while this subject is at hand."""
        if key not in self._cache:
            self._cache[key] = compute()
        value: T = self._cache[key]
        return value

    def forget(self, key: str) -> None:
        self._cache.pop(key, None)

    def keep(self, key: str, compute: Callable[[], Tensors], version: int = 0) -> Tensors:
        """Compute tensors once for each `version`, and keep them with the task for when its data is gone."""
        prefix, stamp = f"{key}/", f"{key}.version"
        if stamp not in self.kept or self.kept[stamp] != version:
            if not len(self.task.train):
                raise InputError(
                    f"memory has no exemplars of {self.task.name!r} to measure; raise agent.exemplars"
                    + ("" if stamp in self.kept else ", or list the measure in agent.measures")
                )
            if self.in_memory and stamp not in self.kept:
                logging.getLogger("lifelong").warning(
                    "%r is measured from its exemplars alone, since the measure was not asked for when it "
                    "arrived; list the measure in agent.measures to use all its data",
                    self.task.name,
                )
            self.kept |= {prefix + name: tensor for name, tensor in compute().items()}
            self.kept[stamp] = torch.tensor(version)
        return {name.removeprefix(prefix): t for name, t in self.kept.items() if name.startswith(prefix)}


@dataclass(frozen=True)
class Reading:
    """A distance. A `flag` says why it should not be trusted."""

    distance: float
    flag: str | None = None


@dataclass(frozen=True)
class Measure:
    """`prepare` keeps what the measure will need of a task later, while all its data is still at hand.

    `combine` turns the distances from an expert's tasks into the expert's own. It is None for a measure
    that looks only at the source's network, which is the same for all those tasks. With a `family`, the
    measure takes only tasks that such networks solve.
    """

    distance: Callable[[Subject, Subject], Reading | float]
    prepare: Callable[[Subject], object] | None = None
    combine: Callable[[Iterable[float]], float] | None = min
    family: str | None = None

    def takes(self, task: Task) -> bool:
        return self.family in (None, kind_of(task.kind).family)

    def read(self, source: Subject, target: Subject) -> Reading:
        value = self.distance(source, target)
        distance, flag = (value.distance, value.flag) if isinstance(value, Reading) else (value, None)
        reading = Reading(float(distance), flag)
        if not math.isfinite(reading.distance):
            raise InputError(
                f"the distance from {source.task.name!r} to {target.task.name!r} is {reading.distance}"
            )
        return reading


def load_measure(name: str) -> Measure:
    """A registered `Measure`, or a plain function of the source and the target."""
    found = MEASURES.load(name)
    if not (isinstance(found, Measure) or callable(found)):
        raise InputError(f"measure {name!r} must be a Measure, or a function of the source and the target")
    return found if isinstance(found, Measure) else Measure(found)
