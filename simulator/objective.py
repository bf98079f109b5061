"""What a routing decision is worth, from validation data alone."""

from dataclasses import dataclass

from lifelong.agent.agent import Agent, Learned
from lifelong.agent.learners import kind_of
from lifelong.agent.settings import Objective
from lifelong.streams.task import Examples


@dataclass(frozen=True)
class Account:
    """The objective so far: each task's utility, less the prices of learning's FLOPs and of parameters."""

    prices: Objective
    validation: dict[str, Examples]
    utilities: dict[str, float]
    flops: int = 0
    parameters: int = 0

    @property
    def value(self) -> float:
        prices = self.prices
        cost = prices.teraflop_price * self.flops / 1e12 + prices.parameter_price * self.parameters / 1e6
        return sum(self.utilities.values()) - cost

    def after(self, agent: Agent, name: str, validation: Examples, learned: Learned) -> "Account":
        """The account once the agent has learned the task of this name."""
        held_out = self.validation | {name: validation}

        def utility(changed: str) -> float:
            (expert, record), rows = agent.memory.solver_of(changed), held_out[changed]
            if changed == name and record.validation_score is not None:
                return record.validation_score
            return agent.runtime.cached(
                ("utility", expert, record.content(), rows),
                lambda: kind_of(record.kind).utility(expert, record, rows, agent.runtime),
            )

        utilities = self.utilities | {changed: utility(changed) for changed in learned.changed}
        return Account(
            self.prices, held_out, utilities, self.flops + learned.flops, self.parameters + learned.parameters
        )
