"""Scores a generator's modes against their test images."""

from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from lifelong.agent.generation.gan import Gan
from lifelong.agent.networks.network import conform
from lifelong.agent.records import Expert, TaskRecord
from lifelong.agent.training.classifier import Classifier
from lifelong.simulator.exams.distributions import frechet_distance, inception_style_score, novelty, variety
from lifelong.simulator.exams.exam import Hall, Score
from lifelong.simulator.exams.judge import Inception, train_judge
from lifelong.simulator.pictures import grid_png
from lifelong.streams.task import Trial

SAMPLES, SHOWN, COMPARED = 500, 10, 200
MOST_TRAINING_ROWS = 2000
SAMPLE_SEED = 0


class Samples:
    metric = "frechet"

    def __init__(self, trial: Trial, hall: Hall) -> None:
        assert trial.reference
        self._reference, self._hall, self._shape = trial.reference, hall, trial.task.shape
        self._test, self._train = (
            trial.test.per_class(SAMPLES),
            trial.task.train.per_class(MOST_TRAINING_ROWS),
        )
        self._real: dict[tuple[Any, int], Tensor] = {}
        weights = hall.scoring.inception_weights
        if weights and weights not in hall.judges:
            hall.judges[weights] = Inception(Path(weights)).to(hall.runtime.device)

    @property
    def judge(self) -> Classifier:
        judges, key = self._hall.judges, self._reference.key
        if key not in judges:
            judges[key] = train_judge(self._reference, self._hall.runtime)
        judge: Classifier = judges[key]
        return judge

    def score(self, expert: Expert, record: TaskRecord) -> Score:
        gan, runtime = Gan.of(expert, self._hall.runtime.device), self._hall.runtime
        drawn = [gan.sample(row, SAMPLES, SAMPLE_SEED, runtime) for row in record.under("head")["generator"]]
        judged = [self._judged(mode, conform(gan.as_inputs(x), self._shape)) for mode, x in enumerate(drawn)]
        modes = [{"mode": name, **facts} for name, (facts, _) in zip(record.class_names, judged, strict=True)]
        details = {
            "recognised": fmean(mode["recognised"] for mode in modes),
            "inception_style_score": inception_style_score(torch.cat([beliefs for _, beliefs in judged])),
            "modes": modes,
        }
        value = fmean(mode["frechet"] for mode in modes if mode["frechet"] is not None)
        return Score(value, details, {"samples.png": grid_png([x[:SHOWN] for x in drawn])})

    def _judged(self, mode: int, samples: Tensor) -> tuple[dict[str, Any], Tensor]:
        runtime, judge = self._hall.runtime, self.judge
        real, train = (conform(rows.x[rows.y == mode], self._shape) for rows in (self._test, self._train))
        features = runtime.features(judge.network, samples)
        beliefs = judge.head(features).softmax(1)
        facts: dict[str, Any] = dict.fromkeys(("frechet", "variety", "novelty"))
        facts["recognised"] = float(
            (self._reference.label_of_class[beliefs.argmax(1)] == mode).double().mean()
        )
        if not len(real):
            return facts, beliefs

        def distance(network: Any, of_samples: Tensor) -> float:
            if (network, mode) not in self._real:
                self._real[network, mode] = runtime.features(network, real)
            return frechet_distance(of_samples, self._real[network, mode])

        some, unseen = samples[:COMPARED].flatten(1), real[:COMPARED].flatten(1)
        facts["frechet"] = distance(judge.network, features)
        facts |= {"variety": variety(some, unseen), "novelty": novelty(some, unseen, train.flatten(1))}
        if inception := self._hall.judges.get(self._hall.scoring.inception_weights or ""):
            facts["fid"] = distance(inception, runtime.features(inception, samples))
        return facts, beliefs
