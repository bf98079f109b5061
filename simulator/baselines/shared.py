"""What the baselines have in common: one input shape for all tasks, and their lines in the journal."""

from collections.abc import Sequence

from lifelong.agent.memory import Changes
from lifelong.agent.networks.network import Architecture, architecture_for
from lifelong.simulator.journal import Cost, Entry
from lifelong.simulator.metrics import Metrics
from lifelong.simulator.scenario import Scenario
from lifelong.simulator.simulation import Step
from lifelong.streams.errors import InputError
from lifelong.streams.task import Task


def common_architecture(name: str, tasks: Sequence[Task], scenario: Scenario) -> Architecture:
    """That of the task with the largest inputs."""
    largest = max(tasks, key=lambda task: task.train.x[0].numel())
    architecture = architecture_for(largest.shape, scenario.agent)
    for task in tasks:
        if task.kind != "classification":
            raise InputError(f"{name} takes only classification, and {task.name!r} is a {task.kind} task")
        if not architecture.accepts(task.shape) or task.columns != largest.columns:
            raise InputError(
                f"{name} has one network, which cannot take both {largest.name!r} and {task.name!r}"
            )
    return architecture


def baseline_step(
    task: Task, first: bool, reason: str, scores: dict[int, float], metrics: Metrics, cost: Cost
) -> Step:
    entry = Entry(
        name=task.name,
        kind=task.kind,
        metric="accuracy",
        route="fresh" if first else "regularize",
        method=None,
        reason=reason,
        source_task=None,
        expert="expert:1",
        train_size=len(task.train),
        data_sha256=task.train.digest(),
        scores=scores,
        metrics=metrics,
        cost=cost,
    )
    return Step(entry, Changes(), {})
