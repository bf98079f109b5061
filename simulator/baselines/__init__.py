"""Contenders that are not routing policies. They get the same tasks, exams and ledger."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from lifelong.agent.runtime import Runtime
    from lifelong.simulator.scenario import Scenario
    from lifelong.simulator.scoring_plan import ScoringPlan
    from lifelong.simulator.simulation import Step
    from lifelong.streams.task import Trial


class Baseline(Protocol):
    @property
    def name(self) -> str: ...

    def steps(
        self,
        trials: Sequence["Trial"],
        scenario: "Scenario",
        plan: "ScoringPlan",
        runtime: "Runtime",
        seed: int,
    ) -> Iterator["Step"]: ...


@dataclass(frozen=True)
class AvalancheBaseline:
    """`strategy` is a strategy class, or a function of the keywords that Avalanche's strategies share.

    Those are `model`, `optimizer`, `criterion`, `train_mb_size`, `train_epochs`, `device`, `plugins` and
    `evaluator`. The plugins keep the ledger, so pass them on.
    """

    name: str
    strategy: Callable[..., Any]

    def steps(
        self,
        trials: Sequence["Trial"],
        scenario: "Scenario",
        plan: "ScoringPlan",
        runtime: "Runtime",
        seed: int,
    ) -> Iterator["Step"]:
        from lifelong.simulator.baselines.strategies import strategy_steps

        return strategy_steps(self, trials, scenario, plan, runtime, seed)


def names_baseline(policy: str) -> bool:
    return policy == "joint" or policy.startswith("avalanche:")


def as_baseline(policy: object) -> Baseline | None:
    if policy == "joint":
        from lifelong.simulator.baselines.joint import Joint

        return Joint()
    if isinstance(policy, str) and names_baseline(policy):
        from lifelong.simulator.baselines.strategies import named_strategy

        return AvalancheBaseline(policy, named_strategy(policy.partition(":")[2]))
    return policy if isinstance(policy, AvalancheBaseline) else None
