"""Checks for the authors of policies."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from lifelong.agent.agent import Agent
from lifelong.agent.policies.resolve import Policy, options_name, resolve_policy
from lifelong.agent.runtime import make_runtime
from lifelong.simulator.journal import Entry
from lifelong.simulator.scenario import build_scenario
from lifelong.simulator.simulation import Simulation
from lifelong.streams.errors import InputError, about, unknown_name
from lifelong.streams.stream import Stream

_DIGITS = {"data": "digits", "classes": [0, 1, 2], "train_size": 100}
TASKS: dict[str, list[dict[str, Any]]] = {
    "classification": [
        _DIGITS | {"name": "first"},
        _DIGITS | {"name": "unrelated", "classes": [3, 4], "transform": {"permute": 1}},
        _DIGITS | {"name": "tiny repeat", "train_size": 6},
    ],
    "few-shot": [{"name": "one shot", "kind": "few-shot", "data": "digits", "classes": [5, 6], "shots": 1}],
    "generation": [
        _DIGITS | {"kind": "generation", "classes": [digit], "train_size": 20} for digit in (0, 1)
    ],
    "causal": [{"kind": "causal", "data": "heat", "parameters": {"rows": 60}}] * 2,
}
QUICK = {"preset": "fast", "epochs": 2, "generation": {"steps": 2, "width": 8}}


def check_policy(
    policy: object,
    options: Mapping[str, Any] | None = None,
    kinds: tuple[str, ...] | list[str] = ("classification",),
) -> None:
    """Raise `InputError` unless the policy behaves on a few tiny tasks of these kinds.

    Its routes must be legal and have reasons, on an empty memory too. The same seed must give the same
    routes. A new copy, given its `state_dict` midway, must go on as the first did.
    """
    for kind in kinds:
        if kind not in TASKS:
            raise InputError(unknown_name("task kind", kind, TASKS))
    tasks = [task for kind in TASKS if kind in kinds for task in TASKS[kind]]
    scenario = build_scenario({"name": "check", "tasks": tasks, "agent": QUICK}, None, "check_policy")
    trials, runtime = list(Stream.from_spec(scenario, 0)), make_runtime("cpu", cache=True)
    name = options_name(policy)

    def new() -> Policy:
        return resolve_policy(deepcopy(policy), {name: options} if options else {})

    def decisions(handover: int | None = None) -> list[Entry]:
        simulation, current = Simulation(scenario, Agent(scenario.agent, runtime, 0)).fork(), new()
        journal: list[Entry] = []
        for position, trial in enumerate(trials):
            if position == handover:
                current = new()
                current.restore(journal[-1].policy_state)
            journal.append(simulation.step(trial, current).entry)
        return journal

    with about(f"policy {name!r}"):
        first = decisions()
        for entry in first:
            if not entry.reason:
                raise InputError(f"task {entry.name!r}: its route has no reason, which the report shows")
        for handover, problem in (
            (None, "the same seed gave another decision; draw from seen.rng, and keep no global state"),
            (max(1, len(trials) - 1), "a restored copy decided otherwise; keep all state in state_dict"),
        ):
            for ours, again in zip(first, decisions(handover), strict=True):
                if (ours.route, ours.expert, ours.reason) != (again.route, again.expert, again.reason):
                    raise InputError(f"task {ours.name!r}: {problem}")
