"""A frozen pretrained network under every image expert. Each task's features are computed once."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lifelong.agent.learners import kind_of
from lifelong.agent.memory import Memory
from lifelong.agent.networks.network import pretrained_network
from lifelong.agent.recognition import Moments
from lifelong.agent.records import Expert, Extractor, stored
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.streams.errors import InputError
from lifelong.streams.seeds import owned_randomness
from lifelong.streams.task import Examples, Task

NODE = "extractor:backbone"
ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class EncodedTask(Task):
    """Its rows hold the backbone's features of images that were shaped `image_shape`."""

    image_shape: tuple[int, ...] = ()


def needs_encoding(task: Task, settings: AgentSettings) -> bool:
    return bool(settings.backbone) and len(task.shape) == 3 and kind_of(task.kind).family == "classifier"


def encoded(task: Task, memory: Memory, settings: AgentSettings, runtime: Runtime) -> Task:
    """The task as its learners get it. The first one to need the backbone brings it into memory."""
    if not needs_encoding(task, settings):
        return task
    assert settings.backbone
    if task.shape[0] not in (1, 3):
        raise InputError(f"agent.backbone takes grey or RGB images, not {task.shape[0]} channels")
    if NODE not in memory:
        with owned_randomness(0):
            memory.put(NODE, Extractor.of(pretrained_network(settings.backbone, settings.backbone_side)))
    train = features(task.train, memory, runtime)
    validation = features(task.validation, memory, runtime) if len(task.validation) else train[:0]
    return EncodedTask(task.name, task.class_names, train, validation, task.kind, image_shape=task.shape)


def features(rows: Examples, memory: Memory, runtime: Runtime) -> Examples:
    backbone: Extractor = memory[NODE]

    def compute() -> Tensor:
        parts, network = rows.x.split(ROWS_AT_ONCE), backbone.frozen(runtime.device)
        found = []
        for done, part in enumerate(parts, 1):
            found.append(runtime.features(network, part))
            runtime.progress("backbone", done, len(parts))
        return torch.cat(found)

    return Examples(runtime.cached(("backbone", backbone, rows), compute), rows.y)


def standing_on_it(expert: Expert) -> Expert:
    architecture = expert.architecture.model_copy(update={"backbone": NODE})
    return expert.model_copy(update={"architecture": architecture})


def moments(task: Task) -> dict[str, Tensor]:
    """All that a linear discriminant needs of the rows. The features never change, so these stay true."""
    found = Moments.of(task.train, task.classes)
    return {"moments/means": stored(found.means), "moments/scatter": stored(found.scatter)}
