"""A task-by-task matrix in colour."""

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.colors import to_hex

from lifelong.simulator.report.axes import task_axis
from lifelong.simulator.report.chart import Chart
from lifelong.simulator.report.drawing import INK, LETTER, tag, text

MOST_CELLS, SHADES, HEIGHT = 100, 32, 190


class Legend(NamedTuple):
    rows: str
    columns: str
    unit: str
    digits: int
    is_low_bright: bool = False


def block_means(values: np.ndarray, side: int) -> np.ndarray:
    """The mean of each square block, of the values that are not NaN."""
    padded = np.pad(values, (0, -len(values) % side), constant_values=np.nan)
    blocks = np.ma.masked_invalid(padded.reshape(len(padded) // side, side, -1, side))
    return np.asarray(blocks.mean((1, 3)).filled(np.nan))


def heat_map(
    values: np.ndarray, names: Sequence[str], legend: Legend, starred: np.ndarray | None = None
) -> Markup:
    """NaN stays blank. Many tasks are averaged in blocks, since a cell should be wide enough to point at."""
    count, side = len(names), math.ceil(len(names) / MOST_CELLS)
    chart = Chart(task_axis(legend.columns, names), task_axis(legend.rows, names, downward=True), HEIGHT)
    chart.right -= 44
    cells = block_means(values, side)
    width, height = (chart.right - chart.left) * side / count, HEIGHT * side / count
    low, high = np.nanmin(cells), np.nanmax(cells)
    shades = np.rint((cells - low) / (high - low) * (SHADES - 1)) if high > low else cells * 0 + SHADES - 1
    brightness = np.linspace(0, 1, SHADES)[:: -1 if legend.is_low_bright else 1]
    colours = [to_hex(colormaps["viridis"](level)) for level in brightness]

    def show(value: float) -> str:
        return "" if math.isnan(value) else f"{value:z.{legend.digits}f}"

    shown = [list(map(show, row)) for row in cells.tolist()]
    for row, column in np.argwhere(starred) if starred is not None and side == 1 else ():
        shown[row][column] += "*"
    fills = [
        tag("path", d="".join(f"M{x} {y}h1v1h-1z" for y, x in np.argwhere(shades == shade)), fill=colour)
        for shade, colour in enumerate(colours)
    ]
    blocks = [f"tasks {start + 1} to {min(start + side, count)}" for start in range(0, count, side)]
    # The page's script reads the value under the pointer from this table.
    table = {"names": names if side == 1 else blocks, "values": shown} | legend._asdict()
    chart.parts.append(
        tag(
            "g",
            *fills,
            transform=f"translate({chart.left:.1f}) scale({width:.4f} {height:.4f})",
            shape_rendering="crispEdges",
            data_cells=json.dumps(table, separators=(",", ":")),
        )
    )
    size = min(10, 10 * width / (LETTER * max(len(words) for row in shown for words in row)))
    for row, column in np.argwhere(~np.isnan(cells)) if size >= 7 else ():
        colour = INK if brightness[int(shades[row, column])] > 0.55 else "white"
        place = chart.left + (column + 0.5) * width, (row + 0.5) * height
        chart.parts.append(
            text(*place, shown[row][column], fill=colour, font_size=size, pointer_events="none")
        )
    _colour_bar(chart, colours if high > low else colours[-1:], show(low), show(high), legend.unit)
    return chart.svg(f"{legend.unit}, by {legend.rows} and {legend.columns}")


def _colour_bar(chart: Chart, colours: list[str], low: str, high: str, unit: str) -> None:
    x, step = chart.right + 20, (HEIGHT - 28) / len(colours)
    for number, colour in enumerate(colours[::-1]):
        chart.parts.append(tag("rect", x=x, y=14 + number * step, width=10, height=step + 0.5, fill=colour))
    chart.parts += [text(x + 5, 5, high), text(x + 5, HEIGHT - 5, low)]
    chart.parts.append(text(x + 24, HEIGHT / 2, unit, turn=-90, font_style="italic"))
