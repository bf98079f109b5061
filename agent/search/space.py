"""The cells that a search may propose."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from lifelong.agent.networks.cell import Cell, Edge

EDGES_PER_NODE = 2
DRAWS_BEFORE_GIVING_UP = 200
Slot = tuple[int, int]


@dataclass(frozen=True)
class Space:
    """Each of `nodes` nodes sums up to two edges from earlier nodes, and each edge carries one operation."""

    operations: tuple[str, ...]
    nodes: int

    @property
    def slots(self) -> list[Slot]:
        """Every possible edge, as its node and its source."""
        return [(node, source) for node in range(1, self.nodes + 1) for source in range(node)]

    def cell(self, operations: Mapping[Slot, str], strength: Mapping[Slot, float]) -> Cell:
        """The cell with these operations, where each node keeps its two strongest edges."""
        nodes = []
        for node in range(1, self.nodes + 1):
            sources = sorted(range(node), key=lambda source: -strength[node, source])[:EDGES_PER_NODE]
            nodes.append(tuple(Edge(source, operations[node, source]) for source in sorted(sources)))
        return Cell(tuple(nodes))

    def supernet(self) -> Cell:
        """Every operation on every edge at once."""
        nodes = range(1, self.nodes + 1)
        return Cell(
            tuple(tuple(Edge(s, op) for s in range(node) for op in self.operations) for node in nodes)
        )

    def samples(self, rng: np.random.Generator, known: set[Cell]) -> Iterator[Cell]:
        """Random cells that differ from each other and from the `known` ones, until none seems to be left."""
        seen, repeats = set(known), 0
        while repeats < DRAWS_BEFORE_GIVING_UP:
            operations = {slot: self.operations[rng.integers(len(self.operations))] for slot in self.slots}
            cell = self.cell(operations, {slot: rng.random() for slot in self.slots}).simplified()
            repeats = repeats + 1 if cell in seen else 0
            if not repeats:
                seen.add(cell)
                yield cell
