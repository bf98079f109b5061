"""Policies that measure nothing."""

from functools import partial

from lifelong.agent.observation import Observation
from lifelong.agent.policies.within_cap import within_cap
from lifelong.agent.routes import Fresh, Regularize, Reuse, Route


def independent(seen: Observation) -> Route:
    return within_cap(seen, Fresh(reason="every task gets its own expert"))


def finetune(seen: Observation, method: str = "none") -> Route:
    if not seen.candidates:
        return Fresh(reason="no expert in memory takes these inputs")
    if seen.task.kind == "few-shot":
        return Reuse(seen.candidates[0].expert, reason="a few-shot task shares an expert without updating it")
    # Generators and studies each have one way to protect their old tasks.
    method = method if seen.task.kind == "classification" or method == "none" else "distill"
    return Regularize(seen.candidates[0].expert, method=method, reason="every task shares one expert")


shared_distill, shared_replay, shared_ewc = (
    partial(finetune, method=name) for name in ("distill", "replay", "ewc")
)


def random(seen: Observation) -> Route:
    """Draws the kind of route first, so that the odds do not shift as memory grows."""
    kinds = sorted({route.name for route in seen.routes})
    kind = kinds[seen.rng.integers(len(kinds))]
    routes = [route for route in seen.routes if route.name == kind]
    return routes[seen.rng.integers(len(routes))].because("drawn at random")
