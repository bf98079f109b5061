"""Accuracy in the `class` and `domain` settings, where the agent is not told which task a row is from."""

import torch
from torch import Tensor

from lifelong.agent.memory import Memory
from lifelong.agent.recognition import Recogniser
from lifelong.simulator.exams.exam import Score
from lifelong.streams.task import Trial


def accuracy_of(answers: Tensor, units: Tensor, labels: Tensor) -> float:
    """`units` holds the right answer for each label. A row of a class that the task lacks has label -1."""
    return int(((answers == units[labels]) & (labels >= 0)).sum()) / len(labels)


class TaskUnknown:
    metric = "accuracy"

    def __init__(self, trial: Trial) -> None:
        self._test, self._class_names, self._columns = trial.test, trial.task.class_names, trial.task.columns

    def score(self, memory: Memory, recogniser: Recogniser) -> Score:
        """A row is right when the answer has the name of its class, whichever task that came from."""
        names, probabilities = recogniser.beliefs(memory, self._test.x, self._columns).by_name()
        places = {name: place for place, name in enumerate(names)}
        units = torch.tensor([places[name] for name in self._class_names])
        return Score(accuracy_of(probabilities.argmax(1), units, self._test.y))
