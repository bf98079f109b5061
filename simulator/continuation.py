"""Takes a run up again in a new process: to its end, or by one more task."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from lifelong.agent.memory import Memory, task_node
from lifelong.agent.policies.resolve import Policy, options_name
from lifelong.agent.runtime import make_runtime
from lifelong.simulator.baselines import Baseline
from lifelong.simulator.journal import Addition, Entry
from lifelong.simulator.passed_again import stored_scenario
from lifelong.simulator.result import Manifest, Result
from lifelong.simulator.run_folder import memory_of
from lifelong.simulator.run_writer import RunWriter, reopened_run
from lifelong.simulator.runner import (
    Job,
    conclude,
    contender_of,
    drive,
    environment_of,
    is_built_in,
    key_of,
    new_simulation,
    open_stream,
    trials_of,
)
from lifelong.simulator.scenario import Overrides, Scenario, build_scenario
from lifelong.simulator.scoring_plan import ScoringPlan
from lifelong.simulator.simulation import Step, held_out_digest
from lifelong.simulator.watcher import Watcher
from lifelong.streams.errors import InputError, some_of
from lifelong.streams.schema import TaskSpec, validate
from lifelong.streams.stream import Stream
from lifelong.streams.task import Trial


@dataclass(frozen=True)
class Passed:
    """What a run folder cannot supply. Without a `policy`, the run's own must be a built-in one."""

    policy: object
    benchmark: Any
    overrides: Overrides | None
    device: str | None
    cache: bool


def resume_run(folder: Path, passed: Passed, watcher: Watcher, started: float) -> Result:
    with reopened_run(folder) as writer, _threads_of(writer.manifest):
        manifest, journal = writer.manifest, list(writer.journal)
        if len(journal) >= manifest.task_count:
            watcher.note(f"{folder} has no task left to learn")
            watcher.run_opened(journal)
            return conclude(writer, started)
        job = _job(writer, passed, passed.device or manifest.environment["device"], ["agent.max_parameters"])
        contender, facts = _contender(job, writer)
        runtime = make_runtime(job.device, job.scenario.agent.precision, watcher.advanced, job.cache)
        stream = _same_stream(job, manifest, watcher)
        facts["notes"] += _differences(manifest.environment, environment_of(runtime), len(journal))
        if (cap := job.scenario.agent.max_parameters) != manifest.scenario["agent"].get("max_parameters"):
            facts["notes"].append(f"Resumed at task {len(journal) + 1} with agent.max_parameters = {cap}")
        plan = ScoringPlan(manifest.setting, len(stream), manifest.checkpoints)

        def recall(position: int) -> Trial:
            return _same_trial(stream.trial(position), journal[position])

        if isinstance(contender, Policy):
            simulation = new_simulation(job, runtime, plan)
            simulation.restore(journal, memory_of(folder, journal, job.scenario.agent), recall, ahead=True)
            trials = trials_of(stream, runtime, len(journal))
            steps: Iterator[Step] = (simulation.step(trial, contender, job.regret) for trial in trials)
        else:  # A baseline's state is not stored, so it repeats its finished tasks.
            everything = [*map(recall, range(len(journal))), *trials_of(stream, runtime, len(journal))]
            steps = islice(
                contender.steps(everything, job.scenario, plan, runtime, job.seed), len(journal), None
            )
        return drive(writer, _marked(steps, facts), stream.names[len(journal) :], watcher, started)


def add_task(
    folder: Path, task: Mapping[str, Any], passed: Passed, watcher: Watcher, started: float
) -> Result:
    """`task` is a `[[tasks]]` table. Nothing is written unless it has been learned."""
    name = validate(TaskSpec, task, "task").name
    with reopened_run(folder) as writer:
        manifest, journal = writer.manifest, list(writer.journal)
        if len(journal) < manifest.task_count:
            raise InputError(f"{folder} has not finished; first run lifelong resume {folder}")
        if any(entry.name == name for entry in journal):
            raise InputError(f"{folder} already has a task named {name!r}; choose another --name")
        job = _job(writer, passed, passed.device or "auto", free=("agent", "image_size"))
        policy, facts = _contender(job, writer)
        if not isinstance(policy, Policy):
            raise InputError(f"{folder} is a run of the baseline {policy.name}, which keeps no weights")
        runtime = make_runtime(job.device, job.scenario.agent.precision, watcher.advanced, job.cache)
        memory = memory_of(folder, journal, job.scenario.agent)
        earlier = _EarlierTasks(job, manifest, journal, memory, watcher)
        simulation = new_simulation(job, runtime, ScoringPlan(manifest.setting))
        simulation.restore(journal, memory, earlier.recall, ahead=False)
        with runtime.meter.phase("loading"):
            stream = earlier.added_stream(task, job.scenario.most_side, len(journal))
        facts["added"] = Addition(
            task=stream.plans[0].spec.model_dump(mode="json"),
            image_size=job.scenario.most_side,
            data_sets=stream.data_sets,
        )
        facts["notes"] += stream.notes

        def steps() -> Iterator[Step]:
            step = simulation.step(next(trials_of(stream, runtime)), policy)
            facts["notes"] += earlier.notes(step.entry)
            yield step

        return drive(writer, _marked(steps(), facts), stream.names, watcher, started)


class _EarlierTasks:
    """Reads earlier tasks' data only when a score needs it, and says why if that fails."""

    def __init__(
        self, job: Job, manifest: Manifest, journal: Sequence[Entry], memory: Memory, watcher: Watcher
    ) -> None:
        self._job, self._manifest, self._journal = job, manifest, journal
        self._memory, self._watcher = memory, watcher
        self._stream: Stream | InputError | None = None
        self._causes: dict[int, str] = {}

    def added_stream(self, task: Mapping[str, Any], image_size: int, position: int) -> Stream:
        """A table with the columns of an earlier one keeps its encoding, so that its experts can serve."""
        known = [self._memory[task_node(entry.name)].columns for entry in self._journal[:position]]
        alone = {
            "name": "added",
            "setting": self._manifest.setting,
            "image_size": image_size,
            "tasks": [task],
        }
        return Stream.from_spec(
            build_scenario(alone, None, "task"),
            self._job.seed,
            list(filter(None, known)),
            self._watcher.advanced,
        )

    def recall(self, position: int) -> Trial | None:
        entry = self._journal[position]
        try:
            if added := entry.added:
                return _same_trial(self.added_stream(added.task, added.image_size, position).trial(0), entry)
            return _same_trial(self._scenario_stream().trial(position), entry)
        except InputError as error:
            self._causes[position] = str(error).splitlines()[0]
            return None

    def _scenario_stream(self) -> Stream:
        if self._stream is None:
            # The new task's settings may read images at another size than the earlier ones were.
            size = build_scenario(self._manifest.scenario, None, "run.json").most_side
            job = replace(self._job, scenario=self._job.scenario.model_copy(update={"image_size": size}))
            try:
                self._stream = _same_stream(job, self._manifest, self._watcher)
            except InputError as error:
                self._stream = error
        if isinstance(self._stream, InputError):
            raise self._stream
        return self._stream

    def notes(self, entry: Entry) -> list[str]:
        if not (lost := [position for position in self._causes if position in entry.scores]):
            return []
        names = some_of([repr(self._journal[position].name) for position in lost])
        cause = self._causes[lost[0]]
        return [
            f"Learning {entry.name!r} may have changed {names}, which could not be scored again ({cause})"
        ]


def _job(writer: RunWriter, passed: Passed, device: str, free: Sequence[str] = ()) -> Job:
    manifest, policy = writer.manifest, passed.policy
    scenario = stored_scenario(manifest, passed.overrides, free)
    if policy is None:
        policy = manifest.policy_key or manifest.policy
        if not (manifest.is_built_in and is_built_in(policy)):
            raise InputError(
                f"the run used the policy {manifest.policy!r}, and a run folder never loads code by itself; "
                "pass it again with --policy"
            )
    if passed.benchmark is not None and _has_tasks(scenario):
        raise InputError(f"{writer.folder} is a run of a scenario, and takes no benchmark")
    return Job(scenario, passed.benchmark, policy, manifest.seed, None, device, passed.cache, manifest.regret)


def _has_tasks(scenario: Scenario) -> bool:
    return bool(scenario.tasks or scenario.split or scenario.generator)


def _contender(job: Job, writer: RunWriter) -> tuple[Policy | Baseline, dict[str, Any]]:
    """In the state that it last had in this run, with what the journal should say if it is a newcomer."""
    contender, manifest, journal = contender_of(job), writer.manifest, writer.journal
    key, own = key_of(job, contender), manifest.policy_key or options_name(manifest.policy)
    was_baseline = bool(journal) and not journal[0].nodes
    if key != own and (was_baseline or not isinstance(contender, Policy)):
        raise InputError(f"{contender.name} cannot take over a run of {manifest.policy}")
    states = [entry.policy_state for entry in journal if (entry.policy or own) == key]
    if states and isinstance(contender, Policy):
        contender.restore(states[-1])
    before = (journal[-1].policy if journal else None) or own
    notes = [f"From task {len(journal) + 1} on, the policy is {key}, not {before}"] * (key != before)
    return contender, {"policy": None if key == own else key, "notes": notes}


def _marked(steps: Iterator[Step], facts: dict[str, Any]) -> Iterator[Step]:
    """The steps with these facts in their entries; only the first has the notes."""
    for step in steps:
        yield step.with_facts(**facts)
        facts = facts | {"notes": []}


def _same_stream(job: Job, manifest: Manifest, watcher: Watcher) -> Stream:
    if job.benchmark is None and not _has_tasks(job.scenario):
        raise InputError("the run is of an Avalanche benchmark; pass it again in Python, as benchmark=")
    stream = open_stream(job.scenario, job.benchmark, job.seed, watcher.advanced)
    # Sources are matched by their order, since they may have moved.
    for (source, now), then in zip(stream.data_sets.items(), manifest.data_sets.values(), strict=False):
        if now["sha256"] != then["sha256"]:
            sizes = [facts["train_rows"] + facts["test_rows"] for facts in (now, then)]
            detail = " ({:,} rows, not {:,})".format(*sizes) if len(set(sizes)) > 1 else ""
            raise InputError(f"{source} has changed since the run began{detail}")
    if (len(stream), len(stream.data_sets)) != (manifest.task_count, len(manifest.data_sets)):
        raise InputError(
            f"the run had {manifest.task_count} tasks from {len(manifest.data_sets)} sources, "
            f"and now has {len(stream)} from {len(stream.data_sets)}"
        )
    return stream


def _same_trial(trial: Trial, entry: Entry) -> Trial:
    is_same = trial.task.name == entry.name and trial.task.train.digest() == entry.data_sha256
    if not is_same or entry.held_out_sha256 not in (None, held_out_digest(trial)):
        raise InputError(f"the data of task {entry.name!r} has changed since it was learned")
    return trial


@contextmanager
def _threads_of(manifest: Manifest) -> Iterator[None]:
    """The thread count decides the order of sums, and so the last digits of every weight."""
    own = torch.get_num_threads()
    torch.set_num_threads(max(1, min(manifest.environment["threads"], os.cpu_count() or 1)))
    try:
        yield
    finally:
        torch.set_num_threads(own)


def _differences(then: Mapping[str, Any], now: Mapping[str, Any], done: int) -> list[str]:
    then, now = ({**facts, **facts["versions"], "versions": None} for facts in (then, now))
    changed = ", ".join(f"{key} {now[key]} (was {then.get(key)})" for key in now if now[key] != then.get(key))
    note = f"Resumed at task {done + 1} with {changed}, so results may differ from an uninterrupted run's"
    return [note] if changed else []
