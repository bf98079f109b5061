"""Keeps the agent under `agent.max_parameters` by offering only the routes that fit."""

from collections.abc import Sequence
from functools import cache

from lifelong.agent.learners import kind_of
from lifelong.agent.memory import Memory
from lifelong.agent.routes import Regularize, Reuse, Route, Search, Transfer
from lifelong.agent.settings import HEADS_SHARE, AgentSettings
from lifelong.streams.errors import InputError
from lifelong.streams.seeds import owned_randomness
from lifelong.streams.task import Task


def affordable(routes: Sequence[Route], task: Task, memory: Memory, settings: AgentSettings) -> list[Route]:
    """A new expert must leave room for later tasks' heads. Sharing one adds only a head."""
    if settings.max_parameters is None:
        return list(routes)
    room = settings.max_parameters * (1 - HEADS_SHARE / 2) - memory.parameters

    @cache
    def new_size(cell: str | None) -> int:
        with owned_randomness(0):
            return kind_of(task.kind).size(task, settings, cell)

    def fits(route: Route) -> bool:
        if isinstance(route, Transfer):
            return bool(max(memory[route.expert].parameters, new_size(None)) <= room)
        cell = getattr(route, "cell", None)
        text = _largest_cell(settings) if isinstance(route, Search) else cell and memory[cell].cell
        return isinstance(route, Reuse | Regularize) or new_size(text) <= room

    if kept := list(filter(fits, routes)):
        return kept
    raise InputError(
        f"a new expert can have {new_size(None):,} parameters, which agent.max_parameters has no room for, "
        "and no expert in memory takes these inputs; raise the cap with --set"
    )


def require_room(memory: Memory, settings: AgentSettings) -> None:
    if settings.max_parameters and memory.parameters > settings.max_parameters:
        raise InputError(
            f"it takes the agent to {memory.parameters:,} parameters, past agent.max_parameters = "
            f"{settings.max_parameters:,}; raise the cap with --set"
        )


def _largest_cell(settings: AgentSettings) -> str:
    operation = "conv7" if "conv7" in settings.search.operations else "dense3"
    return " | ".join(
        [f"{operation}(0)", *[f"{operation}(0) + {operation}(1)"] * (settings.search.nodes - 1)]
    )
