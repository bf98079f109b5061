"""Hashes of values and of the code that computes with them."""

import hashlib
import platform
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.metadata import distributions
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from lifelong.streams.task import Examples, hash_arrays

PACKAGES = ("torch", "torchvision", "timm", "numpy", "scipy", "scikit-learn")


class Uncacheable(Exception):
    """A value runs a user's code, whose changes no hash of ours could follow."""


def fingerprint(value: object) -> str:
    return hashlib.sha256(repr(list(_atoms(value))).encode()).hexdigest()


def _atoms(value: Any) -> Iterator[object]:
    if isinstance(value, Tensor):
        yield hash_arrays(value.detach().cpu().numpy())
    elif isinstance(value, Examples):
        yield value.digest()
    elif isinstance(value, nn.Module):
        if not type(value).__module__.startswith("lifelong."):
            raise Uncacheable
        yield from _atoms([type(value).__name__, getattr(value, "architecture", None), value.state_dict()])
    elif isinstance(value, BaseModel):
        if getattr(value, "model", None):
            raise Uncacheable
        yield from _atoms(dict(value))
    elif is_dataclass(value):
        compared = {one.name: getattr(value, one.name) for one in fields(value) if one.compare}
        yield from _atoms([type(value).__name__, compared])
    elif isinstance(value, Mapping):
        yield from _atoms([(key, value[key]) for key in sorted(value)])
    elif isinstance(value, list | tuple):
        yield len(value), "items"
        for item in value:
            yield from _atoms(item)
    elif value is None or isinstance(value, str | int | float):
        yield value
    else:
        raise Uncacheable


@cache
def code_fingerprint() -> str:
    """Of this product's source, its numerical libraries and the processor."""
    folders = [Path(str(files(f"lifelong.{package}"))) for package in ("streams", "agent", "simulator")]
    source = b"".join(file.read_bytes() for folder in folders for file in sorted(folder.rglob("*.py")))
    machine = platform.machine(), torch.backends.cpu.get_cpu_capability(), platform.python_version()
    versions = [(name, found.version) for name in PACKAGES for found in distributions(name=name)]
    return fingerprint([hashlib.sha256(source).hexdigest(), machine, versions])
