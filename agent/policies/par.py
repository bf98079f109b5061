"""PAR: Wang et al., "Task Difficulty Aware Parameter Allocation & Regularization for Lifelong Learning"."""

from pydantic import NonNegativeFloat

from lifelong.agent.observation import Observation
from lifelong.agent.policies.within_cap import within_cap
from lifelong.agent.routes import Fresh, Regularize, Reuse, Route, Search
from lifelong.streams.schema import Section


class Par(Section):
    """Algorithm 1. A group is the tasks of one expert, and its distance is the mean over them."""

    alpha: NonNegativeFloat = 0.5
    beta: NonNegativeFloat = 0.75
    search: str = "mdl"

    def route(self, seen: Observation) -> Route:
        return within_cap(seen, self._wanted(seen))

    def _wanted(self, seen: Observation) -> Route:
        group = seen.closest("prototype" if seen.task.measure == "probe" else seen.task.measure)
        if group is None:
            return self._search(seen, "no group in memory")
        distance = f"distance {group.distance:.2f} to the group of {group.task}"
        if group.distance < self.alpha:
            reason = f"{distance} is under α = {self.alpha}"
            if seen.task.train_size < group.train_size / 2 or seen.task.kind == "few-shot":
                return Reuse(group.expert, reason=f"{reason}, and the task is small")
            return Regularize(group.expert, reason=reason)
        if group.distance < self.beta:
            return Fresh(group.cell, reason=f"{distance} is between α = {self.alpha} and β = {self.beta}")
        return self._search(seen, f"{distance} is at least β = {self.beta}")

    def _search(self, seen: Observation, reason: str) -> Route:
        if any(isinstance(route, Search) for route in seen.routes):
            return Search(self.search, reason=reason)
        return Fresh(reason=f"{reason}, but this task, network or size cap allows no search")
