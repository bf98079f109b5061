"""Avalanche's own strategies, with its network, data loader and training loop."""

import inspect
import math
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from lifelong.agent.networks.network import Architecture, Network, conform
from lifelong.agent.runtime import Runtime
from lifelong.agent.training.batches import shifted
from lifelong.simulator.baselines import AvalancheBaseline
from lifelong.simulator.baselines.shared import baseline_step, common_architecture, on_backbone, output_units
from lifelong.simulator.exams.task_unknown import accuracy_of
from lifelong.simulator.metrics import Scoreboard
from lifelong.simulator.scenario import Scenario
from lifelong.simulator.scoring_plan import Measurements, ScoringPlan
from lifelong.simulator.simulation import Ledger, Step
from lifelong.streams.errors import InputError, unknown_name
from lifelong.streams.seeds import derive_seed, owned_randomness
from lifelong.streams.task import Examples, Task, Trial

with warnings.catch_warnings(action="ignore"):  # Avalanche warns about solvers that we do not use.
    from avalanche.benchmarks import benchmark_from_datasets
    from avalanche.benchmarks.utils import _make_taskaware_classification_dataset
    from avalanche.logging import BaseLogger
    from avalanche.models import IncrementalClassifier, MultiHeadClassifier, MultiTaskModule, SlimResNet18
    from avalanche.training import supervised
    from avalanche.training.plugins import EvaluationPlugin, SupervisedPlugin

RESNET_SIDE = 32
# What a strategy requires and has no default for, at the values of Avalanche's examples.
REQUIRED = {"ewc_lambda": 1.0, "alpha": 1.0, "temperature": 2.0, "si_lambda": 1.0}
MEMORY_OPTIONS = ("mem_size", "patterns_per_exp")


def named_strategy(name: str) -> Callable[..., Any]:
    known = {
        key: value
        for key, value in vars(supervised).items()
        if inspect.isclass(value) and hasattr(value, "train")
    }
    if name not in known:
        raise InputError(unknown_name("Avalanche strategy", name, known))
    return known[name]


def _network(architecture: Architecture, task: Task, runtime: Runtime) -> tuple[Network, int]:
    """Avalanche's slim ResNet-18 for images, or else the agent's perceptron or the user's own; its width."""
    body = None
    if architecture.cell and architecture.shape[0] == 3:
        architecture, body = Architecture(shape=(3, RESNET_SIDE, RESNET_SIDE)), SlimResNet18(1)
        body.linear = nn.Identity()
    # GEM and A-GEM flatten gradients with `view`, which fails on channels-last weights.
    network = Network(architecture, body).to(runtime.device, memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    network.calibrate(task.train.x, runtime)
    return network, runtime.features(network, task.train.x[:1]).shape[1]


class GrowingHead(nn.Module):
    """One head that gains a unit with each new class, for streams without task labels."""

    def __init__(self, network: Network, width: int, classes: int) -> None:
        super().__init__()
        self.network, self.classifier = network, IncrementalClassifier(width, classes)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self.network(x))
        return logits


class MultiHead(MultiTaskModule):  # type: ignore[misc]
    def __init__(self, network: Network, width: int, classes: int) -> None:
        super().__init__()
        self.network, self.classifier = network, MultiHeadClassifier(width, classes)

    def forward(self, x: Tensor, task_labels: Tensor | int) -> Tensor:
        logits: Tensor = self.classifier(self.network(x), task_labels)
        return logits

    def forward_single_task(self, x: Tensor, task_label: int) -> Tensor:
        return self.forward(x, task_label)


class _Rows(torch.utils.data.Dataset[tuple[Tensor, int]]):
    def __init__(self, rows: Examples, prepare: Callable[[Tensor], Tensor]) -> None:
        self._x, self._prepare, self.targets = rows.x, prepare, rows.y.tolist()

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self._prepare(self._x[index][None])[0], self.targets[index]


class _Bookkeeper(SupervisedPlugin):  # type: ignore[misc]
    """Anneals the rate over each task, shifts images as the agent does, and counts each iteration's FLOPs."""

    def __init__(self, scenario: Scenario, runtime: Runtime) -> None:
        super().__init__()
        self._scenario, self._runtime, self.counting = scenario, runtime, ExitStack()
        self._known: dict[Hashable, int] = {}

    def before_training_iteration(self, strategy: Any, **_: Any) -> None:
        clock, length = strategy.clock, len(strategy.dataloader)
        done, steps = (
            clock.train_exp_epochs * length + clock.train_epoch_iterations,
            strategy.train_epochs * length,
        )
        for group in strategy.optimizer.param_groups:
            group["lr"] = (
                self._scenario.baselines.learning_rate * (1 + math.cos(min(done / steps, 1) * math.pi)) / 2
            )
        if strategy.mb_x.ndim == 4 and self._scenario.agent.shift:
            strategy.mbatch[0] = shifted(strategy.mb_x)
        self._runtime.progress("training", min(done + 1, steps), steps)
        self.counting.close()
        self.counting.enter_context(
            self._runtime.meter.count(self._known, (clock.train_exp_counter, len(strategy.mb_x)))
        )

    def after_training_epoch(self, strategy: Any, **_: Any) -> None:
        # What follows the last epoch, such as EWC's pass over the data, is counted in full.
        self.counting.close()
        self.counting.enter_context(self._runtime.meter.count())


def _options(baseline: AvalancheBaseline, tasks: Sequence[Task], scenario: Scenario) -> dict[str, Any]:
    """A replay buffer holds as many rows as the agent's exemplars."""
    count = scenario.agent.exemplars
    rows = sum(len(task.train if count == "all" else task.train.per_class(count)) for task in tasks)
    defaults = REQUIRED | dict(zip(MEMORY_OPTIONS, (rows, rows // len(tasks)), strict=True))
    wanted = inspect.signature(baseline.strategy).parameters if inspect.isclass(baseline.strategy) else {}
    options = {
        name: defaults[name]
        for name, parameter in wanted.items()
        if name in MEMORY_OPTIONS or (name in defaults and parameter.default is parameter.empty)
    }
    return options | scenario.baselines.options.get(baseline.name.removeprefix("avalanche:"), {})


def strategy_steps(
    baseline: AvalancheBaseline,
    trials: Sequence[Trial],
    scenario: Scenario,
    plan: ScoringPlan,
    runtime: Runtime,
    seed: int,
) -> Iterator[Step]:
    encoded, frozen = on_backbone(trials, scenario, runtime)
    tasks, settings, meter = [trial.task for trial in encoded], scenario.agent, runtime.meter
    architecture, bookkeeper = (
        common_architecture(baseline.name, tasks, scenario),
        _Bookkeeper(scenario, runtime),
    )
    is_told = plan.setting == "task"
    units = [torch.arange(task.classes) for task in tasks] if is_told else output_units(tasks, plan)
    with owned_randomness(derive_seed(seed, "baseline")):
        kind = MultiHead if is_told else GrowingHead
        model = kind(*_network(architecture, tasks[0], runtime), tasks[0].classes)
    try:
        strategy = baseline.strategy(
            model=model,
            optimizer=torch.optim.SGD(
                model.parameters(), scenario.baselines.learning_rate, 0.9, weight_decay=5e-4
            ),
            criterion=nn.CrossEntropyLoss(),
            train_mb_size=settings.batch_size,
            train_epochs=1,
            device=runtime.device,
            plugins=[bookkeeper],
            # This logger logs nothing, but having none is warned of.
            evaluator=EvaluationPlugin(loggers=[BaseLogger()]),
            **_options(baseline, tasks, scenario),
        )
    except TypeError as error:
        raise InputError(f"{baseline.name}: {error}; set its options under [baselines.options]") from None
    prepare = partial(conform, shape=model.network.architecture.shape)
    labels = [position if is_told else 0 for position in range(len(tasks))]
    datasets = [
        _make_taskaware_classification_dataset(
            _Rows(Examples(task.train.x, own[task.train.y]), prepare), task_labels=label
        )
        for task, own, label in zip(tasks, units, labels, strict=True)
    ]

    def accuracy(position: int) -> float:
        test = encoded[position].test
        features = replace(runtime, bf16=False).features(model.network, test.x).to(runtime.device)
        with torch.no_grad():
            logits = model.classifier(features, position) if is_told else model.classifier(features)
        return accuracy_of(logits.argmax(1).cpu(), units[position], test.y)

    board, ledger = Scoreboard(), Ledger()
    known: Measurements = {}
    for position, experience in enumerate(benchmark_from_datasets(train=datasets).train_stream):
        task, seen = tasks[position], set(range(position + 1))
        experience.task_labels, experience.task_label = [labels[position]], labels[position]
        experience.classes_in_this_experience = units[position].tolist()
        batches = max(1, len(task.train) / settings.batch_size)
        strategy.train_epochs = scenario.baselines.epochs or round(settings.steps(len(task.train)) / batches)
        with meter.phase("training"), owned_randomness(derive_seed(seed, position)), bookkeeper.counting:
            strategy.train(experience)
        with meter.phase("evaluation"):
            scores = plan.measure(position, seen, known, accuracy, set() if is_told else seen)
        known |= scores
        board.add(position, "accuracy", scores)
        parameters = frozen + sum(weight.numel() for weight in model.parameters())
        cost = ledger.line(meter, parameters, _stored_bytes(strategy, task), 1)
        yield baseline_step(trials[position], not position, baseline.name, scores, board.metrics(), cost)


def _stored_bytes(strategy: Any, task: Task) -> int:
    """Of the rows in replay buffers, at the size that the agent's exemplars have."""
    buffers = [
        plugin.storage_policy.buffer for plugin in strategy.plugins if hasattr(plugin, "storage_policy")
    ]
    buffers += [buffer for plugin in strategy.plugins for buffer in getattr(plugin, "buffers", ())]
    return sum(map(len, buffers)) * task.train.x[0].nbytes
