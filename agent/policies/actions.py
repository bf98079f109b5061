"""Observations as fixed-size vectors and routes as numbered actions, for learned policies."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lifelong.agent.learners import KINDS
from lifelong.agent.observation import Candidate, Observation
from lifelong.agent.routes import Fresh, Regularize, Reuse, Route, Search, Transfer
from lifelong.streams.errors import InputError

EXPERTS = 3
ROUTES_OF_AN_EXPERT = (Reuse, Regularize, Transfer)
ACTIONS = 2 + EXPERTS * len(ROUTES_OF_AN_EXPERT)
TASK_FEATURES, EXPERT_FEATURES = len(KINDS.built_in) + 5, 6
FEATURES = TASK_FEATURES + EXPERTS * EXPERT_FEATURES
BOUND = 10.0


def nearest_candidates(seen: Observation, count: int) -> list[Candidate]:
    seen.prepare(seen.task.measure)
    return sorted(seen.candidates, key=lambda one: one.distance_by(seen.task.measure))[:count]


def action_routes(seen: Observation) -> list[Route | None]:
    """Each action's route, or None where it is masked: fresh, search, then three for each nearest expert."""
    choices = seen.objective
    routes: list[Route] = [Fresh(), Search()]
    for candidate in nearest_candidates(seen, choices.experts):
        routes += [kind(candidate.expert) for kind in ROUTES_OF_AN_EXPERT]
    offered = [
        route if route in seen.routes and route.name in ("fresh", *choices.routes) else None
        for route in routes
    ]
    return offered + [None] * (ACTIONS - len(offered))


def encode(seen: Observation) -> np.ndarray:
    task, difficulty = seen.task, seen.difficulty
    features = [float(task.kind == kind) for kind in KINDS.built_in]
    features += [math.log10(1 + task.position), math.log10(task.classes), math.log10(task.train_size) - 2]
    features += [difficulty, math.log10(1 + seen.spent.parameters / 1e5)]
    for one in nearest_candidates(seen, seen.objective.experts):
        distance = one.distance_by(task.measure)
        features += [1, distance, math.log((distance + 0.01) / (difficulty + 0.01))]
        features += [
            math.log10(one.train_size / task.train_size),
            math.log10(len(one.tasks)),
            one.parameters / 1e6,
        ]
    return np.pad(np.array(features, dtype=np.float32).clip(-BOUND, BOUND), (0, FEATURES - len(features)))


def route_of(routes: list[Route | None], action: Any) -> Route:
    """A masked action means `Fresh`, which is always legal."""
    if not (np.size(action) == 1 and np.asarray(action).dtype.kind in "iu" and 0 <= action < ACTIONS):
        raise InputError(f"an action is a whole number from 0 to {ACTIONS - 1}, not {action!r}")
    number = int(np.asarray(action).item())
    route = routes[number]
    return route.because(f"action {number}") if route else Fresh(reason=f"action {number} is masked")


def as_policy(choose: Callable[[np.ndarray, np.ndarray], Any]) -> Callable[[Observation], Route]:
    """An ordinary policy, from a function of the environment's observation and action mask to an action."""

    def learned(seen: Observation) -> Route:
        features, routes = encode(seen), action_routes(seen)
        return route_of(routes, choose(features, np.array([route is not None for route in routes])))

    return learned
