"""Keeps each task's held-out data from the agent, and scores the tasks that a step may have changed."""

from collections.abc import Callable, Set
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from lifelong.agent.learners import kind_of
from lifelong.agent.memory import Memory
from lifelong.agent.recognition import Recogniser
from lifelong.agent.runtime import Runtime
from lifelong.simulator.exams import EXAMS
from lifelong.simulator.exams.exam import Exam, Hall, Score
from lifelong.simulator.exams.task_unknown import TaskUnknown
from lifelong.simulator.journal import Entry
from lifelong.simulator.scoring_plan import Measurements, ScoringPlan
from lifelong.streams.seeds import owned_randomness
from lifelong.streams.task import Examples, Trial


class HeldOut(NamedTuple):
    name: str
    exam: Exam | TaskUnknown
    validation: Examples


class Examiner:
    """`recall` gives the trial of a task that an earlier process learned, or None if its data is gone."""

    def __init__(self, hall: Hall, plan: ScoringPlan) -> None:
        self._hall, self._plan, self._recogniser = hall, plan, Recogniser(hall.runtime)
        self._held_out: dict[int, HeldOut | None] = {}
        self._inferred: set[int] = set()
        self._scores: Measurements = {}
        self.recall: Callable[[int], Trial | None] = lambda position: None

    def fork(self, runtime: Runtime) -> "Examiner":
        fork = copy(self)
        fork._hall = replace(self._hall, runtime=runtime, judges=dict(self._hall.judges))
        fork._recogniser, fork._held_out = Recogniser(runtime), dict(self._held_out)
        fork._inferred, fork._scores = set(self._inferred), dict(self._scores)
        return fork

    def admit(self, position: int, trial: Trial) -> HeldOut:
        task, hall = trial.task, self._hall
        with hall.runtime.meter.phase("evaluation"), owned_randomness(hall.seed):
            is_inferred = self._competes(task.kind) and not trial.episodes
            exam = TaskUnknown(trial) if is_inferred else EXAMS.load(task.kind)(trial, hall)
        self._held_out[position] = held_out = HeldOut(task.name, exam, task.validation)
        if is_inferred:
            self._inferred.add(position)
        return held_out

    def held_out(self, position: int) -> HeldOut | None:
        if position not in self._held_out:
            with self._hall.runtime.meter.phase("loading"):
                trial = self.recall(position)
            self._held_out[position] = self.admit(position, trial) if trial else None
        return self._held_out[position]

    def validation(self, position: int) -> Examples | None:
        held_out = self.held_out(position)
        return held_out.validation if held_out else None

    def replay(self, position: int, entry: Entry) -> None:
        """Take note of a step that an earlier process made."""
        if self._competes(entry.kind) and "episodes" not in entry.details.get(position, {}):
            self._inferred.add(position)
        self._scores |= entry.scores

    def examine(
        self, memory: Memory, position: int, kind: str, moved: Set[int]
    ) -> tuple[Measurements, dict[int, Score]]:
        """The scores that changed with the task at `position`, and the full marks of those measured."""
        marks: dict[int, Score] = {}

        def take(task: int) -> float | None:
            if held_out := self.held_out(task):
                marks[task] = self._sit(held_out, memory)
            return marks[task].value if held_out else None

        moved = moved | self._inferred if self._competes(kind) else moved
        changed = self._plan.measure(position, moved, self._scores, take, self._inferred)
        self._scores |= changed
        return changed, marks

    def warm_up(self, memory: Memory) -> None:
        """Compute again the features that the recogniser of an earlier process was keeping."""
        for task in sorted(self._inferred):
            if self._scores[task] is not None and (held_out := self.held_out(task)):
                self._sit(held_out, memory)

    def _competes(self, kind: str) -> bool:
        """Whether such a task's classes are among the answers to other tasks' rows."""
        return self._plan.setting != "task" and kind_of(kind).family == "classifier"

    def _sit(self, held_out: HeldOut, memory: Memory) -> Score:
        exam, hall = held_out.exam, self._hall
        if isinstance(exam, TaskUnknown):
            return exam.score(memory, self._recogniser)
        expert, record = memory.solver_of(held_out.name)
        inputs = "exam", exam.content, expert, record.content()
        return hall.runtime.cached(inputs, lambda: exam.score(expert, record, hall))
