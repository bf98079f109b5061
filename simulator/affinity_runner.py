"""Measures every pair of a stream's tasks, with an ε-network standing for each."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from lifelong.agent.affinity.approximation import approximation
from lifelong.agent.affinity.measure import Bench, Measure, Reading, Solver, Subject, load_measure
from lifelong.agent.agent import Agent
from lifelong.agent.learners import kind_of
from lifelong.agent.networks.network import architecture_for, pretrained_network
from lifelong.agent.routes import Fresh
from lifelong.agent.runtime import Runtime, make_runtime
from lifelong.agent.settings import AgentSettings
from lifelong.simulator.affinity_table import AffinityTable, nearest_sources
from lifelong.simulator.report.page import write_affinity_report
from lifelong.simulator.run_folder import as_json, claim_folder, write_atomically
from lifelong.simulator.runner import open_stream
from lifelong.simulator.scenario import Scenario
from lifelong.simulator.watcher import Watcher
from lifelong.streams.errors import InputError
from lifelong.streams.seeds import owned_randomness
from lifelong.streams.stream import Stream
from lifelong.streams.task import Task

MOST_TASKS = 200


def subjects_of(tasks: Iterable[Task], settings: AgentSettings, runtime: Runtime, seed: int) -> list[Subject]:
    @functools.cache
    def extractor() -> nn.Module:
        name = settings.extractor
        if name and (network := pretrained_network(name)).architecture.accepts(first.shape):
            return network.to(runtime.device)
        return subjects[0].solver.network

    bench = Bench(settings, runtime, seed, extractor)
    subjects: list[Subject] = [Subject(task, bench, _solver) for task in tasks]
    first = subjects[0].task
    for other in subjects:
        if first.columns != other.task.columns:
            raise InputError(
                f"{first.name!r} and {other.task.name!r} have different columns; measure them apart"
            )
        if not architecture_for(first.shape, settings).accepts(other.task.shape):
            raise InputError(
                f"no network takes both {first.name!r}, shaped {first.shape}, and "
                f"{other.task.name!r}, shaped {other.task.shape}; measure them apart"
            )
    return subjects


def _solver(subject: Subject) -> Solver:
    """A classifier's ε-network. A task of another kind is learned as `Fresh` would learn it."""
    task, bench, kind = subject.task, subject.bench, kind_of(subject.task.kind)
    if kind.family == "classifier":
        return approximation(subject)
    agent = Agent(bench.settings, bench.runtime, bench.seed)
    agent.learn(agent.observe(task), Fresh())
    return Solver(kind.network(*agent.memory.solver_of(task.name), bench.runtime), None)


def _measured(stream: Stream, name: str | None) -> tuple[str, list[Task], list[str]]:
    """The measure, the tasks that it takes, and a note on any others."""
    if len(stream) > MOST_TASKS:
        raise InputError(f"{len(stream)} tasks are past the limit of {MOST_TASKS} for a table of all pairs")
    tasks = [trial.task for trial in stream]
    usual = kind_of(tasks[0].kind).measure
    name = name or ("fisher" if usual == "probe" else usual)
    taken = list(filter(load_measure(name).takes, tasks))
    if not taken:
        raise InputError(f"{name} does not measure {tasks[0].kind} tasks; try {usual}")
    others = ", ".join(task.name for task in tasks if task not in taken)
    return name, taken, [f"{name} does not measure {others}"] if others else []


def read_pair(measure: Measure, source: Subject, target: Subject) -> Reading:
    with target.bench.runtime.meter.phase("affinity"), owned_randomness(target.bench.seed):
        return measure.read(source, target)


def measure_scenario(
    scenario: Scenario,
    benchmark: Any,
    name: str | None,
    seeds: Sequence[int],
    out: Path | None,
    device: str,
    cache: bool,
    watcher: Watcher,
) -> AffinityTable:
    load_measure(name or "fisher")  # A misspelt name should not wait for the data.
    runtime = make_runtime(device, scenario.agent.precision, watcher.advanced, cache)
    readings, notes = [], list[str]()
    for turn, seed in enumerate(seeds):
        stream = open_stream(scenario, benchmark, seed)
        name, tasks, left_out = _measured(stream, name)
        measure, names = load_measure(name), [task.name for task in tasks]
        notes += [*stream.notes, *left_out]
        encode = Agent(scenario.agent, runtime, seed).encode
        subjects = subjects_of(map(encode, tasks), scenario.agent, runtime, seed)
        for position, source in enumerate(subjects):
            watcher.task_started(
                f"from {source.task.name}", turn * len(names) + position, len(seeds) * len(names)
            )
            readings += [read_pair(measure, source, target) for target in subjects]

    assert name
    shape = len(seeds), len(names), len(names)
    by_seed = np.reshape([reading.distance for reading in readings], shape)
    trusted = np.reshape([not reading.flag for reading in readings], shape).all(0)
    folder = claim_folder(out, scenario.name, "affinity", Path(name).name)
    table = AffinityTable(
        scenario=scenario.name,
        measure=name,
        seeds=list(seeds),
        tasks=names,
        distances=by_seed.mean(0).tolist(),
        spread=by_seed.std(0, ddof=1).tolist() if len(seeds) > 1 else None,
        by_seed=by_seed.tolist(),
        trusted=np.asarray(trusted).tolist(),
        flags=list(dict.fromkeys(reading.flag for reading in readings if reading.flag)),
        notes=list(dict.fromkeys(notes)),
        nearest=nearest_sources(names, by_seed.mean(0), np.asarray(trusted)),
        seconds=sum(runtime.meter.seconds.values()),
        flops=runtime.meter.flops.total(),
        report=str(folder / "report.html"),
    )
    write_atomically(folder / "affinity.json", as_json(table.summary()))
    write_affinity_report(table)
    return table
