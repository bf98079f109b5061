"""The dissertation's three distances between diagonal Fishers."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from lifelong.agent.affinity.approximation import approximation, canonical, flag_unsolved
from lifelong.agent.affinity.measure import Measure, Reading, Subject
from lifelong.agent.fisher.classification import body_fisher
from lifelong.agent.training.probe import probe

RELATIVE_NOISE = 1e-3


def hellinger(first: Tensor, second: Tensor) -> float:
    """‖√first − √second‖ / √2: between 0 and 1 for Fishers of unit trace."""
    return float((first.double().sqrt() - second.double().sqrt()).norm()) / 2**0.5


def unit_trace(fisher: Mapping[str, Tensor]) -> Tensor:
    entries = torch.cat([part.flatten() for part in fisher.values()]).cpu()
    return entries / (float(entries.sum()) or 1)


def mean_log_determinant(fisher: Tensor) -> float:
    """logdet(F + σ²I) / n. F is rescaled to a mean entry of 1, or the result would mostly measure log n."""
    return float((fisher.double() * len(fisher) + RELATIVE_NOISE).log().mean())


def _fisher_on(network: nn.Module, subject: Subject) -> Tensor:
    """The network's Fisher on the subject's validation rows, under a head fitted to its training rows.

    A subject without validation rows is small, or is only exemplars, so all its rows count.
    """
    task, runtime = canonical(subject), subject.bench.runtime
    rows = task.validation if len(subject.task.validation) else task.train + task.validation
    head = probe(network, task, runtime).head
    return runtime.cached(
        ("fisher", network, head, rows), lambda: unit_trace(body_fisher(network, head, rows, runtime))
    )


def _own(subject: Subject) -> Tensor:
    return subject.once("own fisher", lambda: _fisher_on(approximation(subject).network, subject))


def _at_home(subject: Subject) -> Tensor:
    """The Fisher of the task's solver on the task itself."""
    solver = subject.solver
    return subject.keep("fisher", lambda: {"own": _fisher_on(solver.network, subject)}, solver.version)["own"]


def _fisher(source: Subject, target: Subject) -> Reading:
    ours, theirs = approximation(source), approximation(target)
    shapes = [[w.shape for w in one.network.parameters() if w.requires_grad] for one in (ours, theirs)]
    if shapes[0] != shapes[1]:
        pair = f"{source.task.name!r} and {target.task.name!r}"
        return Reading(1.0, f"the networks of {pair} differ in shape; use logdet or fisher-source")
    abroad = _own(target) if source is target else _fisher_on(ours.network, target)
    return Reading(hellinger(abroad, _own(target)), flag_unsolved((source, ours), (target, theirs)))


def _fisher_source(source: Subject, target: Subject) -> Reading:
    abroad = _at_home(source) if source is target else _fisher_on(source.solver.network, target)
    return Reading(hellinger(_at_home(source), abroad), flag_unsolved((source, source.solver)))


def _logdet(source: Subject, target: Subject) -> Reading:
    abroad = _fisher_on(source.solver.network, target)
    distance = abs(mean_log_determinant(abroad) - mean_log_determinant(_own(target)))
    return Reading(distance, flag_unsolved((source, source.solver), (target, approximation(target))))


FISHER = Measure(_fisher, prepare=approximation, family="classifier")
FISHER_SOURCE = Measure(_fisher_source, prepare=_at_home, family="classifier")
LOGDET = Measure(_logdet, combine=None, family="classifier")
