"""The one step: observe, route, learn, evaluate. Test data lives only here."""

from collections import Counter

from lifelong.agent.agent import Agent, Encounter, Learned, kind_of
from lifelong.agent.memory import Changes
from lifelong.agent.observation import Observation
from lifelong.agent.policies.resolve import Policy
from lifelong.agent.routes import Route
from lifelong.simulator.journal import Cost, Entry
from lifelong.simulator.metrics import Scoreboard
from lifelong.streams.errors import InputError
from lifelong.streams.seeds import derive_seed, owned_randomness
from lifelong.streams.stream import Stream
from lifelong.streams.task import Examples

PHASES = ("loading", "affinity", "search", "training", "evaluation")


class Simulation:
    def __init__(self, stream: Stream, agent: Agent) -> None:
        self.agent = agent
        self._meter = agent.runtime.meter
        self._trials = iter(stream)
        self._tests: dict[str, Examples] = {}
        self._board = Scoreboard()
        self._encounter: Encounter
        self._charged: tuple[dict[str, float], Counter[str]] = {}, Counter()

    def step(self, policy: Policy) -> tuple[Entry, Changes]:
        seen = self.observe()
        try:
            with (
                self._meter.phase("affinity"),
                owned_randomness(derive_seed(self.agent.seed, seen.task.position)),
            ):
                route = policy.route(seen)
            entry, changes = self.act(route)
        except InputError as error:
            raise InputError(f"task {seen.task.name!r}: {error}") from None
        return entry.model_copy(update={"policy_state": policy.state()}), changes

    def observe(self) -> Observation:
        """Bring in the next task."""
        with self._meter.phase("loading"):
            trial = next(self._trials)
        self._tests[trial.task.name] = trial.test
        with self._meter.phase("affinity"):
            self._encounter = self.agent.observe(trial.task)
        return self._encounter.observation

    def act(self, route: Route) -> tuple[Entry, Changes]:
        """Learn the observed task by `route`, and score every task that this may have changed."""
        task = self._encounter.task
        learned = self.agent.learn(self._encounter, route)
        with self._meter.phase("evaluation"), owned_randomness(self.agent.seed):
            scores = self._evaluate(learned, task.kind)
        self._board.add(scores)
        changes = self.agent.memory.take_changes()
        entry = Entry(
            name=task.name,
            kind=task.kind,
            metric=kind_of(task.kind).metric,
            route=route.name,
            method=getattr(route, "method", None),
            reason=str(route.reason),
            source_task=learned.source_task,
            expert=learned.expert,
            train_size=len(task.train),
            data_sha256=task.train.digest(),
            scores=scores,
            metrics=self._board.metrics(),
            cost=self._cost(),
            nodes={node: record.facts() for node, record in changes.nodes.items()},
            edges=changes.edges,
        )
        return entry, changes

    def _evaluate(self, learned: Learned, kind: str) -> dict[int, float]:
        memory = self.agent.memory
        records = [memory.solver_of(name)[1] for name in learned.changed]
        tests = [(record, self._tests[record.name]) for record in records]
        scores = kind_of(kind).scores(memory[learned.expert], tests, self.agent.runtime)
        return {record.position: score for record, score in zip(records, scores, strict=True)}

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
