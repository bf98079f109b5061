"""A cell as a small value: which operation joins which nodes."""

from dataclasses import dataclass
from typing import NamedTuple, Self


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
        nodes = [
            [term.strip().removesuffix(")").split("(") for term in node.split("+")]
            for node in text.split("|")
        ]
        return cls(tuple(tuple(Edge(int(source), operation) for operation, source in node) for node in nodes))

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


DEFAULT_CELL = Cell.parse("dense3(0)")
