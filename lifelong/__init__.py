"""A simulator for lifelong-learning agents. Names are imported on first use, so this loads no torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from lifelong.agent.affinity.measure import Measure, Reading, Subject
    from lifelong.agent.affinity.own_models import task_distance
    from lifelong.agent.fisher.diagonal import diagonal_fisher
    from lifelong.agent.generation.quantiser import StyleQuantiser
    from lifelong.agent.networks.cell import Cell
    from lifelong.agent.observation import Candidate, Match, Observation
    from lifelong.agent.policies.actions import as_policy
    from lifelong.agent.routes import Fresh, Regularize, Reuse, Route, Search, Transfer
    from lifelong.api import affinity, compare, export, learn, metrics, predict, resume, run, sample
    from lifelong.simulator.affinity_table import AffinityTable
    from lifelong.simulator.baselines import AvalancheBaseline
    from lifelong.simulator.comparison.table import Comparison
    from lifelong.simulator.conformance import check_policy
    from lifelong.simulator.result import Result
    from lifelong.simulator.run_folder import load
    from lifelong.streams.errors import InputError

_NAMES_BY_MODULE = {
    "agent.affinity.measure": ("Measure", "Reading", "Subject"),
    "agent.networks.cell": ("Cell",),
    "agent.observation": ("Candidate", "Match", "Observation"),
    "agent.routes": ("Fresh", "Regularize", "Reuse", "Route", "Search", "Transfer"),
    "agent.affinity.own_models": ("task_distance",),
    "agent.fisher.diagonal": ("diagonal_fisher",),
    "api": ("affinity", "compare", "export", "learn", "metrics", "predict", "resume", "run", "sample"),
    "agent.generation.quantiser": ("StyleQuantiser",),
    "simulator.affinity_table": ("AffinityTable",),
    "agent.policies.actions": ("as_policy",),
    "simulator.baselines": ("AvalancheBaseline",),
    "simulator.comparison.table": ("Comparison",),
    "simulator.conformance": ("check_policy",),
    "simulator.result": ("Result",),
    "simulator.run_folder": ("load",),
    "streams.errors": ("InputError",),
}
__all__ = [
    "AffinityTable", "AvalancheBaseline", "Candidate", "Cell", "Comparison", "Fresh", "InputError", "Match",
    "Measure", "Observation", "Reading", "Regularize", "Result", "Reuse", "Route", "Search", "StyleQuantiser",
    "Subject", "Transfer", "affinity", "as_policy", "check_policy", "compare", "diagonal_fisher", "export",
    "learn", "load", "metrics", "predict", "resume", "run", "sample", "task_distance",
]  # fmt: skip

gymnasium.register("Routing-v0", "lifelong.simulator.environment:RoutingEnv")


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
