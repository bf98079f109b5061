"""The search route: a method proposes a cell, which replaces the incumbent only by beating it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lifelong.agent.learners.lesson import Lesson
from lifelong.agent.networks.cell import Cell
from lifelong.agent.records import Expert
from lifelong.agent.routes import Search
from lifelong.agent.runtime import Runtime
from lifelong.agent.search import SEARCHES
from lifelong.agent.search.problem import Problem
from lifelong.agent.training.classifier import Classifier
from lifelong.agent.training.validation import balanced_accuracy
from lifelong.streams.errors import InputError
from lifelong.streams.seeds import owned_randomness

Trained = tuple[Classifier, Expert]


def propose(lesson: Lesson, runtime: Runtime, training_flops: int) -> tuple[Cell, Problem]:
    """Run the route's method on a budget of `search.budget` times `training_flops`."""
    assert isinstance(lesson.route, Search)
    with runtime.meter.phase("search"), owned_randomness(lesson.seed):
        problem = Problem(lesson, runtime, lesson.settings.search.budget * training_flops)
        cell = SEARCHES.load(lesson.route.method)(problem)
    if not isinstance(cell, Cell):
        raise InputError(f"search method {lesson.route.method!r} returned {cell!r}, not a Cell")
    return cell.simplified(), problem


def search(
    lesson: Lesson, runtime: Runtime, fresh: Callable[[Lesson, Runtime], Trained]
) -> tuple[Trained, dict[str, Any]]:
    """The winner, trained exactly as `Fresh` would train it, and an account of the search.

    The incumbent's training is an ordinary one: it is charged as such, and it is the unit of the budget.
    """
    assert isinstance(lesson.route, Search)
    SEARCHES.load(lesson.route.method)  # A misspelt name should not cost a training first.
    before = runtime.meter.flops.total()
    incumbent = fresh(lesson, runtime)
    proposal, problem = propose(lesson, runtime, runtime.meter.flops.total() - before)
    trained = {problem.incumbent: incumbent}
    with runtime.meter.phase("search"), owned_randomness(lesson.seed):
        if proposal not in trained:
            trained[proposal] = fresh(replace(lesson, cell=str(proposal)), runtime)
        scores = {
            cell: balanced_accuracy(one[0], lesson.task.validation, runtime) or 0
            for cell, one in trained.items()
        }
        utilities = {cell: score - problem.price(cell) for cell, score in scores.items()}
    winner = max(utilities, key=utilities.__getitem__)
    finalists = [
        {
            "cell": str(cell),
            "validation_score": scores[cell],
            "utility": utilities[cell],
            "parameters": expert.parameters,
        }
        for cell, (_, expert) in trained.items()
    ]
    return trained[winner], {"winner": str(winner), "finalists": finalists, "trace": problem.trace}
