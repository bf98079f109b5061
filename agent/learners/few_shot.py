"""Few-shot classification: what each route does."""

from collections.abc import Sequence
from dataclasses import replace

from lifelong.agent.few_shot.method import fit_centroids
from lifelong.agent.learners.classification import Classification, fresh, outcome_of, transfer
from lifelong.agent.learners.lesson import Lesson, Outcome, method_of
from lifelong.agent.observation import Candidate
from lifelong.agent.records import Expert, TaskRecord, stored
from lifelong.agent.routes import Fresh, Reuse, Route, Transfer
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.streams.task import Task


class FewShot(Classification):
    def routes(
        self, task: Task, candidates: Sequence[Candidate], cells: Sequence[str], settings: AgentSettings
    ) -> list[Route]:
        routes = super().routes(task, candidates, cells, settings)
        return [
            r for r in routes if isinstance(r, Fresh | Reuse | Transfer) and not getattr(r, "method", None)
        ]

    def recall(self, route: Route, own: list[TaskRecord], others: list[TaskRecord]) -> list[TaskRecord]:
        return others + own if isinstance(route, Transfer) else own

    def learn(self, lesson: Lesson, runtime: Runtime) -> Outcome:
        route = lesson.route
        method = isinstance(route, Transfer) and method_of(route, "few-shot", "episodes", "finetune")
        teach = fresh if isinstance(route, Fresh) else transfer if method == "finetune" else None
        trained, source = teach(lesson, runtime) if teach else (None, lesson.source)
        network = source.network(runtime.device)
        fit = fit_centroids(network, lesson, runtime, episodes=method == "episodes")
        expert = None if isinstance(route, Reuse) else Expert.of(network)
        outcome = outcome_of(lesson, trained or fit.classifier, expert, runtime)
        embedding = {f"embedding/{name}": stored(tensor) for name, tensor in vars(fit.embedding).items()}
        return replace(outcome, tensors=outcome.tensors | embedding, notes=fit.notes)
