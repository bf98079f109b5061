"""Counts seconds and FLOPs by phase."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import torch
from torch.utils.flop_counter import FlopCounterMode
from torch.utils.module_tracker import ModuleTracker


class _NoHooks(ModuleTracker):
    """Only totals are needed, and torch's hooks for each layer break `autograd.grad` under weight norm."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None: ...


class Meter:
    """Phases nest, and each is charged only for what happens outside its inner phases."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self.flops: Counter[str] = Counter()
        self._phases = ["other"]
        self._since = time.perf_counter()

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        self._charge_time()
        self._phases.append(name)
        try:
            yield
        finally:
            self._charge_time()
            self._phases.pop()

    @property
    def current_phase(self) -> str:
        return self._phases[-1]

    @contextmanager
    def paused(self) -> Iterator[None]:
        """The block's time is charged to no phase."""
        self._charge_time()
        try:
            yield
        finally:
            self._since = time.perf_counter()

    @contextmanager
    def recording(self) -> Iterator[tuple[dict[str, float], dict[str, int]]]:
        """Gives two dictionaries, which hold the block's seconds and FLOPs by phase once it has ended."""
        self._charge_time()
        before, spent = (dict(self.seconds), dict(self.flops)), (dict[str, float](), dict[str, int]())
        yield spent
        self._charge_time()
        spent[0].update({phase: total - before[0].get(phase, 0) for phase, total in self.seconds.items()})
        spent[1].update({phase: total - before[1].get(phase, 0) for phase, total in self.flops.items()})

    def replay(self, seconds: Mapping[str, float], flops: Mapping[str, int]) -> None:
        """Charge a cost that was recorded elsewhere."""
        self.flops.update(flops)
        for phase, spent in seconds.items():
            self.seconds[phase] += spent

    def _charge_time(self) -> None:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        now = time.perf_counter()
        if len(self._phases) > 1:
            self.seconds[self._phases[-1]] += now - self._since
        self._since = now

    @contextmanager
    def count(self, known: dict[Hashable, int] | None = None, key: Hashable = None) -> Iterator[None]:
        """Charge the block's matrix products and convolutions, a multiply-add being two FLOPs.

        Counting slows torch down, so a loop passes a dictionary: each `key` is counted once, then looked up.
        Blocks must not nest.
        """
        known = {} if known is None else known
        if key in known:
            yield
        else:
            formulas = {torch.ops.aten.convolution_backward: _convolution_backward_flops}
            counter = FlopCounterMode(display=False, custom_mapping=formulas)
            counter.mod_tracker = _NoHooks()
            with counter:
                yield
            known[key] = counter.get_total_flops()
        self.charge(known[key])

    def charge(self, flops: int) -> None:
        self.flops[self._phases[-1]] += flops


def _convolution_backward_flops(
    output: Sequence[int], inputs: Sequence[int], weight: Sequence[int], *options: Any, **_: Any
) -> int:
    """Each gradient costs one forward pass. torch's own formula ignores `groups` in the weight's."""
    *_others, transposed, _output_padding, _groups, wanted = options
    positions = inputs if transposed else output
    return 2 * positions[0] * math.prod(positions[2:]) * math.prod(weight) * sum(map(bool, wanted[:2]))
