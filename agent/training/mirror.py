"""Decides from a task's own data whether mirroring an image keeps its class."""

import math
from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from lifelong.agent.settings import AgentSettings
from lifelong.streams.task import Task

FEWEST_ROWS, MOST_ROWS, ROWS_PER_CLASS = 10, 512, 20
STANDARD_ERRORS = 2.0
LEARNED_LOSS, TOLERATED_LOSS = 0.95, 0.15
FEWEST_SWAPS, SWAPPED_SHARE = 3, 0.5


def mirror_is_harmless(logits_of: Callable[[Tensor], Tensor], task: Task, settings: AgentSettings) -> bool:
    """Whether a classifier that never trained on mirrored images does as well on them as on the originals."""
    if len(task.shape) != 3 or settings.flip != "auto":
        return len(task.shape) == 3 and settings.flip == "always"
    if len(task.validation) < FEWEST_ROWS:
        return False
    wanted = ROWS_PER_CLASS * task.classes
    held_out = task.validation.spread(max(MOST_ROWS, wanted))
    # Two classes among many can swap unseen in a small validation set, so training rows make up the number.
    rows = held_out + task.train.spread(max(0, wanted - len(held_out)))
    original, mirrored = logits_of(rows.x), logits_of(rows.x.flip(3))
    count = len(held_out)
    return _costs_nothing(original[:count], mirrored[:count], held_out.y) and not _swaps_two_classes(
        original, mirrored, rows.y
    )


def _costs_nothing(original: Tensor, mirrored: Tensor, y: Tensor) -> bool:
    before, after = (functional.cross_entropy(logits, y, reduction="none") for logits in (original, mirrored))
    # A classifier at chance loses nothing to a mirror, whatever the mirror does to the classes.
    if before.mean() > LEARNED_LOSS * math.log(original.shape[1]):
        return False
    harm = after - before
    noise = STANDARD_ERRORS * float(harm.std()) / len(harm) ** 0.5
    return float(harm.mean()) <= max(noise, TOLERATED_LOSS * float(before.mean()))


def _swaps_two_classes(original: Tensor, mirrored: Tensor, y: Tensor) -> bool:
    """Whether, as with b and d, most images of two classes that were told apart trade places."""
    classes, right = original.shape[1], original.argmax(1) == y
    moves = (y[right] * classes + mirrored.argmax(1)[right]).bincount(minlength=classes**2).view(classes, -1)
    swaps, told_apart = (moves + moves.T).fill_diagonal_(0), moves.sum(1)
    return bool(
        ((swaps >= FEWEST_SWAPS) & (swaps > SWAPPED_SHARE * (told_apart + told_apart[:, None]))).any()
    )
