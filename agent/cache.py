"""Remembers pure computations by the content of their inputs, along with what they cost."""

import json
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from pydantic import BaseModel
from safetensors.torch import load, save
from torch import Tensor

from lifelong.agent.cache_folder import CacheFolder
from lifelong.agent.fingerprint import Uncacheable, code_fingerprint, fingerprint
from lifelong.agent.meter import Meter

T = TypeVar("T")
_STORABLE: dict[str, type] = {}


def storable(kind: type[T]) -> type[T]:
    """Marks a class that an entry may hold. Entries are plain data, and can name no other."""
    _STORABLE[kind.__name__] = kind
    return kind


class Cache:
    """`context` holds whatever else decides a result: the device, the precision and the thread count."""

    def __init__(self, context: object) -> None:
        self._folder, self._context = CacheFolder(), fingerprint([code_fingerprint(), context])
        self._is_computing = False

    def recall(self, inputs: object, compute: Callable[[], T], meter: Meter) -> T:
        """`compute()`, which may depend on nothing but `inputs`. A hit charges the meter its first cost."""
        if self._is_computing:  # The outer entry covers it.
            return compute()
        with meter.paused():
            try:
                key = fingerprint([self._context, meter.current_phase, inputs])
            except Uncacheable:
                key = ""
            if key and (content := self._folder.read(key)):
                found: T
                found, seconds, flops = _unpack(content)
                meter.replay(seconds, flops)
                return found
        self._is_computing = bool(key)
        try:
            with meter.recording() as (seconds, flops):
                value = compute()
        finally:
            self._is_computing = False
        if key:
            with meter.paused():
                self._folder.write(key, _pack([value, seconds, flops]))
        return value


def _pack(value: object) -> bytes:
    tensors: dict[str, Tensor] = {}

    def plain(part: Any) -> Any:
        if isinstance(part, Tensor | bytes):
            tensor = _as_tensor(part) if isinstance(part, bytes) else part.detach().cpu()
            tensors[name := str(len(tensors))] = tensor.clone(memory_format=torch.contiguous_format)
            return {"bytes" if isinstance(part, bytes) else "tensor": name}
        if isinstance(part, BaseModel) or is_dataclass(part):
            named = (
                dict(part)
                if isinstance(part, BaseModel)
                else {f.name: getattr(part, f.name) for f in fields(part)}
            )
            assert type(part).__name__ in _STORABLE
            return {type(part).__name__: plain(named)}
        if isinstance(part, dict):
            return {"dict": [[key, plain(item)] for key, item in part.items()]}
        if isinstance(part, list | tuple):
            return {"tuple" if isinstance(part, tuple) else "list": list(map(plain, part))}
        return part

    outline = json.dumps(plain(value)).encode()
    return save(tensors | {"outline": _as_tensor(outline)})


def _as_tensor(content: bytes) -> Tensor:
    return torch.tensor(np.frombuffer(content, np.uint8))


def _unpack(content: bytes) -> Any:
    tensors = load(content)
    builders: dict[str, Callable[[Any], Any]] = {
        "tensor": tensors.__getitem__,
        "bytes": lambda name: tensors[name].numpy().tobytes(),
        "dict": dict,
        "tuple": tuple,
        "list": list,
    }

    def built(tagged: dict[str, Any]) -> Any:
        ((tag, inner),) = tagged.items()
        return builders[tag](inner) if tag in builders else _STORABLE[tag](**inner)

    return json.loads(tensors["outline"].numpy().tobytes(), object_hook=built)
