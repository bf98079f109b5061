"""Measures one new task against memory, on demand."""

from functools import cache

from torch import nn

from lifelong.agent.affinity.approximation import approximation
from lifelong.agent.affinity.measure import Bench, Measure, Reading, Solver, Subject, load_measure
from lifelong.agent.affinity.probe import PROBE
from lifelong.agent.learners import kind_of
from lifelong.agent.memory import Memory, task_node
from lifelong.agent.networks.network import architecture_for, pretrained_network
from lifelong.agent.observation import ExpertDistance
from lifelong.agent.records import Expert, Extractor, TaskRecord, stored
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.agent.training.classifier import Classifier, new_network
from lifelong.agent.training.probe import probe
from lifelong.agent.training.validation import balanced_accuracy
from lifelong.streams.seeds import derive_seed, owned_randomness
from lifelong.streams.task import Task

MOST_TASKS_PER_EXPERT = 8
KEPT = "kept/"


class Gauge:
    """Memory stays as it is while a policy measures; `commit` stores the readings afterwards."""

    def __init__(
        self,
        task: Task,
        shortlisted: dict[str, list[TaskRecord]],
        memory: Memory,
        settings: AgentSettings,
        runtime: Runtime,
        seed: int,
    ) -> None:
        self._task, self._shortlisted, self._memory, self._runtime = task, shortlisted, memory, runtime
        self._bench = Bench(settings, runtime, seed, cache(self._extractor))
        self._target = Subject(task, self._bench, approximation)
        self._sources: dict[str, Subject] = {}
        self._measures: dict[str, Measure] = {}
        self._readings: dict[tuple[str, str], Reading] = {}
        self._new_extractors: dict[str, Extractor] = {}
        for name in (*settings.measures, kind_of(task.kind).measure):
            self.ask(name)

    def ask(self, measure: str) -> Measure:
        """Note that the policy uses this measure, so that this task is prepared for it."""
        if measure not in self._measures:
            self._measures[measure] = load_measure(measure)
        return self._measures[measure]

    def to_expert(self, expert: str, measure: str) -> ExpertDistance:
        combine, records = self.ask(measure).combine, self._shortlisted[expert]
        if not self.ask(measure).takes(self._task):
            return ExpertDistance(1.0, records[0].name, trusted=False)
        # Where one task speaks for the expert, it should be one that can show the expert's worth.
        witness = min(records, key=lambda record: record.validation_score is None)
        records = records[:MOST_TASKS_PER_EXPERT] if combine else [witness]
        readings = {record.name: self._read(record, measure) for record in records}
        trusted = {name: reading for name, reading in readings.items() if not reading.flag}
        distances = {name: reading.distance for name, reading in (trusted or readings).items()}
        nearest = min(distances, key=distances.__getitem__)
        return ExpertDistance((combine or min)(distances.values()), nearest, bool(trusted))

    def nearest_task(self, expert: str) -> str:
        """The expert's closest task: by the first measure taken of it, or else by summary."""
        names = [record.name for record in self._shortlisted[expert]]
        taken = [measure for source, measure in self._readings if source in names]
        return self.to_expert(expert, taken[0]).task if taken else names[0]

    def difficulty(self) -> float:
        if not PROBE.takes(self._task):
            return 1.0
        with (
            self._runtime.meter.phase("affinity"),
            owned_randomness(derive_seed(self._bench.seed, "difficulty")),
        ):
            untrained = new_network(
                architecture_for(self._task.shape, self._bench.settings), self._task, self._runtime
            )
            return probe(untrained, self._task, self._runtime).error

    def commit(self) -> None:
        """Store the readings as edges, and what the measures keep with each task."""
        node = task_node(self._task.name)
        record = self._memory[node]
        self._target.make_solver = lambda _: self._expert_solver(record)
        self._target.forget("solver")
        for measure in self._measures.values():
            if measure.prepare and measure.takes(self._task):
                with self._runtime.meter.phase("affinity"), owned_randomness(self._bench.seed):
                    measure.prepare(self._target)
        for name, extractor in self._new_extractors.items():
            self._memory.put(name, extractor)
        for subject in (*self._sources.values(), self._target):
            self._store_kept(subject)
        for (source, name), reading in self._readings.items():
            facts = {"measure": name, "distance": reading.distance, "flag": reading.flag}
            self._memory.link(task_node(source), node, "affinity", **facts)

    def _store_kept(self, subject: Subject) -> None:
        node = task_node(subject.task.name)
        record = self._memory[node]
        new = {
            KEPT + name: stored(t)
            for name, t in subject.kept.items()
            if record.tensors.get(KEPT + name) is not t
        }
        if new:
            self._memory.put(node, record.model_copy(update={"tensors": record.tensors | new}))

    def _read(self, record: TaskRecord, measure: str) -> Reading:
        if (record.name, measure) not in self._readings:
            with self._runtime.meter.phase("affinity"), owned_randomness(self._bench.seed):
                self._readings[record.name, measure] = self._measures[measure].read(
                    self._source(record), self._target
                )
        return self._readings[record.name, measure]

    def _source(self, record: TaskRecord) -> Subject:
        if record.name not in self._sources:
            task = Task(record.name, record.class_names, record.exemplars, record.exemplars[:0], record.kind)
            kept = {name.removeprefix(KEPT): t for name, t in record.tensors.items() if name.startswith(KEPT)}
            self._sources[record.name] = Subject(
                task, self._bench, lambda _: self._expert_solver(record), kept, in_memory=True
            )
        return self._sources[record.name]

    def _expert_solver(self, record: TaskRecord) -> Solver:
        expert, _ = self._memory.solver_of(record.name)
        network, score = kind_of(record.kind).network(expert, record, self._runtime), record.validation_score
        if score is not None and expert.version > 1:  # Later tasks may have undone what it knew.
            now = balanced_accuracy(Classifier(network, record.head), record.exemplars, self._runtime)
            score = score if now is None else min(score, now)
        return Solver(network, score, expert.version)

    def _extractor(self) -> nn.Module:
        """The pretrained network that the settings name, or a frozen copy of the first suitable expert."""
        memory, shape, name = self._memory, self._task.shape, self._bench.settings.extractor
        records = [memory[node] for node in memory.nodes("extractor")]
        if name and len(shape) == 3 and not any(record.architecture.timm for record in records):
            records.insert(0, Expert.of(pretrained_network(name)))
        records += [memory[node] for node in memory.nodes("expert")]
        records = [record for record in records if record.architecture.family == "classifier"]
        found = next(record for record in records if record.architecture.accepts(shape))
        if not isinstance(found, Extractor):
            self._new_extractors[f"extractor:{memory.counts['extractor'] + 1}"] = Extractor(**dict(found))
        network: nn.Module = found.network(self._runtime.device)
        return network
