"""What the memory graph's nodes hold. Each record is immutable: plain facts, and named tensors."""

from typing import Any, ClassVar, Self

import torch
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr
from torch import Tensor

from lifelong.agent.cache import storable
from lifelong.agent.networks.network import Architecture, Network
from lifelong.agent.training.ridge import Head
from lifelong.streams.seeds import owned_randomness
from lifelong.streams.task import Column, Examples


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True)

    type: ClassVar[str]
    parameters: int = 0
    tensors: dict[str, Tensor] = Field(default={}, exclude=True, repr=False)

    def facts(self) -> dict[str, object]:
        return {"type": self.type, **self.model_dump(mode="json")}

    def stored_bytes(self) -> int:
        """Bytes held beside the parameters."""
        return 0


@storable
class Expert(Record):
    """A network's weights. Its heads are with the tasks that it solves."""

    type: ClassVar[str] = "expert"
    architecture: Architecture
    version: int = 1
    _backbone: "Extractor | None" = PrivateAttr(None)

    @classmethod
    def of(cls, network: Any, version: int = 1) -> Self:
        """From any module with an `architecture`."""
        return cls(
            architecture=network.architecture,
            version=version,
            parameters=sum(weight.numel() for weight in network.parameters()),
            tensors={name: stored(tensor) for name, tensor in network.state_dict().items()},
        )

    def network(self, device: torch.device, architecture: Architecture | None = None) -> Network:
        """A new network with these weights; changing it leaves the expert as it was."""
        with owned_randomness(0):
            network = Network(architecture or self.architecture)
        network.load_state_dict(self.tensors)
        if backbone := self._backbone:
            network.front = lambda images: backbone.frozen(device)(images)
        return network.to(device).eval()

    def on(self, backbone: "Extractor") -> Self:
        """The same expert, with networks that take images as well as the backbone's features."""
        expert = self.model_copy()
        expert._backbone = backbone
        return expert


class Extractor(Expert):
    """A frozen network: a backbone, or the one in whose features `prototype` compares tasks."""

    type: ClassVar[str] = "extractor"
    _networks: dict[torch.device, Network] = PrivateAttr({})

    def frozen(self, device: torch.device) -> Network:
        """One network for all callers, since a pretrained one is slow to build."""
        if device not in self._networks:
            self._networks[device] = self.network(device).requires_grad_(False)
        return self._networks[device]


class CellRecord(Record):
    type: ClassVar[str] = "cell"
    cell: str


class TaskRecord(Record):
    """A learned task: its head, its exemplars, a summary of its inputs, and what measures keep about it."""

    type: ClassVar[str] = "task"
    name: str
    kind: str
    position: int
    class_names: tuple[str, ...]
    shape: tuple[int, ...]
    train_size: int
    mirror: bool
    validation_score: float | None
    search: dict[str, Any] | None = None
    columns: tuple[Column, ...] = ()
    estimate: float | None = None
    notes: tuple[str, ...] = ()

    def content(self) -> object:
        """All that learning or scoring may use: not its place in the stream, nor what measures keep."""
        return (
            self.name,
            self.class_names,
            self.shape,
            self.mirror,
            self.estimate,
            *map(self.under, ("head", "exemplars", "embedding")),
        )

    def under(self, prefix: str) -> dict[str, Tensor]:
        """The tensors named `prefix/NAME`, by NAME."""
        return {
            name.partition("/")[2]: t for name, t in self.tensors.items() if name.startswith(f"{prefix}/")
        }

    @property
    def head(self) -> Head:
        return Head(**self.under("head"))

    @property
    def exemplars(self) -> Examples:
        return Examples(**self.under("exemplars"))

    def stored_bytes(self) -> int:
        return sum(tensor.nbytes for name, tensor in self.tensors.items() if not name.startswith("head/"))


RECORD_TYPES: dict[str, type[Record]] = {r.type: r for r in (Expert, Extractor, CellRecord, TaskRecord)}


def stored(tensor: Tensor) -> Tensor:
    """A compact copy on the CPU that shares memory with nothing."""
    return tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True).contiguous()
