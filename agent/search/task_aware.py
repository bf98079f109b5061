"""Task-aware search (Le's dissertation, section 3.2): FUSE in the space of the closest tasks."""

from itertools import chain

from lifelong.agent.networks.cell import Cell
from lifelong.agent.search.fuse import fuse
from lifelong.agent.search.problem import Problem
from lifelong.agent.search.space import Space

WIRING = ("zero", "skip")


def task_aware(problem: Problem) -> Cell:
    """The closest tasks' own cells come first, then new ones made of their operations."""
    used = {operation for cell in problem.closest_cells for operation in cell.operations()}
    space = Space(
        tuple(op for op in problem.space.operations if op in used or op in WIRING), problem.space.nodes
    )
    if not set(space.operations) - set(WIRING):
        return fuse(problem)
    problem.trace["operations"] = list(space.operations)
    inherited = [cell for cell in problem.closest_cells if cell != problem.incumbent]
    return fuse(problem, chain(inherited, space.samples(problem.rng, {problem.incumbent, *inherited})))
