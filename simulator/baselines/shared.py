"""What the baselines have in common: one input shape for all tasks, and their lines in the journal."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

from lifelong.agent.agent import Agent
from lifelong.agent.memory import Changes
from lifelong.agent.networks.network import Architecture, architecture_for
from lifelong.agent.runtime import Runtime
from lifelong.simulator.journal import Cost, Entry
from lifelong.simulator.metrics import Metrics
from lifelong.simulator.scenario import Scenario
from lifelong.simulator.scoring_plan import Measurements, ScoringPlan
from lifelong.simulator.simulation import Step, encoded_trial, held_out_digest
from lifelong.streams.errors import InputError
from lifelong.streams.task import Task, Trial


def on_backbone(trials: Sequence[Trial], scenario: Scenario, runtime: Runtime) -> tuple[Sequence[Trial], int]:
    """The trials as the agent's learners get them, and the parameters of the backbone that this takes."""
    agent = Agent(scenario.agent, runtime, seed=0)
    return [encoded_trial(trial, agent) for trial in trials], agent.memory.parameters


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


def output_units(tasks: Sequence[Task], plan: ScoringPlan) -> list[Tensor]:
    """Each task's classes among those of all, in order of arrival. With the task unknown, a name has one."""
    if plan.setting == "task":
        starts = accumulate((task.classes for task in tasks), initial=0)
        return [start + torch.arange(task.classes) for task, start in zip(tasks, starts, strict=False)]
    units: dict[str, int] = {}
    return [torch.tensor([units.setdefault(name, len(units)) for name in task.class_names]) for task in tasks]


def baseline_step(
    trial: Trial, first: bool, reason: str, scores: Measurements, metrics: Metrics, cost: Cost
) -> Step:
    task = trial.task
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
        held_out_sha256=held_out_digest(trial),
        scores=scores,
        metrics=metrics,
        cost=cost,
    )
    return Step(entry, Changes(), {})
