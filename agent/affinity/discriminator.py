"""The distance between modes: `fisher-source` on a discriminator's loss (Le's dissertation, section 5.2)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifelong.agent.affinity.fisher import hellinger, unit_trace
from lifelong.agent.affinity.measure import Measure, Subject
from lifelong.agent.fisher.diagonal import diagonal_fisher
from lifelong.agent.generation.gan import Gan, Modes, realness
from lifelong.agent.runtime import Runtime
from lifelong.streams.task import Examples

MOST_ROWS = 32


class Conditioned(nn.Module):
    """A GAN with one task's modes."""

    def __init__(self, gan: Gan, modes: Modes) -> None:
        super().__init__()
        self.gan, self.modes = gan, modes


def mode_distances(
    source: Conditioned, real: Sequence[Tensor], targets: Sequence[Tensor], runtime: Runtime
) -> Tensor:
    """Sources × targets. `real` and `targets` hold each mode's images; samples stand in for none."""
    gan, modes, distances = source.gan, source.modes.to(runtime.device), []
    for mode, images in enumerate(real):
        fake, stand_in = gan.sample(modes.generator[mode], 2 * MOST_ROWS, 0, runtime).split(MOST_ROWS)

        def fisher(x: Tensor, sign: float, critic: Tensor = modes.critic[mode]) -> Tensor:
            def loss(features: Tensor, signs: Tensor) -> Tensor:
                return functional.softplus(signs * realness(features, critic))

            rows = x, torch.full((len(x),), sign)
            parts = diagonal_fisher(gan.discriminator, rows, loss, meter=runtime.meter)
            return torch.cat([part.flatten() for part in parts.values()])

        of_fake = fisher(fake, 1)  # The same under the source and under every target.
        sides = [gan.pixels(x[:MOST_ROWS]) if len(x) else stand_in for x in (images, *targets)]
        home, *abroad = (unit_trace({"all": fisher(x, -1) + of_fake}) for x in sides)
        distances.append([hellinger(home, one) for one in abroad])
    return torch.tensor(distances)


def by_mode(rows: Examples, modes: int) -> list[Tensor]:
    first = rows.per_class(MOST_ROWS)
    return [first.x[first.y == mode] for mode in range(modes)]


def _distance(source: Subject, target: Subject) -> float:
    network = source.solver.network
    assert isinstance(network, Conditioned)
    real, targets = (by_mode(one.task.train, one.task.classes) for one in (source, target))
    runtime, inputs = target.bench.runtime, ("discriminator", network.gan, network.modes, real, targets)
    return float(
        runtime.cached(inputs, lambda: mode_distances(network, real, targets, runtime)).amin(0).mean()
    )


DISCRIMINATOR = Measure(_distance, family="gan")
