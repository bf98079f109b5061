"""One network trained on every task at once, with a head for each task where the task is known."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import torch
from torch import Tensor

from lifelong.agent.networks.network import Architecture, conform
from lifelong.agent.records import Expert
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.agent.training.classifier import Classifier, new_network, train_classifier
from lifelong.agent.training.ridge import Head
from lifelong.simulator.baselines.shared import baseline_step, common_architecture, on_backbone, output_units
from lifelong.simulator.exams.task_unknown import accuracy_of
from lifelong.simulator.metrics import Scoreboard
from lifelong.simulator.scenario import Scenario
from lifelong.simulator.scoring_plan import ScoringPlan
from lifelong.simulator.simulation import Ledger, Step
from lifelong.streams.seeds import derive_seed, owned_randomness
from lifelong.streams.task import Examples, Task, Trial


class Joint:
    name = "joint"

    def steps(
        self, trials: Sequence[Trial], scenario: Scenario, plan: ScoringPlan, runtime: Runtime, seed: int
    ) -> Iterator[Step]:
        encoded, frozen = on_backbone(trials, scenario, runtime)
        tasks, ledger = [trial.task for trial in encoded], Ledger()
        architecture = common_architecture(self.name, tasks, scenario)
        units, is_told = output_units(tasks, plan), plan.setting == "task"
        inputs = (
            "joint",
            [(task.train, task.validation) for task in tasks],
            (units, is_told),
            scenario.agent,
            seed,
        )
        with runtime.meter.phase("training"), owned_randomness(derive_seed(seed, "joint")):
            expert, head, mirror = runtime.cached(
                inputs, lambda: _train(tasks, units, is_told, architecture, scenario.agent, runtime)
            )
        classifier, scores = Classifier(expert.network(runtime.device), head, mirror), []
        parameters = frozen + expert.parameters + head.weight.numel() + len(head.bias)
        for position, trial in enumerate(encoded):
            choices = units[position] if is_told else torch.arange(len(head.bias))
            with runtime.meter.phase("evaluation"):
                answers = choices[classifier.logits(trial.test.x, runtime)[:, choices].argmax(1)]
            scores.append(accuracy_of(answers, units[position], trial.test.y))
            cost = ledger.line(runtime.meter, parameters, 0, 1)
            # With no sequence of tasks, every metric but the average is undefined.
            metrics = Scoreboard().metrics() | {"average_accuracy": fmean(scores)}
            yield baseline_step(
                trials[position],
                not position,
                "trained on all tasks at once",
                {position: scores[-1]},
                metrics,
                cost,
            )


def _train(
    tasks: Sequence[Task],
    units: list[Tensor],
    is_told: bool,
    architecture: Architecture,
    settings: AgentSettings,
    runtime: Runtime,
) -> tuple[Expert, Head, bool]:
    is_uniform = len({(task.shape, task.train.x.dtype) for task in tasks}) == 1

    def pooled(parts: list[Examples]) -> Examples:
        x = torch.cat([part.x if is_uniform else conform(part.x, architecture.shape) for part in parts])
        y = torch.cat([own[part.y] for part, own in zip(parts, units, strict=True)])
        return Examples(x, y)[torch.randperm(len(x))]

    names = tuple(map(str, torch.cat(units).unique().tolist()))
    merged = Task(
        "joint", names, pooled([task.train for task in tasks]), pooled([task.validation for task in tasks])
    )
    network = new_network(architecture, merged, runtime)
    starts = torch.tensor([*(own[0] for own in units), len(names)]) if is_told else None
    classifier = train_classifier(network, merged, settings, runtime, groups=starts)
    return Expert.of(network), classifier.head, classifier.mirror
