"""Runs a scenario from its first task to its report."""

import platform
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from lifelong.agent.agent import Agent
from lifelong.agent.policies.resolve import resolve_policy
from lifelong.agent.runtime import Runtime, make_runtime
from lifelong.simulator.report.page import write_report
from lifelong.simulator.result import Manifest, Result
from lifelong.simulator.run_folder import RunWriter
from lifelong.simulator.scenario import Scenario
from lifelong.simulator.simulation import Simulation
from lifelong.simulator.watcher import Watcher
from lifelong.streams.stream import Stream

# Derived files grow with the run, so they are rewritten only as often as costs this share of its time.
PUBLISHING_SHARE = 0.02
PACKAGES = ("lifelong", "torch", "torchvision", "avalanche-lib", "numpy")


def open_stream(scenario: Scenario, benchmark: Any, seed: int) -> Stream:
    return Stream.from_spec(scenario, seed) if benchmark is None else Stream.from_benchmark(benchmark, seed)


def run_scenario(
    scenario: Scenario,
    benchmark: Any,
    policy: object,
    seed: int,
    out: Path | None,
    device: str,
    watcher: Watcher,
    started: float,
) -> Result:
    chosen = resolve_policy(policy, scenario.policies)
    runtime = make_runtime(device, scenario.agent.precision, watcher.advanced)
    with runtime.meter.phase("loading"):
        stream = open_stream(scenario, benchmark, seed)
    for note in stream.notes:
        watcher.note(note)
    manifest = Manifest(
        scenario=scenario.model_dump(mode="json"),
        policy=chosen.name,
        seed=seed,
        setting="task",
        task_count=len(stream),
        data_sets=stream.data_sets,
        notes=list(stream.notes),
        environment=_environment(runtime),
    )
    simulation, writer = (
        Simulation(stream, Agent(scenario.agent, runtime, seed), scenario.scoring),
        RunWriter(out, manifest),
    )
    publish_after = 0.0
    try:
        for position, name in enumerate(stream.names):
            watcher.task_started(name, position, len(stream))
            writer.append(simulation.step(chosen))
            watcher.task_finished(writer.journal[-1])
            if (now := time.perf_counter()) >= publish_after:
                writer.publish(now - started)
                publish_after = now + (time.perf_counter() - now) / PUBLISHING_SHARE
    except BaseException as error:
        if writer.journal:
            kept = writer.publish(time.perf_counter() - started)
            error.add_note(
                f"The {len(kept.tasks)} of {len(stream)} tasks that finished are kept in {kept.run}."
            )
        raise
    write_report(writer.publish(time.perf_counter() - started))
    return writer.publish(time.perf_counter() - started)


def _environment(runtime: Runtime) -> dict[str, Any]:
    return {
        "device": str(runtime.device),
        "precision": "bf16" if runtime.bf16 else "fp32",
        "threads": torch.get_num_threads(),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}},
    }
