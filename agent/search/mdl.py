"""Multinomial distribution learning, as in PAR's supplement, over a weight-sharing supernet."""

from collections.abc import Iterator
from statistics import fmean, stdev

import numpy as np

from lifelong.agent.networks.cell import Cell
from lifelong.agent.networks.skeleton import CellModule
from lifelong.agent.search.problem import Problem
from lifelong.agent.search.proxy import train_proxies
from lifelong.streams.task import Examples

ROUNDS = 80
WARM_UP_SHARE = 0.25
STEP_SIZE = 0.005
STANDARD_ERRORS = 1.5
FLOOR = 0.01
BASELINE_MEMORY = 0.8
FINALISTS = 6


def updated(
    probabilities: np.ndarray, visits: np.ndarray, merit: np.ndarray, noise: float = np.inf
) -> np.ndarray:
    """Equation 1, for each edge (row): an operation gains on each that had more rounds and did worse.

    That alone stalls once the best operation is also the most sampled, so a lead well beyond one round's
    `noise` counts too. The result is clipped and renormalised: a softmax would pull it back to uniform.
    """
    lead, ours, theirs = merit[:, :, None] - merit[:, None, :], visits[:, :, None], visits[:, None, :]
    is_clear = lead * np.sqrt(ours * theirs / np.maximum(ours + theirs, 1)) > STANDARD_ERRORS * noise
    beats = (lead > 0) & ((ours < theirs) | is_clear)
    moved = np.maximum(probabilities + STEP_SIZE * (beats.sum(2) - beats.sum(1)), FLOOR)
    return np.asarray(moved / moved.sum(1, keepdims=True))


def mdl(problem: Problem) -> Cell:
    space, rng = problem.space, problem.rng
    edges = np.arange(len(space.slots))
    probabilities = np.full((len(edges), len(space.operations)), 1 / len(space.operations))
    visits, gains = np.zeros_like(probabilities), np.zeros_like(probabilities)
    supernet = problem.proxy(space.supernet())
    modules = [module for module in supernet.network.modules() if isinstance(module, CellModule)]
    advantages: dict[Cell, float] = {}

    def cell_of(choice: np.ndarray, strength: np.ndarray) -> Cell:
        operations = {slot: space.operations[index] for slot, index in zip(space.slots, choice, strict=True)}
        return space.cell(operations, dict(zip(space.slots, strength.tolist(), strict=True)))

    def draw() -> tuple[np.ndarray, Cell]:
        choice = np.array([rng.choice(len(row), p=row) for row in probabilities])
        return choice, cell_of(choice, rng.random(len(edges)))

    def activate(cell: Cell) -> None:
        for module in modules:
            module.cell = cell

    def utility(cell: Cell) -> float:
        activate(cell)
        return supernet.score(problem.validation) - problem.price(cell)

    typical = [draw()[1] for _ in range(ROUNDS)]
    step_flops, rows = fmean(map(problem.step_flops, typical)), len(problem.validation)
    scoring_flops = rows * fmean(map(problem.row_flops, typical))
    reserve = (FINALISTS + 2) * rows * max(map(problem.row_flops, typical))
    # Scoring takes at most a third of the budget.
    rounds = int(
        min(ROUNDS, (problem.remaining - reserve) / (scoring_flops + max(2 * scoring_flops, step_flops)))
    )
    if rounds < 1:
        return problem.incumbent
    round_steps = int(((problem.remaining - reserve) / rounds - scoring_flops) / step_flops) or 1

    def batches() -> Iterator[Examples]:
        nonlocal probabilities
        baseline, history = None, []
        for turn in range(rounds):
            choice, cell = draw()
            cost = round_steps * problem.step_flops(cell) + rows * problem.row_flops(cell)
            if problem.remaining < reserve + cost:
                return
            activate(cell)
            for _ in range(round_steps):
                yield next(problem.batches)
            score = utility(cell)
            # Scores rise as the supernet trains, so an operation is judged against the recent ones.
            baseline = score if baseline is None else baseline
            if turn >= WARM_UP_SHARE * rounds:
                advantages[cell] = score - baseline
                visits[edges, choice] += 1
                gains[edges, choice] += score - baseline
                history.append(score - baseline)
                noise = stdev(history) if len(history) > 2 else np.inf
                probabilities = updated(probabilities, visits, gains / np.maximum(visits, 1), noise)
            baseline = BASELINE_MEMORY * baseline + (1 - BASELINE_MEMORY) * score

    def step_cost() -> float:
        return problem.step_flops(modules[0].cell)

    steps, label, stream = rounds * round_steps, "search: supernet", batches()
    train_proxies(
        [supernet], supernet.loss, stream, steps, problem.settings, problem.runtime, label, step_cost
    )
    next(stream, None)  # Scores the last round.
    if len(advantages) < 2:
        return problem.incumbent
    problem.trace["probabilities"] = {
        f"{source}→{node}": dict(zip(space.operations, row.tolist(), strict=True))
        for (node, source), row in zip(space.slots, probabilities, strict=True)
    }
    likeliest = cell_of(probabilities.argmax(1), probabilities.max(1))
    ranked = [likeliest, *sorted(advantages, key=advantages.__getitem__, reverse=True)]
    finalists = [cell for cell in dict.fromkeys(ranked) if cell.simplified() != problem.incumbent][:FINALISTS]
    return max(finalists, key=utility, default=problem.incumbent).simplified()
