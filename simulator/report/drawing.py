"""What all figures share: style, colours that survive colour blindness, task axes, and SVG output."""

import io
import warnings
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# The Okabe-Ito palette.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#8A8F98",
)  # fmt: skip
ROUTE_COLOURS = {"fresh": BLUE, "transfer": GREEN, "reuse": ORANGE, "regularize": PURPLE, "search": RED}
MOST_NAMED_TASKS = 20
MOST_ANNOTATED_TASKS = 12
LONGEST_LABEL = 22
_FIGURE_NUMBERS = count()  # Inline figures share one page, so their element ids must differ.
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def svg(draw: Callable[..., Figure], *arguments: Any) -> Markup:
    """Draw a figure in the report's style, as SVG to put inline."""
    text = io.StringIO()
    with (
        matplotlib.rc_context({**STYLE, "svg.hashsalt": f"{draw.__name__}{next(_FIGURE_NUMBERS)}"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")  # The browser draws the text, with its own fonts.
        draw(*arguments).savefig(
            text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])


def canvas(width: float = 5.0, height: float = 3.0) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height))
    return figure, figure.subplots()


def short(name: str) -> str:
    return name if len(name) <= LONGEST_LABEL else name[: LONGEST_LABEL - 1] + "…"


def name_tasks(axis: Axis, names: Sequence[str]) -> None:
    """Tick positions 1, 2, … with the tasks' names, or with numbers when there are too many."""
    if len(names) > MOST_NAMED_TASKS:
        axis.set_major_locator(MaxNLocator(integer=True))
        return
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(
        range(1, len(names) + 1), [short(n) for n in names], **(slant if axis is axis.axes.xaxis else {})
    )


def heat_map(
    values: np.ndarray, names: Sequence[str], rows: str, columns: str, unit: str, colours: str, digits: str
) -> Figure:
    """A task-by-task matrix. NaN cells stay blank."""
    figure, axes = canvas(5.0, 4.2)
    edge = len(names) + 0.5
    image = axes.imshow(values, cmap=colours, extent=(0.5, edge, edge, 0.5), interpolation="none")
    figure.colorbar(image, label=unit, shrink=0.8)
    name_tasks(axes.xaxis, names)
    name_tasks(axes.yaxis, names)
    axes.set(xlabel=columns, ylabel=rows)
    if len(names) <= MOST_ANNOTATED_TASKS:
        for row, column in np.argwhere(~np.isnan(values)):
            value = values[row, column]
            is_light = np.dot(image.cmap(image.norm(value))[:3], (0.3, 0.6, 0.1)) > 0.5
            style: dict[str, Any] = {
                "color": "black" if is_light else "white",
                "size": min(9, 66 / len(names)),
            }
            axes.text(column + 1, row + 1, format(value, digits), ha="center", va="center", **style)
    return figure
