"""FUSE (Le's dissertation, section 3.3): candidates train as one weighted sum, and the heaviest wins."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor
from torch.nn import functional

from lifelong.agent.networks.cell import Cell
from lifelong.agent.search.problem import Problem
from lifelong.agent.search.proxy import train_proxies
from lifelong.agent.training.batches import Batches
from lifelong.agent.training.loss import classification_loss
from lifelong.streams.task import Examples

CANDIDATES_EACH_ROUND = 3
MIX_EVERY = 4
MIXING_TRAVEL = 3.0
LOSS_PER_ACCURACY = 3.0


def fuse(problem: Problem, candidates: Iterator[Cell] | None = None) -> Cell:
    """Each round sets the last winner, with new weights, against new candidates."""
    candidates = candidates or problem.space.samples(problem.rng, {problem.incumbent})
    winner = next(candidates, problem.incumbent)
    rounds = problem.trace["rounds"] = []
    while rivals := list(islice(candidates, CANDIDATES_EACH_ROUND - 1)):
        cells = [winner, *rivals]
        steps = problem.trial_steps(cells, not rounds, problem.batches.size / MIX_EVERY)
        if steps < MIX_EVERY:
            break
        weights = _mixing_weights(problem, cells, steps, f"search: round {len(rounds) + 1}")
        rounds.append(dict(zip(map(str, cells), weights.tolist(), strict=True)))
        winner = cells[int(weights.argmax())]
    # With no round, either the budget is too small to learn anything or there was one candidate.
    return problem.incumbent if rivals and not rounds else winner


def _mixing_weights(problem: Problem, cells: Sequence[Cell], steps: int, label: str) -> Tensor:
    runtime, proxies = problem.runtime, [problem.proxy(cell) for cell in cells]
    prices = LOSS_PER_ACCURACY * torch.tensor([problem.price(cell) for cell in cells], device=runtime.device)
    mixing = torch.zeros(len(cells), device=runtime.device, requires_grad=True)
    # The rate lets the weights go equally far in a short round and in a long one.
    mixer = torch.optim.Adam([mixing], MIXING_TRAVEL * MIX_EVERY / steps)
    shape = proxies[0].network.architecture.shape
    held_out = Batches(problem.task.validation, shape, problem.settings, runtime.device, problem.batches.size)

    known: dict[Hashable, int] = {}

    def outputs(batch: Examples) -> Tensor:
        return torch.stack([proxy(batch.x) for proxy in proxies], dim=2)

    def mix(batch: Examples) -> None:
        with torch.no_grad(), runtime.meter.count(known):
            logits = outputs(batch)
        weights = mixing.softmax(0)
        (functional.cross_entropy((logits * weights).sum(2), batch.y) + (weights * prices).sum()).backward()
        mixer.step()
        mixer.zero_grad()

    def alternating() -> Iterator[Examples]:
        for step in range(1, steps + 1):
            if step % MIX_EVERY == 0:
                mix(next(held_out))
            yield next(problem.batches)

    def loss_of(batch: Examples) -> Tensor:
        return classification_loss((outputs(batch) * mixing.detach().softmax(0)).sum(2), batch.y)

    train_proxies(proxies, loss_of, alternating(), steps, problem.settings, runtime, label)
    return mixing.detach().softmax(0)
