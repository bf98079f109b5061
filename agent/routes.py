"""The ways to learn a task. A policy returns one of these values."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self


@dataclass(frozen=True)
class Route:
    name: ClassVar[str] = "route"
    reason: str = field(default="", kw_only=True, compare=False)

    @property
    def choice(self) -> tuple[str, str | None]:
        """The kind of route and what it names in memory. These alone decide whether it is legal."""
        return self.name, getattr(self, "expert", None) or getattr(self, "cell", None)

    def because(self, reason: str) -> Self:
        return replace(self, reason=reason)

    def brief(self) -> str:
        named = self.choice[1]
        argument = "" if named is None else f"cell={named!r}" if hasattr(self, "cell") else repr(named)
        return f"{type(self).__name__}({argument})"


@dataclass(frozen=True)
class Reuse(Route):
    """Keep the expert's weights frozen and fit only a new head."""

    name: ClassVar[str] = "reuse"
    expert: str


@dataclass(frozen=True)
class Regularize(Route):
    """Share the expert and update it, protecting its old tasks by `method`."""

    name: ClassVar[str] = "regularize"
    expert: str
    method: str = "distill"


@dataclass(frozen=True)
class Transfer(Route):
    """Copy the expert and fine-tune the copy. For a classifier, `method` is `finetune` or `episodes`."""

    name: ClassVar[str] = "transfer"
    expert: str
    method: str | None = None


@dataclass(frozen=True)
class Fresh(Route):
    """Train new weights, on a cell from memory or on the default one."""

    name: ClassVar[str] = "fresh"
    cell: str | None = None


@dataclass(frozen=True)
class Search(Route):
    """Look for a new cell by `method`. It must beat `cell`, from memory, or else the default one."""

    name: ClassVar[str] = "search"
    method: str = "task-aware"
    cell: str | None = None
