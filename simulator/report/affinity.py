"""Distances between tasks: a heat map, and the atlas that lays the tasks out in a plane."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from scipy.sparse.csgraph import csgraph_from_masked, shortest_path

from lifelong.simulator.affinity_table import AffinityTable, nearest_sources
from lifelong.simulator.report.drawing import BLUE, GREY, MOST_ANNOTATED_TASKS, canvas, heat_map, short
from lifelong.simulator.result import Result

MOST_LABELLED_TASKS = 30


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
        tasks = [task.name for task in result.tasks]
        position = {f"task:{name}": index for index, name in enumerate(tasks)}
        found: dict[str, Distances] = {}
        for edge in (
            edge for entry in result.journal for edge in entry.edges if edge["relation"] == "affinity"
        ):
            if (measure := edge["measure"]) not in found:
                shape = len(tasks), len(tasks)
                found[measure] = cls(measure, tasks, np.full(shape, np.nan), np.zeros(shape, dtype=bool))
            pair = position[edge["source"]], position[edge["target"]]
            found[measure].values[pair], found[measure].trusted[pair] = edge["distance"], not edge["flag"]
        return list(found.values())


def distance_map(distances: Distances) -> Figure:
    values, unit = distances.values, f"{distances.measure} distance"
    figure = heat_map(
        values, distances.tasks, "source", "target", unit, "viridis_r", ".3f" if len(values) < 8 else ".2f"
    )
    if len(values) <= MOST_ANNOTATED_TASKS:
        sources, targets = np.nonzero(~distances.trusted & ~np.isnan(values))
        figure.axes[0].plot(
            targets + 1.33, sources + 0.67, "*", color="white", markeredgecolor="black", markersize=9
        )
    return figure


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


def atlas(distances: Distances) -> Figure:
    tasks, places = list(distances.tasks), atlas_positions(np.abs(distances.values))
    figure, axes = canvas(5.0, 4.2)
    axes.plot(*places.T, "o", color=BLUE, ms=6 if len(tasks) <= MOST_LABELLED_TASKS else 3, zorder=3)
    axes.set(xticks=[], yticks=[])
    axes.set_aspect("equal", "datalim")
    axes.margins(0.2)
    axes.spines[:].set(visible=True, color="#D8DDE3")
    if len(tasks) > MOST_LABELLED_TASKS:
        return figure
    arrow = {
        "arrowstyle": "->",
        "color": GREY,
        "shrinkA": 5,
        "shrinkB": 5,
        "connectionstyle": "arc3,rad=0.12",
    }
    nearest = nearest_sources(tasks, distances.values, distances.trusted)
    for index, (target, source) in enumerate(nearest.items()):
        if source is not None:
            axes.annotate("", places[index], places[tasks.index(source)], arrowprops=arrow)
        # Labels of neighbours stack instead of overprinting.
        gaps = np.abs(places[:index] - places[index]) / (np.ptp(places) or 1)
        crowd = int(((gaps[:, 0] < 0.25) & (gaps[:, 1] < 0.05)).sum())
        offset = 0, -3 - 10 * crowd if crowd else 7
        label = axes.annotate(short(target), places[index], offset, textcoords="offset points", ha="center")
        label.set(size=8, zorder=4, bbox={"color": "white", "alpha": 0.8, "pad": 0.5})
    return figure
