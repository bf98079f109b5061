"""The search methods at equal budgets, on task 2 of the dissertation's three families."""

import argparse
import sys
from collections import defaultdict
from dataclasses import replace
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

from common import open_scenario, print_header, print_machine, print_row, print_target, spread

from lifelong import Search
from lifelong.agent.learners.classification import Classification
from lifelong.agent.learners.lesson import Lesson
from lifelong.agent.networks.cell import DEFAULT_CELL, Cell
from lifelong.agent.networks.skeleton import CellModule
from lifelong.agent.routes import Fresh
from lifelong.agent.runtime import make_runtime
from lifelong.agent.search.route import clearly_beats, credit_by_row, propose
from lifelong.agent.settings import PRESETS
from lifelong.agent.training.classifier import Classifier
from lifelong.agent.training.ridge import Head
from lifelong.streams.seeds import owned_randomness

FAMILIES = ("cifar10-family", "cifar100-family", "mnist-family")
METHODS = [("mdl", 1), ("fuse", 1), ("task-aware", 1), ("task-aware", 0.5), ("random", 1)]
COLUMNS = ("Cell found (%)", "Its size", "Network's size", "Cell kept (%)", "FLOPs", "Seconds")
SCALES, DIGITS = (100, 1, 1, 100, 1, 1), (1, 2, 2, 1, 1, 1)


class Row(NamedTuple):
    """Of the cell found, beside the default one. The route keeps one of the two; its cost is in trainings."""

    accuracy: float
    cell_size: float
    network_size: float
    kept_accuracy: float
    flops: float
    seconds: float


def compare(family: str, seed: int, preset: str, device: str) -> dict[str, Row]:
    """Follows the search route step by step, but trains a cell that several methods propose only once."""
    scenario, stream = open_scenario(family, seed, **{"agent.preset": preset})
    *_, target, neighbour = stream
    runtime, settings = make_runtime(device), scenario.agent
    meter, lesson = runtime.meter, Lesson(target.task, Fresh(), settings, seed)

    def spent() -> tuple[int, float]:
        return meter.flops.total(), sum(meter.seconds.values())

    def cell_parameters(cell: Cell) -> int:
        modules = [CellModule(cell, width) for width in PRESETS[preset].widths]
        return sum(weight.numel() for module in modules for weight in module.parameters())

    @cache
    def trained(cell: Cell) -> dict[str, Any]:
        flops, seconds = spent()
        with meter.phase("training"), owned_randomness(seed):
            outcome = Classification().learn(replace(lesson, cell=str(cell)), runtime)
        cost = {"flops": spent()[0] - flops, "seconds": spent()[1] - seconds}
        head = Head(outcome.tensors["head/weight"], outcome.tensors["head/bias"])
        classifier = Classifier(outcome.expert.network(runtime.device), head, outcome.mirror)
        return cost | {
            "credits": credit_by_row(classifier, target.task.validation, runtime),
            "test": classifier.accuracy(target.test, runtime),
            "size": outcome.expert.parameters,
        }

    default = trained(DEFAULT_CELL)
    # Memory holds what FUSE found for the dissertation's closest task, task 3.
    remembered, _ = propose(
        replace(lesson, task=neighbour.task, route=Search("fuse")), runtime, default["flops"]
    )
    rows = {"default cell": Row(default["test"], 1, 1, default["test"], 1, 1)}
    for method, share in METHODS:
        flops, seconds = spent()
        searching = replace(lesson, route=Search(method), closest_cells=(str(remembered),))
        cell, problem = propose(searching, runtime, share * default["flops"])
        flops, seconds = spent()[0] - flops, spent()[1] - seconds
        found, saving = trained(cell), problem.price(DEFAULT_CELL) - problem.price(cell)
        winner = cell if clearly_beats(found["credits"], default["credits"], saving) else DEFAULT_CELL
        rows[method + ("" if share == 1 else ", half the budget")] = Row(
            accuracy=found["test"],
            cell_size=cell_parameters(cell) / cell_parameters(DEFAULT_CELL),
            network_size=found["size"] / default["size"],
            kept_accuracy=trained(winner)["test"],
            flops=1 + (flops + found["flops"]) / default["flops"],
            seconds=1 + (seconds + found["seconds"]) / default["seconds"],
        )
        print(f"{family}, seed {seed}, {method} × {share}: {cell}, {found['test']:.1%}", file=sys.stderr)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--families", nargs="+", default=FAMILIES)
    arguments = parser.parse_args()
    print_machine(arguments.device)
    earned, costs = 0, []
    for family in arguments.families:
        runs = defaultdict(list)
        for seed in range(arguments.seeds):
            for method, row in compare(family, seed, arguments.preset, arguments.device).items():
                runs[method].append(row)
        print_header(family, *COLUMNS)
        mean = {method: Row(*map(fmean, zip(*rows, strict=True))) for method, rows in runs.items()}
        for method, rows in runs.items():
            print_row(method, *map(spread, zip(*rows, strict=True), SCALES, DIGITS))
        lead = 100 * (mean["task-aware, half the budget"].accuracy - mean["random"].accuracy)
        print_target("task-aware on half the budget, points over random", lead, at_least=0)
        found = mean["task-aware"]
        gain = 100 * (found.accuracy - mean["default cell"].accuracy)
        earned += gain >= 1 or (gain >= -0.5 and found.cell_size <= 0.5)
        costs.append(found)
    print_target("tasks where the default search earns its place", earned, at_least=2)
    print_target("the default search, in trainings' FLOPs", max(row.flops for row in costs), at_most=5)
    print_target("the default search, in trainings' seconds", max(row.seconds for row in costs), at_most=5)


if __name__ == "__main__":
    main()
