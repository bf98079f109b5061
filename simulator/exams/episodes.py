"""Few-shot episodes on a frozen encoder. Each fits centroids to its shots; queries are answered singly."""

import numpy as np
import torch
from torch.nn import functional

from lifelong.agent.few_shot.centroids import Embedding
from lifelong.agent.records import Expert, TaskRecord
from lifelong.agent.training.classifier import features_of
from lifelong.simulator.exams.accuracy import Accuracy
from lifelong.simulator.exams.exam import Exam, Hall, Score
from lifelong.simulator.intervals import mean_interval
from lifelong.streams.seeds import derive_seed
from lifelong.streams.task import Episodes, Examples, Trial

EPISODES_AT_ONCE = 250


def episode_accuracies(embedded: Examples, episodes: Episodes, seed: int) -> dict[int, np.ndarray]:
    """Each episode's accuracy, by shots: with one, and with all. The seed alone decides the episodes."""
    rng, size = np.random.default_rng(derive_seed(seed, "episodes")), episodes.shots + episodes.queries
    members = [np.flatnonzero(embedded.y == label) for label in embedded.y.unique()]
    rows = np.array(
        [
            [
                rng.choice(members[label], size, replace=False)
                for label in rng.permutation(len(members))[: episodes.ways]
            ]
            for _ in range(episodes.count)
        ]
    )
    found: dict[int, list[float]] = {shots: [] for shots in (1, episodes.shots)}
    for part in torch.from_numpy(rows).split(EPISODES_AT_ONCE):
        support, queries = embedded.x[part].split([episodes.shots, episodes.queries], 2)
        for shots, accuracies in found.items():
            centroids = functional.normalize(support[:, :, :shots].mean(2), dim=2)
            answers = torch.einsum("ewqd,ecd->ewqc", queries, centroids).argmax(3)
            accuracies += (answers == torch.arange(episodes.ways)[:, None]).double().mean((1, 2)).tolist()
    return {shots: np.array(accuracies) for shots, accuracies in found.items()}


class Episodic:
    metric = "accuracy"

    def __init__(self, trial: Trial, hall: Hall) -> None:
        assert trial.episodes
        self._test, self._episodes = trial.test, trial.episodes
        self.content: object = trial.test, trial.episodes, hall.seed

    def accuracies(self, expert: Expert, record: TaskRecord, hall: Hall) -> dict[int, np.ndarray]:
        runtime = hall.runtime
        features = features_of(expert.network(runtime.device), self._test.x, record.mirror, runtime)
        with runtime.meter.count():
            embedded = Examples(Embedding(**record.under("embedding"))(features), self._test.y)
            return episode_accuracies(embedded, self._episodes, hall.seed)

    def score(self, expert: Expert, record: TaskRecord, hall: Hall) -> Score:
        episodes, found = self._episodes, self.accuracies(expert, record, hall)
        by_shots = [
            dict(zip(("shots", "accuracy", "interval"), (shots, *mean_interval(values)), strict=True))
            for shots, values in found.items()
        ]
        details = {"episodes": episodes.count, "ways": episodes.ways, "by_shots": by_shots}
        return Score(float(found[episodes.shots].mean()), details)


def few_shot_exam(trial: Trial, hall: Hall) -> Exam:
    return Episodic(trial, hall) if trial.episodes else Accuracy(trial, hall)
