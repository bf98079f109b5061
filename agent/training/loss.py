"""The losses that heads are fitted to: labels, and a teacher's outputs."""

from torch import Tensor
from torch.nn import functional

LABEL_SMOOTHING = 0.2
TEMPERATURE = 2.0


def classification_loss(logits: Tensor, labels: Tensor, smoothing: float = LABEL_SMOOTHING) -> Tensor:
    return functional.cross_entropy(logits, labels, label_smoothing=smoothing)


def divergence(student: Tensor, teacher: Tensor) -> Tensor:
    student, teacher = (functional.log_softmax(logits / TEMPERATURE, 1) for logits in (student, teacher))
    return functional.kl_div(student, teacher, reduction="batchmean", log_target=True) * TEMPERATURE**2
