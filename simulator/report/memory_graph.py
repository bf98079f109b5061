"""The memory graph over time: a row for each expert, with its tasks along it in order of arrival."""

from collections import Counter, defaultdict
from typing import Any

from markupsafe import Markup

from lifelong.simulator.journal import Entry
from lifelong.simulator.report.axes import Axis, task_axis
from lifelong.simulator.report.chart import Chart
from lifelong.simulator.report.drawing import BLUE, GREY, INK, ROUTES, boxed, mark, stroke, tag
from lifelong.simulator.report.over_time import mark_size
from lifelong.simulator.result import Result
from lifelong.simulator.wording import scaled

WIDTH, ROW, TALLEST, GUTTER = 460, 28, 320, 92
MOST_LABELLED_ROWS = 16


def part_names(result: Result) -> dict[str, str]:
    """What experts are built from, such as `cell 2` or `extractor 1`, by node and oldest first."""
    kinds = {node: facts["type"] for entry in result.journal for node, facts in entry.nodes.items()}
    names, counts = {}, Counter[str]()
    for node, kind in kinds.items():
        if kind not in ("task", "expert"):
            counts[kind] += 1
            names[node] = "backbone" if node == "extractor:backbone" else f"{kind} {counts[kind]}"
    return names


def _family_order(result: Result) -> list[str]:
    """The experts, each followed by those derived from it."""
    edges = (edge for entry in result.journal for edge in entry.edges)
    parent = {edge["source"]: edge["target"] for edge in edges if edge["relation"] == "derived from"}
    children = defaultdict(list)
    for expert in dict.fromkeys(entry.expert for entry in result.journal):
        children[parent.get(expert)].append(expert)
    order, waiting = [], children[None][::-1]
    while waiting:
        order.append(waiting.pop())
        waiting += children[order[-1]]  # The youngest goes nearest, so that no lines cross.
    return order


class MemoryGraph:
    """Each step's additions form one group, so that the page can hide those that lie in the future."""

    def __init__(self, result: Result) -> None:
        self._result, experts, parts = result, _family_order(result), part_names(result)
        self._is_labelled = len(experts) <= MOST_LABELLED_ROWS
        ticks = {float(row): name.replace(":", " ") for row, name in enumerate(experts) if self._is_labelled}
        rows = Axis("" if ticks or parts else "experts", len(experts) - 0.5, -0.5, ticks)
        self._parts = dict(list(parts.items())[:MOST_LABELLED_ROWS])
        height = min(ROW * max(len(experts), len(self._parts), 2), TALLEST)
        across = task_axis("task", [task.name for task in result.tasks])
        self._chart = chart = Chart(across, rows, height, WIDTH, GUTTER if parts else 0)
        self._y = {expert: chart.y(row) for row, expert in enumerate(experts)}
        self._y |= {part: height * (row + 0.5) / len(self._parts) for row, part in enumerate(self._parts)}
        self._y |= {f"task:{entry.name}": self._y[entry.expert] for entry in result.journal}
        self._x = {f"task:{entry.name}": chart.x(step) for step, entry in enumerate(result.journal, 1)}
        self._ties = defaultdict[str, str](str)  # Each expert's lines to what it is built from.
        self._drawn: set[str] = set()

    def svg(self) -> Markup:
        chart, journal = self._chart, self._result.journal
        steps = [self._step(entry) for entry in journal]
        # All lines lie under all marks.
        for layer in zip(*steps, strict=True):
            chart.parts += [tag("g", *parts, data_step=step) for step, parts in enumerate(layer, 1) if parts]
        for route in filter({entry.route for entry in journal}.__contains__, ROUTES):
            chart.explain(route, ROUTES[route])
        return chart.svg("The memory graph: experts, the tasks that they solve, and what they derive from")

    def _step(self, entry: Entry) -> tuple[list[Markup], list[Markup]]:
        """Its lines and its marks. Those of the class `present` show only while this step is chosen."""
        task, size = f"task:{entry.name}", mark_size(len(self._result.tasks))
        x, y = self._x[task], self._y[task]
        lines, measured = [], ""
        for edge in entry.edges:
            source, target, relation = edge["source"], edge["target"], edge["relation"]
            if relation == "affinity":
                left, level = self._x[source], self._y[source]
                measured += (
                    f"M{left:.0f} {level:.0f}Q{(left + x) / 2:.0f} {min(level, y) - 16:.0f} {x:.0f} {y:.0f}"
                )
            elif relation == "derived from":
                path = f"M{self._x[target]:.1f} {self._y[target]:.1f}H{x - 8 * size:.1f}V{y:.1f}H{x:.1f}"
                lines.append(stroke(path, INK, size))
            elif relation == "built from" and target in self._parts:
                self._ties[source] += f"M42 {self._y[target]:.1f}H{GUTTER - 12}L{GUTTER + 4} {y:.1f}"
        ties = self._ties[entry.expert]
        if self._is_labelled:
            lines.append(stroke(self._ties.pop(entry.expert), GREY, 0.8))
        elif ties:
            lines.append(stroke(f"{ties}H{x:.1f}", GREY, 0.8, class_="present"))
        if entry.expert in self._x:
            lines.append(stroke(f"M{self._x[entry.expert]:.1f} {y:.1f}H{x:.1f}", GREY, 2.5 * size))
        self._x[entry.expert] = x
        tip = f"{entry.name}\n{entry.route}, solved by {entry.expert.replace(':', ' ')}"
        marks = [
            stroke(measured, BLUE, 1.2, stroke_dasharray="3 2", class_="present"),
            tag("circle", cx=x, cy=y, r=9, fill="none", stroke=INK, class_="present"),
            mark(x, y, ROUTES[entry.route], tip, 1.2 * size),
        ]
        for node in sorted(entry.nodes.keys() & self._parts.keys() - self._drawn):
            self._drawn.add(node)
            marks.append(boxed(42, self._y[node], self._parts[node], _describe(entry.nodes[node])))
        return lines, marks


def _describe(facts: dict[str, Any]) -> str:
    if facts["type"] == "cell":
        return str(facts["cell"])
    origin = facts.get("architecture", {}).get("timm") or "a frozen network"
    return f"{origin}, {scaled(facts['parameters'])} parameters"


def memory_graph(result: Result) -> Markup:
    return MemoryGraph(result).svg()
