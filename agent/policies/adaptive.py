"""The default policy."""

import math

from lifelong.agent.observation import Candidate, Match, Observation
from lifelong.agent.policies.within_cap import within_cap
from lifelong.agent.routes import Fresh, Regularize, Reuse, Route, Search, Transfer
from lifelong.agent.training.probe import MOST_ROWS
from lifelong.streams.schema import Section, Share

FAMILIAR_SHIFT = 0.2


class Adaptive(Section):
    """Weighs the best expert's probe error against that of an untrained network.

    A raw probe error also reflects how hard the task is; the ratio of the two says what the expert adds.
    """

    solved: Share = 0.01
    related: Share = 1.0
    same: Share = 0.9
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
        rows = seen.task.train_size
        if closest.distance <= self.solved:
            return Reuse(closest.expert, reason=f"{_evidence(closest)}: it already solves this task")
        # On few rows a probe cannot part the experts, and the best-trained of them transfers best.
        doubt = math.sqrt(closest.distance * (1 - closest.distance) / min(rows, MOST_ROWS))
        tied = [one for one in seen.candidates if one.distance_by("probe") <= closest.distance + doubt]
        tied.sort(key=lambda one: (-round(math.log(one.train_size, 4)), one.distance_by("probe")))
        untrained = f"an untrained network {seen.difficulty:.1%}"
        for one in tied:
            helps = one.distance_by("probe") <= self.same * seen.difficulty or _is_one_shot(seen)
            # Frozen features of other inputs may probe well and still lose many points to fine-tuning.
            if rows <= self.small * one.train_size and helps and one.distance_by("shift") <= FAMILIAR_SHIFT:
                verdict = "familiar inputs, with too few examples to improve it"
                return Reuse(one.expert, reason=f"{_evidence(one)}, {untrained}: {verdict}")
        if closest.distance <= self.related * seen.difficulty + doubt:
            return Transfer(tied[0].expert, reason=f"{_evidence(tied[0])}, {untrained}: worth fine-tuning")
        return Fresh(reason=f"{_evidence(closest)}, {untrained}: nothing in memory helps")


def _evidence(one: Candidate) -> str:
    return f"the expert of {one.task} has {one.distance_by('probe'):.1%} probe error"


def _is_one_shot(seen: Observation) -> bool:
    """With one example a class, every probe is always wrong."""
    return seen.task.train_size < 2 * seen.task.classes


def _few_shot(seen: Observation, closest: Match) -> Route:
    chosen: Candidate = closest
    reason = f"the expert of {closest.task} has the least probe error, {closest.distance:.1%}"
    if _is_one_shot(seen):
        largest = max(one.train_size for one in seen.candidates)
        chosen = next(one for one in seen.candidates if one.train_size >= largest / 4)
        reason = f"of the well-trained experts, that of {chosen.task} saw the most similar inputs"
    is_own_image_expert = len(seen.task.shape) == 3
    if is_own_image_expert and chosen.trusted_by("shift") and chosen.distance_by("shift") > FAMILIAR_SHIFT:
        return Transfer(chosen.expert, "finetune", reason=f"{reason}; the inputs are new to it")
    return Reuse(chosen.expert, reason=reason)


def _generation(seen: Observation, closest: Match) -> Route:
    reason = f"the modes of {closest.task} are the closest, at {closest.distance:.2f}"
    if seen.task.train_size <= closest.train_size / 2:
        return Regularize(closest.expert, reason=f"{reason}; a small task joins them")
    return Transfer(closest.expert, reason=f"{reason}; a large task gets its own copy")


def _causal(seen: Observation, closest: Match) -> Route:
    return Transfer(closest.expert, reason=f"{closest.task} is the closest study, at {closest.distance:.2f}")
