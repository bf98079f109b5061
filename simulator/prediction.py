"""Answers new inputs from a run's memory."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from lifelong.agent.causal.tarnet import Tarnet
from lifelong.agent.memory import Memory
from lifelong.agent.meter import Meter
from lifelong.agent.networks.network import conform
from lifelong.agent.recognition import Recogniser
from lifelong.agent.records import Expert, TaskRecord
from lifelong.agent.runtime import Runtime, make_runtime
from lifelong.agent.settings import AgentSettings
from lifelong.agent.training.classifier import Classifier
from lifelong.simulator.prediction_inputs import Batch, batches_of
from lifelong.simulator.result import Result
from lifelong.simulator.run_folder import load_memory
from lifelong.simulator.watcher import Watcher
from lifelong.streams.errors import InputError, unknown_name

Answer = dict[str, Any]


class _Unmetered(Meter):
    """Prediction has no ledger, and counting FLOPs would add a second of torch's imports."""

    @contextmanager
    def count(self, known: dict[Hashable, int] | None = None, key: Hashable = None) -> Iterator[None]:
        yield


def answerable(result: Result, task: str | None) -> list[str]:
    """The named task, or else all that take inputs."""
    kinds = {one.name: one.kind for one in result.tasks}
    if not result.journal[0].nodes:
        raise InputError(f"{result.run} is a run of the baseline {result.policy}, which keeps no weights")
    if task is not None and task not in kinds:
        raise InputError(unknown_name("task", task, kinds))
    if not (names := [name for name in kinds if task in (None, name) and kinds[name] != "generation"]):
        raise InputError("a generation task takes no inputs; draw its images with lifelong sample")
    return names


def predict_inputs(
    result: Result, inputs: Any, task: str | None, passed: AgentSettings, device: str, watcher: Watcher
) -> list[Answer]:
    names, memory = answerable(result, task), load_memory(result, passed, task)
    runtime = replace(
        make_runtime(device, result.manifest.scenario["agent"]["precision"]), meter=_Unmetered()
    )
    recogniser, answers = Recogniser(runtime), list[Answer]()
    for batch in batches_of(inputs, [memory.solver_of(name)[1] for name in names], watcher):
        if len(batch.tasks) == 1:
            found = _told(batch.x, *memory.solver_of(batch.tasks[0].name), runtime)
        else:
            found = _inferred(batch, memory, recogniser)
        answers += (origin | answer for origin, answer in zip(batch.origins, found, strict=True))
    return answers


def outputs_of(x: Tensor, expert: Expert, record: TaskRecord, runtime: Runtime) -> Tensor:
    """Each row's probability of each class, or in a study its outcome in each arm."""
    if record.kind == "causal":
        return Tarnet.of(expert, record).predict(x, runtime)
    if x.ndim == 4 and record.shape[0] == 1 != x.shape[1]:  # Its expert takes colour, but saw only grey.
        x = conform(x, (1, *x.shape[2:]))
    return (
        Classifier(expert.network(runtime.device), record.head, record.mirror).logits(x, runtime).softmax(1)
    )


def _told(x: Tensor, expert: Expert, record: TaskRecord, runtime: Runtime) -> Iterator[Answer]:
    outputs, names = outputs_of(x, expert, record, runtime), record.class_names
    if record.kind != "causal":
        for confidence, label in zip(*(part.tolist() for part in outputs.max(1)), strict=True):
            yield {"task": record.name, "label": names[label], "confidence": confidence}
        return
    for row in outputs.tolist():
        effects = {arm: outcome - row[0] for arm, outcome in zip(names[1:], row[1:], strict=True)}
        yield {
            **{"task": record.name, "label": None, "confidence": None},
            **{"effect": row[1] - row[0] if len(row) == 2 else None, "effects": effects},
            "outcomes": dict(zip(names, row, strict=True)),
        }


def _inferred(batch: Batch, memory: Memory, recogniser: Recogniser) -> Iterator[Answer]:
    """The likeliest class name, as the `class` setting scores it, and the task that most believes in it."""
    beliefs = recogniser.beliefs(memory, batch.x, batch.tasks[0].columns)
    names, merged = beliefs.by_name()
    confidences, labels = merged.max(1)
    places = {name: place for place, name in enumerate(names)}
    has_name = torch.tensor([places[name] for _, name in beliefs.classes]) == labels[:, None]
    columns = (beliefs.probabilities * has_name).argmax(1)
    for column, confidence in zip(columns.tolist(), confidences.clamp(max=1).tolist(), strict=True):
        task, label = beliefs.classes[column]
        yield {"task": task, "label": label, "confidence": confidence}
