"""Classification: what each route does."""

from collections.abc import Sequence
from dataclasses import replace

from lifelong.agent.few_shot.method import fit_centroids
from lifelong.agent.learners.lesson import Lesson, Outcome, exemplar_tensors, method_of
from lifelong.agent.networks.network import Network, architecture_for, skeleton_shape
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
FEW_EXAMPLES = 20


class Classification:
    family, measure = "classifier", "probe"

    def serves(self, expert: Expert, record: TaskRecord, task: Task) -> bool:
        return expert.architecture.accepts(task.shape) and record.columns == task.columns

    def network(self, expert: Expert, record: TaskRecord, runtime: Runtime) -> Network:
        return expert.network(runtime.device)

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
            if settings.exemplars and len(task.train) <= FEW_EXAMPLES * task.classes:
                routes.append(Transfer(candidate.expert, "episodes"))
        return routes

    def size(self, task: Task, settings: AgentSettings, cell: str | None) -> int:
        return Expert.of(Network(architecture_for(task.shape, settings, cell))).parameters

    def recall(self, route: Route, own: list[TaskRecord], others: list[TaskRecord]) -> list[TaskRecord]:
        if isinstance(route, Transfer) and route.method == "episodes":
            return others + own
        return own if isinstance(route, Regularize) else []

    def learn(self, lesson: Lesson, runtime: Runtime) -> Outcome:
        route = lesson.route
        if isinstance(route, Search):
            trained, account = search(lesson, runtime, fresh)
            return replace(outcome_of(lesson, *trained, runtime), search=account)
        if (
            isinstance(route, Transfer)
            and method_of(route, "classification", "finetune", "episodes") == "episodes"
        ):
            network = lesson.source.network(runtime.device)
            fit = fit_centroids(network, lesson, runtime, episodes=True)
            return replace(outcome_of(lesson, fit.classifier, Expert.of(network), runtime), notes=fit.notes)
        teach = {"fresh": fresh, "reuse": _reuse, "transfer": transfer, "regularize": _regularize}
        return outcome_of(lesson, *teach[route.name](lesson, runtime), runtime)

    def utility(self, expert: Expert, record: TaskRecord, validation: Examples, runtime: Runtime) -> float:
        classifier = Classifier(expert.network(runtime.device), record.head, record.mirror)
        return balanced_accuracy(classifier, validation, runtime) or record.estimate or 0.0


def outcome_of(lesson: Lesson, classifier: Classifier, expert: Expert | None, runtime: Runtime) -> Outcome:
    task, estimate = lesson.task, None
    head = {f"head/{name}": stored(tensor) for name, tensor in vars(classifier.head).items()}
    if not len(task.validation):
        # The trained network has seen every row, so the estimate comes from the one that it started as.
        start = lesson.expert.network(runtime.device) if lesson.expert else _untrained(lesson, runtime)
        estimate = 1 - probe(start, task, runtime).error
    score = balanced_accuracy(classifier, task.validation, runtime)
    return Outcome(expert, head | exemplar_tensors(lesson), classifier.mirror, score, estimate=estimate)


def _untrained(lesson: Lesson, runtime: Runtime) -> Network:
    return new_network(
        architecture_for(lesson.task.shape, lesson.settings, lesson.cell), lesson.task, runtime
    )


def fresh(lesson: Lesson, runtime: Runtime) -> tuple[Classifier, Expert]:
    task, settings = lesson.task, lesson.settings
    teacher = None
    if settings.self_distillation:
        teacher = train_classifier(_untrained(lesson, runtime), task, settings, runtime, label="teacher")
    network = _untrained(lesson, runtime)
    return train_classifier(network, task, settings, runtime, teacher=teacher), Expert.of(network)


def _reuse(lesson: Lesson, runtime: Runtime) -> tuple[Classifier, None]:
    task, network = lesson.task, lesson.source.network(runtime.device)
    plain = Classifier(network, probe(network, task, runtime, len(task.train)).head)
    mirror = mirror_is_harmless(lambda x: plain.logits(x, runtime), task, lesson.settings)
    return Classifier(network, plain.head, mirror), None


def transfer(lesson: Lesson, runtime: Runtime) -> tuple[Classifier, Expert]:
    copied = lesson.source.architecture
    if copied.cell:  # The skeleton takes any image size, so the copy works at the new task's own.
        copied = copied.model_copy(update={"shape": skeleton_shape(lesson.task.shape, lesson.settings)})
    network = lesson.source.network(runtime.device, copied)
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
