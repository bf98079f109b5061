"""Where work runs and who is told about it: the device, the precision, the meter and the progress bar."""

import ctypes
import platform
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from lifelong.agent.cache import Cache
from lifelong.agent.meter import Meter
from lifelong.streams.errors import InputError

INFERENCE_BATCH = 128
T = TypeVar("T")
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Runtime:
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    bf16: bool = False
    meter: Meter = field(default_factory=Meter)
    progress: Progress = lambda label, done, total: None
    cache: Cache | None = None

    def cached(self, inputs: object, compute: Callable[[], T]) -> T:
        """`compute()`, through the outcome cache if there is one. It may depend on nothing but `inputs`."""
        return self.cache.recall(inputs, compute, self.meter) if self.cache else compute()

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def features(self, network: nn.Module, x: Tensor) -> Tensor:
        """The network's output for every row, in evaluation mode, on the CPU. Changes nothing."""
        known: dict[Hashable, int] = {}
        parts = []
        with evaluating(network), torch.no_grad(), self.autocast():
            for batch in x.split(INFERENCE_BATCH):
                with self.meter.count(known, len(batch)):
                    parts.append(network(batch.to(self.device)).flatten(1).float().cpu())
        return torch.cat(parts)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Put a module in evaluation mode, then give each of its layers its own mode back."""
    modes = [(layer, layer.training) for layer in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for layer, training in modes:
            layer.training = training


def make_runtime(
    device: str = "auto", precision: str = "auto", progress: Progress | None = None, cache: bool = False
) -> Runtime:
    chosen = _device(device)
    bf16 = precision == "bf16" or (precision == "auto" and _has_native_bf16(chosen))
    _keep_freed_memory()
    hardware = torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else chosen.type
    outcomes = Cache((hardware, bf16, torch.get_num_threads())) if cache else None
    return Runtime(chosen, bf16, Meter(), progress or Runtime.progress, outcomes)


def _device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).split(". ")[0].splitlines()[0][:120]
        raise InputError(f"device {name!r} is not usable ({cause}); try cpu") from None
    return device


def _has_native_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def _keep_freed_memory() -> None:
    """Stop glibc from unmapping each activation when it is freed and faulting it in again a step later."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 256 * 2**20)
        libc.mallopt(mmap_threshold, 32 * 2**20)
