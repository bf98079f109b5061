"""Fills the reports' templates."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from lifelong.simulator import wording
from lifelong.simulator.affinity_table import AffinityTable
from lifelong.simulator.comparison.table import Comparison
from lifelong.simulator.findings import findings
from lifelong.simulator.report import affinity, answers, cells, frontier, kinds, over_time
from lifelong.simulator.report.drawing import ROUTES, route_icon
from lifelong.simulator.report.heat_map import MOST_CELLS
from lifelong.simulator.report.memory_graph import memory_graph
from lifelong.simulator.result import Result
from lifelong.simulator.run_folder import write_atomically


def write_report(result: Result) -> Path:
    return _write(Path(result.run), "run.html", result=result)


def write_affinity_report(table: AffinityTable) -> Path:
    return _write(Path(table.report).parent, "affinity.html", table=table)


def write_comparison_report(comparison: Comparison) -> Path:
    folder = Path(comparison.folder)
    figures = frontier.figures(comparison)
    for name, drawn in figures.items():
        write_atomically(folder / f"{name}.svg", str(drawn))
    return _write(folder, "comparison.html", comparison=comparison, figures=figures)


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(Path(__file__).parent)
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.globals.update(
        affinity=affinity, answers=answers, cells=cells, kinds=kinds, over_time=over_time
    )
    templates.globals.update(findings=findings, memory_graph=memory_graph, route_icon=cache(route_icon))
    templates.globals.update(wording=wording, routes=ROUTES, most_cells=MOST_CELLS, Path=Path)
    return templates


def _write(folder: Path, template: str, **context: Any) -> Path:
    write_atomically(folder / "report.html", _templates().get_template(template).render(context))
    return folder / "report.html"
