"""Causal tasks: what each route does. They run on the CPU, where networks this small are quickest."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from lifelong.agent.causal.fitting import Prior, blend, fit, with_shares
from lifelong.agent.causal.relabelling import best_relabelling
from lifelong.agent.causal.tarnet import FOLDS, Tarnet, folds_of, joined
from lifelong.agent.learners.lesson import Lesson, Outcome, exemplar_tensors, method_of, routes_without_search
from lifelong.agent.observation import Candidate
from lifelong.agent.records import Expert, TaskRecord, stored
from lifelong.agent.routes import Regularize, Reuse, Route, Transfer
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.streams.task import Examples, Task

FROM_SCRATCH = (Prior(12, 70), Prior(4, 30), Prior(1, 6), Prior(0.1, 0.3))
NEAR_THE_SOURCE = (Prior(4000, 0, 150), Prior(500, 0, 100), Prior(40, 30, 200))
SHARED = Prior(10, 10, 10)
DISTILLATION = 5.0


class Causal:
    family, measure = "tarnet", "causal"

    def serves(self, expert: Expert, record: TaskRecord, task: Task) -> bool:
        return record.columns == task.columns and record.shape == task.shape

    def network(self, expert: Expert, record: TaskRecord, runtime: Runtime) -> Tarnet:
        return Tarnet.of(expert, record)

    def routes(
        self, task: Task, candidates: Sequence[Candidate], cells: Sequence[str], settings: AgentSettings
    ) -> list[Route]:
        return routes_without_search(candidates)

    def size(self, task: Task, settings: AgentSettings, cell: str | None) -> int:
        model = Tarnet.new(task.train, task.classes, FOLDS * len(FROM_SCRATCH + NEAR_THE_SOURCE))
        return sum(tensor.numel() for tensor in model.state_dict().values())

    def recall(self, route: Route, own: list[TaskRecord], others: list[TaskRecord]) -> list[TaskRecord]:
        return own

    def learn(self, lesson: Lesson, runtime: Runtime) -> Outcome:
        route, rows = lesson.route, lesson.task.train
        if isinstance(route, Reuse | Regularize):
            model, notes = _shared(lesson, runtime)
        else:
            model, notes = _own(lesson, runtime)
        version = lesson.source.version + 1 if isinstance(route, Regularize) else 1
        heads = {f"head/{n}": stored(t) for n, t in model.state_dict().items() if not n.startswith("trunk.")}
        return Outcome(
            expert=None if isinstance(route, Reuse) else Expert.of(model.trunk, version),
            tensors=heads | exemplar_tensors(lesson),
            estimate=_explained(model.predict(rows.x, runtime, folds_of(rows)), rows),
            notes=notes,
        )

    def utility(self, expert: Expert, record: TaskRecord, validation: Examples, runtime: Runtime) -> float:
        if len(validation) < 2:
            return record.estimate or 0.0
        return _explained(Tarnet.of(expert, record).predict(validation.x, runtime), validation)


def _explained(predicted: Tensor, rows: Examples) -> float:
    """The share of the factual outcomes' variance that is explained, from 0 to 1."""
    assert rows.outcome is not None
    error = (predicted[torch.arange(len(rows)), rows.y] - rows.outcome).square().mean()
    return float((1 - error / rows.outcome.var(correction=0).clamp(min=1e-30)).clamp(0, 1))


def _own(lesson: Lesson, runtime: Runtime) -> tuple[Tarnet, tuple[str, ...]]:
    """A transfer also trains exactly what `Fresh` would, so held-out error can turn a bad source down."""
    task, rows, settings = lesson.task, lesson.task.train, lesson.settings
    model = Tarnet.new(rows, task.classes, FOLDS * len(FROM_SCRATCH))
    fit(model, rows, FROM_SCRATCH, settings, runtime)
    if not isinstance(lesson.route, Transfer):
        return with_shares(model, blend(model, rows, runtime)), ()
    method_of(lesson.route, "causal", "finetune")
    source, notes = _source(lesson, runtime)
    best = int(source.share.argmax()) // FOLDS * FOLDS
    copies = source.members(torch.arange(best, best + FOLDS).repeat(len(NEAR_THE_SOURCE)))
    model = joined(model, fit(copies, rows, NEAR_THE_SOURCE, settings, runtime, anchored=True))
    shares = blend(model, rows, runtime)
    weight = f"The transferred networks earned {shares[len(FROM_SCRATCH) :].sum():.0%} of the weight."
    return with_shares(model, shares), (*notes, weight)


def _source(lesson: Lesson, runtime: Runtime) -> tuple[Tarnet, tuple[str, ...]]:
    """The expert with the heads of its best-fitting task, matched to the new task's arms."""
    task, rows = lesson.task, lesson.task.train
    assert rows.outcome is not None
    options = []
    for old in lesson.old_tasks:
        model = Tarnet.of(lesson.source, old)
        heads = best_relabelling(model, rows, task.classes, runtime)
        model = model.relabelled(heads)
        error = (model.predict(rows.x, runtime)[torch.arange(len(rows)), rows.y] - rows.outcome).norm()
        options.append((float(error), old, heads, model))
    _, old, heads, model = min(options, key=lambda option: option[0])
    own = Tarnet.new(rows, task.classes, len(model.share))
    ratio, gap = own.scale[0] / model.scale[0], (own.offset - model.offset)[0].abs() / own.scale[0]
    if own.is_binary[0] or model.is_binary[0] or not 0.2 < ratio < 5 or gap > 5:  # Another unit of outcome.
        model.offset, model.scale, model.is_binary = own.offset, own.scale, own.is_binary
    if heads == tuple(range(task.classes)):
        return model, ()
    pairs = ", ".join(
        f"{arm} from {old.class_names[head]}" for arm, head in zip(task.class_names, heads, strict=True)
    )
    return model, (f"The arms fit those of {old.name} best when relabelled: {pairs}.",)


def _shared(lesson: Lesson, runtime: Runtime) -> tuple[Tarnet, tuple[str, ...]]:
    (model, notes), route = _source(lesson, runtime), lesson.route
    model.trunk.requires_grad_(isinstance(route, Regularize))
    protects = isinstance(route, Regularize) and method_of(route, "causal", "distill", "none") != "none"
    priors, penalty = [SHARED] * (len(model.share) // FOLDS), _distillation(lesson) if protects else None
    return fit(
        model, lesson.task.train, priors, lesson.settings, runtime, anchored=True, penalty=penalty
    ), notes


def _distillation(lesson: Lesson) -> Callable[[Tensor, Tensor], Tensor]:
    teachers = [Tarnet.of(lesson.source, old).requires_grad_(False) for old in lesson.old_tasks]

    def penalty(x: Tensor, features: Tensor) -> Tensor:
        before = teachers[0].trunk(x)
        drifts = [
            (one.heads(features) - one.heads(before)).square().mean((0, 2)) / one.noise for one in teachers
        ]
        return DISTILLATION * torch.stack(drifts).sum(0)

    return penalty
