"""Decides from validation data whether mirroring an image keeps its class."""

import math
from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from lifelong.agent.settings import AgentSettings
from lifelong.streams.task import Examples

FEWEST_ROWS = 10
MOST_ROWS = 512
STANDARD_ERRORS = 2.0
LEARNED_LOSS = 0.95
TOLERATED_LOSS = 0.15


def mirror_is_harmless(
    logits_of: Callable[[Tensor], Tensor], validation: Examples, settings: AgentSettings
) -> bool:
    """Whether a classifier that never trained on mirrored images does as well on them as on the originals."""
    if validation.x.ndim != 4 or settings.flip != "auto":
        return validation.x.ndim == 4 and settings.flip == "always"
    if len(validation) < FEWEST_ROWS:
        return False
    sample = validation.spread(MOST_ROWS)
    original, mirrored = (
        functional.cross_entropy(logits_of(x), sample.y, reduction="none")
        for x in (sample.x, sample.x.flip(3))
    )
    harm = mirrored - original
    # A classifier at chance loses nothing to a mirror, whatever the mirror does to the classes.
    if original.mean() > LEARNED_LOSS * math.log(len(sample.y.unique())):
        return False
    noise = STANDARD_ERRORS * harm.std() / len(harm) ** 0.5
    return bool(harm.mean() <= max(float(noise), TOLERATED_LOSS * float(original.mean())))
