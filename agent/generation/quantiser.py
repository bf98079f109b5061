"""The supervised-encoding quantiser, SEQ (Le's dissertation, section 5.1)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn import functional

from lifelong.agent.generation.gan import Generator
from lifelong.agent.networks.network import architecture_for, conform
from lifelong.agent.runtime import Runtime, make_runtime
from lifelong.agent.settings import AgentSettings
from lifelong.agent.training.classifier import Classifier, features_of, new_network, train_classifier
from lifelong.agent.training.engine import train
from lifelong.agent.training.optimiser import Muon
from lifelong.streams.datasets import inputs_of
from lifelong.streams.errors import InputError
from lifelong.streams.inputs import scale_for
from lifelong.streams.rows import RowPool
from lifelong.streams.schema import validate
from lifelong.streams.seeds import derive_seed, owned_randomness
from lifelong.streams.task import Examples, Task

MOST_CLUSTERED_ROWS, MOST_VALIDATION_ROWS, MOST_STYLES_PER_CLASS = 10_000, 3000, 20
DECODER_WIDTH, DECODER_STEPS, DECODER_BATCH = 24, 400, 64


@dataclass(frozen=True, eq=False)
class StyleQuantiser:
    """A style is a cluster of a supervised encoder's features. `labels` holds each style's majority label."""

    centroids: Tensor
    labels: np.ndarray
    encoder_accuracy: float
    quantiser_accuracy: float
    _encoder: Classifier
    _decoder: Generator
    _shape: tuple[int, ...]
    _scale: Any
    _runtime: Runtime

    @classmethod
    def fit(
        cls,
        images: Any,
        labels: Any,
        *,
        epsilon: float = 0.002,
        fewest_styles: int = 0,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        device: str = "auto",
    ) -> "StyleQuantiser":
        """Find the fewest styles whose accuracy on held-out rows is within `epsilon` of the encoder's.

        `settings` takes the keys of a scenario's `[agent]` table.
        """
        options = validate(AgentSettings, settings or {}, "settings")
        x, runtime = inputs_of(np.asarray(images), "images"), make_runtime(device, options.precision)
        names, y = np.unique(np.asarray(labels), return_inverse=True)
        if x.ndim != 4 or y.shape != (len(x),) or not 2 <= len(names) <= len(x) // 10:
            raise InputError(
                "the quantiser needs images with one label each: two classes or more, and ten images a class"
            )
        scale = scale_for(x)
        rows = Examples(scale(x), torch.from_numpy(y))
        dealt = RowPool(len(y), derive_seed(seed)).deal(y, val_size=min(len(y) // 10, MOST_VALIDATION_ROWS))
        training, validation = (rows[torch.from_numpy(part)] for part in dealt)
        task = Task("styles", tuple(map(str, names)), training, validation)
        with owned_randomness(derive_seed(seed)):
            network = new_network(architecture_for(task.shape, options), task, runtime)
            encoder = train_classifier(network, task, options, runtime)
            sample = task.train[:MOST_CLUSTERED_ROWS]
            known, held_out = (
                Examples(features_of(network, part.x, encoder.mirror, runtime), part.y)
                for part in (sample, task.validation)
            )
            accuracy = float((encoder.head(held_out.x).argmax(1) == held_out.y).double().mean())
            centroids, majority, reached = _quantise(
                known, held_out, accuracy - epsilon, max(fewest_styles, len(names)), seed
            )
            decoder = _train_decoder(known.x, conform(sample.x, task.shape), runtime)
        return cls(
            centroids, names[majority], accuracy, reached, encoder, decoder, task.shape, scale, runtime
        )

    def encode(self, images: Any) -> Tensor:
        x = inputs_of(np.asarray(images), "images")
        is_decoded = x.is_floating_point() and x.min() >= 0 and x.max() <= 1
        x = x if is_decoded else self._scale(x)
        return features_of(self._encoder.network, x, self._encoder.mirror, self._runtime)

    def styles(self, images: Any) -> np.ndarray:
        return torch.cdist(self.encode(images), self.centroids).argmin(1).numpy()

    def predict(self, images: Any) -> np.ndarray:
        return np.asarray(self.labels[self.styles(images)])

    def decode(self, features: Tensor) -> Tensor:
        """N×C×H×W images from 0 to 1."""
        return self._runtime.features(self._decoder, features).view(-1, *self._shape)

    def mix(self, styles: Sequence[int], weights: Any) -> Tensor:
        """An image for each row of `weights`, from that convex mix of the styles' centroids."""
        shares = torch.atleast_2d(torch.as_tensor(np.asarray(weights), dtype=torch.float32))
        if shares.shape[1] != len(styles) or (shares < 0).any() or not (shares.sum(1) > 0).all():
            raise InputError("a mix needs a weight for each style: none negative, and not all zero")
        return self.decode(shares / shares.sum(1, keepdim=True) @ self.centroids[list(styles)])


def _quantise(
    known: Examples, held_out: Examples, goal: float, fewest: int, seed: int
) -> tuple[Tensor, Tensor, float]:
    """Centroids, their labels and accuracy, at the first count that reaches `goal`, or else the best."""
    classes, trials = int(known.y.max()) + 1, []
    count = min(fewest, len(known))
    while count <= min(len(known), max(fewest, MOST_STYLES_PER_CLASS * classes)):
        clusters = KMeans(count, n_init=3, random_state=derive_seed(seed)).fit(known.x.numpy())
        centroids, members = (
            torch.from_numpy(clusters.cluster_centers_),
            torch.from_numpy(clusters.labels_).long(),
        )
        majority = (members * classes + known.y).bincount(minlength=count * classes).view(count, -1).argmax(1)
        answers = majority[torch.cdist(held_out.x, centroids).argmin(1)]
        trials.append((centroids, majority, float((answers == held_out.y).double().mean())))
        if trials[-1][2] >= goal:
            break
        count += max(1, count // 10)
    return max(trials, key=lambda trial: trial[2])


def _train_decoder(features: Tensor, images: Tensor, runtime: Runtime) -> Generator:
    decoder = Generator(features.shape[1], images.shape[1:], DECODER_WIDTH).to(runtime.device)
    low, high = images.min().clamp(max=0), images.max().clamp(min=1)
    features, images = features.to(runtime.device), ((images - low) / (high - low)).to(runtime.device)

    def loss_of(rows: Tensor) -> Tensor:
        with runtime.autocast():
            return functional.mse_loss(decoder(features[rows]), images[rows])

    matrices = [weight for weight in decoder.parameters() if weight.ndim > 1]
    biases = [weight for weight in decoder.parameters() if weight.ndim == 1]
    optimisers = [Muon(matrices, 0.05, runtime.bf16, unit_norm=False), torch.optim.Adam(biases, 0.01)]
    batches = iter(torch.randint(len(images), (DECODER_STEPS, DECODER_BATCH)))
    train(loss_of, batches, optimisers, DECODER_STEPS, runtime, "decoder")
    return decoder
