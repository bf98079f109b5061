"""Routing as a Gymnasium environment, on the same step as a run."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from lifelong.agent.agent import Agent
from lifelong.agent.observation import Observation
from lifelong.agent.policies.actions import (
    ACTIONS,
    BOUND,
    FEATURES,
    action_mask,
    action_number,
    action_routes,
    encode,
    route_of,
    unmasked,
)
from lifelong.agent.routes import Route
from lifelong.agent.runtime import make_runtime
from lifelong.simulator.runner import open_stream
from lifelong.simulator.scenario import Overrides, resolve_scenario
from lifelong.simulator.simulation import Simulation
from lifelong.streams.errors import InputError
from lifelong.streams.schema import ordered

MOST_SIMULATIONS, MOST_DECISIONS = 64, 200_000
# The tasks learned so far, each with its action.
History = tuple[tuple[int, int], ...]


class View(NamedTuple):
    features: np.ndarray
    routes: list[Route | None]


class Recent(OrderedDict[Any, Any]):
    """Keeps the entries that were stored last."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self._most = most

    def keep(self, key: Any, value: Any) -> None:
        self[key] = value
        self.move_to_end(key)
        if len(self) > self._most:
            self.popitem(last=False)


class RoutingEnv(gymnasium.Env[np.ndarray, np.int64]):
    """An episode is one pass over a stream, and a reward is the step's gain in the scenario's objective.

    `orders` is "shuffled", or a list of task orders to draw from; by default the scenario's own is kept.
    Learning is seeded by `run_seed`, or else by the last seed given to `reset`.
    """

    def __init__(
        self,
        scenario: Any = "digits",
        *,
        orders: str | Sequence[Sequence[int | str]] | None = None,
        run_seed: int | None = None,
        overrides: Overrides | None = None,
        device: str = "auto",
        cache: bool = True,
        render_mode: None = None,
    ) -> None:
        self.scenario, self._benchmark = resolve_scenario(scenario, overrides)
        if orders not in (None, "shuffled") and (isinstance(orders, str) or not orders):
            raise InputError(f'orders must be "shuffled" or a list of task orders, not {orders!r}')
        self.observation_space = spaces.Box(-BOUND, BOUND, (FEATURES,), np.float32)
        self.action_space = spaces.Discrete(ACTIONS)
        self._orders, self._fixed_seed, self._device, self._cache = orders, run_seed, device, cache
        self._seed: int | None = None
        self._order: list[int] = []
        self._history: History = ()

    def _open(self, seed: int) -> None:
        stream = open_stream(self.scenario, self._benchmark, seed)
        self._seed, self._names, self._trials = seed, stream.names, list(stream)
        runtime = make_runtime(self._device, self.scenario.agent.precision, cache=self._cache)
        self._start = Simulation(
            self.scenario, Agent(self.scenario.agent, runtime, seed, self.scenario.objective)
        )
        self._simulations, self._observed = Recent(MOST_SIMULATIONS), Recent(1)
        self._views, self._results = Recent(MOST_DECISIONS), Recent(MOST_DECISIONS)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """`options={"order": [...]}` sets this episode's task order."""
        super().reset(seed=seed)
        run_seed = next(one for one in (self._fixed_seed, seed, self._seed, 0) if one is not None)
        if run_seed != self._seed:
            self._open(run_seed)
        order: Sequence[int | str] = range(len(self._names))
        if options and "order" in options:
            order = options["order"]
        elif self._orders == "shuffled":
            order = self.np_random.permutation(len(self._names)).tolist()
        elif self._orders:
            order = self._orders[int(self.np_random.integers(len(self._orders)))]
        self._order, self._history = ordered(self._names, order), ()
        info = {"order": tuple(self._names[task] for task in self._order), "action_mask": self.action_masks()}
        return self._view().features.copy(), info

    def step(self, action: np.int64) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._is_over:
            raise gymnasium.error.ResetNeeded("the episode is over, or has not begun; call reset")
        number = action_number(action)
        taken = unmasked(self._view().routes, number)
        history = (*self._history, (self._order[len(self._history)], taken))
        if history not in self._results:
            self._simulation(history)
        self._history = history
        reward, facts = self._results[history]
        features = np.zeros(FEATURES, np.float32) if self._is_over else self._view().features.copy()
        return (
            features,
            reward,
            self._is_over,
            False,
            facts | {"masked": taken != number, "action_mask": self.action_masks()},
        )

    def action_masks(self) -> np.ndarray:
        """True for each action that is on offer; sb3-contrib looks for this name."""
        if self._is_over:
            return np.asarray(np.arange(ACTIONS) == 0)
        return action_mask(self._view().routes)

    @property
    def _is_over(self) -> bool:
        return len(self._history) == len(self._order)

    def _view(self) -> View:
        key = self._history, self._order[len(self._history)]
        if key not in self._views:
            self._observed.keep(key, self._observe(*key))
        view: View = self._views[key]
        return view

    def _observe(self, history: History, task: int) -> Simulation:
        def look(seen: Observation) -> View:
            return View(encode(seen), action_routes(seen))

        simulation = self._simulation(history).fork()
        simulation.observe(self._trials[task])
        self._views.keep((history, task), simulation.consult(look))
        return simulation

    def _simulation(self, history: History) -> Simulation:
        """The state after these decisions. One that was dropped is rebuilt, through the outcome cache."""
        if not history:
            return self._start
        kept = history
        while kept and not (kept in self._simulations and kept in self._results):
            kept = kept[:-1]
        for length in range(len(kept) + 1, len(history) + 1):
            self._simulations.keep(history[:length], self._learn(history[:length]))
        self._simulations.move_to_end(history)
        simulation: Simulation = self._simulations[history]
        return simulation

    def _learn(self, history: History) -> Simulation:
        """Take the last of these decisions. No reward needs test data, so no test is scored."""
        before, (task, action) = history[:-1], history[-1]
        simulation: Simulation = self._observed.pop((before, task), None) or self._observe(before, task)
        route, value = route_of(self._views[before, task].routes, action), simulation.account.value
        learned, posting = simulation.learn(route)
        facts = {"task": self._names[task], "route": route.name, "source_task": learned.source_task or ""}
        self._results.keep(history, (posting.value - value, facts | {"objective": posting.value}))
        return simulation
