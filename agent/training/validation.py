"""How well a classifier solves its task, on validation data."""

from statistics import fmean

from torch import Tensor

from lifelong.agent.runtime import Runtime
from lifelong.agent.training.classifier import Classifier
from lifelong.streams.task import Examples


def balanced_accuracy(classifier: Classifier, rows: Examples, runtime: Runtime) -> float | None:
    """The mean of the classes' accuracies, so that always answering the commonest class scores chance."""
    return mean_recall(classifier.logits(rows.x, runtime), rows.y) if len(rows) else None


def mean_recall(logits: Tensor, labels: Tensor) -> float:
    correct = (logits.argmax(1) == labels).double()
    return fmean(float(correct[labels == label].mean()) for label in labels.unique())
