"""Generation: what each route does."""

from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor

from lifelong.agent.affinity.discriminator import Conditioned, by_mode, mode_distances
from lifelong.agent.generation.adversarial import FINE_TUNING_RATE, train_gan
from lifelong.agent.generation.gan import Gan, Modes
from lifelong.agent.learners.lesson import Lesson, Outcome, exemplar_tensors, method_of, routes_without_search
from lifelong.agent.observation import Candidate
from lifelong.agent.records import Expert, TaskRecord, stored
from lifelong.agent.routes import Regularize, Reuse, Route, Transfer
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.streams.task import Examples, Task

MIXED_MODES = 2
UTILITY_SAMPLES = 64


class Generation:
    family, measure = "gan", "discriminator"

    def serves(self, expert: Expert, record: TaskRecord, task: Task) -> bool:
        return record.shape == task.shape

    def network(self, expert: Expert, record: TaskRecord, runtime: Runtime) -> Conditioned:
        return Conditioned(Gan.of(expert, runtime.device), Modes.of([record]))

    def routes(
        self, task: Task, candidates: Sequence[Candidate], cells: Sequence[str], settings: AgentSettings
    ) -> list[Route]:
        return routes_without_search(candidates)

    def size(self, task: Task, settings: AgentSettings, cell: str | None) -> int:
        return Expert.of(Gan.new(task, settings, torch.device("cpu"))).parameters

    def recall(self, route: Route, own: list[TaskRecord], others: list[TaskRecord]) -> list[TaskRecord]:
        return own

    def learn(self, lesson: Lesson, runtime: Runtime) -> Outcome:
        task, route, settings = lesson.task, lesson.route, lesson.settings
        notes: tuple[str, ...] = ()
        if isinstance(route, Reuse | Regularize | Transfer):
            if isinstance(route, Transfer):
                method_of(route, "generation", "finetune")
            methods = "distill", "replay", "none"
            replays = isinstance(route, Regularize) and method_of(route, "generation", *methods) != "none"
            gan, old = Gan.of(lesson.source, runtime.device), Modes.of(lesson.old_tasks)
            weights, notes = _closeness(Conditioned(gan, old), lesson, runtime)
            gan.generator.requires_grad_(not isinstance(route, Reuse))
            start, kept = old.mixed(weights), old if replays else None
            modes = train_gan(gan, start, task.train, settings, runtime, rate=FINE_TUNING_RATE, old=kept)
        else:
            gan = Gan.new(task, settings, runtime.device)
            modes = train_gan(gan, Modes.new(task.classes), task.train, settings, runtime)
        version = lesson.source.version + 1 if isinstance(route, Regularize) else 1
        return Outcome(
            expert=None if isinstance(route, Reuse) else Expert.of(gan, version),
            tensors={f"head/{name}": stored(t) for name, t in vars(modes).items()} | exemplar_tensors(lesson),
            notes=notes,
        )

    def utility(self, expert: Expert, record: TaskRecord, validation: Examples, runtime: Runtime) -> float:
        """One less the energy distance between samples and real images, as a share of their mean distance."""
        gan, rows = Gan.of(expert, runtime.device), validation if len(validation) else record.exemplars
        shares = []
        for embedding, images in zip(
            record.under("head")["generator"], by_mode(rows, len(record.class_names)), strict=True
        ):
            if len(images) > 1:
                real, fake = (
                    gan.pixels(images).flatten(1).cpu(),
                    gan.sample(embedding, UTILITY_SAMPLES, 0, runtime).flatten(1),
                )
                shares.append(
                    float(
                        (torch.pdist(real).mean() + torch.pdist(fake).mean())
                        / (2 * torch.cdist(real, fake).mean())
                    )
                )
        return min(1.0, fmean(shares or [0]))


def closeness_weights(distances: Tensor, count: int) -> Tensor:
    """Targets × sources: each target's `count` nearest sources, the nearer with the more weight."""
    nearest = distances.T.topk(min(count, len(distances)), largest=False)
    weights = torch.zeros_like(distances.T).scatter(1, nearest.indices, 1 / (nearest.values + 1e-9))
    return weights / weights.sum(1, keepdim=True)


def _closeness(source: Conditioned, lesson: Lesson, runtime: Runtime) -> tuple[Tensor, tuple[str, ...]]:
    """How much of each old mode each new one starts from. A transfer takes the closest one's label."""
    task, old = lesson.task, lesson.old_tasks
    real = [images for one in old for images in by_mode(one.exemplars, len(one.class_names))]
    with runtime.meter.phase("affinity"):
        distances = mode_distances(source, real, by_mode(task.train, task.classes), runtime)
    weights = closeness_weights(distances, 1 if isinstance(lesson.route, Transfer) else MIXED_MODES)
    names = [name for one in old for name in one.class_names]
    return weights, tuple(
        f"Mode {mode} started from "
        + " and ".join(f"{names[i]} ({row[i]:.0%})" for i in row.argsort(descending=True).tolist() if row[i])
        + "."
        for mode, row in zip(task.class_names, weights, strict=True)
    )
