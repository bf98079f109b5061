"""Measures every pair of a stream's tasks, with an ε-network standing for each."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from lifelong.agent.affinity.approximation import approximation
from lifelong.agent.affinity.measure import Bench, Measure, Reading, Subject, load_measure
from lifelong.agent.networks.network import architecture_for, pretrained_network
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
from lifelong.streams.task import Task

MOST_TASKS = 200


def subjects_of(tasks: Iterable[Task], settings: AgentSettings, runtime: Runtime, seed: int) -> list[Subject]:
    @cache
    def extractor() -> nn.Module:
        name = settings.extractor
        if name and (network := pretrained_network(name)).architecture.accepts(first.shape):
            return network.to(runtime.device)
        return subjects[0].solver.network

    bench = Bench(settings, runtime, seed, extractor)
    subjects: list[Subject] = [Subject(task, bench, approximation) for task in tasks]
    first = subjects[0].task
    for other in subjects:
        if not architecture_for(first.shape, settings).accepts(other.task.shape):
            raise InputError(
                f"no network takes both {first.name!r}, shaped {first.shape}, and "
                f"{other.task.name!r}, shaped {other.task.shape}; measure them apart"
            )
    return subjects


def read_pair(measure: Measure, source: Subject, target: Subject) -> Reading:
    with target.bench.runtime.meter.phase("affinity"), owned_randomness(target.bench.seed):
        return measure.read(source, target)


def measure_scenario(
    scenario: Scenario,
    benchmark: Any,
    name: str,
    seeds: Sequence[int],
    out: Path | None,
    device: str,
    watcher: Watcher,
) -> AffinityTable:
    measure, runtime = load_measure(name), make_runtime(device, scenario.agent.precision, watcher.advanced)
    readings, notes = [], list[str]()
    for turn, seed in enumerate(seeds):
        stream = open_stream(scenario, benchmark, seed)
        names = list(stream.names)
        notes += stream.notes
        if len(names) > MOST_TASKS:
            raise InputError(
                f"{len(names)} tasks are past the limit of {MOST_TASKS} for a table of all pairs"
            )
        subjects = subjects_of((trial.task for trial in stream), scenario.agent, runtime, seed)
        for position, source in enumerate(subjects):
            watcher.task_started(
                f"from {source.task.name}", turn * len(names) + position, len(seeds) * len(names)
            )
            readings += [read_pair(measure, source, target) for target in subjects]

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
        seconds=runtime.meter.seconds["affinity"],
        flops=runtime.meter.flops["affinity"],
        report=str(folder / "report.html"),
    )
    write_atomically(folder / "affinity.json", as_json(table.summary()))
    write_affinity_report(table)
    return table
