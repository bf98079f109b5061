"""The loss that every head is fitted to."""

from torch import Tensor
from torch.nn import functional

LABEL_SMOOTHING = 0.2


def classification_loss(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits, labels, label_smoothing=LABEL_SMOOTHING)
