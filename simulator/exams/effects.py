"""Scores a study's model, and reports its effects."""

import csv
import io
from functools import cached_property

import numpy as np
import torch

from lifelong.agent.causal.tarnet import Tarnet, folds_of
from lifelong.agent.records import Expert, TaskRecord
from lifelong.simulator.exams.average_effect import average_effect, overlap_warning, propensities
from lifelong.simulator.exams.exam import Hall, Score
from lifelong.simulator.matrix_file import inert
from lifelong.streams.task import Trial


class Effects:
    def __init__(self, trial: Trial, hall: Hall) -> None:
        assert trial.study
        self._study = trial.study
        self.content: object = trial.study
        self._folds = torch.full((len(trial.study.rows),), -1).index_put(
            (trial.study.train,), folds_of(trial.task.train)
        )
        self.metric = "factual_rmse" if trial.study.potential_outcomes is None else "root_pehe"

    @cached_property
    def _propensity(self) -> np.ndarray:
        return propensities(self._study.rows.x.numpy(), self._study.rows.y.numpy())

    def score(self, expert: Expert, record: TaskRecord, hall: Hall) -> Score:
        study, model, names = self._study, Tarnet.of(expert, record), record.class_names
        rows, test = study.rows, study.test.numpy()
        assert rows.outcome is not None
        arms, outcome = rows.y.numpy(), rows.outcome.numpy()
        predicted, held_out = (
            model.predict(rows.x, hall.runtime, folds).numpy() for folds in (None, self._folds)
        )
        effects = predicted[:, 1:] - predicted[:, :1]
        errors = {"factual_rmse": predicted[test, arms[test]] - outcome[test]}
        if study.potential_outcomes is not None:
            truth = study.potential_outcomes.numpy()[test]
            errors["root_pehe"] = effects[test] - (truth[:, 1:] - truth[:, :1])
        scores = {name: float(np.sqrt(np.mean(error**2))) for name, error in errors.items()}
        details = scores | {
            "control": names[0],
            "effects": [
                {"arm": names[arm], **average_effect(held_out, self._propensity, arms, outcome, arm)}
                for arm in range(1, len(names))
            ],
            "overlap_warning": overlap_warning(self._propensity, names),
        }
        return Score(scores[self.metric], details, {"effects.csv": self._table(names, predicted, effects)})

    def _table(self, names: tuple[str, ...], predicted: np.ndarray, effects: np.ndarray) -> bytes:
        study, text = self._study, io.StringIO()
        assert study.rows.outcome is not None
        roles = np.full(len(study.rows), "other")
        roles[study.train.numpy()], roles[study.test.numpy()] = "train", "test"
        columns = {
            "line": study.lines,
            "split": roles.tolist(),
            "treatment": np.array([inert(name) for name in names])[study.rows.y.numpy()].tolist(),
            "outcome": study.rows.outcome.tolist(),
            **{
                f"outcome if {name}": column.tolist() for name, column in zip(names, predicted.T, strict=True)
            },
            **{
                "effect" if len(names) == 2 else f"effect of {name}": column.tolist()
                for name, column in zip(names[1:], effects.T, strict=True)
            },
        }
        csv.writer(text, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
        return text.getvalue().encode()
