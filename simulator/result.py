"""A run as a value: its summary, score matrix and memory graph, all derived from the journal."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from lifelong.simulator.journal import Entry
from lifelong.simulator.metrics import error_metrics
from lifelong.simulator.scoring_plan import CHECKPOINTS
from lifelong.streams.schema import Setting

if TYPE_CHECKING:
    import networkx as nx

FORMAT = 2


class Manifest(BaseModel, frozen=True):
    """What was run, and on what. `policy_key` is the policy's own name, where `policy` may be a label."""

    format: int = FORMAT
    scenario: dict[str, Any]
    policy: str
    seed: int
    setting: Setting
    task_count: int
    data_sets: dict[str, dict[str, Any]]
    notes: list[str]
    environment: dict[str, Any]
    policy_key: str | None = None
    is_built_in: bool = True
    regret: bool = False
    checkpoints: int = CHECKPOINTS


class TaskResult(dict[str, Any]):
    """One entry of the summary's `tasks`. Its keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


@dataclass(frozen=True)
class Result:
    """The fields of `summary.json`, with the manifest and the journal behind them."""

    run: str
    scenario: str
    policy: str
    seed: int
    setting: str
    finished: bool
    average_accuracy: float | None
    forgetting: float | None
    backward_transfer: float | None
    forward_transfer: float | None
    average_incremental_accuracy: float | None
    learning_curve_area: float | None
    objective: float | None
    regret: float | None
    seconds: float
    wall_seconds: float | None
    flops: int
    parameters: int
    memory_bytes: int
    experts: int
    ledger: dict[str, dict[str, float]] = field(repr=False)
    by_metric: dict[str, Any] = field(repr=False)
    notes: list[str] = field(repr=False)
    tasks: list[TaskResult] = field(repr=False)
    manifest: Manifest = field(repr=False, metadata={"summary": False})
    journal: Sequence[Entry] = field(repr=False, metadata={"summary": False})

    @classmethod
    def of(
        cls, folder: Path, manifest: Manifest, journal: Sequence[Entry], wall_seconds: float | None
    ) -> "Result":
        final = {position: score for entry in journal for position, score in entry.scores.items()}
        latest = {position: facts for entry in journal for position, facts in entry.details.items()}
        files = {position: names for entry in journal for position, names in entry.attachments.items()}
        ledger = {
            phase: {
                "seconds": sum(entry.cost.seconds[phase] for entry in journal),
                "flops": sum(entry.cost.flops[phase] for entry in journal),
            }
            for phase in journal[0].cost.seconds
        }
        last, regrets = journal[-1], [entry.regret for entry in journal if entry.regret is not None]
        metrics: dict[str, Any] = last.metrics
        return cls(
            run=str(folder),
            scenario=manifest.scenario["name"],
            policy=manifest.policy,
            seed=manifest.seed,
            setting=manifest.setting,
            finished=len(journal) >= manifest.task_count,
            **metrics,
            objective=last.objective,
            regret=fmean(regrets) if regrets else None,
            seconds=sum(phase["seconds"] for phase in ledger.values()),
            wall_seconds=wall_seconds,
            flops=int(sum(phase["flops"] for phase in ledger.values())),
            parameters=last.cost.parameters,
            memory_bytes=last.cost.memory_bytes,
            experts=last.cost.experts,
            ledger=ledger,
            by_metric=_by_metric(journal),
            notes=[*manifest.notes, *(note for entry in journal for note in entry.notes)],
            tasks=[
                _task_result(
                    entry, position, final[position], latest.get(position, {}), files.get(position, {})
                )
                for position, entry in enumerate(journal)
            ],
            manifest=manifest,
            journal=tuple(journal),
        )

    def summary(self) -> dict[str, Any]:
        return {
            one.name: getattr(self, one.name) for one in fields(self) if one.metadata.get("summary", True)
        }

    def _repr_html_(self) -> str:
        from lifelong.simulator.notebook import result_html

        return result_html(self)

    @property
    def scores(self) -> np.ndarray:
        """`scores[i][j]` is the test score on task `j` after learning task `i`; NaN where not measured."""
        return _matrix(self.journal)

    def positions(self, metric: str) -> list[int]:
        """Of the tasks that are scored by this metric."""
        return [position for position, entry in enumerate(self.journal) if entry.metric == metric]

    @property
    def accuracies(self) -> np.ndarray:
        """The rows and columns of `scores` for the tasks that are scored by accuracy."""
        columns = self.positions("accuracy")
        # A row is read just before the next such task, since a checkpoint may fall on another kind.
        rows = [following - 1 for following in [*columns, len(self.journal)][1:]]
        return np.asarray(self.scores[np.ix_(rows, columns)])

    @property
    def graph(self) -> "nx.MultiDiGraph":
        """The memory graph at the end of the run, without its tensors."""
        import networkx as nx

        graph = nx.MultiDiGraph()
        for entry in self.journal:
            graph.add_nodes_from(entry.nodes.items())
            for edge in entry.edges:
                facts = dict(edge)
                graph.add_edge(facts.pop("source"), facts.pop("target"), **facts)
        return graph


def _matrix(journal: Sequence[Entry]) -> np.ndarray:
    matrix = np.full((len(journal),) * 2, np.nan)
    for position, entry in enumerate(journal):
        matrix[position] = matrix[max(position - 1, 0)]
        matrix[position, list(entry.scores)] = list(entry.scores.values())
    return matrix


def _by_metric(journal: Sequence[Entry]) -> dict[str, Any]:
    metrics = dict.fromkeys(entry.metric for entry in journal if entry.metric != "accuracy")
    matrix = _matrix(journal if metrics else ())
    return {
        metric: error_metrics(
            [matrix[j:, j].tolist() for j, entry in enumerate(journal) if entry.metric == metric]
        )
        for metric in metrics
    }


def _task_result(
    entry: Entry, position: int, final_score: float | None, details: dict[str, Any], files: dict[str, str]
) -> TaskResult:
    shown = {"name", "kind", "metric", "route", "method", "reason", "source_task", "expert", "train_size"}
    shown |= {"regret", "cached"}
    return TaskResult(
        entry.model_dump(include=shown),
        score=entry.scores[position],
        final_score=final_score,
        seconds=sum(entry.cost.seconds.values()),
        flops=sum(entry.cost.flops.values()),
        notes=entry.nodes.get(f"task:{entry.name}", {}).get("notes", []),
        details=details,
        files=files,
    )
