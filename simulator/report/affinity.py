"""Distances between tasks: a heat map, and the atlas that lays the tasks out in a plane."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from scipy.sparse.csgraph import csgraph_from_masked, shortest_path

from lifelong.simulator.affinity_table import AffinityTable, nearest_sources
from lifelong.simulator.journal import Entry
from lifelong.simulator.report.axes import Axis
from lifelong.simulator.report.chart import Chart
from lifelong.simulator.report.drawing import BLUE, GREY, Symbol, arrow
from lifelong.simulator.report.heat_map import Legend, heat_map
from lifelong.simulator.report.over_time import mark_size
from lifelong.simulator.result import Result

MOST_LABELLED_TASKS, MOST_READINGS, ATLAS_SIZE = 20, 3, (356, 240)
MOST_ATLAS_TASKS = 300  # Its cost is cubic.


@dataclass(frozen=True, eq=False)
class Distances:
    """`values[source][target]` is NaN where nothing was measured."""

    measure: str
    tasks: Sequence[str]
    values: np.ndarray
    trusted: np.ndarray

    @classmethod
    def of_table(cls, table: AffinityTable) -> "Distances":
        return cls(table.measure, table.tasks, np.array(table.distances), np.array(table.trusted))

    @classmethod
    def of_run(cls, result: Result) -> list["Distances"]:
        """One for each measure, over the tasks that it was taken of."""
        by_measure = defaultdict(list)
        for edge in (edge for entry in result.journal for edge in entry.edges):
            if edge["relation"] == "affinity":
                by_measure[edge["measure"]].append(edge)
        found = []
        for measure, edges in by_measure.items():
            ends = {edge[end] for edge in edges for end in ("source", "target")}
            tasks = [task.name for task in result.tasks if f"task:{task.name}" in ends]
            position, shape = {f"task:{name}": index for index, name in enumerate(tasks)}, (len(tasks),) * 2
            found.append(one := cls(measure, tasks, np.full(shape, np.nan), np.zeros(shape, dtype=bool)))
            for edge in edges:
                pair = position[edge["source"]], position[edge["target"]]
                one.values[pair], one.trusted[pair] = edge["distance"], not edge["flag"]
        return found


def nearest_readings(entry: Entry) -> list[str]:
    """What the policy measured before this decision: each measure's nearest few sources."""
    readings = defaultdict(list)
    measured = (edge for edge in entry.edges if edge["relation"] == "affinity")
    for edge in sorted(measured, key=lambda edge: edge["distance"]):
        name, star = edge["source"].removeprefix("task:"), "*" if edge["flag"] else ""
        readings[edge["measure"]].append(f"{name} ({edge['distance']:.3f}{star})")
    return [f"{measure}: {', '.join(found[:MOST_READINGS])}" for measure, found in readings.items()]


def distance_map(distances: Distances) -> Markup:
    legend = Legend("source", "target", f"{distances.measure} distance", 3, is_low_bright=True)
    return heat_map(
        distances.values, distances.tasks, legend, ~distances.trusted & ~np.isnan(distances.values)
    )


def atlas_positions(values: np.ndarray) -> np.ndarray:
    """Classical scaling of the distances, averaged over both directions. Paths fill in unmeasured pairs."""
    both = np.ma.masked_invalid([values, values.T]).mean(0)
    paths = shortest_path(csgraph_from_masked(both), directed=False)
    complete = np.where(np.ma.getmaskarray(both), paths, both.filled(0))
    complete[np.isinf(complete)] = complete[np.isfinite(complete)].max()
    np.fill_diagonal(complete, 0)
    centring = np.eye(len(values)) - 1 / len(values)
    variances, axes = np.linalg.eigh(-centring @ complete**2 @ centring / 2)
    return np.asarray(axes[:, :-3:-1] * np.sqrt(variances[:-3:-1].clip(0)))


def atlas(distances: Distances) -> Markup:
    tasks, places = list(distances.tasks), atlas_positions(np.abs(distances.values))
    # One scale for both axes, so that distances on the page are in proportion.
    middle, shape = (places.min(0) + places.max(0)) / 2, np.array(ATLAS_SIZE)
    reach = 0.6 * shape * ((np.ptp(places, axis=0) / shape).max() or 1)
    across, up = (Axis("", low, high) for low, high in zip(middle - reach, middle + reach, strict=True))
    chart, is_labelled = Chart(across, up, ATLAS_SIZE[1]), len(tasks) <= MOST_LABELLED_TASKS
    spots = {task: complex(chart.x(x), chart.y(y)) for task, (x, y) in zip(tasks, places, strict=True)}
    nearest = nearest_sources(tasks, distances.values, distances.trusted)
    if is_labelled:
        chart.label(places.tolist(), tasks)
    for (task, source), (x, y) in zip(nearest.items(), places, strict=True):
        if source is not None and is_labelled and abs(span := spots[task] - spots[source]) > 12:
            chart.parts.append(arrow(spots[source], spots[task], GREY, span * 0.12j))
        tip = task if source is None else f"{task}\nnearest source: {source}"
        chart.point(x, y, Symbol(BLUE, "circle"), tip, mark_size(len(tasks)))
    return chart.svg(f"The task atlas by {distances.measure}")
