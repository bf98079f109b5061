"""Accuracy on a task's test rows."""

from lifelong.agent.records import Expert, TaskRecord
from lifelong.agent.training.classifier import Classifier
from lifelong.simulator.exams.exam import Hall, Score
from lifelong.streams.task import Trial


class Accuracy:
    metric = "accuracy"

    def __init__(self, trial: Trial, hall: Hall) -> None:
        self._test = trial.test
        self.content: object = trial.test

    def score(self, expert: Expert, record: TaskRecord, hall: Hall) -> Score:
        classifier = Classifier(expert.network(hall.runtime.device), record.head, record.mirror)
        return Score(classifier.accuracy(self._test, hall.runtime))
