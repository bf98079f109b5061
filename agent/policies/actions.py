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
    names = "fresh", *choices.routes
    wanted = [route if route in seen.routes and route.name in names else None for route in routes]
    if not any(wanted):  # Under a size cap, even `Fresh` can be illegal.
        raise InputError(f"none of objective.routes is legal; add {seen.routes[0].name!r} to them")
    return wanted + [None] * (ACTIONS - len(wanted))


def action_mask(routes: list[Route | None]) -> np.ndarray:
    return np.array([route is not None for route in routes])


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


def action_number(action: Any) -> int:
    given = np.asarray(action)
    if not (given.size == 1 and given.dtype.kind in "iu" and 0 <= given.item() < ACTIONS):
        raise InputError(f"an action is a whole number from 0 to {ACTIONS - 1}, not {action!r}")
    return int(given.item())


def unmasked(routes: list[Route | None], action: int) -> int:
    """A masked action stands for the first on offer, which is `Fresh` wherever that is legal."""
    return action if routes[action] else next(number for number, route in enumerate(routes) if route)


def route_of(routes: list[Route | None], action: int) -> Route:
    route = routes[unmasked(routes, action)]
    assert route
    return route.because(f"action {action}" if routes[action] else f"action {action} is masked")


def as_policy(choose: Callable[[np.ndarray, np.ndarray], Any]) -> Callable[[Observation], Route]:
    """An ordinary policy, from a function of the environment's observation and action mask to an action."""

    def learned(seen: Observation) -> Route:
        features, routes = encode(seen), action_routes(seen)
        return route_of(routes, action_number(choose(features, action_mask(routes))))

    return learned
