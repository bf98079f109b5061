"""Streams a run's scores to TensorBoard. The step is the number of tasks learned."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lifelong.simulator.journal import Entry
from lifelong.simulator.run_folder import naming
from lifelong.simulator.watcher import Watcher
from lifelong.streams.errors import InputError


class TensorBoardLog(Watcher):
    def __init__(self, folder: Path) -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError:
            raise InputError(
                '--tensorboard needs TensorBoard; run pip install ".[tensorboard]" in the checkout'
            ) from None
        self._folder, self._kind = folder, SummaryWriter
        self._writer: Any = None
        self._tags: list[str] = []

    def run_opened(self, journal: Sequence[Entry]) -> None:
        # The journal is the truth: whatever an earlier process logged is replaced.
        with naming(self._folder):
            self._writer = self._kind(str(self._folder), purge_step=1)
        for entry in journal:
            self.task_finished(entry)

    def task_finished(self, entry: Entry) -> None:
        self._tags.append(f"{entry.metric}/{entry.name}")
        cost = entry.cost
        values = {
            **{f"metrics/{name}": value for name, value in entry.metrics.items()},
            **{self._tags[position]: score for position, score in entry.scores.items()},
            "metrics/objective": entry.objective,
            "metrics/regret": entry.regret,
            "cost/seconds": sum(cost.seconds.values()),
            "cost/flops": sum(cost.flops.values()),
            "cost/parameters": cost.parameters,
            "cost/experts": cost.experts,
        }
        for tag, value in values.items():
            if value is not None:
                self._writer.add_scalar(tag, value, len(self._tags))
        self._writer.flush()

    def close(self) -> None:
        if self._writer:
            self._writer.close()
