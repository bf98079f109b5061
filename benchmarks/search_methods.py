"""The search methods at equal budgets, on task 2 of the dissertation's three families."""

import argparse
from collections import defaultdict
from dataclasses import replace
from functools import cache
from statistics import fmean

from common import open_scenario, print_header, print_machine, print_row, print_target, spread

from lifelong import Search
from lifelong.agent.learners.classification import Classification
from lifelong.agent.learners.lesson import Lesson
from lifelong.agent.networks.cell import DEFAULT_CELL, Cell
from lifelong.agent.routes import Fresh
from lifelong.agent.runtime import make_runtime
from lifelong.agent.search.route import propose
from lifelong.agent.training.classifier import Classifier
from lifelong.agent.training.ridge import Head
from lifelong.streams.seeds import owned_randomness

FAMILIES = ("cifar10-family", "cifar100-family", "mnist-family")
METHODS = [("mdl", 1), ("fuse", 1), ("task-aware", 1), ("task-aware", 0.5), ("random", 1)]


def compare(family: str, seed: int, preset: str) -> dict[str, tuple[float, float, float, float]]:
    """For each method: the winner's test accuracy and size, and the route's FLOPs and seconds in trainings.

    It follows the search route step by step, but trains a cell that several methods propose only once.
    """
    scenario, stream = open_scenario(family, seed, **{"agent.preset": preset})
    *_, target, neighbour = stream
    runtime, settings = make_runtime("cpu"), scenario.agent
    meter, lesson = runtime.meter, Lesson(target.task, Fresh(), settings, seed)

    def spent() -> tuple[int, float]:
        return meter.flops.total(), sum(meter.seconds.values())

    @cache
    def trained(cell: Cell) -> dict[str, float]:
        flops, seconds = spent()
        with meter.phase("training"), owned_randomness(seed):
            outcome = Classification().learn(replace(lesson, cell=str(cell)), runtime)
        cost = {"flops": spent()[0] - flops, "seconds": spent()[1] - seconds}
        head = Head(outcome.tensors["head/weight"], outcome.tensors["head/bias"])
        test = Classifier(outcome.expert.network(runtime.device), head, outcome.mirror).accuracy(
            target.test, runtime
        )
        return cost | {
            "validation": outcome.validation_score,
            "test": test,
            "size": outcome.expert.parameters,
        }

    default = trained(DEFAULT_CELL)
    # Memory holds what FUSE found for the dissertation's closest task, task 3.
    remembered, _ = propose(
        replace(lesson, task=neighbour.task, route=Search("fuse")), runtime, default["flops"]
    )
    rows = {"default cell": (default["test"], 1.0, 1.0, 1.0)}
    for method, share in METHODS:
        flops, seconds = spent()
        searching = replace(lesson, route=Search(method), closest_cells=(str(remembered),))
        cell, problem = propose(searching, runtime, share * default["flops"])
        flops, seconds = spent()[0] - flops, spent()[1] - seconds
        winner = max((DEFAULT_CELL, cell), key=lambda one: trained(one)["validation"] - problem.price(one))
        rows[method + ("" if share == 1 else ", half the budget")] = (
            trained(winner)["test"],
            trained(winner)["size"] / default["size"],
            1 + (flops + trained(cell)["flops"]) / default["flops"],
            1 + (seconds + trained(cell)["seconds"]) / default["seconds"],
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--families", nargs="+", default=FAMILIES)
    arguments = parser.parse_args()
    print_machine()
    earned, costs = 0, []
    for family in arguments.families:
        runs = defaultdict(list)
        for seed in range(arguments.seeds):
            for method, row in compare(family, seed, arguments.preset).items():
                runs[method].append(row)
        print_header(
            family, "Test accuracy (%)", "Size (× default)", "FLOPs (trainings)", "Seconds (trainings)"
        )
        points, size = {}, {}
        for method, rows in runs.items():
            accuracy, sizes, flops, seconds = zip(*rows, strict=True)
            points[method], size[method] = 100 * fmean(accuracy), fmean(sizes)
            costs += flops
            print_row(method, spread(accuracy, 100), spread(sizes, digits=2), spread(flops), spread(seconds))
        lead = points["task-aware, half the budget"] - points["random"]
        print_target("task-aware on half the budget, points over random", lead, at_least=0)
        gain = points["task-aware"] - points["default cell"]
        earned += gain >= 1 or (gain >= -0.5 and size["task-aware"] <= 0.5)
    print_target("tasks where the default search earns its place", earned, at_least=2)
    print_target("the costliest search, in trainings' FLOPs", max(costs), at_most=5)


if __name__ == "__main__":
    main()
