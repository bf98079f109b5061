"""How small a network can turn the source's features into a solution of the target."""

from itertools import count, repeat

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifelong.agent.affinity.approximation import approximation, canonical, flag_unsolved, skill
from lifelong.agent.affinity.measure import Measure, Reading, Subject
from lifelong.agent.runtime import Runtime
from lifelong.agent.training.engine import train
from lifelong.agent.training.validation import mean_recall
from lifelong.streams.task import Examples

HIDDEN = 64
MOST_ROWS = 512
SUFFICIENT_SKILL = 0.8
KEPT_EACH_ROUND, MISSES_BEFORE_GIVING_UP = 0.75, 6
FIRST_STEPS, STEPS_EACH_ROUND = 80, 12
RATE, SPARSITY = 0.02, 1e-3


def surviving_share(rows: Examples, held_out: Examples, classes: int, goal: float, runtime: Runtime) -> float:
    """Train, prune the smallest weights, and repeat. Gives the last share with `goal` skill, or 1."""
    mean, scale = rows.x.mean(0), rows.x.std(0, correction=0).mean() + 1e-12
    x, held_out_x = ((part.x - mean) / scale for part in (rows, held_out))
    first, second = nn.Linear(x.shape[1], HIDDEN), nn.Linear(HIDDEN, classes)
    weights, balance = [first.weight, second.weight], 1 / rows.y.bincount(minlength=classes).clamp(min=1)
    masks = [torch.ones_like(weight) for weight in weights]

    def logits(inputs: Tensor) -> Tensor:
        hidden = functional.linear(inputs, first.weight * masks[0], first.bias).relu()
        return functional.linear(hidden, second.weight * masks[1], second.bias)

    def loss_of(inputs: Tensor) -> Tensor:
        size = first.weight.abs().sum() + second.weight.abs().sum()
        return functional.cross_entropy(logits(inputs), rows.y, balance) + SPARSITY * size

    smallest, total = 1.0, sum(weight.numel() for weight in weights)
    misses = 0
    for pruned in count():
        optimiser = torch.optim.Adam([*first.parameters(), *second.parameters()], RATE, fused=True)
        train(
            loss_of, repeat(x), [optimiser], STEPS_EACH_ROUND if pruned else FIRST_STEPS, runtime, "pruning"
        )
        with torch.no_grad(), runtime.meter.count():
            misses += 1
            if skill(mean_recall(logits(held_out_x), held_out.y), classes) >= goal:
                smallest, misses = float(sum(mask.sum() for mask in masks)) / total, 0
            sizes = [weight.abs() * mask for weight, mask in zip(weights, masks, strict=True)]
            survivors = round(total * KEPT_EACH_ROUND ** (pruned + 1))
            if survivors < classes or misses == MISSES_BEFORE_GIVING_UP:
                break
            threshold = torch.cat([size.flatten() for size in sizes]).topk(survivors).values[-1]
            masks = [(size >= threshold) * mask for size, mask in zip(sizes, masks, strict=True)]
    return smallest


def _distance(source: Subject, target: Subject) -> Reading:
    task, runtime, own = canonical(target), target.bench.runtime, approximation(target)
    flag = flag_unsolved((source, source.solver), (target, own))
    if own.accuracy is None or not len(task.validation):
        return Reading(1.0, flag)
    samples = (part.spread(MOST_ROWS) for part in (task.train, task.validation))
    rows, held_out = (Examples(runtime.features(source.solver.network, part.x), part.y) for part in samples)
    goal = SUFFICIENT_SKILL * skill(own.accuracy, task.classes)
    problem = rows, held_out, task.classes, goal
    inputs = "complexity", problem, target.bench.seed
    return Reading(runtime.cached(inputs, lambda: surviving_share(*problem, runtime)), flag)


COMPLEXITY = Measure(_distance, combine=None, family="classifier")
