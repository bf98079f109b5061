"""Writes a run folder. A task is safe once its journal line is written; the other files derive from those."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from lifelong.simulator.journal import Entry
from lifelong.simulator.matrix_file import matrix_csv
from lifelong.simulator.result import FORMAT, Manifest, Result
from lifelong.simulator.run_folder import (
    JOURNAL,
    LOCK,
    MANIFEST,
    SUMMARY,
    TENSORS,
    as_json,
    claim_folder,
    naming,
    read_journal,
    read_manifest,
    require_unused,
    tensor_files,
    write_atomically,
)
from lifelong.streams.errors import InputError

if TYPE_CHECKING:
    from lifelong.simulator.simulation import Step

ATTACHMENTS = "tasks"


class RunWriter:
    """Comes from `new_run` or `reopened_run`, which hold the folder's lock."""

    def __init__(self, folder: Path, manifest: Manifest, journal: list[Entry]) -> None:
        self.folder, self.manifest, self.journal = folder, manifest, journal
        self._files = tensor_files(journal)

    def append(self, step: "Step") -> None:
        from safetensors.torch import save

        if self.manifest.format < FORMAT:
            self.manifest = self.manifest.model_copy(update={"format": FORMAT})
            write_atomically(self.folder / MANIFEST, as_json(self.manifest.model_dump()))
        files = {}
        for number, (node, record) in enumerate(step.changes.nodes.items()):
            if record.tensors:
                files[node] = f"{len(self.journal):04d}-{number}-{record.type}.safetensors"
                self._write(Path(TENSORS, files[node]), save(record.tensors))
        attachments = {position: self._attach(position, named) for position, named in step.files.items()}
        entry = step.entry.model_copy(update={"files": files, "attachments": attachments})
        with naming(self.folder / JOURNAL), (self.folder / JOURNAL).open("ab") as journal:
            journal.write(entry.model_dump_json().encode() + b"\n")
            journal.flush()
            os.fsync(journal.fileno())
        self.journal.append(entry)
        for node in files.keys() & self._files.keys():
            (self.folder / TENSORS / self._files[node]).unlink(missing_ok=True)
        self._files |= files

    def _attach(self, position: int, named: dict[str, bytes]) -> dict[str, str]:
        """Write an exam's files. Paths are made of numbers, so that no task's name can steer them."""
        paths = {name: Path(ATTACHMENTS, f"{position + 1:03d}", self._moment + name) for name in named}
        for name, content in named.items():
            self._write(paths[name], content)
        return {name: path.as_posix() for name, path in paths.items()}

    @property
    def _moment(self) -> str:
        return f"after-{len(self.journal) + 1:03d}-"

    def _write(self, path: Path, content: bytes) -> None:
        with naming(self.folder / path):
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self.folder / path, content)

    def tidy(self) -> None:
        """Remove what a crash left: parts of a task that did not finish, and weights that were replaced."""
        named = {file for entry in self.journal for file in entry.files.values()}
        replaced = named - set(self._files.values())
        with naming(self.folder):
            for file in [
                *(file for file in self.folder.glob(f"{TENSORS}/*.safetensors") if file.name in replaced),
                *self.folder.glob(f"{TENSORS}/{len(self.journal):04d}-*.safetensors"),
                *self.folder.glob(f"{ATTACHMENTS}/*/{self._moment}*"),
                *self.folder.rglob(".*.partial"),
            ]:
                file.unlink()
            if (self.folder / JOURNAL).exists():
                os.truncate(self.folder / JOURNAL, (self.folder / JOURNAL).read_bytes().rfind(b"\n") + 1)

    def publish(self, wall_seconds: float | None) -> Result:
        """Write the score matrix, the graph and the summary."""
        import networkx as nx

        result = Result.of(self.folder, self.manifest, self.journal, wall_seconds)
        names, metrics = zip(*((entry.name, entry.metric) for entry in self.journal), strict=True)
        write_atomically(
            self.folder / "scores.csv", matrix_csv(names, metrics, result.scores, result.setting)
        )
        write_atomically(self.folder / "graph.json", as_json(nx.node_link_data(result.graph, edges="edges")))
        return self.summarise(result)

    def summarise(self, result: Result) -> Result:
        write_atomically(self.folder / SUMMARY, as_json(result.summary()))
        return result


@contextmanager
def new_run(out: Path | None, manifest: Manifest) -> Iterator[RunWriter]:
    """A run that fails before it has finished a task leaves nothing."""
    absent = [place for place in (out, *out.parents) if not place.exists()] if out else []
    has_runs = Path("runs").exists()
    folder = claim_folder(out, manifest.scenario["name"], manifest.policy)
    made = absent if out else [folder] if has_runs else [folder, folder.parent]
    with _locked(folder):
        require_unused(folder)  # Another run may have come and gone since the first look.
        writer = RunWriter(folder, manifest, [])
        try:
            write_atomically(folder / MANIFEST, as_json(manifest.model_dump()))
            yield writer
        except BaseException:
            if not writer.journal:
                _withdraw(folder, made)
            raise


@contextmanager
def reopened_run(folder: Path) -> Iterator[RunWriter]:
    read_manifest(folder)  # Leave no lock in a folder that is not ours.
    # A shared folder must not be able to steer writes to other files.
    if link := next((path for path in folder.rglob("*") if path.is_symlink()), None):
        raise InputError(f"{link} is a link; copy the run with its links resolved, and go on from the copy")
    with _locked(folder):
        writer = RunWriter(folder, read_manifest(folder), read_journal(folder))
        writer.tidy()
        yield writer


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system releases the lock when its process dies, so a crash leaves none to clear."""
    lock = FileLock(folder / LOCK, timeout=0)
    with naming(folder):
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"{folder}: another process is writing this run") from None
    try:
        yield
    finally:
        lock.release()


def _withdraw(folder: Path, made: list[Path]) -> None:
    for name in (TENSORS, ATTACHMENTS):
        shutil.rmtree(folder / name, ignore_errors=True)
    with suppress(OSError):
        for name in (JOURNAL, MANIFEST, LOCK):
            (folder / name).unlink(missing_ok=True)
        for place in made:
            place.rmdir()
