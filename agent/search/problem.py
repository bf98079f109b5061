"""What a search method is given: a task, a space, prices, and a budget in FLOPs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lifelong.agent.learners.lesson import Lesson
from lifelong.agent.networks.cell import DEFAULT_CELL, Cell
from lifelong.agent.networks.network import Network, architecture_for
from lifelong.agent.runtime import Runtime
from lifelong.agent.search.proxy import Proxy, train_proxies
from lifelong.agent.search.space import Space
from lifelong.agent.training.batches import Batches
from lifelong.streams.seeds import derive_seed

PROXY_NARROWING = 2
SCORED_ROWS = 256
TRIAL_SHARE = 0.5
SHORTEST_TRIAL_SHARE = 0.75
EMPTY = Cell.parse("skip(0)")


class Problem:
    """A method may leave JSON in `trace`; it is stored with the task."""

    def __init__(self, lesson: Lesson, runtime: Runtime, budget: float) -> None:
        self.task, self.settings, self.runtime = lesson.task, lesson.settings, runtime
        self.space = Space(self.settings.search.operations, self.settings.search.nodes)
        self.incumbent = Cell.parse(lesson.cell) if lesson.cell else DEFAULT_CELL
        self.closest_cells = tuple(map(Cell.parse, lesson.closest_cells))
        self.rng = np.random.default_rng(derive_seed(lesson.seed, "search"))
        self.validation = self.task.validation.spread(SCORED_ROWS)
        self.trace: dict[str, Any] = {}
        self._end = runtime.meter.flops.total() + budget
        self._architecture = architecture_for(self.task.shape, self.settings)
        self.batches = Batches(self.task.train, self._architecture.shape, self.settings, runtime.device)
        self._sizes, self._costs = _Additive(self._measure_size), _Additive(self._measure_cost)

    @property
    def remaining(self) -> float:
        return self._end - self.runtime.meter.flops.total()

    def proxy(self, cell: Cell) -> Proxy:
        widths = tuple(width // PROXY_NARROWING for width in self._architecture.widths)
        return Proxy(
            self._architecture.model_copy(update={"cell": str(cell), "widths": widths}),
            self.task,
            self.runtime,
        )

    def price(self, cell: Cell) -> float:
        """The accuracy that a full-width network with this cell must earn to pay for its size and FLOPs."""
        parameters, flops = self._sizes(cell) / self._sizes(DEFAULT_CELL)
        return float(
            self.settings.search.parameter_price * parameters + self.settings.search.flop_price * flops
        )

    def step_flops(self, cell: Cell) -> float:
        return float(self._costs(cell)[0])

    def row_flops(self, cell: Cell) -> float:
        """Of scoring one row."""
        return float(self._costs(cell)[1])

    def building_flops(self, cell: Cell) -> float:
        return float(self._costs(cell)[2])

    def trial_steps(self, cells: Sequence[Cell], is_first: bool, rows_each_step: float = 0) -> int:
        """How long to train these cells side by side: half an ordinary training, or 0 once the budget ends.

        A first trial is shortened to fit instead.
        """
        step = sum(self.step_flops(cell) + rows_each_step * self.row_flops(cell) for cell in cells)
        fixed = sum(self.building_flops(cell) + len(self.validation) * self.row_flops(cell) for cell in cells)
        wanted = max(1, int(TRIAL_SHARE * self.settings.steps(len(self.task.train))))
        steps = max(0, min(wanted, int((self.remaining - fixed) / step)))
        return steps if is_first or steps >= SHORTEST_TRIAL_SHARE * wanted else 0

    def _measure_size(self, cell: Cell) -> np.ndarray:
        network = Network(self._architecture.model_copy(update={"cell": str(cell)})).to(self.runtime.device)
        before = self.remaining
        self.runtime.features(network, self.task.train.x[:1])
        return np.array([sum(weight.numel() for weight in network.parameters()), before - self.remaining])

    def _measure_cost(self, cell: Cell) -> np.ndarray:
        start = self.remaining
        proxy = self.proxy(cell)
        built = self.remaining
        train_proxies([proxy], proxy.loss, self.batches, 1, self.settings, self.runtime, "search")
        stepped = self.remaining
        self.runtime.features(proxy.network, self.task.train.x[:1])
        return np.array([built - stepped, stepped - self.remaining, start - built])


class _Additive:
    """A quantity that each edge adds to, measured once for each operation."""

    def __init__(self, measure: Callable[[Cell], np.ndarray]) -> None:
        self._measure, self._known = measure, {"skip": measure(EMPTY)}

    def __call__(self, cell: Cell) -> np.ndarray:
        base = total = self._known["skip"]
        for operation in cell.operations():
            if operation not in self._known:
                self._known[operation] = self._measure(Cell.parse(f"{operation}(0)"))
            total = total + self._known[operation] - base
        return total
