"""The one step: observe, route, learn, evaluate. Test data lives only here, in each task's exam."""

from collections import Counter
from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import replace
from typing import NamedTuple, TypeVar

from lifelong.agent.agent import Agent, Encounter
from lifelong.agent.memory import Changes
from lifelong.agent.meter import Meter
from lifelong.agent.observation import Observation
from lifelong.agent.policies.resolve import Policy
from lifelong.agent.routes import Route
from lifelong.simulator.exams import EXAMS
from lifelong.simulator.exams.exam import Exam, Hall, Score
from lifelong.simulator.journal import Cost, Entry
from lifelong.simulator.metrics import Scoreboard
from lifelong.simulator.objective import Account
from lifelong.simulator.oracle import Oracle, try_routes
from lifelong.simulator.scenario import Scenario
from lifelong.streams.errors import about
from lifelong.streams.seeds import derive_seed, owned_randomness
from lifelong.streams.task import Trial

PHASES = ("loading", "affinity", "search", "training", "evaluation")
T = TypeVar("T")


class Step(NamedTuple):
    """What one task changed. `files` holds the exams' files, by task position and name."""

    entry: Entry
    changes: Changes
    files: dict[int, dict[str, bytes]]


class Ledger:
    """Divides a meter's totals into steps."""

    def __init__(self) -> None:
        self._charged: tuple[dict[str, float], Counter[str]] = {}, Counter()

    def line(self, meter: Meter, parameters: int, memory_bytes: int, experts: int) -> Cost:
        seconds, flops = self._charged
        self._charged = dict(meter.seconds), meter.flops.copy()
        return Cost(
            seconds={phase: meter.seconds[phase] - seconds.get(phase, 0) for phase in PHASES},
            flops={phase: meter.flops[phase] - flops[phase] for phase in PHASES},
            parameters=parameters,
            memory_bytes=memory_bytes,
            experts=experts,
        )


class Simulation:
    def __init__(self, scenario: Scenario, agent: Agent) -> None:
        self.agent, self.account = agent, Account(scenario.objective, {}, {})
        self._hall = Hall(agent.runtime, agent.seed, scenario.scoring)
        self._exams: dict[str, Exam] = {}
        self._board, self._ledger = Scoreboard(), Ledger()
        self._places: dict[int, int] = {}
        self._encounter: Encounter

    def fork(self) -> "Simulation":
        """A simulation that goes its own way from here, between two steps."""
        fork, runtime = copy(self), replace(self.agent.runtime, meter=deepcopy(self.agent.runtime.meter))
        fork.agent, fork._exams = self.agent.fork(runtime), dict(self._exams)
        fork._hall = replace(self._hall, runtime=runtime, judges=dict(self._hall.judges))
        fork._board, fork._ledger, fork._places = deepcopy((self._board, self._ledger, self._places))
        return fork

    def step(self, trial: Trial, policy: Policy, regret: bool = False) -> Step:
        """With `regret`, the oracle's trial is run beside the policy, off the ledger."""
        task, gains = trial.task, {}
        with about(f"task {task.name!r}"):
            self.observe(trial)
            if isinstance(policy.owner, Oracle):
                gains = try_routes(self.agent, self.account, task, scratch := Meter())
                self.agent.runtime.meter.replay(
                    {"affinity": sum(scratch.seconds.values())}, {"affinity": scratch.flops.total()}
                )
                route = max(gains, key=gains.__getitem__).because(f"the best of {len(gains)} routes tried")
            else:
                route = self.consult(policy.route)
                gains = try_routes(self.agent, self.account, task, Meter(), [route]) if regret else {}
            step = self.act(route)
        facts = {
            "policy_state": policy.state(),
            "regret": max(gains.values()) - gains[route] if gains else None,
            "tried": [
                {"route": repr(tried.because("")).replace("reason='', ", ""), "gain": gain}
                for tried, gain in gains.items()
            ],
        }
        return step._replace(entry=step.entry.model_copy(update=facts))

    def observe(self, trial: Trial) -> None:
        """Bring in the next task."""
        meter = self.agent.runtime.meter
        with meter.phase("evaluation"), owned_randomness(self.agent.seed):
            self._exams[trial.task.name] = EXAMS.load(trial.task.kind)(trial, self._hall)
        with meter.phase("affinity"):
            self._encounter = self.agent.observe(trial.task)

    def consult(self, look: Callable[[Observation], T]) -> T:
        """Show the observed task to a policy, and charge what it measures."""
        seen = self._encounter.observation
        with (
            self.agent.runtime.meter.phase("affinity"),
            owned_randomness(derive_seed(self.agent.seed, seen.task.position)),
        ):
            return look(seen)

    def act(self, route: Route) -> Step:
        """Learn the observed task by `route`, and score every task that this may have changed."""
        task, position = self._encounter.task, self._encounter.observation.task.position
        learned, metric = self.agent.learn(self._encounter, route), self._exams[task.name].metric
        memory, meter = self.agent.memory, self.agent.runtime.meter
        del self._encounter
        with meter.phase("evaluation"), owned_randomness(self.agent.seed):
            self.account = self.account.after(self.agent, task.name, task.validation, learned)
            scores = dict(map(self._examine, learned.changed))
        if metric == "accuracy":
            self._places[position] = len(self._places)
            self._board.add({self._places[position]: score.value for position, score in scores.items()})
        changes = memory.take_changes()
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
            objective=self.account.value,
            cached=learned.cached,
            cost=self._ledger.line(meter, memory.parameters, memory.stored_bytes, memory.counts["expert"]),
            nodes={node: record.facts() for node, record in changes.nodes.items()},
            edges=changes.edges,
        )
        return Step(
            entry, changes, {position: score.files for position, score in scores.items() if score.files}
        )

    def _examine(self, name: str) -> tuple[int, Score]:
        (expert, record), exam, hall = self.agent.memory.solver_of(name), self._exams[name], self._hall
        inputs = "exam", exam.content, expert, record.content()
        return record.position, hall.runtime.cached(inputs, lambda: exam.score(expert, record, hall))
