"""The search route: a method proposes a cell, which replaces the incumbent only by beating it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torch import Tensor

from lifelong.agent.learners.lesson import Lesson
from lifelong.agent.networks.cell import Cell
from lifelong.agent.records import Expert
from lifelong.agent.routes import Search
from lifelong.agent.runtime import Runtime
from lifelong.agent.search import SEARCHES
from lifelong.agent.search.problem import Problem
from lifelong.agent.training.classifier import Classifier
from lifelong.streams.errors import InputError
from lifelong.streams.seeds import owned_randomness
from lifelong.streams.task import Examples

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


def credit_by_row(classifier: Classifier, rows: Examples, runtime: Runtime) -> Tensor:
    """Weighted so that the mean is the balanced accuracy."""
    is_right = classifier.logits(rows.x, runtime).argmax(1) == rows.y
    return is_right.double() * len(rows) / (len(rows.y.unique()) * rows.y.bincount()[rows.y])


def clearly_beats(proposal: Tensor, incumbent: Tensor, saving: float) -> bool:
    """By more than the standard error of their paired credits. Later tasks inherit a lucky cell's faults."""
    lead = proposal - incumbent
    return bool(lead.mean() + saving > lead.std() / len(lead) ** 0.5)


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
        rows = lesson.task.validation
        credits = {cell: credit_by_row(one[0], rows, runtime) for cell, one in trained.items()}
        scores = {cell: float(credit.mean()) for cell, credit in credits.items()}
        utilities = {cell: score - problem.price(cell) for cell, score in scores.items()}
    saving = problem.price(problem.incumbent) - problem.price(proposal)
    winner = (
        proposal
        if clearly_beats(credits[proposal], credits[problem.incumbent], saving)
        else problem.incumbent
    )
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
