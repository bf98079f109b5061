"""How well a classifier solves its task, on validation data."""

from lifelong.agent.runtime import Runtime
from lifelong.agent.training.classifier import Classifier
from lifelong.streams.task import Examples


def balanced_accuracy(classifier: Classifier, rows: Examples, runtime: Runtime) -> float | None:
    """The mean of the classes' accuracies, so that always answering the commonest class scores chance."""
    if not len(rows):
        return None
    correct = (classifier.logits(rows.x, runtime).argmax(1) == rows.y).double()
    return float(sum(correct[rows.y == label].mean() for label in rows.y.unique()) / len(rows.y.unique()))
