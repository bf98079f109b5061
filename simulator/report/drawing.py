"""SVG elements, and the colours and shapes that all figures share.

Figures are written as SVG directly: that takes milliseconds, and lets every mark carry its value.
"""

from typing import Any, NamedTuple

from markupsafe import Markup, escape

from lifelong.simulator.wording import printable

# The Okabe-Ito palette. A colour is never the only cue: a shape, a dash or a label goes with it.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INK, GREY, FAINT = "#1C2128", "#757C86", "#E3E7EC"
FONT, LETTER = 11, 6.4  # The height of text, and a generous width for one letter.
LONGEST_LABEL = 18
SHAPES = {
    "circle": "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "triangle": "M0-5L5 4H-5z",
    "square": "M-4-4h8v8h-8z",
    "diamond": "M0-5.5L5.5 0 0 5.5-5.5 0z",
    "cross": "M-2-5h4v3h3v4h-3v3h-4v-3h-3v-4h3z",
}


class Symbol(NamedTuple):
    colour: str
    shape: str


ROUTES = {
    "fresh": Symbol(BLUE, "circle"),
    "transfer": Symbol(GREEN, "triangle"),
    "reuse": Symbol(ORANGE, "square"),
    "regularize": Symbol(PURPLE, "diamond"),
    "search": Symbol(RED, "cross"),
}


def tag(name: str, *children: str, tip: str = "", **attributes: Any) -> Markup:
    """An element that shows `tip` on hover. Whatever is not already `Markup` is escaped."""
    written = "".join(_attribute(key, value) for key, value in attributes.items())
    title = f"<title>{escape(tip)}</title>" if tip else ""
    return Markup(f"<{name}{written}>{title}{''.join(map(escape, children))}</{name}>")


def _attribute(key: str, value: object) -> str:
    name = key.rstrip("_").replace("_", "-")
    return f' {name}="{round(value, 2) if isinstance(value, float) else escape(value)}"'


def picture(width: float, height: float, description: str, *children: str) -> Markup:
    """Complete in itself, so that it can also be saved as a file."""
    return tag(
        "svg",
        *children,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width:.0f} {height:.0f}",
        role="img",
        aria_label=description,
        font_family="system-ui, sans-serif",
        font_size=FONT,
        fill=INK,
    )


def text(x: float, y: float, words: str, anchor: str = "middle", turn: int = 0, **style: Any) -> Markup:
    """`y` is the middle of the letters."""
    turned: dict[str, Any] = {"transform": f"rotate({turn} {x:.1f} {y:.1f})"} if turn else {}
    return tag("text", words, x=x, y=y, dy=".35em", text_anchor=anchor, **turned, **style)


def stroke(path: str, colour: str, width: float = 1, tip: str = "", **style: Any) -> Markup:
    return tag("path", tip=tip, d=path, fill="none", stroke=colour, stroke_width=width, **style)


def mark(x: float, y: float, symbol: Symbol, tip: str = "", size: float = 1) -> Markup:
    place = f"translate({x:.1f} {y:.1f}) scale({size:.2g})"
    return tag("path", tip=tip, d=SHAPES[symbol.shape], fill=symbol.colour, transform=place)


def arrow(start: complex, end: complex, colour: str, bend: complex = 0, gap: float = 6) -> Markup:
    """Points are x + yj. The arrow's middle is moved by `bend`, and its tip stops `gap` short of the end."""
    control = (start + end) / 2 + 2 * bend
    heading = (end - control) / (abs(end - control) or 1)
    tip = end - gap * heading
    points = start, control, tip, tip - heading * (5 + 3j), tip, tip - heading * (5 - 3j)
    return stroke("M{}Q{} {}M{}L{} {}".format(*(f"{p.real:.1f} {p.imag:.1f}" for p in points)), colour, 1.2)


def boxed(x: float, y: float, words: str, tip: str = "") -> Markup:
    width = LETTER * len(words) + 10
    box = tag("rect", x=x - width / 2, y=y - 9, width=width, height=18, rx=5, fill="#F3F5F8", stroke=GREY)
    return tag("g", box, text(x, y, words), tip=tip)


def route_icon(route: str) -> Markup:
    return tag("svg", mark(0, 0, ROUTES[route]), viewBox="-6 -6 12 12", class_="icon", aria_hidden="true")


def short(name: str, most: int = LONGEST_LABEL) -> str:
    name = printable(name)
    return name if len(name) <= most else name[: most - 1] + "…"
