"""A result as a notebook shows it."""

from collections.abc import Iterable
from html import escape

from lifelong.simulator.result import Result
from lifelong.simulator.wording import SETTINGS, TASK_COLUMNS, headline, task_rows


def result_html(result: Result) -> str:
    def row(cells: Iterable[str], tag: str = "td") -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    facts, progress = headline(result), f", stopped after {len(result.tasks)} of {result.manifest.task_count}"
    title = f", policy {result.policy}, seed {result.seed}{'' if result.finished else progress}"
    return (
        # The classes keep MathJax from reading a name with dollar signs as a formula.
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><b>{escape(result.scenario)}</b>{escape(title)}. Scores are {SETTINGS[result.setting]}.</p>"
        f"<table>{row(facts, 'th')}{row(facts.values())}</table>"
        f"<table>{row(TASK_COLUMNS, 'th')}{''.join(map(row, task_rows(result, 12)))}</table>"
        f"<p>Run folder: <code>{escape(result.run)}</code></p></div>"
    )
