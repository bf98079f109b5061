"""A pair of axes to draw on, at a size that stays legible on a phone."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any

from markupsafe import Markup

from lifelong.simulator.report.axes import Axis
from lifelong.simulator.report.drawing import (
    FAINT,
    FONT,
    GREY,
    LETTER,
    Symbol,
    mark,
    picture,
    short,
    stroke,
    tag,
    text,
)

WIDTH, LINE, SLANT = 380, 16, 40
MOST_READINGS = 125


class Chart:
    """`parts` are drawn in order, in the picture's own units; `x` and `y` convert values to those.

    The plot runs from 0 down to `height`, with the key above it.
    """

    def __init__(
        self, across: Axis, up: Axis, height: float = 170, width: float = WIDTH, gutter: float = 0
    ) -> None:
        self.across, self.up, self.height, self.width = across, up, height, width
        self.left = gutter + _longest(up) + (22 if up.label else 8)
        self.right = width - 16
        self._is_slanted = across.has_names and _longest(across) > (self.right - self.left) / len(
            across.ticks
        )
        if self._is_slanted:  # The first name leans out to the left.
            self.left = max(self.left, 0.77 * LETTER * len(across.ticks[1]) - 8)
        self.parts: list[Markup] = []
        self._key: list[tuple[str, Markup]] = []

    def x(self, value: float) -> float:
        return self.left + (self.right - self.left) * self.across.share(value)

    def y(self, value: float) -> float:
        return self.height * (1 - self.up.share(value))

    def path(self, xs: Iterable[float], ys: Iterable[float]) -> str:
        """Through the points that have a value."""
        points = [
            f"{self.x(x):.1f} {self.y(y):.1f}" for x, y in zip(xs, ys, strict=True) if not math.isnan(y)
        ]
        return f"M{'L'.join(points)}" if points else ""

    def line(
        self,
        xs: Iterable[float],
        ys: Iterable[float],
        colour: str,
        width: float,
        name: str = "",
        **style: Any,
    ) -> None:
        # The round cap, on a last segment of no length, shows a lone point as a dot.
        path = self.path(xs, ys)
        self.parts.append(stroke(path and f"{path}h0", colour, width, stroke_linecap="round", **style))
        if name:
            self._key.append((name, stroke("M-7 0h14", colour, width, **style)))

    def bar(self, xs: tuple[float, float], ys: tuple[float, float], colour: str, tip: str = "") -> None:
        outline = self.path([*xs, *xs[::-1]], [ys[0], ys[0], ys[1], ys[1]])
        self.parts.append(tag("path", tip=tip, d=outline, fill=colour))

    def point(self, x: float, y: float, symbol: Symbol, tip: str, size: float = 1) -> None:
        if not math.isnan(y):
            self.parts.append(mark(self.x(x), self.y(y), symbol, tip, size))

    def explain(self, name: str, symbol: Symbol) -> None:
        self._key.append((name, mark(0, 0, symbol)))

    def readings(self, count: int, tip: Callable[[int], str]) -> None:
        """Hovering over a task's column shows `tip(position)`. In a long run, the last of a few speaks."""
        stride = math.ceil(count / MOST_READINGS)
        for end in range(count, 0, -stride):
            left, right = self.x(max(end - stride, 0) + 0.5), self.x(end + 0.5)
            size: dict[str, Any] = {"x": left, "width": right - left, "height": self.height}
            self.parts.append(tag("rect", tip=tip(end - 1), class_="reading", opacity=0, **size))

    def label(self, points: Sequence[tuple[float, float]], names: Sequence[str]) -> None:
        """Put each name at the nearest place beside its point where it covers no other point or name."""
        spots = [(self.x(x), self.y(y)) for x, y in points]
        taken = [(x - 4, x + 4, y) for x, y in spots]
        for (x, y), name in zip(spots, (short(name, 24) for name in names), strict=True):
            width, options = LETTER * len(name), list[tuple[bool, int, int, float, float, float]]()
            for rows, left in product(sorted(range(-12, 13), key=abs), (x + 8, x - 8 - width)):
                right, middle = left + width, y + rows * (FONT + 1)
                clashes = sum(a < right and left < b and abs(middle - c) < FONT for a, b, c in taken)
                is_outside = left < self.left or right > self.width or not 0 <= middle <= self.height - 5
                options.append((is_outside, clashes, len(options), left, right, middle))
            *_, left, right, middle = min(options)
            taken.append((left, right, middle))
            near, anchor = (left, "start") if left > x else (right, "end")
            if middle != y:
                self.parts.append(stroke(f"M{x:.1f} {y:.1f}L{near:.1f} {middle:.1f}", GREY, 0.6))
            halo: dict[str, Any] = {"stroke": "white", "stroke_width": 3, "paint_order": "stroke"}
            self.parts.append(text(near, middle, name, anchor, pointer_events="none", **halo))

    def svg(self, description: str) -> Markup:
        key, x, y = [], 10.0, 8
        for name, sample in self._key:
            if x + 12 + LETTER * len(name) > self.width:
                x, y = 10, y + LINE
            key += [tag("g", sample, text(10, 0, name, "start"), transform=f"translate({x:.0f} {y})")]
            x += 26 + LETTER * len(name)
        top = y + 18 if key else 10
        below = 20 + (0.56 * _longest(self.across) if self._is_slanted else 0) if self.across.ticks else 4
        plot = tag("g", *self._frame(below), *self.parts, transform=f"translate(0 {top})")
        return picture(self.width, top + self.height + below + LINE, description, *key, plot)

    def _frame(self, below: float) -> list[Markup]:
        floor, parts = self.height, []
        anchor, turn = ("end", -SLANT) if self._is_slanted else ("middle", 0)
        for value, words in self.up.ticks.items():
            parts.append(stroke(f"M{self.left:.1f} {self.y(value):.1f}H{self.right:.1f}", FAINT))
            parts.append(text(self.left - 5, self.y(value), words, "end"))
        for value, words in self.across.ticks.items():
            parts.append(stroke(f"M{self.x(value):.1f} {floor:.1f}v3", GREY))
            parts.append(text(self.x(value), floor + 11, words, anchor, turn))
        return [
            *parts,
            stroke(f"M{self.left:.1f} {floor:.1f}H{self.right:.1f}", GREY if self.across.ticks else "none"),
            text((self.left + self.right) / 2, floor + below + 8, self.across.label, font_style="italic"),
            text(7, floor / 2, self.up.label, turn=-90, font_style="italic"),
        ]


def _longest(axis: Axis) -> float:
    return LETTER * max(map(len, axis.ticks.values()), default=0)
