"""The memory graph, with time running down the page."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lifelong.simulator.report.drawing import GREY, ROUTE_COLOURS, canvas, short
from lifelong.simulator.result import Result

MOST_TASKS = 40
COLUMNS = {"cell": 0.0, "expert": 1.15, "task": 2.3}
BOX_HALF_WIDTH = {"cell": 0.15, "expert": 0.2, "task": 0.03}


def memory_graph(result: Result) -> Figure:
    """Of a long run, the last tasks and what they rest on."""
    graph, shown = result.graph, result.journal[-MOST_TASKS:]
    row: dict[str, int] = {}
    for position, entry in enumerate(shown):
        cells = [
            cell
            for _, cell, relation in graph.out_edges(entry.expert, "relation")
            if relation == "built from"
        ]
        for node in (f"task:{entry.name}", entry.expert, *cells):
            row.setdefault(node, position)
    kind = dict(graph.nodes(data="type"))
    route_of = {f"task:{entry.name}": entry.route for entry in shown}
    cell_numbers = {node: n for n, node in enumerate((n for n in graph if kind[n] == "cell"), start=1)}

    figure, axes = canvas(5.6, 0.7 + 0.36 * len(shown))
    axes.set(xlim=(-0.25, 3.5), ylim=(len(shown) - 0.4, -0.6))
    axes.axis("off")
    for node, y in row.items():
        x = COLUMNS[kind[node]]
        if kind[node] == "task":
            axes.plot(x, y, "o", color=ROUTE_COLOURS[route_of[node]])
            axes.text(
                x + 0.08, y, f"{short(graph.nodes[node]['name'])} ({route_of[node]})", va="center", size=8
            )
        else:
            label = f"cell {cell_numbers[node]}" if kind[node] == "cell" else node.replace(":", " ")
            box = {"boxstyle": "round", "facecolor": "#EEF1F5", "edgecolor": GREY}
            axes.text(x, y, label, ha="center", va="center", size=8, bbox=box)

    for source, target, relation in graph.edges(data="relation"):
        if relation == "affinity" or source not in row or target not in row:
            continue
        start, end = ([COLUMNS[kind[node]], row[node]] for node in (source, target))
        leaves_right = relation == "solves"
        start[0] += BOX_HALF_WIDTH["expert"] * (1 if leaves_right else -1)
        end[0] += BOX_HALF_WIDTH[kind[target]] * (1 if relation == "built from" else -1)
        style: dict[str, Any] = {"arrowstyle": "->", "color": GREY, "linewidth": 0.6, "alpha": 0.6}
        if relation == "solves":
            style |= {"color": ROUTE_COLOURS[route_of[target]], "linewidth": 1.3, "alpha": 1}
        elif relation == "derived from":
            bend = -min(0.7, 2.2 / abs(start[1] - end[1] or 1))
            style |= {"color": "black", "linewidth": 1.1, "alpha": 1, "connectionstyle": f"arc3,rad={bend}"}
        axes.annotate("", (end[0], end[1]), (start[0], start[1]), arrowprops=style)

    lines = {
        "built from": (GREY, 0.6),
        "derived from": ("black", 1.1),
        "solves, coloured by route": (ROUTE_COLOURS["fresh"], 1.3),
    }
    handles = [Line2D([], [], color=colour, linewidth=width) for colour, width in lines.values()]
    figure.legend(handles, list(lines), loc="outside upper center", ncols=3, fontsize=8)
    return figure
