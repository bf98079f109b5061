"""What an axis spans, and where its ticks fall."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator

from lifelong.simulator.report.drawing import short

MOST_NAMED_TASKS = 12
STEPS = (1, 2, 5, 10)


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: dict[float, str] = field(default_factory=dict)
    is_log: bool = False
    has_names: bool = False

    def share(self, value: float) -> float:
        """From 0 at the low end to 1 at the high end."""
        if self.is_log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def value_axis(label: str, values: Any, show: Callable[[float], str] = "{:z,.6g}".format) -> Axis:
    """Spans the values that are not NaN, from one round number to another."""
    low, high = np.nanmin(values), np.nanmax(values)
    ticks = np.array(MaxNLocator(5, steps=STEPS).tick_values(low, high if high > low else low + 1)).tolist()
    return Axis(label, ticks[0], ticks[-1], {tick: show(tick) for tick in ticks})


def log_axis(label: str, values: Sequence[float], show: Callable[[float], str]) -> Axis:
    low, high = min(values) / 1.6, max(values) * 1.6
    locator = LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=8)
    ticks = {float(tick): show(tick) for tick in locator.tick_values(low, high) if low <= tick <= high}
    return Axis(label, low, high, ticks, is_log=True)


def task_axis(label: str, names: Sequence[str], downward: bool = False) -> Axis:
    """Positions count from 1, and show the tasks' names unless there are too many."""
    count = len(names)
    has_names = count <= MOST_NAMED_TASKS
    if has_names:
        ticks = {float(number): short(name) for number, name in enumerate(names, 1)}
    else:
        numbers = MaxNLocator(5, steps=STEPS, integer=True).tick_values(1, count)
        ticks = {max(float(one), 1): f"{max(one, 1):,.0f}" for one in numbers if one <= count}
    ends = (count + 0.5, 0.5) if downward else (0.5, count + 0.5)
    return Axis(label, *ends, ticks, has_names=has_names)
