"""The one step: observe, route, learn, evaluate. Test data lives only here, in each task's exam."""

from collections import Counter
from typing import NamedTuple

from lifelong.agent.agent import Agent, Encounter
from lifelong.agent.memory import Changes
from lifelong.agent.observation import Observation
from lifelong.agent.policies.resolve import Policy
from lifelong.agent.routes import Route
from lifelong.simulator.exams import EXAMS
from lifelong.simulator.exams.exam import Exam, Hall, Score
from lifelong.simulator.journal import Cost, Entry
from lifelong.simulator.metrics import Scoreboard
from lifelong.simulator.scenario import Scoring
from lifelong.streams.errors import about
from lifelong.streams.seeds import derive_seed, owned_randomness
from lifelong.streams.stream import Stream

PHASES = ("loading", "affinity", "search", "training", "evaluation")


class Step(NamedTuple):
    """What one task changed. `files` holds the exams' files, by task position and name."""

    entry: Entry
    changes: Changes
    files: dict[int, dict[str, bytes]]


class Simulation:
    def __init__(self, stream: Stream, agent: Agent, scoring: Scoring | None = None) -> None:
        self.agent = agent
        self._meter = agent.runtime.meter
        self._trials = iter(stream)
        self._hall = Hall(agent.runtime, agent.seed, scoring or Scoring())
        self._exams: dict[str, Exam] = {}
        self._board = Scoreboard()
        self._places: dict[int, int] = {}
        self._encounter: Encounter
        self._charged: tuple[dict[str, float], Counter[str]] = {}, Counter()

    def step(self, policy: Policy) -> Step:
        seen = self.observe()
        with about(f"task {seen.task.name!r}"):
            with (
                self._meter.phase("affinity"),
                owned_randomness(derive_seed(self.agent.seed, seen.task.position)),
            ):
                route = policy.route(seen)
            step = self.act(route)
        return step._replace(entry=step.entry.model_copy(update={"policy_state": policy.state()}))

    def observe(self) -> Observation:
        """Bring in the next task."""
        with self._meter.phase("loading"):
            trial = next(self._trials)
            with owned_randomness(self.agent.seed):
                self._exams[trial.task.name] = EXAMS.load(trial.task.kind)(trial, self._hall)
        with self._meter.phase("affinity"):
            self._encounter = self.agent.observe(trial.task)
        return self._encounter.observation

    def act(self, route: Route) -> Step:
        """Learn the observed task by `route`, and score every task that this may have changed."""
        task, position = self._encounter.task, self._encounter.observation.task.position
        learned, metric = self.agent.learn(self._encounter, route), self._exams[task.name].metric
        with self._meter.phase("evaluation"), owned_randomness(self.agent.seed):
            scores = dict(map(self._examine, learned.changed))
        if metric == "accuracy":
            self._places[position] = len(self._places)
            self._board.add({self._places[position]: score.value for position, score in scores.items()})
        changes = self.agent.memory.take_changes()
        entry = Entry(
            name=task.name,
            kind=task.kind,
            metric=metric,
            route=route.name,
            method=getattr(route, "method", None),
            reason=str(route.reason),
            source_task=learned.source_task,
            expert=learned.expert,
            train_size=len(task.train),
            data_sha256=task.train.digest(),
            scores={position: score.value for position, score in scores.items()},
            details={position: score.details for position, score in scores.items() if score.details},
            metrics=self._board.metrics(),
            cost=self._cost(),
            nodes={node: record.facts() for node, record in changes.nodes.items()},
            edges=changes.edges,
        )
        return Step(
            entry, changes, {position: score.files for position, score in scores.items() if score.files}
        )

    def _examine(self, name: str) -> tuple[int, Score]:
        expert, record = self.agent.memory.solver_of(name)
        return record.position, self._exams[name].score(expert, record)

    def _cost(self) -> Cost:
        """What the meter has run up since the last step."""
        (seconds, flops), meter, memory = self._charged, self._meter, self.agent.memory
        self._charged = dict(meter.seconds), meter.flops.copy()
        return Cost(
            seconds={phase: meter.seconds[phase] - seconds.get(phase, 0) for phase in PHASES},
            flops={phase: meter.flops[phase] - flops[phase] for phase in PHASES},
            parameters=memory.parameters,
            memory_bytes=memory.stored_bytes,
            experts=memory.counts["expert"],
        )
