"""The few-shot learner, from a frozen expert or through episodes on related classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lifelong.agent.few_shot.base import BaseClass, base_classes, base_features
from lifelong.agent.few_shot.centroids import Embedding
from lifelong.agent.few_shot.episodes import fine_tune
from lifelong.agent.few_shot.related import ranked_classes, source_distances
from lifelong.agent.learners.lesson import Lesson
from lifelong.agent.networks.network import Network
from lifelong.agent.runtime import Runtime
from lifelong.agent.training.classifier import Classifier, features_of
from lifelong.streams.task import Examples

BASE_ROWS, FEWEST_ROWS_PER_CLASS = 2048, 5
MOST_NAMED = 8


@dataclass(frozen=True)
class FewShotFit:
    classifier: Classifier
    embedding: Embedding
    notes: tuple[str, ...]


def fit_centroids(network: Network, lesson: Lesson, runtime: Runtime, episodes: bool = False) -> FewShotFit:
    """With `episodes`, `network` is first fine-tuned in place."""
    task, base = lesson.task, base_classes(lesson.old_tasks)
    mirror = len(task.shape) == 3 and lesson.settings.flip == "always"

    def embed() -> tuple[Examples, Examples, Embedding]:
        support = Examples(features_of(network, task.train.x, mirror, runtime), task.train.y)
        rows = max(FEWEST_ROWS_PER_CLASS, BASE_ROWS // max(len(base), 1))
        known = base_features(network, base, rows, runtime) if base else support
        return support, known, Embedding.fitted(known)

    support, known, embedding = embed()
    notes: tuple[str, ...] = ()
    if len({one.name for one in base}) > 1:
        theirs, ours = (Examples(embedding(rows.x), rows.y) for rows in (known, support))
        with runtime.meter.phase("affinity"):
            ranked = [base[index] for index in _ranking(theirs, ours, lesson, runtime)]
        notes = (f"The most related old classes are {_named(ranked[:MOST_NAMED])}.",)
        if episodes:
            chosen = _chosen(ranked, lesson)
            fine_tune(network, chosen, lesson.settings, runtime)
            support, known, embedding = embed()
            notes = (
                f"Fine-tuned in episodes on {len(chosen)} of {len(base)} old classes: {_named(chosen)}.",
            )
    elif episodes:
        notes = ("Memory has exemplars of under two classes, so there were no episodes.",)
    return FewShotFit(Classifier(network, embedding.head(support, task.classes), mirror), embedding, notes)


def _ranking(base: Examples, support: Examples, lesson: Lesson, runtime: Runtime) -> list[int]:
    count, rng = lesson.settings.few_shot.source_tasks, np.random.default_rng(lesson.seed)
    return ranked_classes(source_distances(base, support, count, rng, runtime.meter), int(base.y.max()) + 1)


def _chosen(ranked: list[BaseClass], lesson: Lesson) -> list[BaseClass]:
    settings = lesson.settings.few_shot
    shuffled = [ranked[index] for index in np.random.default_rng(lesson.seed).permutation(len(ranked))]
    order = {"related": ranked, "random": shuffled, "least-related": ranked[::-1]}[settings.classes]
    count = round(settings.share * len(order))
    while len({one.name for one in order[:count]}) < 2:
        count += 1
    return order[:count]


def _named(classes: Sequence[BaseClass]) -> str:
    by_task: dict[str, list[str]] = {}
    for one in classes:
        by_task.setdefault(one.task, []).append(one.name)
    return "; ".join(f"{', '.join(names)} (from {task})" for task, names in by_task.items())
