"""Random search: the control that the other methods must beat at the same budget."""

from lifelong.agent.networks.cell import Cell
from lifelong.agent.search.problem import Problem
from lifelong.agent.search.proxy import train_proxies


def random(problem: Problem) -> Cell:
    utilities: dict[Cell, float] = {}
    for cell in problem.space.samples(problem.rng, {problem.incumbent}):
        if not (steps := problem.trial_steps([cell], is_first=not utilities)):
            break
        proxy, label = problem.proxy(cell), f"search: trial {len(utilities) + 1}"
        train_proxies([proxy], proxy.loss, problem.batches, steps, problem.settings, problem.runtime, label)
        utilities[cell] = proxy.score(problem.validation) - problem.price(cell)
    problem.trace["utilities"] = {str(cell): utility for cell, utility in utilities.items()}
    return max(utilities, key=utilities.__getitem__, default=problem.incumbent)
