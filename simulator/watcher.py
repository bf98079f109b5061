"""How a run tells the outside world where it is."""

from lifelong.simulator.journal import Entry


class Watcher:
    """Hears everything and says nothing; the console overrides it."""

    def note(self, text: str) -> None: ...

    def task_started(self, name: str, position: int, total: int) -> None: ...

    def advanced(self, label: str, done: int, total: int) -> None: ...

    def task_finished(self, entry: Entry) -> None: ...
