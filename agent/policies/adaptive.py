"""The default policy."""

from lifelong.agent.observation import Match, Observation
from lifelong.agent.policies.within_cap import within_cap
from lifelong.agent.routes import Fresh, Regularize, Reuse, Route, Search, Transfer
from lifelong.streams.schema import Section, Share


class Adaptive(Section):
    """Weighs the best expert's probe error against that of an untrained network.

    A raw probe error also reflects how hard the task is; the ratio of the two says what the expert adds.
    """

    solved: Share = 0.01
    related: Share = 1.0
    same: Share = 0.6
    small: Share = 0.25
    search_first: bool = False

    def route(self, seen: Observation) -> Route:
        return within_cap(seen, self._wanted(seen))

    def _wanted(self, seen: Observation) -> Route:
        closest = seen.closest(seen.task.measure)
        if self.search_first and not seen.task.position and Search() in seen.routes:
            return Search(reason="the first task searches for a cell")
        if closest is None:
            return Fresh(reason="no expert in memory takes these inputs")
        rules = {"few-shot": _few_shot, "generation": _generation, "causal": _causal}
        return rules.get(seen.task.kind, self._classification)(seen, closest)

    def _classification(self, seen: Observation, closest: Match) -> Route:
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


def _few_shot(seen: Observation, closest: Match) -> Route:
    if seen.task.train_size < 2 * seen.task.classes:  # With one example a class, every probe is always wrong.
        largest = max(one.train_size for one in seen.candidates)
        alike = next(one for one in seen.candidates if one.train_size >= largest / 4)
        return Reuse(
            alike.expert,
            reason=f"of the well-trained experts, that of {alike.task} saw the most similar inputs",
        )
    return Reuse(
        closest.expert,
        reason=f"the expert of {closest.task} has the least probe error, {closest.distance:.1%}",
    )


def _generation(seen: Observation, closest: Match) -> Route:
    reason = f"the modes of {closest.task} are the closest, at {closest.distance:.2f}"
    if seen.task.train_size <= closest.train_size / 2:
        return Regularize(closest.expert, reason=f"{reason}; a small task joins them")
    return Transfer(closest.expert, reason=f"{reason}; a large task gets its own copy")


def _causal(seen: Observation, closest: Match) -> Route:
    return Transfer(closest.expert, reason=f"{closest.task} is the closest study, at {closest.distance:.2f}")
