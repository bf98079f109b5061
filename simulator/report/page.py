"""Fills the report's template."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from lifelong.simulator import wording
from lifelong.simulator.affinity_table import AffinityTable
from lifelong.simulator.comparison.table import Comparison
from lifelong.simulator.findings import findings
from lifelong.simulator.report import affinity, cells, frontier, kinds, memory_graph, over_time
from lifelong.simulator.report.drawing import ROUTE_COLOURS, svg
from lifelong.simulator.result import Result
from lifelong.simulator.run_folder import write_atomically


def write_report(result: Result) -> Path:
    context = {
        "result": result,
        "cells": cells,
        "kinds": kinds,
        "findings": findings,
        "over_time": over_time,
        "memory_graph": memory_graph,
        "route_colours": ROUTE_COLOURS,
    }
    return _write(Path(result.run), "run.html", context)


def write_affinity_report(table: AffinityTable) -> Path:
    return _write(Path(table.report).parent, "affinity.html", {"table": table})


def write_comparison_report(comparison: Comparison) -> Path:
    folder = Path(comparison.folder)
    figures = frontier.figures(comparison)
    for name, drawn in figures.items():
        write_atomically(folder / f"{name}.svg", str(drawn))
    return _write(folder, "comparison.html", {"comparison": comparison, "figures": figures, "Path": Path})


def _write(folder: Path, template: str, context: dict[str, Any]) -> Path:
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    write_atomically(
        folder / "report.html",
        environment.get_template(template).render(context, svg=svg, wording=wording, affinity=affinity),
    )
    return folder / "report.html"
