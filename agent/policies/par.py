"""PAR: Wang et al., "Task Difficulty Aware Parameter Allocation & Regularization for Lifelong Learning"."""

from pydantic import NonNegativeFloat

from lifelong.agent.observation import Observation
from lifelong.agent.routes import Fresh, Regularize, Reuse, Route
from lifelong.streams.schema import Section


class Par(Section):
    alpha: NonNegativeFloat = 0.5

    def route(self, seen: Observation) -> Route:
        group = seen.closest("prototype")
        if group is None:
            return Fresh(reason="no group in memory")
        distance = f"distance {group.distance:.2f} to the group of {group.task}"
        if group.distance >= self.alpha:
            return Fresh(group.cell, reason=f"{distance} is at least α = {self.alpha}")
        if seen.task.train_size < group.train_size / 2:
            return Reuse(group.expert, reason=f"{distance} is under α = {self.alpha}, and the task is small")
        return Regularize(group.expert, reason=f"{distance} is under α = {self.alpha}")
