"""A cell as a small value: which operation joins which nodes."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, get_args

from lifelong.streams.errors import InputError

Operation = Literal["zero", "skip", "max3", "avg3", "sep3", "dil3", "conv7", "dense3"]
OPERATION_NAMES: tuple[Operation, ...] = get_args(Operation)


class Edge(NamedTuple):
    source: int
    operation: str


@dataclass(frozen=True)
class Cell:
    """Node 0 is the input; `nodes[i]` lists the edges summed into node `i + 1`.

    The output sums the nodes that no other node consumes. A node with no live edge is dead, and is skipped.
    """

    nodes: tuple[tuple[Edge, ...], ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read the form that `str` writes, such as `dense3(0) | sep3(1) + skip(0)`."""
        nodes = []
        for node, terms in enumerate(text.split("|"), start=1):
            edges = [re.fullmatch(r"\s*(\w+)\((\d+)\)\s*", term) for term in terms.split("+")]
            if not all(edge and edge[1] in OPERATION_NAMES and int(edge[2]) < node for edge in edges):
                raise InputError(
                    f"cell {text!r}: node {node} must sum terms like sep3(0), each with an earlier node "
                    f"and one of {', '.join(OPERATION_NAMES)}"
                )
            nodes.append(tuple(Edge(int(edge[2]), edge[1]) for edge in edges if edge))
        return cls(tuple(nodes))

    def __str__(self) -> str:
        return " | ".join(
            " + ".join(f"{edge.operation}({edge.source})" for edge in node) for node in self.nodes
        )

    def live(self) -> dict[int, tuple[Edge, ...]]:
        """The live nodes, in order, with their live edges."""
        alive: dict[int, tuple[Edge, ...]] = {}
        for node, edges in enumerate(self.nodes, start=1):
            kept = tuple(e for e in edges if e.operation != "zero" and (e.source == 0 or e.source in alive))
            if kept:
                alive[node] = kept
        return alive

    def outputs(self) -> list[int]:
        """The nodes that the output sums; the input itself when every node is dead."""
        alive = self.live()
        consumed = {edge.source for edges in alive.values() for edge in edges}
        return [node for node in alive if node not in consumed] or [0]

    def operations(self) -> list[str]:
        """The operation of each live edge."""
        return [edge.operation for edges in self.live().values() for edge in edges]

    def simplified(self) -> Self:
        """The same function, written without dead nodes, absent edges or nodes that only pass a value on."""
        alive, outputs = self.live(), self.outputs()
        number, nodes = {0: 0}, list[tuple[Edge, ...]]()
        for node, edges in alive.items():
            renumbered = tuple(sorted(Edge(number[source], operation) for source, operation in edges))
            is_last = node == max(alive) and len(outputs) == 1 and nodes
            if [edge.operation for edge in edges] == ["skip"] and (node not in outputs or is_last):
                number[node] = renumbered[0].source
            else:
                nodes.append(renumbered)
                number[node] = len(nodes)
        return type(self)(tuple(nodes) or ((Edge(0, "skip"),),))


DEFAULT_CELL = Cell.parse("dense3(0)")
