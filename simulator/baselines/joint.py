"""One network, with a head for each task, trained on every task at once."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from statistics import fmean

import torch

from lifelong.agent.networks.network import Architecture, conform
from lifelong.agent.records import Expert
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.agent.training.classifier import Classifier, new_network, train_classifier
from lifelong.agent.training.ridge import Head
from lifelong.simulator.baselines.shared import baseline_step, common_architecture
from lifelong.simulator.metrics import Scoreboard
from lifelong.simulator.scenario import Scenario
from lifelong.simulator.simulation import Ledger, Step
from lifelong.streams.seeds import derive_seed, owned_randomness
from lifelong.streams.task import Examples, Task, Trial


class Joint:
    name = "joint"

    def steps(
        self, trials: Sequence[Trial], scenario: Scenario, runtime: Runtime, seed: int
    ) -> Iterator[Step]:
        tasks, ledger = [trial.task for trial in trials], Ledger()
        architecture = common_architecture(self.name, tasks, scenario)
        starts = [0, *accumulate(task.classes for task in tasks)]
        inputs = (
            "joint",
            [(task.train, task.validation, task.classes) for task in tasks],
            scenario.agent,
            seed,
        )
        with runtime.meter.phase("training"), owned_randomness(derive_seed(seed, "joint")):
            expert, head, mirror = runtime.cached(
                inputs, lambda: _train(tasks, starts, architecture, scenario.agent, runtime)
            )
        network, scores = expert.network(runtime.device), []
        for position, trial in enumerate(trials):
            own = slice(starts[position], starts[position + 1])
            with runtime.meter.phase("evaluation"):
                classifier = Classifier(network, Head(head.weight[own], head.bias[own]), mirror)
                scores.append(classifier.accuracy(trial.test, runtime))
            cost = ledger.line(runtime.meter, expert.parameters + head.weight.numel() + len(head.bias), 0, 1)
            # With no sequence of tasks, every metric but the average is undefined.
            metrics = Scoreboard().metrics() | {"average_accuracy": fmean(scores)}
            yield baseline_step(
                trial.task,
                not position,
                "trained on all tasks at once",
                {position: scores[-1]},
                metrics,
                cost,
            )


def _train(
    tasks: Sequence[Task],
    starts: list[int],
    architecture: Architecture,
    settings: AgentSettings,
    runtime: Runtime,
) -> tuple[Expert, Head, bool]:
    is_uniform = len({(task.shape, task.train.x.dtype) for task in tasks}) == 1

    def pooled(parts: list[Examples]) -> Examples:
        x = torch.cat([part.x if is_uniform else conform(part.x, architecture.shape) for part in parts])
        return Examples(x, torch.cat([part.y + start for part, start in zip(parts, starts, strict=False)]))[
            torch.randperm(len(x))
        ]

    names = tuple(name for task in tasks for name in task.class_names)
    merged = Task(
        "joint", names, pooled([task.train for task in tasks]), pooled([task.validation for task in tasks])
    )
    network = new_network(architecture, merged, runtime)
    classifier = train_classifier(network, merged, settings, runtime, groups=torch.tensor(starts))
    return Expert.of(network), classifier.head, classifier.mirror
