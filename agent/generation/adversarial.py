"""Trains a GAN on some modes, while replaying others."""

from copy import deepcopy
from itertools import repeat

import torch
from torch import Tensor
from torch.nn import functional

from lifelong.agent.generation.gan import NOISE, Gan, Modes, realness
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import PRESETS, AgentSettings
from lifelong.agent.training.batches import shifted
from lifelong.agent.training.engine import train
from lifelong.agent.training.optimiser import Muon
from lifelong.streams.task import Examples

BATCH, EPOCHS = 64, 20
MUON_RATE, ADAM_RATE, EMBEDDING_RATE, MOMENTUM = 0.07, 5e-3, 5e-3, 0.3
FINE_TUNING_RATE = 0.35
RECOGNITION, ALIGNMENT = 1.0, 100.0
FEW_ROWS = 5000
RECONSTRUCTION, CODE_NOISE, MOST_PRINCIPAL_ROWS = 30.0, 0.55, 1000


def gan_steps(settings: AgentSettings, rows: int) -> int:
    fewest, most = PRESETS[settings.preset].gan_steps
    return settings.generation.steps or min(max(fewest, EPOCHS * rows // BATCH), most)


def principal_codes(gan: Gan, rows: Examples) -> Tensor:
    """Each image's leading principal components within its mode, at unit variance like the noise."""
    codes = torch.zeros(len(rows), NOISE)
    for mode in rows.y.unique():
        (members,) = (rows.y == mode).nonzero().T
        sample = gan.pixels(rows.x[members[:MOST_PRINCIPAL_ROWS]]).flatten(1).cpu()
        _, spreads, axes = torch.pca_lowrank(sample, min(NOISE, *sample.shape))
        whitening = axes * len(sample) ** 0.5 / spreads.clamp(min=1e-3 * float(spreads[0]) + 1e-6)
        for part in members.split(MOST_PRINCIPAL_ROWS):
            centred = gan.pixels(rows.x[part]).flatten(1).cpu() - sample.mean(0)
            codes[part, : len(spreads)] = centred @ whitening
    return codes


def train_gan(
    gan: Gan,
    modes: Modes,
    rows: Examples,
    settings: AgentSettings,
    runtime: Runtime,
    *,
    rate: float = 1.0,
    old: Modes | None = None,
) -> Modes:
    """Train `gan` in place, and give the trained `modes`.

    A fake's noise is a blurred code of the real image beside it, and the generator is also drawn towards
    that image. This keeps a mode from collapsing, and gives it its shape within a few hundred steps.

    With `old`, half of each batch replays those modes from a frozen copy. Their images count as real, and
    the generator is held to them noise for noise.
    """
    device, replayed = runtime.device, BATCH // 2 if old else 0
    modes, old = modes.to(device), old.to(device) if old else None
    teacher, x, y = deepcopy(gan).requires_grad_(False), rows.x.to(device), rows.y.to(device)
    # On few images a discriminator learns them by heart, unless it sees real and fake ones shifted.
    augment = shifted if len(rows) < FEW_ROWS else lambda images: images

    codes = principal_codes(gan, rows).to(device)

    def loss_of(_: None) -> Tensor:
        drawn = torch.randint(len(rows), (BATCH - replayed,), device=device)
        real, labels, noise = gan.pixels(x[drawn]), y[drawn], torch.randn(BATCH, NOISE, device=device)
        noise[: len(drawn)] = (1 - CODE_NOISE**2) ** 0.5 * codes[drawn] + CODE_NOISE * noise[: len(drawn)]
        every = modes + old if old else modes
        with runtime.autocast():
            if old:
                recalled = torch.randint(len(old), (replayed,), device=device)
                real = torch.cat([real, teacher(noise[-replayed:], old.generator[recalled])])
                labels = torch.cat([labels, len(modes) + recalled])
            fake = gan(noise, functional.embedding(labels, every.generator))
            shown = fake.detach().requires_grad_()
            of_real, of_fake = gan.discriminator(augment(real)), gan.discriminator(augment(shown))
        critic = functional.embedding(labels, every.critic)

        def cost_of_real(features: Tensor) -> Tensor:
            mistaken = functional.cross_entropy(features[:, :-1] @ every.classifier.T, labels)
            return functional.softplus(-realness(features, critic)).mean() + RECOGNITION * mistaken

        # One backward pass serves both players: the generator's gradient is handed over at its images.
        (pull,) = torch.autograd.grad(cost_of_real(of_fake), shown, retain_graph=True)
        generators: Tensor = (pull * (fake - fake.detach())).sum()
        generators = generators + RECONSTRUCTION * functional.mse_loss(fake[: len(drawn)], real[: len(drawn)])
        if old:
            generators = generators + ALIGNMENT * functional.mse_loss(fake[-replayed:], real[-replayed:])
        return generators + cost_of_real(of_real) + functional.softplus(realness(of_fake, critic)).mean()

    optimisers = _optimisers(gan, modes, rate, settings.learning_rate_scale, runtime)
    train(loss_of, repeat(None), optimisers, gan_steps(settings, len(rows)), runtime)
    return modes.to(torch.device("cpu"))


def _optimisers(
    gan: Gan, modes: Modes, rate: float, scale: float, runtime: Runtime
) -> list[torch.optim.Optimizer]:
    weights = [weight for weight in gan.parameters() if weight.requires_grad]
    is_wide = [weight.ndim > 1 and min(weight.shape[:2]) > 4 for weight in weights]
    embedding, *projections = (part.requires_grad_() for part in vars(modes).values())
    rest = [weight for weight, wide in zip(weights, is_wide, strict=True) if not wide]
    groups = [{"params": rest + projections}, {"params": [embedding], "lr": EMBEDDING_RATE * scale}]
    matrices = [weight for weight, wide in zip(weights, is_wide, strict=True) if wide]
    return [
        torch.optim.Adam(groups, ADAM_RATE * rate * scale, (MOMENTUM, 0.99)),  # type: ignore[arg-type]
        Muon(matrices, MUON_RATE * rate * scale, runtime.bf16, MOMENTUM, unit_norm=False),
    ]
