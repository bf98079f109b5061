"""Progress bars and tables. Progress goes to standard error; users' text is never read as markup."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from lifelong.simulator.affinity_table import AffinityTable
from lifelong.simulator.findings import findings
from lifelong.simulator.journal import Entry
from lifelong.simulator.result import Result
from lifelong.simulator.run_folder import as_json
from lifelong.simulator.tensorboard_log import TensorBoardLog
from lifelong.simulator.watcher import Watcher
from lifelong.simulator.wording import (
    METRICS,
    SETTINGS,
    TASK_COLUMNS,
    headline,
    number,
    percent,
    points,
    printable,
    score,
    task_rows,
)

if TYPE_CHECKING:
    from lifelong.simulator.comparison.table import Comparison

MOST_TASKS_LISTED = 100


def plain_console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


class _Bars(Watcher):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._stream = progress.add_task("loading", total=None)
        self._work = progress.add_task("", visible=False)
        self._position = self._total = 0

    def note(self, text: str) -> None:
        self._progress.console.print(printable(text), soft_wrap=True)

    def task_started(self, name: str, position: int, total: int) -> None:
        self._position, self._total = position, total
        self._progress.update(self._stream, description=printable(name), completed=position, total=total)

    def advanced(self, label: str, done: int, total: int) -> None:
        if done <= 1:
            self._progress.reset(self._work)
        self._progress.update(
            self._work, description=label, completed=done, total=total, visible=done < total
        )

    def task_finished(self, entry: Entry) -> None:
        cached = " [cached]" if entry.cached else ""
        source = f" from {entry.source_task}" if entry.source_task else ""
        mean = entry.metrics["average_accuracy"]
        average = f" (average {percent(mean)})" if entry.metric == "accuracy" and mean is not None else ""
        self.note(
            f"[{self._position + 1}/{self._total}] {entry.name}: {entry.route}{source}, "
            f"{score(entry.scores[self._position], entry.metric)}{average}{cached}"
        )
        for note in entry.notes:
            self.note(note)


@contextmanager
def watching(visible: bool, tensorboard: str | Path | None = None) -> Iterator[Watcher]:
    with ExitStack() as stack:
        watchers: list[Watcher] = [stack.enter_context(_bars())] if visible else []
        if tensorboard is not None:
            watchers.append(stack.enter_context(closing(TensorBoardLog(Path(tensorboard)))))
        yield Watcher(*watchers)


@contextmanager
def _bars() -> Iterator[Watcher]:
    console = plain_console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    is_live = console.is_terminal or console.is_jupyter
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=4, disable=not is_live
    ) as progress:
        yield _Bars(progress)


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[str]], title: str = "", text_columns: int = 1
) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_header=any(columns), show_edge=False, pad_edge=False)
    for position, column in enumerate(columns):
        table.add_column(column, justify="left" if position < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    plain_console().print(*([title] if title else []), table, "")


def print_json(value: object) -> None:
    print(as_json(value), end="")


def print_facts(facts: Mapping[str, str], title: str = "") -> None:
    print_table(["", ""], facts.items(), title, text_columns=2)


def print_result(result: Result) -> None:
    title = "\n" + printable(f"{result.scenario}, policy {result.policy}, seed {result.seed}") + "\n"
    title += f"Scores are {SETTINGS[result.setting]}\n"
    print_table(TASK_COLUMNS, task_rows(result, MOST_TASKS_LISTED), title, text_columns=3)
    for task in result.tasks:
        if task.final_score is not None and (lines := findings(task)):
            table = [
                f"Each row's effect: {Path(result.run, path)}"
                for name, path in task.files.items()
                if name == "effects.csv"
            ]
            print(*map(printable, [task.name, *lines, *table]), sep="\n  ", end="\n\n")
    print_facts(headline(result))
    print(f"Report: {Path(result.run, 'report.html')}")


def print_answers(answers: Sequence[Mapping[str, Any]]) -> None:
    """A line for each, with tabs between its parts: there may be millions, and they may be piped."""
    for answer in answers:
        place = ":".join(str(answer[key]) for key in ("file", "line", "row") if key in answer)
        if "effects" in answer:
            found = [f"effect of {arm}: {number(effect)}" for arm, effect in answer["effects"].items()]
        else:
            found = [answer["label"], percent(answer["confidence"])]
        print(*map(printable, [place, answer["task"], *found]), sep="\t")


def print_comparison(comparison: "Comparison") -> None:
    title = f"\n{comparison.scenario}: {comparison.caption}\n"
    for heading, (columns, *rows) in (
        (title, comparison.table()),
        ("Paired differences", comparison.differences()),
    ):
        if rows:
            print_table(columns, rows, heading)
    for failure in comparison.failures:
        print(f"{failure['policy']}, seed {failure['seed']}, failed: {failure['error']}")
    print(f"Report: {Path(comparison.folder, 'report.html')}")


def print_affinity(table: AffinityTable) -> None:
    positions = range(len(table.tasks))
    rows = [[f"{a} {table.tasks[a]}", *(table.cell(a, b) for b in positions)] for a in positions]
    rows.append(
        ["nearest source", *(str(table.tasks.index(n)) if n else "none" for n in table.nearest.values())]
    )
    seeds = (
        f"mean ± standard deviation of {len(table.seeds)} seeds" if table.spread else f"seed {table.seeds[0]}"
    )
    title = f"\n{table.scenario}, distance by {table.measure}, {seeds}\n"
    print_table(["source ↓ target →", *map(str, positions)], rows, title)
    print(
        *table.notes, *(f"* Not trusted: {flag}" for flag in table.flags), f"Report: {table.report}", sep="\n"
    )


def print_metrics(metrics: Mapping[str, Any]) -> None:
    values = dict(metrics)
    setting, tasks = values.pop("setting"), values.pop("tasks")
    by_metric = values.pop("by_metric", {})
    facts = {}
    for name, value in values.items():
        is_difference = name.endswith(("transfer", "forgetting"))
        facts[name.replace("_", " ").capitalize()] = points(value) if is_difference else percent(value)
    for metric, found in by_metric.items():
        facts |= {f"{METRICS[metric]}: {key}": number(found[key]) for key in ("average", "forgetting")}
    print_facts(facts, f"{tasks} tasks, {SETTINGS.get(setting, 'in the setting of the matrix')}")
