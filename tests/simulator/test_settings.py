"""The `class` and `domain` settings, and checkpoints."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import tiny_runs
import torch
from avalanche.benchmarks import nc_benchmark
from avalanche.training import Naive
from support import scenario_of, write_scenario
from tiny_runs import blobs, no_report, save_study, shared, vector_tasks  # noqa: F401
from torch.utils.data import TensorDataset

import lifelong
from lifelong.agent.recognition import Recogniser
from lifelong.agent.runtime import make_runtime
from lifelong.simulator.run_folder import load_memory
from lifelong.streams.stream import Stream

pytestmark = pytest.mark.usefixtures("no_report")


def run(tasks, policy="independent", setting="class", overrides=None, **options):
    return tiny_runs.run(tasks, policy, {"setting": setting} | (overrides or {}), **options)


def test_a_row_is_right_when_the_answer_has_its_class_name():
    tasks = vector_tasks((0, 1), (2, 3, 4), (5, 1), distance=2)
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


def test_a_long_stream_is_scored_at_checkpoints_and_nothing_stale_is_shown(cli):
    tasks = vector_tasks(*[(0, 1), (2, 3), (4, 5)] * 2, distance=2)
    full, sparse = run(tasks), run(tasks, checkpoints=3, out="run")
    expected = np.where(np.arange(6)[:, None] % 2, full.scores, np.nan)
    assert np.array_equal(sparse.scores, expected, equal_nan=True)
    cells = list(csv.reader(Path("run/scores.csv").read_text().splitlines()))
    assert [sum(map(bool, row[1:])) for row in cells[1:]] == [0, 2, 0, 4, 0, 6]
    assert sparse.tasks[0].score is sparse.journal[2].metrics["average_accuracy"] is None

    last, averages = full.scores[5], np.nanmean(full.scores, 1)[[1, 3, 5]]
    by_definition = {
        "average_accuracy": last.mean(),
        "forgetting": np.mean(np.nanmax(full.scores[[1, 3], :4], 0) - last[:4]),
        "backward_transfer": np.mean(last[[1, 3]] - full.scores.diagonal()[[1, 3]]),
        "average_incremental_accuracy": averages.mean(),
        "learning_curve_area": (averages[0] / 2 + averages[1] + averages[2] / 2) / 2,
    }
    read = [json.loads(cli("metrics", source, "--json")[1]) for source in ("run", "run/scores.csv")]
    for found in (sparse.summary(), *read):
        assert {name: found[name] for name in by_definition} == pytest.approx(by_definition)
    assert cli("report", "run")[0] == 0 and "class-incremental" in Path("run/report.html").read_text()


def test_a_checkpoint_on_a_task_of_another_kind_completes_the_accuracies():
    tasks = vector_tasks((0, 1), (2, 3), distance=2)
    result = run([*tasks, save_study()], checkpoints=1)
    assert (
        result.average_accuracy == lifelong.metrics(result)["average_accuracy"] == run(tasks).average_accuracy
    )


def test_a_much_shared_expert_is_scored_again_only_at_checkpoints(monkeypatch):
    tasks = vector_tasks(*[(0, 1), (2, 3), (4, 5)] * 2, distance=2)
    full = run(tasks, shared, "task", checkpoints=1)
    monkeypatch.setattr("lifelong.simulator.scoring_plan.MOST_RESCORED", 2)
    sparse = run(tasks, shared, "task", checkpoints=1)
    is_measured = ~np.isnan(sparse.scores)
    assert is_measured.sum(1).tolist() == [1, 2, 1, 1, 1, 6]
    assert [len(entry.scores) for entry in sparse.journal] == [1, 2, 3, 2, 2, 6]
    assert np.array_equal(sparse.scores[is_measured], full.scores[is_measured])
    assert (sparse.objective, sparse.backward_transfer) == (full.objective, full.backward_transfer)
    assert sparse.journal[3].objective is None


def test_a_task_scored_by_episodes_still_competes_with_the_others():
    first, second = vector_tasks((0, 1), (2, 3), distance=1)
    del second["train_size"]
    result = run([first, second | {"kind": "few-shot", "episodes": 2, "ways": 2, "queries": 5}])
    assert result.tasks[0].final_score < result.tasks[0].score and result.tasks[1].details["episodes"] == 2
