"""A comparison's table as CSV, Markdown and LaTeX. Policies' names stay plain text in each."""

import csv
import io
import re
from collections.abc import Callable

from lifelong.simulator.comparison.table import Comparison
from lifelong.simulator.matrix_file import inert

LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}", "\n": " ", "±": r"$\pm$", "√": r"$\surd$"},
}


def as_csv(comparison: Comparison) -> str:
    """Unrounded, in the summary's own units."""
    text, keys = io.StringIO(), comparison.quantities
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["policy", "setting", *(title for key in keys for title in (key, f"{key}_interval"))])
    for name, found in comparison.policies.items():
        cells = ((found[key] or {}).get(part) for key in keys for part in ("mean", "interval"))
        writer.writerow([inert(name), comparison.setting, *cells])
    return text.getvalue()


def as_markdown(comparison: Comparison) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_<>\[\]|&])", r"\\\1", " ".join(text.split()))

    table = [list(map(escaped, row)) for row in comparison.table()]
    first, *widths = (max(3, *map(len, column)) for column in zip(*table, strict=True))
    table.insert(1, ["-" * first, *(":".rjust(width, "-") for width in widths)])
    lines = [
        f"| {' | '.join([name.ljust(first), *map(str.rjust, cells, widths)])} |" for name, *cells in table
    ]
    return "\n".join([*lines, "", escaped(f"{comparison.scenario}: {comparison.caption}."), ""])


def as_latex(comparison: Comparison) -> str:
    escapes = str.maketrans(LATEX)
    header, *rows = (
        " & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in comparison.table()
    )
    lines = [
        f"% {comparison.caption}; needs booktabs",
        rf"\begin{{tabular}}{{l{'r' * len(comparison.quantities)}}}",
    ]
    return "\n".join([*lines, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


EXPORTS: dict[str, Callable[[Comparison], str]] = {
    "table.csv": as_csv,
    "table.md": as_markdown,
    "table.tex": as_latex,
}
