"""ε-approximation networks: each stands for one task, and all start from the same weights."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from lifelong.agent.affinity.measure import Solver, Subject
from lifelong.agent.networks.network import Network, architecture_for
from lifelong.agent.networks.skeleton import Skeleton
from lifelong.agent.records import Expert
from lifelong.agent.training.classifier import train_classifier
from lifelong.agent.training.validation import balanced_accuracy
from lifelong.streams.errors import InputError
from lifelong.streams.seeds import derive_seed, owned_randomness
from lifelong.streams.task import Examples, Task

NEIGHBOUR_CORRELATION = 0.9
HELD_OUT_SHARE = 5


def approximation(subject: Subject) -> Solver:
    """The task's ε-network. It is trained once, and kept with the task."""

    def load() -> Solver:
        bench, task = subject.bench, subject.task
        inputs = "approximation", task.train, task.validation, task.classes, bench.settings, bench.seed
        tensors = subject.keep("approximation", lambda: bench.runtime.cached(inputs, lambda: _train(subject)))
        accuracy = float(tensors.pop("accuracy"))
        with owned_randomness(0):
            network = Network(architecture_for(task.shape, bench.settings))
        if _shapes(network.state_dict()) != _shapes(tensors):
            return Solver(nn.Identity(), None)  # It was kept under other settings, and compares with none.
        network.load_state_dict(tensors)
        return Solver(network.to(bench.runtime.device).eval(), None if accuracy < 0 else accuracy)

    return subject.once("approximation", load)


def _shapes(tensors: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}


def skill(accuracy: float, classes: int) -> float:
    """Balanced accuracy on a scale from 0, for chance, to 1."""
    return (accuracy - 1 / classes) / (1 - 1 / max(classes, 2))


def flag_unsolved(*solvers: tuple[Subject, Solver]) -> str | None:
    """Why the first network that is not within ε of solving its task cannot stand for it."""
    for subject, solver in solvers:
        name, epsilon = subject.task.name, subject.bench.settings.epsilon
        if solver.accuracy is None:
            return f"{name!r} has no validation rows to show that its network solves it"
        if skill(solver.accuracy, subject.task.classes) < 1 - epsilon:
            return f"the network of {name!r} scores {solver.accuracy:.0%}, too little at ε = {epsilon}"
    return None


def canonical(subject: Subject) -> Task:
    """The task with its classes numbered by first appearance, so that their names and order cannot matter.

    A task without validation rows gives up a fifth of its training rows for them.
    """
    return subject.once("canonical", lambda: _renumbered(subject.task))


def _renumbered(task: Task) -> Task:
    order = list(dict.fromkeys(task.train.y.tolist()))
    number = torch.zeros(task.classes, dtype=torch.int64).index_put(
        (torch.tensor(order),), torch.arange(len(order))
    )
    train, validation = (Examples(rows.x, number[rows.y]) for rows in (task.train, task.validation))
    if not len(validation):
        held_out = train.rank_in_class() % HELD_OUT_SHARE == 1
        train, validation = train[~held_out], train[held_out]
    return replace(
        task, class_names=tuple(task.class_names[i] for i in order), train=train, validation=validation
    )


def _train(subject: Subject) -> dict[str, Tensor]:
    task, settings, runtime = canonical(subject), subject.bench.settings, subject.bench.runtime
    if len(task.shape) not in (1, 3):
        raise InputError(f"pass target_model, or shape the inputs as N×D or N×C×H×W, not N×{task.shape}")
    with owned_randomness(derive_seed(subject.bench.seed, "approximation")):
        network = Network(architecture_for(task.shape, settings)).to(runtime.device)
        network.calibrate(task.train.x, runtime)
        if isinstance(network.body, Skeleton):
            network.body.whiten(_typical_patch_covariance(network.architecture.shape[0]))
        steps = min(settings.steps(len(task.train)), settings.approximation_steps)
        classifier = train_classifier(
            network, task, settings, runtime, steps=steps, label=f"ε-network of {task.name}"
        )
    accuracy = balanced_accuracy(classifier, task.validation, runtime)
    return Expert.of(network).tensors | {"accuracy": torch.tensor(-1.0 if accuracy is None else accuracy)}


def _typical_patch_covariance(channels: int) -> Tensor:
    """Of 2×2 patches in natural images. A stem fitted to each task would make the networks incomparable."""

    def correlated(size: int, correlation: float) -> Tensor:
        distance = (torch.arange(size)[:, None] - torch.arange(size)).abs()
        return correlation**distance

    # Slightly unequal correlations keep the eigenvectors distinct, and so the same on every machine.
    rows, columns = correlated(2, NEIGHBOUR_CORRELATION - 0.01), correlated(2, NEIGHBOUR_CORRELATION)
    return torch.kron(correlated(channels, NEIGHBOUR_CORRELATION + 0.02), torch.kron(rows, columns))
