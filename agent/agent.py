"""The agent: it observes a task against its memory, and learns it by the route that it is given."""

from copy import copy
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from lifelong.agent import backbone
from lifelong.agent.affinity.gauge import Gauge
from lifelong.agent.affinity.measure import load_measure
from lifelong.agent.learners import kind_of
from lifelong.agent.learners.lesson import Lesson, Outcome
from lifelong.agent.memory import Memory, cell_node, task_node
from lifelong.agent.observation import Candidate, Observation, Spent, TaskInfo
from lifelong.agent.records import CellRecord, TaskRecord
from lifelong.agent.routes import Regularize, Route, Search
from lifelong.agent.runtime import Runtime
from lifelong.agent.search import IGNORE_MEMORY
from lifelong.agent.settings import AgentSettings, Objective
from lifelong.agent.shortlist import shortlist, summarise
from lifelong.agent.size_cap import affordable, require_room
from lifelong.streams.seeds import derive_seed, owned_randomness
from lifelong.streams.task import Task, hash_arrays

MOST_PROTECTED_TASKS = 20
CLOSEST_EXPERTS = 2
OWN_PHASES = ("affinity", "search", "training")


@dataclass(frozen=True)
class Encounter:
    """A task that has been observed and awaits its route."""

    task: Task
    observation: Observation
    gauge: Gauge
    summary: Tensor


@dataclass(frozen=True)
class Learned:
    """`changed` names the tasks whose scores may have moved. `flops` and `parameters` are the route's own."""

    expert: str
    source_task: str | None
    changed: tuple[str, ...]
    flops: int
    parameters: int
    cached: bool


class Agent:
    def __init__(
        self, settings: AgentSettings, runtime: Runtime, seed: int, objective: Objective | None = None
    ) -> None:
        self.objective = objective or Objective()
        self.settings, self.runtime, self.seed = settings, runtime, seed
        self.memory = Memory()
        load_measure(settings.search.measure)  # A misspelt name should not wait for the first search.

    def fork(self, runtime: Runtime | None = None) -> "Agent":
        """An agent that can go its own way from here. Records are immutable, so the two share them."""
        fork = copy(self)
        fork.memory, fork.runtime = self.memory.fork(), runtime or self.runtime
        return fork

    def encode(self, task: Task) -> Task:
        """Under a backbone, the task's features. A task that is encoded already stays as it is."""
        with self.runtime.meter.phase("training"):
            return backbone.encoded(task, self.memory, self.settings, self.runtime)

    def observe(self, task: Task) -> Encounter:
        task, memory, position = self.encode(task), self.memory, self.memory.counts["task"]
        kind, summary = kind_of(task.kind), summarise(task)
        shortlisted = shortlist(memory, task, summary, self.settings.shortlist)
        gauge = Gauge(task, shortlisted, memory, self.settings, self.runtime, self.seed)
        candidates = tuple(self._candidate(expert, records, gauge) for expert, records in shortlisted.items())
        routes = kind.routes(task, candidates, memory.nodes("cell"), self.settings)
        observation = Observation(
            task=TaskInfo(
                task.name, task.kind, position, task.classes, len(task.train), task.shape, kind.measure
            ),
            candidates=candidates,
            routes=tuple(affordable(routes, task, memory, self.settings)),
            spent=Spent(sum(self.runtime.meter.flops[phase] for phase in OWN_PHASES), memory.parameters),
            objective=self.objective,
            rng=np.random.default_rng(derive_seed(self.seed, "policy", position)),
            _distances=gauge,
            _view=memory.view,
        )
        return Encounter(task, observation, gauge, summary)

    def _candidate(self, node: str, records: list[TaskRecord], gauge: Gauge) -> Candidate:
        cell = self.memory[node].architecture.cell
        return Candidate(
            expert=node,
            task=records[0].name,
            tasks=tuple(record.name for record in records),
            cell=cell and cell_node(cell),
            parameters=self.memory[node].parameters,
            train_size=max(record.train_size for record in records),
            _distances=gauge,
        )

    def learn(self, encounter: Encounter, route: Route) -> Learned:
        task, source = encounter.task, getattr(route, "expert", None)
        source_task = encounter.gauge.nearest_task(source) if source else None
        runtime, kind, parameters = self.runtime, kind_of(task.kind), self.memory.parameters
        with runtime.meter.phase("training"):
            lesson = self._lesson(encounter, route, source)
            flops, computed = runtime.meter.flops.total(), []

            def compute() -> Outcome:
                computed.append(True)
                with owned_randomness(lesson.seed):
                    return kind.learn(lesson, runtime)

            outcome = runtime.cached(("lesson", lesson.content()), compute)
        expert = self._remember(encounter, route, source, outcome)
        flops, parameters = runtime.meter.flops.total() - flops, self.memory.parameters - parameters
        encounter.gauge.commit()
        require_room(self.memory, self.settings)
        changed = [record.name for record in self.memory.tasks_of(expert)] if outcome.expert else [task.name]
        return Learned(expert, source_task, tuple(changed), flops, parameters, cached=not computed)

    def _lesson(self, encounter: Encounter, route: Route, source: str | None) -> Lesson:
        task, cell = encounter.task, getattr(route, "cell", None)
        own = self.memory.tasks_of(source) if source else []
        rivals = [one for one in encounter.observation.candidates[::-1] if source and one.expert != source]
        others = [self.memory[task_node(name)] for one in rivals for name in one.tasks[:MOST_PROTECTED_TASKS]]
        old_tasks = kind_of(task.kind).recall(route, own, others)
        # A study's seed leaves out its arms, so that swapping them swaps the results exactly.
        rows = task.train
        content = rows.digest() if rows.outcome is None else hash_arrays(rows.x.numpy(), rows.outcome.numpy())
        is_guided = isinstance(route, Search) and route.method not in IGNORE_MEMORY
        return Lesson(
            task=task,
            route=route,
            settings=self.settings,
            seed=derive_seed(self.seed, content),
            expert=self.memory[source] if source else None,
            cell=self.memory[cell].cell if cell else None,
            closest_cells=self._closest_cells(encounter.observation) if is_guided else (),
            old_tasks=tuple(old_tasks[-MOST_PROTECTED_TASKS:]),
        )

    def _closest_cells(self, seen: Observation) -> tuple[str, ...]:
        candidates = [candidate for candidate in seen.candidates if candidate.cell]
        if len({candidate.cell for candidate in candidates}) > 1:
            candidates.sort(key=lambda candidate: candidate.distance_by(self.settings.search.measure))
        return tuple(
            dict.fromkeys(self.memory[one.expert].architecture.cell for one in candidates[:CLOSEST_EXPERTS])
        )

    def _remember(self, encounter: Encounter, route: Route, source: str | None, outcome: Outcome) -> str:
        """Write the task, and any new expert and cell, into memory; give the node of the task's expert."""
        memory, task = self.memory, encounter.task
        in_place = outcome.expert is None or isinstance(route, Regularize)
        expert = source if source and in_place else f"expert:{memory.counts['expert'] + 1}"
        is_encoded = isinstance(task, backbone.EncodedTask)
        if outcome.expert:
            memory.put(expert, backbone.standing_on_it(outcome.expert) if is_encoded else outcome.expert)
        if outcome.expert and not in_place:
            if source:
                memory.link(expert, source, "derived from")
            if is_encoded:
                memory.link(expert, backbone.NODE, "built from")
            if cell := outcome.expert.architecture.cell:
                if cell_node(cell) not in memory:
                    memory.put(cell_node(cell), CellRecord(cell=cell))
                memory.link(expert, cell_node(cell), "built from")
        record = TaskRecord(
            name=task.name,
            kind=task.kind,
            position=encounter.observation.task.position,
            class_names=task.class_names,
            shape=getattr(task, "image_shape", task.shape),
            train_size=len(task.train),
            mirror=outcome.mirror,
            validation_score=outcome.validation_score,
            search=outcome.search,
            columns=task.columns,
            estimate=outcome.estimate,
            notes=outcome.notes,
            parameters=sum(t.numel() for name, t in outcome.tensors.items() if name.startswith("head/")),
            tensors=outcome.tensors
            | {"summary": encounter.summary}
            | (backbone.moments(task) if is_encoded else {}),
        )
        memory.put(task_node(task.name), record)
        memory.link(expert, task_node(task.name), "solves")
        return expert
