"""The `[agent]` table of a scenario, and the training budgets behind its presets."""

import math
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple, Self, get_args

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from lifelong.agent.networks.cell import OPERATION_NAMES, Operation
from lifelong.streams.schema import Count, CountOrZero, Name, Section, Share

RouteName = Literal["fresh", "search", "reuse", "regularize", "transfer"]


class Preset(NamedTuple):
    widths: tuple[int, int, int]
    epochs: int
    # A small task repeats its data until it has had `fewest_steps`, within `most_epochs`.
    fewest_steps: int
    most_epochs: int
    gan_steps: tuple[int, int]
    causal_steps: int


PRESETS = {
    "fast": Preset(
        (32, 64, 128), epochs=3, fewest_steps=50, most_epochs=15, gan_steps=(100, 500), causal_steps=150
    ),
    "default": Preset(
        (64, 128, 128), epochs=8, fewest_steps=150, most_epochs=30, gan_steps=(200, 1500), causal_steps=300
    ),
    "thorough": Preset(
        (64, 192, 256),
        epochs=24,
        fewest_steps=500,
        most_epochs=80,
        gan_steps=(600, 8000),
        causal_steps=1000,
    ),
}


EXPERTS_UNDER_A_CAP, HEADS_SHARE = 10, 0.02
COMPACT_WIDTHS = ((64, 128, 128), (48, 96, 96), (48, 64, 64), (32, 48, 64), (32, 32, 48), (24, 32, 32))


def _filter_weights(widths: tuple[int, ...]) -> int:
    """Of the skeleton with the default cell, on colour images."""
    return sum(9 * width * (before + width) for before, width in pairwise((24, *widths)))


class SearchSettings(Section):
    """`budget` counts ordinary trainings. A price is what the default network's size or FLOPs is worth."""

    budget: PositiveFloat = 1.5
    nodes: Annotated[int, Field(ge=1, le=4, strict=True)] = 2
    operations: Annotated[tuple[Operation, ...], Field(min_length=1)] = OPERATION_NAMES
    parameter_price: NonNegativeFloat = 0.01
    flop_price: NonNegativeFloat = 0.0
    measure: Name = "probe"


class FewShotSettings(Section):
    source_tasks: Annotated[int, Field(ge=1, le=100_000, strict=True)] = 2000
    classes: Literal["related", "random", "least-related"] = "related"
    share: Share = 0.5
    episodes: Count = 150


class GenerationSettings(Section):
    steps: Count | None = None
    max_side: Annotated[int, Field(ge=8, le=256, strict=True)] = 32
    width: Annotated[int, Field(ge=4, le=256, strict=True)] | None = None


class CausalSettings(Section):
    balance: NonNegativeFloat = 0.03


class Objective(Section):
    """Prices are in units of one task's utility. `routes` and `experts` set the oracle's shortlist."""

    teraflop_price: NonNegativeFloat = 0.0005
    parameter_price: NonNegativeFloat = 0.005
    routes: tuple[RouteName, ...] = get_args(RouteName)
    experts: Annotated[int, Field(ge=1, le=3, strict=True)] = 2


class AgentSettings(Section):
    preset: Literal["fast", "default", "thorough"] = "default"
    model: Name | None = None
    backbone: Name | None = None
    backbone_side: Annotated[int, Field(ge=32, le=1024, strict=True)] = 168
    max_parameters: Count | None = None
    widths: tuple[Count, Count, Count] | None = None
    epochs: Count | None = None
    batch_size: Annotated[int, Field(ge=2, strict=True)] = 64
    learning_rate_scale: PositiveFloat = 1.0
    self_distillation: bool = False
    flip: Literal["auto", "never", "always"] = "auto"
    shift: bool = True
    max_side: Annotated[int, Field(ge=16, strict=True)] = 64
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    exemplars: CountOrZero | Literal["all"] = 20
    shortlist: Count = 8
    measures: tuple[Name, ...] = ()
    extractor: Name | None = None
    search: SearchSettings = SearchSettings()
    few_shot: FewShotSettings = FewShotSettings()
    generation: GenerationSettings = GenerationSettings()
    causal: CausalSettings = CausalSettings()
    epsilon: Share = 0.5
    approximation_steps: Count = 200

    @model_validator(mode="after")
    def _one_network(self) -> Self:
        if self.model and self.backbone:
            raise ValueError("give either model or backbone, not both")
        return self

    @property
    def skeleton_widths(self) -> tuple[int, ...]:
        """The preset's, narrowed under `max_parameters` until `EXPERTS_UNDER_A_CAP` experts fit."""
        if self.widths:
            return self.widths
        widths = PRESETS[self.preset].widths
        room = (self.max_parameters or math.inf) * (1 - HEADS_SHARE) / EXPERTS_UNDER_A_CAP
        if _filter_weights(widths) <= room:
            return widths
        return next((one for one in COMPACT_WIDTHS if _filter_weights(one) <= room), COMPACT_WIDTHS[-1])

    def steps(self, rows: int) -> int:
        """The length of one ordinary training on this many rows."""
        steps_per_epoch = max(1, rows / self.batch_size)
        if self.epochs:
            return math.ceil(self.epochs * steps_per_epoch)
        preset = PRESETS[self.preset]
        epochs = max(preset.epochs, min(preset.fewest_steps / steps_per_epoch, preset.most_epochs))
        return math.ceil(epochs * steps_per_epoch)
