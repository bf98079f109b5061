"""What a routing decision is worth, from validation data alone."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from lifelong.agent.agent import Agent, Learned
from lifelong.agent.learners import kind_of
from lifelong.agent.memory import task_node
from lifelong.agent.settings import Objective
from lifelong.simulator.scoring_plan import Measurements, ScoringPlan
from lifelong.streams.task import Examples

AT_EVERY_TASK = ScoringPlan()


class Posting(NamedTuple):
    """One task's effect on an account: the utilities that changed, and the totals after it."""

    utilities: Measurements
    charges: float | None
    value: float


@dataclass
class Account:
    """The objective so far: each task's utility, less the prices of learning's FLOPs and of parameters.

    `validation` gives the rows of an earlier task. `value` is NaN while any part of it is unknown.
    """

    prices: Objective
    validation: Callable[[int], Examples | None]
    names: list[str] = field(default_factory=list)
    utilities: Measurements = field(default_factory=dict)
    charges: float | None = 0.0

    @property
    def value(self) -> float:
        return _value(self.utilities.values(), self.charges)

    def fork(self, validation: Callable[[int], Examples | None]) -> "Account":
        return Account(self.prices, validation, list(self.names), dict(self.utilities), self.charges)

    def after(
        self,
        agent: Agent,
        name: str,
        validation: Examples,
        learned: Learned,
        plan: ScoringPlan = AT_EVERY_TASK,
    ) -> Posting:
        """What learning the task of this name has done. The account stays as it is."""
        position, prices = len(self.names), self.prices

        def utility(task: int) -> float | None:
            expert, record = agent.memory.solver_of(name if task == position else self.names[task])
            if task == position and record.validation_score is not None:
                return record.validation_score
            if (rows := validation if task == position else self.validation(task)) is None:
                return None
            return agent.runtime.cached(
                ("utility", expert, record.content(), rows),
                lambda: kind_of(record.kind).utility(expert, record, rows, agent.runtime),
            )

        changed = plan.measure(position, moved_by(learned, agent), self.utilities, utility)
        price = prices.teraflop_price * learned.flops / 1e12
        price += prices.parameter_price * learned.parameters / 1e6
        charges = None if self.charges is None else self.charges + price
        return Posting(changed, charges, _value((self.utilities | changed).values(), charges))

    def post(self, name: str, utilities: Measurements, charges: float | None) -> None:
        self.names.append(name)
        self.utilities |= utilities
        self.charges = charges


def moved_by(learned: Learned, agent: Agent) -> set[int]:
    """The positions of the tasks whose scores may have moved."""
    return {agent.memory[task_node(name)].position for name in learned.changed}


def _value(utilities: Iterable[float | None], charges: float | None) -> float:
    total = math.fsum(math.nan if utility is None else utility for utility in utilities)
    return math.nan if charges is None else total - charges
