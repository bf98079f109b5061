"""The episodic memory: one graph, the agent's only record of its past."""

from collections import Counter
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import networkx as nx

from lifelong.agent.records import Expert, Record, TaskRecord


@dataclass
class Changes:
    """What was written since the last look. Replaying every step's changes rebuilds the graph."""

    nodes: dict[str, Record] = field(default_factory=dict)
    edges: list[dict[str, Any]] = field(default_factory=list)


def task_node(name: str) -> str:
    return f"task:{name}"


def cell_node(cell: str) -> str:
    return f"cell:{cell}"


class Memory:
    """Nodes are tasks, experts and cells. An edge's key is its relation, or `affinity:MEASURE`."""

    def __init__(self) -> None:
        self._graph = nx.MultiDiGraph()
        self._changes = Changes()
        self.counts: Counter[str] = Counter()
        self.parameters = 0
        self.stored_bytes = 0

    def fork(self) -> "Memory":
        fork = copy(self)
        fork._graph, fork.counts = self._graph.copy(), self.counts.copy()
        fork._changes = Changes(dict(self._changes.nodes), list(self._changes.edges))
        return fork

    def __contains__(self, node: str) -> bool:
        return node in self._graph

    def __getitem__(self, node: str) -> Any:
        return self._graph.nodes[node]["record"]

    def put(self, node: str, record: Record) -> None:
        """Add a node, or replace its record with a new version."""
        if isinstance(record, Expert) and record.architecture.backbone:
            record = record.on(self[record.architecture.backbone])
        if node in self:
            self._tally(self[node], -1)
        self._tally(record, +1)
        self._graph.add_node(node, record=record)
        self._changes.nodes[node] = record

    def _tally(self, record: Record, sign: int) -> None:
        self.counts[record.type] += sign
        self.parameters += sign * record.parameters
        self.stored_bytes += sign * record.stored_bytes()

    def link(self, source: str, target: str, relation: str, **facts: Any) -> None:
        key = f"{relation}:{facts['measure']}" if "measure" in facts else relation
        self._graph.add_edge(source, target, key, relation=relation, **facts)
        self._changes.edges.append({"source": source, "target": target, "relation": relation, **facts})

    def take_changes(self) -> Changes:
        changes, self._changes = self._changes, Changes()
        return changes

    def nodes(self, type: str) -> list[str]:
        """The nodes of one type, oldest first."""
        return [node for node, record in self._graph.nodes(data="record") if record.type == type]

    def tasks_of(self, expert: str) -> list[TaskRecord]:
        """The tasks that an expert solves, oldest first."""
        records = self._graph.nodes(data="record")
        return [records[node] for node in self._graph.successors(expert) if node.startswith(task_node(""))]

    def expert_node_of(self, task: str) -> str:
        pred = self._graph.pred[task_node(task)]
        return str(next(node for node, relations in pred.items() if "solves" in relations))

    def solver_of(self, task: str) -> tuple[Expert, TaskRecord]:
        return self[self.expert_node_of(task)], self[task_node(task)]

    def view(self) -> Any:
        """A frozen copy with each node's facts and no tensors; nothing done to it reaches the memory."""
        view = nx.MultiDiGraph()
        view.add_nodes_from((node, record.facts()) for node, record in self._graph.nodes(data="record"))
        view.add_edges_from(self._graph.edges(keys=True, data=True))
        return nx.freeze(view)
