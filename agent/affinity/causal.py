"""The label-invariant distance between studies: `fisher-source` under the best relabelling of the arms."""

import torch
from torch import Tensor

from lifelong.agent.affinity.fisher import hellinger, unit_trace
from lifelong.agent.affinity.measure import Measure, Subject
from lifelong.agent.causal.relabelling import relabellings
from lifelong.agent.causal.tarnet import Tarnet
from lifelong.agent.fisher.diagonal import diagonal_fisher
from lifelong.agent.meter import Meter
from lifelong.streams.task import Examples

MOST_ROWS = 16_384


def study_fisher(model: Tarnet, rows: Examples, meter: Meter) -> Tensor:
    def loss(raw: Tensor, targets: Tensor) -> Tensor:
        return model.losses(raw, targets[:, 0].long(), targets[:, 1]) @ model.share

    assert rows.outcome is not None
    targets = torch.stack([rows.y.double(), rows.outcome], 1)
    return unit_trace(diagonal_fisher(model, (rows.x[:MOST_ROWS], targets[:MOST_ROWS]), loss, meter=meter))


def _model(subject: Subject) -> Tarnet:
    model = subject.solver.network
    assert isinstance(model, Tarnet)
    return model


def _at_home(subject: Subject) -> Tensor:
    def compute() -> dict[str, Tensor]:
        return {"own": study_fisher(_model(subject), subject.task.train, subject.bench.runtime.meter)}

    return subject.keep("causal", compute, subject.solver.version)["own"]


def _distance(source: Subject, target: Subject) -> float:
    model, rows, runtime = _model(source), target.task.train, target.bench.runtime
    return min(
        hellinger(
            _at_home(source),
            study_fisher(model, Examples(rows.x, torch.tensor(heads)[rows.y], rows.outcome), runtime.meter),
        )
        for heads in relabellings(model, rows, target.task.classes, runtime)
    )


CAUSAL = Measure(_distance, prepare=_at_home, family="tarnet")
