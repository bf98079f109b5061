"""Which of a model's outcome heads could serve which arm of another study."""

import math
from itertools import permutations

import numpy as np
from scipy.optimize import linear_sum_assignment

from lifelong.agent.causal.tarnet import Tarnet
from lifelong.agent.runtime import Runtime
from lifelong.streams.task import Examples

MOST_RELABELLINGS = 24
MOST_ROWS = 4096


def best_relabelling(model: Tarnet, rows: Examples, arms: int, runtime: Runtime) -> tuple[int, ...]:
    """A head for each arm, with the least factual error. Heads repeat only if there are too few."""
    rows = rows.spread(MOST_ROWS)
    assert rows.outcome is not None
    squared = (model.predict(rows.x, runtime) - rows.outcome[:, None]).square()
    errors = np.array([squared[rows.y == arm].mean(0).nan_to_num().tolist() for arm in range(arms)])
    return tuple((linear_sum_assignment(errors)[1] if arms <= len(model.arms) else errors.argmin(1)).tolist())


def relabellings(model: Tarnet, rows: Examples, arms: int, runtime: Runtime) -> list[tuple[int, ...]]:
    """All of them, or only the best-fitting one where there are too many."""
    if 0 < math.perm(len(model.arms), arms) <= MOST_RELABELLINGS:
        return list(permutations(range(len(model.arms)), arms))
    return [best_relabelling(model, rows, arms, runtime)]
