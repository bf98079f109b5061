"""The fixed networks that score samples. No agent ever sees them."""

from pathlib import Path

import torch
from torch import Tensor, nn

from lifelong.agent.networks.network import architecture_for, conform
from lifelong.agent.records import Expert
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.agent.training.classifier import Classifier, new_network, train_classifier
from lifelong.agent.training.ridge import Head
from lifelong.streams.errors import InputError
from lifelong.streams.seeds import owned_randomness
from lifelong.streams.task import Reference, Task

JUDGE_SEED = 0
JUDGE_SETTINGS = AgentSettings(preset="fast", flip="never", max_side=32)
FEWEST_STEPS = 200


def judge_of(reference: Reference, runtime: Runtime) -> Classifier:
    """A classifier of all the data set's classes. No setting, seed or policy of a run affects it."""
    expert, head = runtime.cached(("judge", reference.key), lambda: _train(reference, runtime))
    return Classifier(expert.network(runtime.device), head)


def _train(reference: Reference, runtime: Runtime) -> tuple[Expert, Head]:
    rows = reference.rows()
    task = Task("judge", tuple(map(str, range(len(reference.label_of_class)))), rows, rows[:0])
    if task.classes < 2:
        raise InputError("samples are scored by a classifier of their data set, which needs two classes")
    steps = max(FEWEST_STEPS, JUDGE_SETTINGS.steps(len(rows)))
    with owned_randomness(JUDGE_SEED):
        network = new_network(architecture_for(task.shape, JUDGE_SETTINGS), task, runtime)
        judge = train_classifier(network, task, JUDGE_SETTINGS, runtime, steps=steps, label="judge")
    return Expert.of(network), judge.head


class Inception(nn.Module):
    """The Inception of 2015-12-05, whose 2,048 features define FID. It takes pixels from 0 to 1."""

    def __init__(self, weights: Path) -> None:
        super().__init__()
        try:
            from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
        except ImportError:
            raise InputError('FID needs torch-fidelity; run pip install ".[fid]" in the checkout') from None
        try:
            self.body = FeatureExtractorInceptionV3(
                "inception", ["2048"], feature_extractor_weights_path=str(weights)
            )
        except Exception as error:  # torch.load has no one error for a wrong file.
            raise InputError(f"scoring.inception_weights: {weights}: {str(error).splitlines()[0]}") from None

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            features: Tensor = self.body((conform(x, (3, *x.shape[2:])) * 255).round().byte())[0]
        return features
