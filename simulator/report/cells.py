"""A cell drawn as its graph."""

from collections import Counter

from markupsafe import Markup

from lifelong.agent.networks.cell import Cell
from lifelong.simulator.report.chart import WIDTH
from lifelong.simulator.report.drawing import BLUE, GREY, arrow, boxed, picture, text
from lifelong.simulator.report.memory_graph import part_names
from lifelong.simulator.result import Result

MOST_CELLS, MARGIN, RISE = 12, 24, 18


def cells_of(result: Result) -> list[tuple[str, str, int]]:
    """Each cell in memory: its name, its text, and the count of experts built from it."""
    nodes = {node: facts for entry in result.journal for node, facts in entry.nodes.items()}
    uses = Counter(edge["target"] for entry in result.journal for edge in entry.edges)
    return [
        (name, nodes[node]["cell"], uses[node])
        for node, name in part_names(result).items()
        if nodes[node]["type"] == "cell"
    ]


def cell_diagram(written: str) -> Markup:
    cell = Cell.parse(written)
    output = len(cell.nodes) + 1
    edges = [(source, node, operation) for node, live in cell.live().items() for source, operation in live]
    edges += [(node, output, "") for node in cell.outputs()]
    rises = []
    for index, (source, node, _) in enumerate(edges):
        # An edge arches over or under the nodes that it passes, and to the other side of its twin.
        twins, span = sum(other[:2] == (source, node) for other in edges[:index]), node - source
        rises.append(RISE * span * (-1) ** (source + twins + 1) if span > 1 or twins else 0)
    level = 24 - min(rises)
    places = [complex(MARGIN + (WIDTH - 2 * MARGIN) * node / output, level) for node in range(output + 1)]
    parts = []
    for (source, node, operation), rise in zip(edges, rises, strict=True):
        colour, middle = BLUE if operation else GREY, (places[source] + places[node]).real / 2
        parts.append(arrow(places[source], places[node], colour, rise * 1j, 17 if node == output else 12))
        parts.append(text(middle, level + rise + (9 if rise > 0 else -9), operation, fill=colour))
    names = ["in", *map(str, range(1, output)), "out"]
    parts += [boxed(place.real, level, name) for place, name in zip(places, names, strict=True)]
    return picture(WIDTH, level + max(rises) + 20, f"The cell {written}", *parts)
