"""Scores a generator's modes against their test images."""

from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from lifelong.agent.generation.gan import Gan
from lifelong.agent.networks.network import conform
from lifelong.agent.records import Expert, TaskRecord
from lifelong.agent.runtime import Runtime
from lifelong.agent.training.classifier import Classifier
from lifelong.simulator.exams.distributions import frechet_distance, inception_style_score, novelty, variety
from lifelong.simulator.exams.exam import Hall, Score
from lifelong.simulator.exams.judge import Inception, judge_of
from lifelong.simulator.pictures import grid_png
from lifelong.streams.task import Trial

SAMPLES, SHOWN, COMPARED = 500, 10, 200
MOST_TRAINING_ROWS = 2000
SAMPLE_SEED = 0


class Samples:
    metric = "frechet"

    def __init__(self, trial: Trial, hall: Hall) -> None:
        assert trial.reference
        reference, weights, judges = trial.reference, hall.scoring.inception_weights, hall.judges
        self._label_of_class, self._shape = reference.label_of_class, trial.task.shape
        self._test, self._train = (
            trial.test.per_class(SAMPLES),
            trial.task.train.per_class(MOST_TRAINING_ROWS),
        )
        if reference.key not in judges:
            judges[reference.key] = judge_of(reference, hall.runtime)
        if weights and weights not in judges:
            judges[weights] = Inception(Path(weights)).to(hall.runtime.device)
        self.judge: Classifier = judges[reference.key]
        self._inception: Inception | None = judges[weights] if weights else None
        self.content: object = self._test, self._train, self._label_of_class, self.judge, self._inception

    def score(self, expert: Expert, record: TaskRecord, hall: Hall) -> Score:
        gan, runtime = Gan.of(expert, hall.runtime.device), hall.runtime
        drawn = [gan.sample(row, SAMPLES, SAMPLE_SEED, runtime) for row in record.under("head")["generator"]]
        judged = [
            self._judged(mode, conform(gan.as_inputs(x), self._shape), runtime)
            for mode, x in enumerate(drawn)
        ]
        modes = [{"mode": name, **facts} for name, (facts, _) in zip(record.class_names, judged, strict=True)]
        details = {
            "recognised": fmean(mode["recognised"] for mode in modes),
            "inception_style_score": inception_style_score(torch.cat([beliefs for _, beliefs in judged])),
            "modes": modes,
        }
        value = fmean(mode["frechet"] for mode in modes if mode["frechet"] is not None)
        return Score(value, details, {"samples.png": grid_png([x[:SHOWN] for x in drawn])})

    def _judged(self, mode: int, samples: Tensor, runtime: Runtime) -> tuple[dict[str, Any], Tensor]:
        judge = self.judge
        real, train = (conform(rows.x[rows.y == mode], self._shape) for rows in (self._test, self._train))
        features = runtime.features(judge.network, samples)
        beliefs = judge.head(features).softmax(1)
        facts: dict[str, Any] = dict.fromkeys(("frechet", "variety", "novelty"))
        facts["recognised"] = float((self._label_of_class[beliefs.argmax(1)] == mode).double().mean())
        if not len(real):
            return facts, beliefs

        def distance(network: Any, of_samples: Tensor) -> float:
            return frechet_distance(of_samples, runtime.features(network, real))

        some, unseen = samples[:COMPARED].flatten(1), real[:COMPARED].flatten(1)
        facts["frechet"] = distance(judge.network, features)
        facts |= {"variety": variety(some, unseen), "novelty": novelty(some, unseen, train.flatten(1))}
        if inception := self._inception:
            facts["fid"] = distance(inception, runtime.features(inception, samples))
        return facts, beliefs
