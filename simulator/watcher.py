"""How a run tells the outside world where it is."""

from collections.abc import Sequence

from lifelong.simulator.journal import Entry


class Watcher:
    """Passes on all that it hears to `others`, and says nothing itself; the console overrides it."""

    _others: Sequence["Watcher"] = ()

    def __init__(self, *others: "Watcher") -> None:
        self._others = others

    def note(self, text: str) -> None:
        for other in self._others:
            other.note(text)

    def run_opened(self, journal: Sequence[Entry]) -> None:
        """`journal` holds the tasks that an earlier process finished."""
        for other in self._others:
            other.run_opened(journal)

    def task_started(self, name: str, position: int, total: int) -> None:
        for other in self._others:
            other.task_started(name, position, total)

    def advanced(self, label: str, done: int, total: int) -> None:
        for other in self._others:
            other.advanced(label, done, total)

    def task_finished(self, entry: Entry) -> None:
        for other in self._others:
            other.task_finished(entry)
