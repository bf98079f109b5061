"""Classification: what each route does."""

from collections.abc import Sequence

from lifelong.agent.learners.lesson import Lesson, Outcome
from lifelong.agent.networks.network import architecture_for
from lifelong.agent.observation import Candidate
from lifelong.agent.records import Expert, TaskRecord, stored
from lifelong.agent.regularizers import NEED_EXEMPLARS, REGULARIZERS
from lifelong.agent.routes import Fresh, Regularize, Reuse, Route, Search, Transfer
from lifelong.agent.runtime import Runtime
from lifelong.agent.search.route import search
from lifelong.agent.settings import AgentSettings
from lifelong.agent.training.batch_norm import adopt_statistics
from lifelong.agent.training.classifier import Classifier, new_network, train_classifier
from lifelong.agent.training.mirror import mirror_is_harmless
from lifelong.agent.training.probe import probe
from lifelong.agent.training.validation import balanced_accuracy
from lifelong.streams.task import Examples, Task

TRANSFER_RATE = 0.7
SHARED_RATE = 0.15
STATISTICS_ROWS = 256


class Classification:
    metric = "accuracy"

    def routes(
        self, task: Task, candidates: Sequence[Candidate], cells: Sequence[str], settings: AgentSettings
    ) -> list[Route]:
        routes: list[Route] = [Fresh()]
        if architecture_for(task.shape, settings).cell:
            routes += [Fresh(cell) for cell in cells]
            routes += [Search(cell=cell) for cell in (None, *cells) if len(task.validation) > 1]
        methods = [
            method for method in REGULARIZERS.built_in if settings.exemplars or method not in NEED_EXEMPLARS
        ]
        for candidate in candidates:
            routes += [Reuse(candidate.expert), Transfer(candidate.expert)]
            routes += [Regularize(candidate.expert, method) for method in methods]
        return routes

    def learn(self, lesson: Lesson, runtime: Runtime) -> Outcome:
        teach = {"fresh": _fresh, "reuse": _reuse, "transfer": _transfer, "regularize": _regularize}
        expert: Expert | None
        if isinstance(lesson.route, Search):
            (classifier, expert), account = search(lesson, runtime, _fresh)
        else:
            (classifier, expert), account = teach[lesson.route.name](lesson, runtime), None
        task, count = lesson.task, lesson.settings.exemplars
        exemplars = task.train if count == "all" else task.train.per_class(count)
        tensors = {
            "head/weight": classifier.head.weight,
            "head/bias": classifier.head.bias,
            "exemplars/x": exemplars.x,
            "exemplars/y": exemplars.y,
        }
        score = balanced_accuracy(classifier, task.validation, runtime)
        return Outcome(
            expert, {name: stored(t) for name, t in tensors.items()}, classifier.mirror, score, account
        )

    def scores(
        self, expert: Expert, tests: Sequence[tuple[TaskRecord, Examples]], runtime: Runtime
    ) -> list[float]:
        network = expert.network(runtime.device)
        return [Classifier(network, task.head, task.mirror).accuracy(rows, runtime) for task, rows in tests]


def _fresh(lesson: Lesson, runtime: Runtime) -> tuple[Classifier, Expert]:
    network = new_network(
        architecture_for(lesson.task.shape, lesson.settings, lesson.cell), lesson.task, runtime
    )
    return train_classifier(network, lesson.task, lesson.settings, runtime), Expert.of(network)


def _reuse(lesson: Lesson, runtime: Runtime) -> tuple[Classifier, None]:
    task, network = lesson.task, lesson.source.network(runtime.device)
    plain = Classifier(network, probe(network, task, runtime, len(task.train)).head)
    mirror = mirror_is_harmless(lambda x: plain.logits(x, runtime), task, lesson.settings)
    return Classifier(network, plain.head, mirror), None


def _transfer(lesson: Lesson, runtime: Runtime) -> tuple[Classifier, Expert]:
    source = lesson.source.architecture
    # The skeleton takes any image size, so the copy works at the new task's own.
    resized = architecture_for(lesson.task.shape, lesson.settings, source.cell) if source.cell else None
    network = lesson.source.network(runtime.device, resized)
    classifier = train_classifier(network, lesson.task, lesson.settings, runtime, body_scale=TRANSFER_RATE)
    return classifier, Expert.of(network)


def _regularize(lesson: Lesson, runtime: Runtime) -> tuple[Classifier, Expert]:
    assert isinstance(lesson.route, Regularize)
    task, network = lesson.task, lesson.source.network(runtime.device)
    adopt_statistics(network, task.train.x[:STATISTICS_ROWS], runtime)
    forward = REGULARIZERS.load(lesson.route.method)(lesson, network, runtime)
    # A head that starts near its optimum pulls less on the features that the old tasks rely on.
    start = probe(network, task, runtime).head if forward else None
    rate = SHARED_RATE if forward else TRANSFER_RATE
    classifier = train_classifier(
        network, task, lesson.settings, runtime, body_scale=rate, start=start, forward=forward
    )
    return classifier, Expert.of(network, lesson.source.version + 1)
