"""The losses that heads are fitted to: labels, and a teacher's outputs."""

import torch
from torch import Tensor
from torch.nn import functional

LABEL_SMOOTHING = 0.2
TEMPERATURE = 2.0


def classification_loss(logits: Tensor, labels: Tensor, smoothing: float = LABEL_SMOOTHING) -> Tensor:
    return functional.cross_entropy(logits, labels, label_smoothing=smoothing)


def grouped_loss(logits: Tensor, labels: Tensor, group_of: Tensor) -> Tensor:
    """`classification_loss` among only the classes of each row's own group."""
    is_rival = group_of == group_of[labels, None]
    surprise = -logits.masked_fill(~is_rival, -1e4).log_softmax(1)
    smoothed = (surprise * is_rival).sum(1) / is_rival.sum(1)
    return torch.lerp(surprise.gather(1, labels[:, None])[:, 0], smoothed, LABEL_SMOOTHING).mean()


def divergence(student: Tensor, teacher: Tensor) -> Tensor:
    student, teacher = (functional.log_softmax(logits / TEMPERATURE, 1) for logits in (student, teacher))
    return functional.kl_div(student, teacher, reduction="batchmean", log_target=True) * TEMPERATURE**2
