"""Distances between tasks given as a user's own networks and data."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn import functional

from lifelong.agent.affinity.approximation import approximation, canonical
from lifelong.agent.affinity.measure import Bench, Reading, Solver, Subject, load_measure
from lifelong.agent.fisher.diagonal import batches_of
from lifelong.agent.runtime import Runtime, make_runtime
from lifelong.agent.settings import AgentSettings
from lifelong.agent.training.classifier import Classifier
from lifelong.agent.training.probe import probe
from lifelong.agent.training.validation import balanced_accuracy
from lifelong.streams.errors import InputError, unknown_name
from lifelong.streams.inputs import require_finite
from lifelong.streams.rows import RowPool
from lifelong.streams.schema import validate
from lifelong.streams.seeds import derive_seed, owned_randomness
from lifelong.streams.task import Examples, Task

HELD_OUT_SHARE = 0.3


def task_distance(
    source_model: nn.Module,
    source_data: Any,
    target_data: Any,
    measure: str = "fisher-source",
    *,
    target_model: nn.Module | None = None,
    head: str | None = "last",
    epsilon: float = 0.5,
    seed: int = 0,
) -> Reading:
    """The distance from the task that `source_model` solves to the task in `target_data`.

    Data is `(inputs, labels)`, a `Dataset` or a `DataLoader`, preprocessed as the models expect.
    `head` names the layer whose input is the features: by default the last `nn.Linear` to run, and None
    if the model's output is the features. `fisher` needs a `target_model` from the same initialisation.
    """
    if measure == "fisher" and target_model is None:
        raise InputError("fisher needs target_model; fisher-source does not")
    settings = validate(AgentSettings, {"epsilon": epsilon}, "task_distance")
    weight = next(source_model.parameters(), torch.zeros(0))
    bench = Bench(settings, make_runtime(str(weight.device), "fp32"), seed, lambda: source.solver.network)

    def subject(name: str, data: Any, model: nn.Module | None) -> Subject:
        made = Subject(_task(name, data, weight.dtype, seed), bench, approximation)
        if model is not None:
            network = _Headless(model, head, made.task.train.x[:2].to(weight.device))
            made.once(
                "approximation", lambda: Solver(network, _accuracy(network, canonical(made), bench.runtime))
            )
        return made

    with owned_randomness(derive_seed(seed)):
        source = subject("source", source_data, source_model)
        return load_measure(measure).read(source, subject("target", target_data, target_model))


def _accuracy(network: "_Headless", task: Task, runtime: Runtime) -> float | None:
    """Of the model's own answers, matched to the labels. A model that gives none gets a ridge head."""
    if not (network.answers and len(task.validation)):
        classifier = Classifier(network, probe(network, task, runtime).head)
        return balanced_accuracy(classifier, task.validation, runtime)
    rows = task.validation
    outputs = runtime.features(network.model, rows.x)
    answers = functional.one_hot(outputs.argmax(1), outputs.shape[1]).double()
    recalls = torch.stack([answers[rows.y == label].mean(0) for label in rows.y.unique()]).numpy()
    return float(recalls[linear_sum_assignment(recalls, maximize=True)].sum() / len(recalls))


def _task(name: str, data: Any, dtype: torch.dtype, seed: int) -> Task:
    batches = list(batches_of(data))
    x, y = (torch.cat([batch[part].cpu() for batch in batches] or [torch.empty(0)]) for part in (0, 1))
    if y.ndim != 1 or not y.equal(y.long().to(y.dtype)) or len(y.unique()) < 2:
        raise InputError(f"{name}_data needs one whole-number label a row, and at least two classes")
    require_finite(x, f"{name}_data")
    values, labels = y.unique(return_inverse=True)
    rows = Examples(x.to(dtype) if x.is_floating_point() else x, labels)
    dealt = RowPool(len(y), derive_seed(seed)).deal(np.asarray(labels), val_size=int(len(y) * HELD_OUT_SHARE))
    train, validation = (rows[torch.from_numpy(part)] for part in dealt)
    return Task(name, tuple(map(str, values.tolist())), train, validation)


class _Headless(nn.Module):
    """A copy of a model that gives the input of its head. It `answers` if it has an output for each class."""

    def __init__(self, model: nn.Module, head: str | None, sample: Tensor) -> None:
        super().__init__()
        self.model = deepcopy(model).eval().requires_grad_(True)
        self._inputs: list[tuple[nn.Module, Tensor]] = []
        layers = dict(self.model.named_modules())
        if head not in (None, "last", *layers):
            raise InputError(unknown_name("head", head, layers))
        for name, layer in layers.items():
            if name == head or (head == "last" and isinstance(layer, nn.Linear)):
                layer.register_forward_pre_hook(lambda layer, inputs: self._inputs.append((layer, inputs[0])))
        with torch.no_grad():
            output = self.model(sample)
        self.answers = bool(head) and isinstance(output, Tensor) and output.ndim == 2 and output.shape[1] > 1
        if head and not self._inputs:
            raise InputError("found no head in the model; name its layer with head=, or pass head=None")
        if head:
            self._inputs[-1][0].requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        self._inputs.clear()
        output: Tensor = self.model(x)
        return self._inputs[-1][1] if self._inputs else output
