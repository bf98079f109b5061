"""A run on disk: its files, and reading them. Nothing in a run folder is imported or executed."""

import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lifelong.agent.settings import AgentSettings
from lifelong.simulator.journal import Entry
from lifelong.simulator.passed_again import vetted
from lifelong.simulator.result import FORMAT, Manifest, Result
from lifelong.streams.errors import InputError

if TYPE_CHECKING:
    from lifelong.agent.memory import Memory
    from lifelong.agent.records import Expert

MANIFEST, JOURNAL, SUMMARY, TENSORS, LOCK = "run.json", "journal.jsonl", "summary.json", "memory", ".lock"


def write_atomically(file: Path, content: str | bytes) -> None:
    partial = _partial(file)
    with naming(file):
        partial.unlink(missing_ok=True)  # In a shared folder it could be a link to another file.
        try:
            with partial.open("xb") as stream:
                stream.write(content.encode() if isinstance(content, str) else content)
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)


def _partial(file: Path) -> Path:
    return file.with_name(f".{file.name}.partial")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def require_unused(folder: Path) -> None:
    # A run that was killed before it had written its manifest leaves these at most.
    leftovers = {folder / LOCK, _partial(folder / MANIFEST)}
    if folder.exists() and (not folder.is_dir() or set(folder.iterdir()) - leftovers):
        hint = ", or go on with lifelong resume" if (folder / MANIFEST).exists() else ""
        raise InputError(f"{folder} already exists and is never overwritten; choose another --out{hint}")


def require_new_file(file: Path, *suffixes: str) -> None:
    if file.exists():
        raise InputError(f"{file}: it exists, and is never overwritten")
    if file.suffix.lower() not in suffixes:
        raise InputError(f"{file}: name a {' or '.join(suffixes)} file")
    if not file.parent.is_dir():
        raise InputError(f"{file.parent}: no such folder")


def claim_folder(out: Path | None, *name_parts: str) -> Path:
    """Make `out`, or else a folder under `runs/` that no other process has."""
    if out is not None:
        require_unused(out)
        with naming(out):
            out.mkdir(parents=True, exist_ok=True)
        return out
    stem = re.sub(r"[^\w-]+", "-", "-".join(name_parts)).strip("-")[:80] + time.strftime("-%Y%m%d-%H%M%S")
    for attempt in count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        with naming(folder):
            folder.parent.mkdir(exist_ok=True)
            try:
                folder.mkdir()
            except FileExistsError:
                continue
        break
    return folder


@contextmanager
def _reading(folder: Path, file: Path) -> Iterator[None]:
    try:
        with naming(file):
            yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{folder}: the run is damaged ({file.name}: {cause})") from None


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"{folder}: not a run folder; " + (f"it has no {MANIFEST}" if folder.exists() else "no such path")
        )
    with _reading(folder, folder / MANIFEST):
        stated = json.loads((folder / MANIFEST).read_bytes())
        if stated["format"] > FORMAT:
            raise InputError(f"{folder} has format {stated['format']}, newer than {FORMAT}; upgrade lifelong")
        return Manifest(**stated)


def read_journal(folder: Path) -> list[Entry]:
    if not (folder / JOURNAL).exists() and not (folder / SUMMARY).exists():
        return []
    with _reading(folder, folder / JOURNAL):
        # What follows the last newline is a line cut short by a crash.
        journal = list(map(Entry.model_validate_json, (folder / JOURNAL).read_bytes().split(b"\n")[:-1]))
        for position, entry in enumerate(journal):
            if max(entry.scores, default=None) != position or min(entry.scores) < 0:
                raise ValueError(f"line {position + 1} is out of place")
            # A kind is looked up in a registry, which would import one that is written as an address.
            for kind in (entry.kind, *(facts.get("kind", "") for facts in entry.nodes.values())):
                if not re.fullmatch(r"[\w-]*", kind):
                    raise ValueError(f"line {position + 1} has the task kind {kind!r}")
    return journal


def load(run: str | Path) -> Result:
    """Reopen a run. Nothing in its folder is imported or executed."""
    folder = Path(run)
    manifest, journal = read_manifest(folder), read_journal(folder)
    if not journal:
        raise InputError(f"{folder}: the run finished no task; go on with lifelong resume")
    with _reading(folder, folder / SUMMARY):
        summary = json.loads((folder / SUMMARY).read_bytes()) if (folder / SUMMARY).exists() else {}
        wall_seconds = summary.get("wall_seconds")
    with _reading(folder, folder / JOURNAL):
        return Result.of(folder, manifest, journal, wall_seconds)


def tensor_files(journal: Sequence[Entry]) -> dict[str, str]:
    """Each node's latest file. Only its name counts, so that a shared folder cannot reach outside itself."""
    return {node: Path(file).name for entry in journal for node, file in entry.files.items()}


def load_memory(result: Result, passed: AgentSettings | None = None, task: str | None = None) -> "Memory":
    """The agent's memory after the run's last task, weights and exemplars included; or one task's part of it.

    A user's network is built from the `passed` settings, never from the address in the folder.
    """
    return memory_of(Path(result.run), result.journal, passed or AgentSettings(), task)


def memory_of(
    folder: Path, journal: Sequence[Entry], passed: AgentSettings, task: str | None = None
) -> "Memory":
    from lifelong.agent.memory import Memory, task_node
    from lifelong.agent.records import RECORD_TYPES, Expert

    memory, files = Memory(), tensor_files(journal)
    nodes = {node: facts for entry in journal for node, facts in entry.nodes.items()}
    edges = [edge for entry in journal for edge in entry.edges]
    with _reading(folder, folder / JOURNAL):
        if task is not None:
            edges = [e for e in edges if (e["relation"], e["target"]) == ("solves", task_node(task))][-1:]
            expert = edges[0]["source"]
            needed = (nodes[expert]["architecture"].get("backbone"), expert, task_node(task))
            nodes = {node: nodes[node] for node in needed if node}
        for node, facts in nodes.items():
            if "architecture" in facts:
                facts = facts | {"architecture": vetted(facts["architecture"], passed)}
            tensors = _read_tensors(folder, files[node]) if node in files else {}
            memory.put(node, RECORD_TYPES[facts["type"]](**facts, tensors=tensors))
        for edge in edges:
            memory.link(**edge)
    experts = {memory[node].architecture: memory[node] for node in nodes if isinstance(memory[node], Expert)}
    for example in experts.values():
        _require_fitting_model(example)
    memory.take_changes()
    return memory


def _read_tensors(folder: Path, name: str) -> dict[str, Any]:
    from safetensors import SafetensorError
    from safetensors.torch import load

    try:
        with naming(folder / TENSORS / name):
            tensors = load((folder / TENSORS / name).read_bytes())
    except SafetensorError as error:
        raise InputError(f"{folder}: the run is damaged ({name}: {error})") from None
    # Copies are aligned as the first process's tensors were, which a product's last digit can depend on.
    return {key: tensors[key].clone() for key in sorted(tensors)}


def _require_fitting_model(expert: "Expert") -> None:
    import torch

    try:
        if expert.architecture.model:
            expert.network(torch.device("cpu"))
    except RuntimeError as error:
        cause = str(error).splitlines()[-1].strip()[:200]
        raise InputError(
            f"agent.model {expert.architecture.model} is not the network that the run used: {cause}"
        ) from None
