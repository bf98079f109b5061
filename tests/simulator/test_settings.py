"""The `class` and `domain` settings, and checkpoints."""

from pathlib import Path

import numpy as np
import pytest
import torch
from avalanche.benchmarks import nc_benchmark
from avalanche.training import Naive
from support import THREE_TASKS, scenario_of, write_scenario
from torch.utils.data import TensorDataset

import lifelong
from lifelong.agent.recognition import Recogniser
from lifelong.agent.runtime import make_runtime
from lifelong.simulator.run_folder import load_memory
from lifelong.streams.stream import Stream

CORNERS = np.eye(6, dtype=np.float32) * 4


def blobs(rows, seed):
    labels = np.arange(rows) % len(CORNERS)
    return CORNERS[labels] + np.random.default_rng(seed).normal(size=(rows, 6)).astype(np.float32), labels


def vector_tasks(*classes):
    (x, y), (x_test, y_test) = blobs(600, 0), blobs(120, 1)
    np.savez("blobs.npz", x_train=x, y_train=y, x_test=x_test, y_test=y_test)
    data = str(Path("blobs.npz").resolve())
    return [{"data": data, "classes": list(some), "train_size": 60} for some in classes]


def run(tasks, policy="independent", setting="class", **options):
    overrides = {"setting": setting} | options.pop("overrides", {})
    return lifelong.run(write_scenario(tasks=tasks), policy, overrides=overrides, progress=False, **options)


def test_a_row_is_right_when_the_answer_has_its_class_name():
    tasks = [*THREE_TASKS[:2], {"name": "c", "data": "digits", "classes": [8, 1], "train_size": 100}]
    result, told = run(tasks), run(tasks, setting="task")
    memory, recogniser = load_memory(result), Recogniser(make_runtime("cpu"))
    for trial, task in zip(Stream.from_spec(scenario_of(tasks), 0), result.tasks, strict=True):
        beliefs, right = recogniser.beliefs(memory, trial.test.x), 0
        for row, label in zip(beliefs.probabilities.tolist(), trial.test.y, strict=True):
            votes = dict.fromkeys((name for _, name in beliefs.classes), 0)
            for (_, name), probability in zip(beliefs.classes, row, strict=True):
                votes[name] += probability
            right += max(votes, key=votes.get) == trial.task.class_names[label]
        assert task.final_score == right / len(trial.test)
    assert [list(entry.scores) for entry in result.journal] == [[0], [0, 1], [0, 1, 2]]
    assert 0.4 < result.average_accuracy < told.average_accuracy and result.forgetting > 0 == told.forgetting
    assert result.setting == lifelong.metrics(Path(result.run, "scores.csv"))["setting"] == "class"
    assert "class-incremental" in Path(result.run, "report.html").read_text()


def test_tasks_with_the_same_classes_do_not_compete(cli):
    write_scenario(tasks=vector_tasks((0, 1), (1, 0), (0, 1)))
    status, out, _ = cli("run", "stream.toml", "--set", "setting=domain", "--out", "run")
    assert status == 0 and "domain-incremental" in out
    assert lifelong.load("run").average_accuracy > 0.9


@pytest.mark.parametrize(
    ("options", "setting"),
    [
        ({"task_labels": True}, "task"),
        ({"task_labels": False}, "class"),
        ({"task_labels": False, "class_ids_from_zero_in_each_exp": True}, "domain"),
    ],
)
def test_a_benchmark_is_headlined_as_its_labels_imply(options, setting):
    def data(rows, seed):
        dataset = TensorDataset(*map(torch.from_numpy, blobs(rows, seed)))
        dataset.targets = dataset.tensors[1].tolist()
        return dataset

    benchmark = nc_benchmark(data(180, 0), data(60, 1), 2, seed=0, **options)
    assert lifelong.run(benchmark, overrides={"agent.epochs": 1}, progress=False).setting == setting


def test_baselines_are_scored_in_the_runs_setting():
    tasks, heads = vector_tasks((0, 1), (2, 3), (4, 5, 0)), []

    class Watched(Naive):
        def _after_training_exp(self, **options):
            heads.append((self.model.classifier.classifier.out_features, set(self.mb_task_id.tolist())))
            super()._after_training_exp(**options)

    long = {"overrides": {"baselines.epochs": 30}}
    naive = run(tasks, lifelong.AvalancheBaseline("naive", Watched), **long)
    assert heads == [(2, {0}), (4, {0}), (6, {0})]
    assert naive.scores[1, 1] > 0.9 and naive.scores[2, 1] < 0.3 < naive.scores[2, 2]
    assert run(tasks, "avalanche:Naive", "task", **long).scores[2, 1] > 0.6
    assert run(tasks, "avalanche:Replay", **long).scores[2, 1] > 0.6


def test_joint_training_cannot_tell_apart_what_only_the_task_could():
    same_rows = vector_tasks((0, 1), (0, 1))
    same_rows[1] = {"data": same_rows[1]["data"], "groups": {"x": [0], "y": [1]}, "train_size": 60}
    long = {"overrides": {"agent.epochs": 30}}
    assert run(same_rows, "joint", "task", **long).average_accuracy > 0.9
    assert run(same_rows, "joint", **long).average_accuracy <= 0.5
    assert run(vector_tasks((0, 1), (1, 0)), "joint", "domain", **long).average_accuracy > 0.9
