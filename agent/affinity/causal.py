"""The label-invariant distance between studies: `fisher-source` under the best relabelling of the arms."""

import torch
from torch import Tensor

from lifelong.agent.affinity.fisher import hellinger
from lifelong.agent.affinity.measure import Measure, Subject
from lifelong.agent.causal.relabelling import relabellings
from lifelong.agent.causal.tarnet import Tarnet
from lifelong.agent.fisher.diagonal import diagonal_fisher
from lifelong.agent.runtime import Runtime
from lifelong.streams.task import Examples

MOST_ROWS = 16_384


def study_fisher(model: Tarnet, rows: Examples, runtime: Runtime) -> Tensor:
    def loss(raw: Tensor, targets: Tensor) -> Tensor:
        return model.losses(raw, targets[:, 0].long(), targets[:, 1]) @ model.share

    # The arms take turns, so that the first few rows reach every head.
    rows = rows[:MOST_ROWS][rows[:MOST_ROWS].rank_in_class().argsort(stable=True)]
    assert rows.outcome is not None
    targets = torch.stack([rows.y.double(), rows.outcome], 1)
    data = rows.x, targets

    def compute() -> Tensor:
        parts = diagonal_fisher(model, data, loss, meter=runtime.meter, trial_rows=len(model.arms))
        return torch.cat([part.flatten() for part in parts.values()])

    return runtime.cached(("study fisher", model, data), compute)


def _gap(home: Tensor, abroad: Tensor) -> float:
    """At a mean trace of 1. Scaling each to unit trace would hide how badly the model fits abroad."""
    trace = float(home.double().sum() + abroad.double().sum()) / 2 or 1
    return hellinger(home / trace, abroad / trace)


def _model(subject: Subject) -> Tarnet:
    model = subject.solver.network
    assert isinstance(model, Tarnet)
    return model


def _at_home(subject: Subject) -> Tensor:
    def compute() -> dict[str, Tensor]:
        return {"own": study_fisher(_model(subject), subject.task.train, subject.bench.runtime)}

    return subject.keep("causal", compute, subject.solver.version)["own"]


def _distance(source: Subject, target: Subject) -> float:
    model, rows, runtime = _model(source), target.task.train, target.bench.runtime
    return min(
        _gap(
            _at_home(source),
            study_fisher(model, Examples(rows.x, torch.tensor(heads)[rows.y], rows.outcome), runtime),
        )
        for heads in relabellings(model, rows, target.task.classes, runtime)
    )


CAUSAL = Measure(_distance, prepare=_at_home, family="tarnet")
