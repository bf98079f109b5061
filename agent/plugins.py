"""The one registry class behind policies, measures, regularisers, searches and task kinds."""

import hashlib
import importlib
import sys
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from lifelong.streams.errors import InputError, unknown_name


class Registry:
    """Named plug-ins, each imported when first used. `built_in` maps a name to its address and summary."""

    def __init__(self, what: str, group: str, built_in: Mapping[str, tuple[str, str]]) -> None:
        self.what, self._group, self.built_in = what, group, built_in
        self._loaded: dict[str, Any] = {}

    def summaries(self) -> dict[str, str]:
        installed = {point.name: f"installed: {point.value}" for point in entry_points(group=self._group)}
        own = {name: summary for name, (_, summary) in self.built_in.items()}
        return own | {name: summary for name, summary in installed.items() if name not in own}

    def load(self, name: str) -> Any:
        """A built-in name, an installed entry point, `file.py:name` or `module:name`."""
        if ":" in name or name.endswith(".py"):
            return load_object(name, self.what)
        if name not in self._loaded:
            if name in self.built_in:
                module, _, attribute = self.built_in[name][0].partition(":")
                self._loaded[name] = getattr(importlib.import_module(module, __package__), attribute)
            elif installed := entry_points(group=self._group, name=name):
                self._loaded[name] = installed[name].load()
            else:
                raise InputError(unknown_name(self.what, name, self.summaries()))
        return self._loaded[name]


def load_object(address: str, what: str) -> Any:
    """The object at `file.py:name` or `module:name`."""
    place, _, name = address.rpartition(":")
    is_module = all(part.isidentifier() for part in place.split("."))
    if not (is_module or place.endswith(".py")) or not name.isidentifier():
        raise InputError(f"{what} {address!r}: write it as file.py:name or module:name")
    module = _load_file(Path(place), what) if place.endswith(".py") else _load_module(place, what)
    if not hasattr(module, name):
        public = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise InputError(f"{place}: {unknown_name(what, name, public)}")
    return getattr(module, name)


def _load_module(name: str, what: str) -> ModuleType:
    # A console script, unlike `python -m`, leaves the working folder off the path.
    _search_last(Path.cwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(f"{what} in {name!r}: {error}") from None


def _load_file(file: Path, what: str) -> ModuleType:
    if not file.is_file():
        raise InputError(f"{file}: no such {what} file")
    # Named after the path and the text, so that it shadows no module and an edited file loads afresh.
    source = file.read_bytes()
    name = "lifelong_plugin_" + hashlib.sha256(bytes(file.resolve()) + source).hexdigest()[:16]
    if name not in sys.modules:
        _search_last(file.resolve().parent)
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(file.resolve())
        try:
            exec(compile(source, module.__file__, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _search_last(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
