"""The one step: observe, route, learn, evaluate. Test data lives only here, in each task's exam."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from typing import NamedTuple, TypeVar

from lifelong.agent import backbone
from lifelong.agent.agent import Agent, Encounter, Learned
from lifelong.agent.memory import Changes, Memory
from lifelong.agent.meter import Meter
from lifelong.agent.observation import Observation
from lifelong.agent.policies.resolve import Policy
from lifelong.agent.routes import Route
from lifelong.simulator.examiner import Examiner
from lifelong.simulator.exams.exam import Hall
from lifelong.simulator.journal import Cost, Entry
from lifelong.simulator.metrics import Scoreboard
from lifelong.simulator.objective import AT_EVERY_TASK, Account, Posting, moved_by
from lifelong.simulator.oracle import Oracle, try_routes
from lifelong.simulator.scenario import Scenario
from lifelong.simulator.scoring_plan import ScoringPlan
from lifelong.streams.errors import InputError, about
from lifelong.streams.seeds import derive_seed, owned_randomness
from lifelong.streams.task import Examples, Trial

PHASES = ("loading", "affinity", "search", "training", "evaluation")
T = TypeVar("T")


class Step(NamedTuple):
    """What one task changed. `files` holds the exams' files, by task position and name."""

    entry: Entry
    changes: Changes
    files: dict[int, dict[str, bytes]]

    def with_facts(self, **facts: object) -> "Step":
        return self._replace(entry=self.entry.model_copy(update=facts))


class Ledger:
    """Divides a meter's totals into steps."""

    def __init__(self) -> None:
        self._charged: tuple[dict[str, float], Counter[str]] = {}, Counter()

    def reopen(self, meter: Meter, costs: Sequence[Cost]) -> None:
        """Put the meter where it stood after these steps."""
        meter.seconds.clear()
        meter.flops.clear()
        for cost in costs:
            meter.replay(cost.seconds, cost.flops)
        self._charged = dict(meter.seconds), meter.flops.copy()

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
    """Without a `plan`, every task is a checkpoint."""

    def __init__(self, scenario: Scenario, agent: Agent, plan: ScoringPlan | None = None) -> None:
        self.agent, self._plan = agent, plan or ScoringPlan(scenario.setting or "task")
        self._examiner = Examiner(Hall(agent.runtime, agent.seed, scenario.scoring), self._plan)
        self.account = Account(scenario.objective, self._examiner.validation)
        self._board, self._ledger = Scoreboard(), Ledger()
        self._encounter: Encounter
        self._metric: str
        self._digests: tuple[str, str]

    def fork(self) -> "Simulation":
        """A simulation that goes its own way from here, between two steps."""
        fork, runtime = copy(self), replace(self.agent.runtime, meter=deepcopy(self.agent.runtime.meter))
        fork.agent, fork._examiner = self.agent.fork(runtime), self._examiner.fork(runtime)
        fork.account = self.account.fork(fork._examiner.validation)
        fork._board, fork._ledger = deepcopy((self._board, self._ledger))
        return fork

    def restore(
        self, journal: Sequence[Entry], memory: Memory, recall: Callable[[int], Trial | None], ahead: bool
    ) -> None:
        """Stand where an earlier process stood after its last task.

        `recall` gives its trials again: when a step needs them, or `ahead` of all steps and off the ledger.
        """
        examiner = self._examiner
        self.agent.memory = memory
        examiner.recall = lambda position: (trial := recall(position)) and _recalled(trial, self.agent)
        for position, entry in enumerate(journal):
            examiner.replay(position, entry)
            self.account.post(entry.name, entry.utilities, entry.charges)
            self._board.add(position, entry.metric, entry.scores)
            if ahead:
                examiner.held_out(position)
        if ahead:
            examiner.warm_up(memory)
        self._ledger.reopen(self.agent.runtime.meter, [entry.cost for entry in journal])

    def step(self, trial: Trial, policy: Policy, regret: bool = False) -> Step:
        """With `regret`, the oracle's trial is run beside the policy, off the ledger."""
        task, gains, has_trial = trial.task, {}, regret or isinstance(policy.owner, Oracle)
        with about(f"task {task.name!r}"):
            self.observe(trial)
            task = self._encounter.task
            if isinstance(policy.owner, Oracle):
                gains = try_routes(self.agent, self.account, task, scratch := Meter())
                self.agent.runtime.meter.replay(
                    {"affinity": sum(scratch.seconds.values())}, {"affinity": scratch.flops.total()}
                )
                route = max(gains, key=gains.__getitem__).because(f"the best of {len(gains)} routes tried")
            else:
                route = self.consult(policy.route)
                gains = try_routes(self.agent, self.account, task, Meter(), [route]) if regret else {}
            if any(map(math.isnan, gains.values())):
                raise InputError(
                    "the oracle weighs routes by the earlier tasks' validation data, which this run no "
                    "longer has; pass another policy"
                )
            step = self._act(route, AT_EVERY_TASK if has_trial else self._plan)
        return step.with_facts(
            policy_state=policy.state(),
            regret=max(gains.values()) - gains[route] if gains else None,
            tried=[
                {"route": repr(tried.because("")).replace("reason='', ", ""), "gain": gain}
                for tried, gain in gains.items()
            ],
        )

    def observe(self, trial: Trial) -> None:
        """Bring in the next task."""
        self._digests = trial.task.train.digest(), held_out_digest(trial)
        trial = encoded_trial(trial, self.agent)
        self._metric = self._examiner.admit(len(self.account.names), trial).exam.metric
        with self.agent.runtime.meter.phase("affinity"):
            self._encounter = self.agent.observe(trial.task)

    def consult(self, look: Callable[[Observation], T]) -> T:
        """Show the observed task to a policy, and charge what it measures."""
        seen = self._encounter.observation
        with (
            self.agent.runtime.meter.phase("affinity"),
            owned_randomness(derive_seed(self.agent.seed, seen.task.position)),
        ):
            return look(seen)

    def learn(self, route: Route, accounting: ScoringPlan = AT_EVERY_TASK) -> tuple[Learned, Posting]:
        """Learn the observed task by `route`. `accounting` says when the objective must be up to date."""
        task, learned = self._encounter.task, self.agent.learn(self._encounter, route)
        del self._encounter
        with self.agent.runtime.meter.phase("evaluation"), owned_randomness(self.agent.seed):
            posting = self.account.after(self.agent, task.name, task.validation, learned, accounting)
        self.account.post(task.name, posting.utilities, posting.charges)
        return learned, posting

    def _act(self, route: Route, accounting: ScoringPlan) -> Step:
        """Learn the observed task, and score the tasks that this may have changed."""
        task, position = self._encounter.task, self._encounter.observation.task.position
        (learned, posting), metric = self.learn(route, accounting), self._metric
        memory, meter = self.agent.memory, self.agent.runtime.meter
        with meter.phase("evaluation"), owned_randomness(self.agent.seed):
            scores, marks = self._examiner.examine(memory, position, task.kind, moved_by(learned, self.agent))
        self._board.add(position, metric, scores)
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
            data_sha256=self._digests[0],
            held_out_sha256=self._digests[1],
            scores=scores,
            details={position: mark.details for position, mark in marks.items() if mark.details},
            metrics=self._board.metrics(),
            objective=None if math.isnan(posting.value) else posting.value,
            utilities=posting.utilities,
            charges=posting.charges,
            cached=learned.cached,
            cost=self._ledger.line(meter, memory.parameters, memory.stored_bytes, memory.counts["expert"]),
            nodes={node: record.facts() for node, record in changes.nodes.items()},
            edges=changes.edges,
        )
        return Step(entry, changes, {position: mark.files for position, mark in marks.items() if mark.files})


def encoded_trial(trial: Trial, agent: Agent) -> Trial:
    """Under a backbone, test rows too pass through it only once."""
    task = agent.encode(trial.task)
    return trial if task is trial.task else replace(trial, task=task, test=_features(trial.test, agent))


def _recalled(trial: Trial, agent: Agent) -> Trial:
    """Of a task that is learned, only the rows that score it pass through a backbone again."""
    if not backbone.needs_encoding(trial.task, agent.settings):
        return trial
    validation, test = (_features(rows, agent) for rows in (trial.task.validation, trial.test))
    return replace(trial, task=replace(trial.task, validation=validation), test=test)


def _features(rows: Examples, agent: Agent) -> Examples:
    with agent.runtime.meter.phase("evaluation"):
        return backbone.features(rows, agent.memory, agent.runtime) if len(rows) else rows


def held_out_digest(trial: Trial) -> str:
    """A hash of what a task has beside its training rows."""
    parts = [trial.task.class_names, trial.task.validation.digest(), trial.test.digest()]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
