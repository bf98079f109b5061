"""Answers among every class in memory, for inputs whose task is not known."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lifelong.agent.memory import Memory
from lifelong.agent.records import TaskRecord
from lifelong.agent.runtime import Runtime
from lifelong.agent.training.classifier import Classifier
from lifelong.streams.errors import InputError
from lifelong.streams.task import Column


@dataclass(frozen=True, eq=False)
class Beliefs:
    """`probabilities` has a column for each of `classes`, a task's name and a class's."""

    classes: list[tuple[str, str]]
    probabilities: Tensor

    def by_name(self) -> tuple[list[str], Tensor]:
        """With the classes of one name merged, whatever their tasks."""
        places = {name: place for place, name in enumerate(dict.fromkeys(name for _, name in self.classes))}
        columns = torch.tensor([places[name] for _, name in self.classes])
        merged = self.probabilities.new_zeros(len(self.probabilities), len(places))
        return list(places), merged.index_add(1, columns, self.probabilities)


class Recogniser:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def beliefs(self, memory: Memory, x: Tensor, columns: Sequence[Column] = ()) -> Beliefs:
        classes, logits = [], []
        for node in memory.nodes("expert"):
            expert = memory[node]
            if expert.architecture.family == "classifier" and expert.architecture.accepts(x.shape[1:]):
                record: TaskRecord
                for record in memory.tasks_of(node):
                    if record.columns == tuple(columns):
                        network = expert.network(self._runtime.device)
                        logits.append(Classifier(network, record.head).logits(x, self._runtime))
                        classes += [(record.name, name) for name in record.class_names]
        if not classes:
            raise InputError("no classification task in memory takes these inputs")
        return Beliefs(classes, torch.cat(logits, 1).softmax(1))
