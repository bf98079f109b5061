"""A whole scenario: found by name or path, overridden key by key, and validated."""

import tomllib
import warnings
from collections.abc import Mapping
from copy import deepcopy
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import PositiveFloat

from lifelong.agent.settings import AgentSettings, Objective
from lifelong.streams.errors import InputError, unknown_name
from lifelong.streams.folder_files import has_images
from lifelong.streams.folder_layout import task_folders
from lifelong.streams.named_sets import set_names
from lifelong.streams.schema import Count, Name, Section, StreamSpec, is_path, validate
from lifelong.streams.text import read_text

BACKBONE_SIDE = 224

Overrides = Mapping[str, Any]


class Scoring(Section):
    inception_weights: Name | None = None


class Baselines(Section):
    """For Avalanche's strategies. By default they take as many steps as the agent would."""

    epochs: Count | None = None
    learning_rate: PositiveFloat = 0.03
    options: dict[str, dict[str, Any]] = {}


class Scenario(StreamSpec):
    name: Name
    description: str = ""
    agent: AgentSettings = AgentSettings()
    objective: Objective = Objective()
    baselines: Baselines = Baselines()
    scoring: Scoring = Scoring()
    policies: dict[str, dict[str, Any]] = {}

    @property
    def most_side(self) -> int:
        sides = (BACKBONE_SIDE, self.agent.backbone_side) if self.agent.backbone else ()
        return self.image_size or max([self.agent.max_side, *sides])


def built_in_scenarios() -> dict[str, Path]:
    folder = Path(str(files("lifelong.scenarios")))
    return {file.stem: file for file in sorted(folder.glob("*.toml"), key=lambda file: file.stem)}


def load_scenario(scenario: str | Path, overrides: Overrides | None = None) -> Scenario:
    """A built-in name, a TOML file or a folder of images.

    Paths in a file are relative to that file; paths in `overrides` to the working folder.
    """
    file = built_in_scenarios().get(scenario) if isinstance(scenario, str) else None
    origin = str(scenario)
    if file is None:
        file = Path(scenario).expanduser()
        if not file.exists() and not is_path(origin):
            raise InputError(unknown_name("scenario", origin, built_in_scenarios()))
    if file.is_dir():
        tasks = [{"name": name, "data": str(folder)} for name, folder in task_folders(file.resolve())]
        return build_scenario({"name": file.resolve().name, "tasks": tasks}, overrides, origin)
    try:
        table = {"name": file.stem, **tomllib.loads(read_text(file))}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{origin}: not valid TOML: {error}") from None
    return build_scenario(_anchored(table, file.resolve().parent), overrides, origin)


def resolve_scenario(scenario: Any, overrides: Overrides | None) -> tuple[Scenario, Any]:
    """A scenario, and the Avalanche benchmark that stands for its tasks if one was given."""
    if isinstance(scenario, str | Path):
        return load_scenario(scenario, overrides), None
    resolved = build_scenario({"name": "benchmark"}, overrides, "overrides")
    if resolved.tasks or resolved.split or resolved.generator:
        raise InputError(
            "overrides: an Avalanche benchmark brings its own tasks; drop the tasks, split and generator keys"
        )
    return resolved, scenario


def build_scenario(table: Mapping[str, Any], overrides: Overrides | None, origin: str) -> Scenario:
    edited = deepcopy(dict(table))
    for path, value in (overrides or {}).items():
        _assign(edited, path, value)
    return validate(Scenario, _anchored(edited, Path.cwd()), origin)


def parse_override(text: str) -> tuple[str, Any]:
    """`KEY=VALUE`, where the value is TOML or else plain text."""
    path, equals, value = text.partition("=")
    if not equals or not path.strip():
        raise InputError(f"--set {text}: write it as KEY=VALUE, such as agent.preset=fast")
    try:
        return path.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return path.strip(), value.strip()


def _assign(table: Any, path: str, value: Any) -> None:
    *parents, last = path.split(".")
    for key in parents:
        table = table[_position(table, key, path)] if isinstance(table, list) else table.setdefault(key, {})
        if not isinstance(table, dict | list):
            raise InputError(f"{path}: {key} is a value, not a table")
    table[_position(table, last, path) if isinstance(table, list) else last] = value


def _position(entries: list[Any], key: str, path: str) -> int:
    """A list entry, by its position from 0 or by its name."""
    positions = {str(position): position for position in range(len(entries))}
    names = {e["name"]: position for position, e in enumerate(entries) if isinstance(e, dict) and "name" in e}
    if key not in positions | names:
        raise InputError(f"{path}: {unknown_name('entry', key, [*names, *positions])}")
    return (names | positions)[key]


def _anchored(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make the table's file references absolute."""
    tasks = table.get("tasks")
    sources = [table.get("split"), table.get("generator"), *(tasks if isinstance(tasks, list) else [])]
    for section, key in [(table.get("scoring"), "inception_weights"), *((one, "data") for one in sources)]:
        if isinstance(section, dict) and key in section:
            may_be_folder = key == "data" and not section.get("label") and section.get("kind") != "causal"
            section[key] = _anchored_data(section[key], folder, may_be_folder)
    return table | {
        key: _anchored_plugins(table[key], folder) for key in ("agent", "policies") if key in table
    }


def _anchored_data(value: Any, folder: Path, may_be_folder: bool) -> Any:
    if isinstance(value, list):
        return [_anchored_data(item, folder, may_be_folder) for item in value]
    if is_path(value) or (may_be_folder and isinstance(value, str) and _names_folder(value, folder)):
        return str((folder / Path(value).expanduser()).resolve())
    return value


def _names_folder(name: str, folder: Path) -> bool:
    if not name or not (folder / name).is_dir():
        return False
    if name in set_names() and has_images(folder / name):
        warnings.warn(
            f'"{name}" is the named set; for the folder {folder / name}, write "./{name}"', stacklevel=1
        )
    return name not in set_names()


def _anchored_plugins(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _anchored_plugins(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_anchored_plugins(item, folder) for item in value]
    return str(folder / Path(value).expanduser()) if isinstance(value, str) and ".py:" in value else value
