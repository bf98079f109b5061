"""Avalanche as its users run it on CIFAR: task labels, one head for each task, its own augmentation."""

import time
from dataclasses import dataclass
from typing import Any

import torch
from avalanche.benchmarks import benchmark_from_datasets
from avalanche.benchmarks.classic.ccifar100 import (
    _default_cifar100_eval_transform,
    _default_cifar100_train_transform,
)
from avalanche.benchmarks.utils import _make_taskaware_classification_dataset
from avalanche.models import MTSlimResNet18, SlimResNet18
from avalanche.training import Naive
from avalanche.training.plugins import EvaluationPlugin, ReplayPlugin, SupervisedPlugin
from PIL import Image
from torch import nn

from lifelong.streams.task import Examples, Trial

LOADERS = [(64, 0), (128, 0), (32, 1), (64, 1), (128, 1), (64, 2)]


def slim_resnet() -> nn.Module:
    """The peer's network without its head, for `agent.model`."""
    network = SlimResNet18(1)
    network.linear = nn.Identity()
    return network


class _Pictures(torch.utils.data.Dataset):
    def __init__(self, rows: Examples) -> None:
        self.data, self.targets = rows.x.permute(0, 2, 3, 1).contiguous().numpy(), rows.y.tolist()

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> tuple[Image.Image, int]:
        return Image.fromarray(self.data[index]), self.targets[index]


class _Cosine(SupervisedPlugin):
    """Anneals the rate to zero over each task."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self._rate = rate

    def before_training_iteration(self, strategy: Any, **_: Any) -> None:
        clock = strategy.clock
        done = (
            clock.train_exp_epochs + clock.train_epoch_iterations / len(strategy.dataloader)
        ) / strategy.train_epochs
        for group in strategy.optimizer.param_groups:
            group["lr"] = self._rate * (1 + torch.tensor(min(done, 1) * torch.pi).cos().item()) / 2


@dataclass(frozen=True)
class PeerRun:
    seconds: float
    validation: list[float]
    learned: list[float]
    final: list[float]


def run_avalanche(
    trials: list[Trial], epochs: int, rate: float, batch: int, workers: int, replay: int = 0, seed: int = 0
) -> PeerRun:
    """Train `Naive`, with replay if asked, on the rows that our agent gets. Only training is timed."""
    torch.manual_seed(seed)
    groups = {
        "train": (_default_cifar100_train_transform, None),
        "eval": (_default_cifar100_eval_transform, None),
    }
    datasets = [
        _make_taskaware_classification_dataset(
            _Pictures(trial.task.train), task_labels=label, transform_groups=groups
        )
        for label, trial in enumerate(trials)
    ]
    model = MTSlimResNet18(trials[0].task.classes)
    strategy = Naive(
        model=model,
        optimizer=torch.optim.SGD(model.parameters(), rate, momentum=0.9, weight_decay=5e-4, nesterov=True),
        criterion=nn.CrossEntropyLoss(),
        train_mb_size=batch,
        train_epochs=epochs,
        plugins=[_Cosine(rate), *([ReplayPlugin(replay)] if replay else [])],
        evaluator=EvaluationPlugin(loggers=[]),
    )

    @torch.no_grad()
    def accuracy(rows: Examples, label: int) -> float:
        x = torch.stack([_default_cifar100_eval_transform(picture) for picture in _Pictures(rows).data])
        return float(
            (torch.cat([model.eval()(part, label) for part in x.split(128)]).argmax(1) == rows.y)
            .float()
            .mean()
        )

    seconds, learned = 0.0, []
    for label, experience in enumerate(benchmark_from_datasets(train=datasets).train_stream):
        experience.task_labels, experience.task_label = [label], label
        experience.classes_in_this_experience = list(range(trials[label].task.classes))
        started = time.perf_counter()
        strategy.train(experience, num_workers=workers, persistent_workers=workers > 0 and epochs > 1)
        seconds += time.perf_counter() - started
        learned.append(accuracy(trials[label].test, label))
    validation = [accuracy(trial.task.validation, label) for label, trial in enumerate(trials)]
    return PeerRun(
        seconds, validation, learned, [accuracy(trial.test, label) for label, trial in enumerate(trials)]
    )
