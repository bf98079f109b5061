"""A run on disk. A task is safe once its journal line is written; the other files derive from the journal."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from lifelong.simulator.journal import Entry
from lifelong.simulator.matrix_file import matrix_csv
from lifelong.simulator.result import FORMAT, Manifest, Result
from lifelong.streams.errors import InputError

if TYPE_CHECKING:
    from lifelong.agent.memory import Memory
    from lifelong.simulator.simulation import Step

MANIFEST, JOURNAL, SUMMARY, TENSORS = "run.json", "journal.jsonl", "summary.json", "memory"


def write_atomically(file: Path, content: str | bytes) -> None:
    partial = file.with_name(f".{file.name}.partial")
    with _naming(file), partial.open("wb") as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(file)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists and is never overwritten; choose another --out")


def claim_folder(out: Path | None, *name_parts: str) -> Path:
    """Make `out`, or else a folder under `runs/` that no other process has."""
    if out is not None:
        require_unused(out)
        with _naming(out):
            out.mkdir(parents=True, exist_ok=True)
        return out
    stem = re.sub(r"[^\w-]+", "-", "-".join(name_parts)).strip("-")[:80] + time.strftime("-%Y%m%d-%H%M%S")
    for attempt in count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        with _naming(folder):
            folder.parent.mkdir(exist_ok=True)
            try:
                folder.mkdir()
            except FileExistsError:
                continue
        break
    return folder


class RunWriter:
    """The folder appears with the first finished task, so a run that fails before then leaves nothing."""

    def __init__(self, out: Path | None, manifest: Manifest) -> None:
        self._out, self._manifest = out, manifest
        self._folder: Path
        self._files: dict[str, str] = {}
        self.journal: list[Entry] = []

    def append(self, step: "Step") -> None:
        from safetensors.torch import save

        entry, changes = step.entry, step.changes
        if not self.journal:
            self._folder = claim_folder(self._out, self._manifest.scenario["name"], self._manifest.policy)
            with _naming(self._folder / TENSORS):
                (self._folder / TENSORS).mkdir()  # Of two runs racing for one folder, the second fails here.
            write_atomically(self._folder / MANIFEST, as_json(self._manifest.model_dump()))
        files = {}
        for number, (node, record) in enumerate(changes.nodes.items()):
            if record.tensors:
                files[node] = f"{len(self.journal):04d}-{number}-{record.type}.safetensors"
                write_atomically(self._folder / TENSORS / files[node], save(record.tensors))
        attachments = {position: self._attach(position, named) for position, named in step.files.items()}
        entry = entry.model_copy(update={"files": files, "attachments": attachments})
        with _naming(self._folder / JOURNAL), (self._folder / JOURNAL).open("ab") as journal:
            journal.write(entry.model_dump_json().encode() + b"\n")
            journal.flush()
            os.fsync(journal.fileno())
        self.journal.append(entry)
        for node in files.keys() & self._files.keys():
            (self._folder / TENSORS / self._files[node]).unlink()
        self._files |= files

    def _attach(self, position: int, named: dict[str, bytes]) -> dict[str, str]:
        """Write an exam's files. Paths are made of numbers, so that no task's name can steer them."""
        folder = Path("tasks", f"{position + 1:03d}")
        with _naming(self._folder / folder):
            (self._folder / folder).mkdir(parents=True, exist_ok=True)
        paths = {name: folder / f"after-{len(self.journal) + 1:03d}-{name}" for name in named}
        for name, content in named.items():
            write_atomically(self._folder / paths[name], content)
        return {name: path.as_posix() for name, path in paths.items()}

    def publish(self, wall_seconds: float) -> Result:
        """Write the summary, the score matrix and the graph."""
        import networkx as nx

        result = Result.of(self._folder, self._manifest, self.journal, wall_seconds)
        names, metrics = zip(*((entry.name, entry.metric) for entry in self.journal), strict=True)
        write_atomically(
            self._folder / "scores.csv", matrix_csv(names, metrics, result.scores, result.setting)
        )
        write_atomically(self._folder / "graph.json", as_json(nx.node_link_data(result.graph, edges="edges")))
        write_atomically(self._folder / SUMMARY, as_json(result.summary()))
        return result


def load(run: str | Path) -> Result:
    """Reopen a run. Nothing in its folder is imported or executed."""
    folder = Path(run)
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"{folder}: not a run folder; " + (f"it has no {MANIFEST}" if folder.exists() else "no such path")
        )
    try:
        with _naming(folder / JOURNAL):
            stated = json.loads((folder / MANIFEST).read_bytes())
            if stated["format"] > FORMAT:
                raise InputError(
                    f"{folder} has format {stated['format']}, newer than {FORMAT}; upgrade lifelong"
                )
            # What follows the last newline is a line cut short by a crash.
            lines = (folder / JOURNAL).read_bytes().split(b"\n")[:-1]
            summary = json.loads((folder / SUMMARY).read_bytes()) if (folder / SUMMARY).exists() else {}
        manifest, journal = Manifest(**stated), [Entry.model_validate_json(line) for line in lines]
    except (json.JSONDecodeError, UnicodeDecodeError, ValidationError, KeyError, TypeError) as error:
        raise InputError(f"{folder}: the run is damaged ({str(error).splitlines()[0]})") from None
    if not journal:
        raise InputError(f"{folder}: the run finished no task")
    return Result.of(folder, manifest, journal, summary.get("wall_seconds"))


def load_memory(result: Result) -> "Memory":
    """The agent's memory after the run's last task, weights and exemplars included."""
    from safetensors.torch import load_file

    from lifelong.agent.memory import Memory
    from lifelong.agent.records import RECORD_TYPES

    memory = Memory()
    files = {node: file for entry in result.journal for node, file in entry.files.items()}
    for node, facts in {
        node: facts for entry in result.journal for node, facts in entry.nodes.items()
    }.items():
        tensors = load_file(Path(result.run, TENSORS, Path(files[node]).name)) if node in files else {}
        memory.put(node, RECORD_TYPES[facts["type"]](**facts, tensors=tensors))
    for entry in result.journal:
        for edge in entry.edges:
            memory.link(**edge)
    memory.take_changes()
    return memory
