import numpy as np
import pytest
import torch
from avalanche.benchmarks import (
    benchmark_from_datasets,
    class_incremental_benchmark,
    nc_benchmark,
    ni_benchmark,
)
from avalanche.benchmarks.utils import AvalancheDataset, DataAttribute, as_classification_dataset
from PIL import Image
from support import QUICK, scenario_of
from torch.utils.data import TensorDataset

import lifelong
from lifelong.streams.named_sets import bundled_digits
from lifelong.streams.stream import Stream


def digits(split, reshape=lambda x: x[:, None]):
    arrays = bundled_digits()
    dataset = TensorDataset(
        reshape(torch.tensor(arrays[f"x_{split}"]) / 255), torch.tensor(arrays[f"y_{split}"])
    )
    dataset.targets = arrays[f"y_{split}"].tolist()
    return dataset


def trials(benchmark):
    return list(Stream.from_benchmark(benchmark, 0))


def test_a_scenario_is_an_avalanche_benchmark_with_task_labels():
    benchmark = Stream.from_spec(scenario_of(), 0).benchmark
    assert [experience.dataset[0][2] for experience in benchmark.test_stream] == [0, 1, 2]
    assert [len(experience.dataset) for experience in benchmark.valid_stream] == [12, 12, 10]


def test_evaluation_preprocessing_applies_and_augmentation_does_not():
    benchmark = nc_benchmark(
        digits("train"),
        digits("test"),
        2,
        task_labels=False,
        fixed_class_order=[9, 3, 5, 1, 0, 2, 4, 6, 7, 8],
        train_transform=torch.rand_like,
        eval_transform=lambda x: x * 0 - 7,
    )
    first, _ = trials(benchmark)
    assert first.task.class_names == ("0", "1", "3", "5", "9")
    assert all(
        (rows.x == -7).all() and len(rows) for rows in (first.task.train, first.task.validation, first.test)
    )


def test_a_shared_test_set_is_divided_by_class():
    datasets = {split: as_classification_dataset(digits(split)) for split in ("train", "test")}
    parts = class_incremental_benchmark(datasets, class_order=list(range(10)), num_experiences=2)
    benchmark = benchmark_from_datasets(
        train=[e.dataset for e in parts.train_stream], test=[datasets["test"]]
    )
    labels = bundled_digits()["y_test"]
    assert trials(benchmark)[1].test.y.tolist() == (labels[labels >= 5] - 5).tolist()


def test_the_setting_follows_the_benchmarks_labels():
    def setting(benchmark, chosen=None):
        return Stream.from_benchmark(benchmark, 0, chosen).setting

    data = digits("test"), digits("test")
    assert setting(nc_benchmark(*data, 2, task_labels=True, seed=0)) == "task"
    assert setting(nc_benchmark(*data, 2, task_labels=False, seed=0)) == "class"
    assert setting(nc_benchmark(*data, 2, task_labels=False, seed=0), "task") == "task"
    assert setting(ni_benchmark(*data, 3, seed=0)) == "domain"
    bare = [AvalancheDataset([[(torch.zeros(3), label) for label in part]]) for part in ([0, 1], [2, 3])]
    assert setting(benchmark_from_datasets(train=bare, test=bare[:1])) == "class"


def test_one_class_an_experience_needs_the_task_to_be_unknown():
    benchmark = nc_benchmark(digits("test"), digits("test"), 10, task_labels=False, shuffle=False)
    assert [trial.task.class_names for trial in trials(benchmark)] == [(str(n),) for n in range(10)]
    with pytest.raises(lifelong.InputError, match="one class"):
        Stream.from_benchmark(benchmark, 0, "task").trial(0)


def test_the_benchmark_shows_the_images_that_the_trial_has():
    transform = {"resize": 12, "rotate": 30, "permute": 2, "colour": [1, 0, 0]}
    stream = Stream.from_spec(scenario_of([{"data": "digits", "test_size": 20, "transform": transform}]), 0)
    shown = torch.stack([x for x, *_ in stream.benchmark.test_stream[0].dataset.eval()])
    assert shown.shape == (20, 3, 12, 12) and torch.equal(shown, stream.trial(0).test.x)


def benchmark_of(samples):
    dataset = AvalancheDataset([samples], data_attributes=[DataAttribute([0] * len(samples), "targets")])
    return benchmark_from_datasets(train=[dataset], test=[dataset])


@pytest.mark.parametrize("image", [Image.fromarray, torch.tensor, lambda x: x.astype(float)])
def test_images_are_read_channels_first(image):
    pixels = np.random.default_rng(0).integers(256, size=(6, 9, 3), dtype=np.uint8)
    (trial,) = trials(benchmark_of([(image(pixels), label) for label in (4, 8)]))
    assert np.array_equal(trial.test.x[0].permute(1, 2, 0), pixels)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([(torch.zeros(1, 8, 8), 0), (torch.zeros(1, 9, 9), 1)], "resize"),
        ([(torch.zeros(3), 1)], "one class"),
        ([(torch.zeros(3), 0.5)], "whole numbers"),
        ([(torch.full((3,), torch.nan), 0)], "NaN"),
    ],
)
def test_a_bad_benchmark_is_explained(samples, message):
    with pytest.raises(lifelong.InputError, match=f"task-1.*{message}"):
        trials(benchmark_of(samples))


@pytest.mark.parametrize("reshape", [lambda x: x[:, None], lambda x: x.flatten(1)], ids=["images", "vectors"])
def test_a_benchmark_runs_from_python(reshape):
    benchmark = nc_benchmark(digits("train", reshape), digits("test", reshape), 2, task_labels=True, seed=0)
    result = lifelong.run(benchmark, overrides={"agent": QUICK}, progress=False)
    assert result.setting == "task" and len(result.tasks) == 2
    assert result.average_accuracy > 0.9
