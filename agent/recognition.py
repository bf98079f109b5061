"""Answers among every class in memory, for inputs whose task is not known.

A panel of experts each fits a linear discriminant to the exemplars of all classes, in its own features, and
their opinions are averaged. No weight changes, so nothing that a task's own head knows is lost.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from lifelong.agent.few_shot.centroids import class_means
from lifelong.agent.memory import Memory
from lifelong.agent.records import Expert, TaskRecord
from lifelong.agent.runtime import Runtime
from lifelong.agent.training.ridge import Head
from lifelong.streams.errors import InputError
from lifelong.streams.task import Column, Examples

PANEL = 20
SHRINKAGE, EXACT_SHRINKAGE = 0.5, 0.02
HEAD_WEIGHT = 1.5
Member = tuple[Expert, list[TaskRecord]]


@dataclass(frozen=True, eq=False)
class Beliefs:
    """`probabilities` has a column for each of `classes`, a task's name and a class's."""

    classes: list[tuple[str, str]]
    probabilities: Tensor

    def by_name(self) -> tuple[list[str], Tensor]:
        """With the classes of one name merged, whatever their tasks."""
        places = {name: place for place, name in enumerate(dict.fromkeys(name for _, name in self.classes))}
        columns = torch.tensor([places[name] for _, name in self.classes])
        merged = self.probabilities.new_zeros(len(self.probabilities), len(places))
        return list(places), merged.index_add(1, columns, self.probabilities)


class Moments(NamedTuple):
    """Class means, the scatter within classes, and the rows behind them."""

    means: Tensor
    scatter: Tensor
    rows: int

    @classmethod
    def of(cls, rows: Examples, classes: int) -> "Moments":
        means = class_means(rows, classes)
        spread = rows.x - means[rows.y]
        return cls(means, spread.T @ spread, len(rows))


def discriminant(parts: Sequence[Moments], shrinkage: float) -> Head:
    """Log likelihoods of Gaussians with one covariance, which is drawn towards a sphere."""
    means = torch.cat([part.means for part in parts]).double()
    covariance = sum(part.scatter.double() for part in parts) / sum(part.rows for part in parts)
    assert isinstance(covariance, Tensor)
    # With one exemplar a class there is no scatter, and the classes' own spread sets the scale.
    size = float(covariance.diagonal().mean()) or float(means.var(0, correction=0).mean()) or 1.0
    weight = torch.linalg.solve(covariance + shrinkage * size * torch.eye(len(covariance)), means.T).T
    return Head(weight.float(), -(weight * means).sum(1).float() / 2)


class _Kept(NamedTuple):
    """Holding the expert and each input keeps their ids from passing to other objects."""

    expert: Expert
    network: nn.Module
    features: dict[int, tuple[Tensor, Tensor]]


class Recogniser:
    """Keeps each expert's features of the tensors that it has been shown, until that expert changes."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._features: dict[int, _Kept] = {}
        self._fitted: tuple[object, list[Head]] = None, []

    def beliefs(self, memory: Memory, x: Tensor, columns: Sequence[Column] = ()) -> Beliefs:
        members = _members(memory, x, tuple(columns))
        tasks = [task for _, own in members for task in own]
        classes = [(task.name, name) for task in tasks for name in task.class_names]
        if backbone := members[0][0].architecture.backbone:
            x = self._runtime.features(memory[backbone].frozen(self._runtime.device), x) if x.ndim == 4 else x
        has_exemplars = all(len(task.exemplars) for task in tasks)
        by_size = sorted(members, key=lambda member: -sum(task.train_size for task in member[1]))
        panel = [expert for expert, _ in by_size[:PANEL]] if has_exemplars and not backbone else []
        # Heads count only if they all can, or the absent ones' tasks would be at a disadvantage.
        heads = members if len(members) <= PANEL or not (panel or backbone) else []
        in_memory = {id(memory[node]) for node in memory.nodes("expert")}
        self._features = {key: kept for key, kept in self._features.items() if key in in_memory}

        state = [(id(expert), expert.version) for expert in panel], [task.name for task in tasks]
        if self._fitted[0] != state:
            fits = [self._fit(expert, tasks) for expert in panel]
            self._fitted = state, [_of_stored_moments(tasks)] if backbone else fits
        spaces = [x] if backbone else [self._of(expert, x) for expert in panel]
        own = [(task.head, self._of(expert, x)) for expert, theirs in heads for task in theirs]
        with self._runtime.meter.count():
            opinions = [fit(space) for fit, space in zip(self._fitted[1], spaces, strict=True)]
            logits = torch.stack(opinions).mean(0) if opinions else torch.zeros(len(x), len(classes))
            if own:
                answers = [head(features) for head, features in own]
                logits += HEAD_WEIGHT * torch.cat([one - one.mean(1, keepdim=True) for one in answers], 1)
        return Beliefs(classes, logits.softmax(1))

    def _fit(self, expert: Expert, tasks: Sequence[TaskRecord]) -> Head:
        rows = [Examples(self._of(expert, task.exemplars.x), task.exemplars.y) for task in tasks]
        parts = [Moments.of(one, len(task.class_names)) for one, task in zip(rows, tasks, strict=True)]
        return discriminant(parts, SHRINKAGE)

    def _of(self, expert: Expert, x: Tensor) -> Tensor:
        if id(expert) not in self._features:
            self._features[id(expert)] = _Kept(expert, expert.network(self._runtime.device), {})
        _, network, kept = self._features[id(expert)]
        if id(x) not in kept:
            kept[id(x)] = x, self._runtime.features(network, x)
        return kept[id(x)][1]


def _of_stored_moments(tasks: Sequence[TaskRecord]) -> Head:
    return discriminant([Moments(**t.under("moments"), rows=t.train_size) for t in tasks], EXACT_SHRINKAGE)


def _members(memory: Memory, x: Tensor, columns: tuple[Column, ...]) -> list[Member]:
    """The classifiers that take these inputs, each with its tasks."""
    members = [
        (expert, own)
        for node in memory.nodes("expert")
        if (expert := memory[node]).architecture.family == "classifier"
        and expert.architecture.accepts(x.shape[1:])
        and (own := [task for task in memory.tasks_of(node) if task.columns == columns])
    ]
    if not members:
        raise InputError("no classification task in memory takes these inputs")
    return members
