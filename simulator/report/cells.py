"""A cell drawn as its graph."""

from matplotlib.figure import Figure

from lifelong.agent.networks.cell import Cell
from lifelong.simulator.report.drawing import BLUE, GREY, canvas
from lifelong.simulator.result import Result

MOST_CELLS = 12


def cells_of(result: Result) -> list[tuple[int, str, list[str]]]:
    """Each cell in memory: its number, its text, and the experts built from it."""
    graph = result.graph
    nodes = [node for node, kind in graph.nodes(data="type") if kind == "cell"]
    return [
        (number, graph.nodes[node]["cell"], list(graph.predecessors(node)))
        for number, node in enumerate(nodes, 1)
    ]


def cell_diagram(text: str) -> Figure:
    cell = Cell.parse(text)
    output = len(cell.nodes) + 1
    figure, axes = canvas(5.0, 1.0 + 0.3 * output)
    axes.set(xlim=(-0.3, output + 0.3), ylim=(-0.5, 0.5))
    axes.axis("off")
    for node in range(output + 1):
        label = {0: "in", output: "out"}.get(node, str(node))
        box = {"boxstyle": "round,pad=0.4", "facecolor": "#EEF1F5", "edgecolor": GREY}
        axes.text(node, 0, label, ha="center", va="center", bbox=box, zorder=4)
    edges = [(source, node, operation) for node, live in cell.live().items() for source, operation in live]
    edges += [(node, output, "") for node in cell.outputs()]
    for index, (source, node, operation) in enumerate(edges):
        # An edge arches over or under the nodes that it passes, and to the other side of its twin.
        twins = sum(other[:2] == (source, node) for other in edges[:index])
        span = node - source
        rise = 0.4 * span / max(output - 1, 2) * (-1) ** (source + twins) if span > 1 or twins else 0
        middle, colour = ((source + node) / 2, rise), BLUE if operation else GREY
        line = {"color": colour, "linewidth": 1.2}
        axes.annotate("", middle, (source, 0), arrowprops={"arrowstyle": "-", "shrinkB": 0, **line})
        axes.annotate(
            "", (node, 0), middle, arrowprops={"arrowstyle": "->", "shrinkA": 0, "shrinkB": 13, **line}
        )
        axes.annotate(
            operation,
            middle,
            (0, -11 if rise < 0 else 4),
            textcoords="offset points",
            ha="center",
            color=colour,
        )
    return figure
