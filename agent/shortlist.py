"""Picks the few experts worth measuring, from stored summaries alone."""

import torch
from torch import Tensor
from torch.nn import functional

from lifelong.agent.learners import kind_of
from lifelong.agent.memory import Memory
from lifelong.agent.networks.network import column_statistics, conform
from lifelong.agent.records import TaskRecord
from lifelong.streams.task import Task

SUMMARY_ROWS = 256
SUMMARY_SHAPE = (3, 16, 16)


def summarise(task: Task) -> Tensor:
    """The inputs' mean and spread; for images, on a coarse grid and with the strength of their edges."""
    x = task.train.spread(SUMMARY_ROWS).x
    if x.ndim == 2:
        return torch.cat(column_statistics(x.float()))
    x = conform(x if x.shape[1] == 3 else x[:, :1], SUMMARY_SHAPE)
    maps = [x.mean(0), x.std(0, correction=0), x.diff(dim=2).abs().mean(0), x.diff(dim=3).abs().mean(0)]
    return torch.cat([functional.adaptive_avg_pool2d(one, 4).flatten() for one in maps])


def shortlist(memory: Memory, task: Task, summary: Tensor, size: int) -> dict[str, list[TaskRecord]]:
    """Up to `size` experts that take the task's inputs, each with its tasks; nearest first in both.

    The expert used last is always among them.
    """
    kind = kind_of(task.kind)
    pairs: list[tuple[str, TaskRecord]] = []
    for node in memory.nodes("expert"):
        if (expert := memory[node]).architecture.family == kind.family:
            records = memory.tasks_of(node)
            # An expert's many tasks have few forms of input among them.
            forms = {(record.shape, record.columns): record for record in records}
            served = {form for form, record in forms.items() if kind.serves(expert, record, task)}
            pairs += [(node, record) for record in records if (record.shape, record.columns) in served]
    if not pairs:
        return {}
    gaps = (torch.stack([record.tensors["summary"] for _, record in pairs]) - summary).norm(dim=1)
    ranked: dict[str, list[TaskRecord]] = {}
    for index in gaps.argsort(stable=True).tolist():
        ranked.setdefault(pairs[index][0], []).append(pairs[index][1])
    latest = max(pairs, key=lambda pair: pair[1].position)[0]
    kept = {latest, *[expert for expert in ranked if expert != latest][: size - 1]}
    return {expert: records for expert, records in ranked.items() if expert in kept}
