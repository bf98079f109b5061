"""The default policy."""

from lifelong.agent.observation import Observation
from lifelong.agent.routes import Fresh, Reuse, Route, Transfer
from lifelong.streams.schema import Section, Share


class Adaptive(Section):
    """Weighs the best expert's probe error against that of an untrained network.

    A raw probe error also reflects how hard the task is; the ratio of the two says what the expert adds.
    """

    solved: Share = 0.01
    related: Share = 1.0
    same: Share = 0.6
    small: Share = 0.25

    def route(self, seen: Observation) -> Route:
        closest = seen.closest("probe")
        if closest is None:
            return Fresh(reason="no expert in memory takes these inputs")
        error = f"the expert of {closest.task} has {closest.distance:.1%} probe error"
        if closest.distance <= self.solved:
            return Reuse(closest.expert, reason=f"{error}: it already solves this task")
        evidence = f"{error}, an untrained network {seen.difficulty:.1%}"
        is_small = seen.task.train_size <= self.small * closest.train_size
        if is_small and closest.distance <= self.same * seen.difficulty:
            return Reuse(closest.expert, reason=f"{evidence}: related, with too few examples to improve it")
        if closest.distance <= self.related * seen.difficulty:
            return Transfer(closest.expert, reason=f"{evidence}: related")
        return Fresh(reason=f"{evidence}: nothing in memory helps")
