"""The training loop."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from lifelong.agent.runtime import Runtime
from lifelong.streams.errors import InputError

CHECK_EVERY = 8
EXPLODED = 1e4
Batch = TypeVar("Batch")


def train(
    loss_of: Callable[[Batch], Tensor],
    batches: Iterator[Batch],
    optimisers: Sequence[torch.optim.Optimizer],
    steps: int,
    runtime: Runtime,
    label: str = "training",
    cost_key: Callable[[], Hashable] = lambda: None,
) -> None:
    """Take `steps` steps, or as many as there are batches, with rates that fall linearly to zero.

    FLOPs are counted once for each value of `cost_key`, so it must change whenever a step's shapes do.
    """
    groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    known: dict[Hashable, int] = {}
    ceiling = None
    with torch.enable_grad(), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        for step, batch in zip(range(steps), batches, strict=False):
            for group, rate in groups:
                group["lr"] = rate * (1 - step / steps)
            with runtime.meter.count(known, cost_key()):
                loss = loss_of(batch)
                loss.backward()
                for optimiser in optimisers:
                    optimiser.step()
                    optimiser.zero_grad()
            # Reading the loss makes a GPU wait, so it is read only now and then.
            if step % CHECK_EVERY == 0 or step == steps - 1:
                value = loss.item()
                ceiling = ceiling or EXPLODED * max(1.0, abs(value))
                if not abs(value) < ceiling:
                    raise InputError(
                        f"the loss diverged (it is {value:.3g} at step {step + 1} of {steps}); "
                        "lower agent.learning_rate_scale, or check the model and the scale of the inputs"
                    )
                runtime.progress(label, step + 1, steps)
