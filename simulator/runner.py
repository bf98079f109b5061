"""Runs a scenario from its first task to its report."""

import platform
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from lifelong.agent.agent import Agent
from lifelong.agent.policies.resolve import Policy, resolve_policy
from lifelong.agent.runtime import Runtime, make_runtime
from lifelong.simulator.baselines import Baseline, as_baseline
from lifelong.simulator.report.page import write_report
from lifelong.simulator.result import Manifest, Result
from lifelong.simulator.run_folder import RunWriter
from lifelong.simulator.scenario import Scenario
from lifelong.simulator.scoring_plan import ScoringPlan
from lifelong.simulator.simulation import Simulation, Step
from lifelong.simulator.watcher import Watcher
from lifelong.streams.stream import Stream
from lifelong.streams.task import Trial

# Derived files grow with the run, so they are rewritten only as often as costs this share of its time.
PUBLISHING_SHARE = 0.02
PACKAGES = ("lifelong", "torch", "torchvision", "avalanche-lib", "numpy")


@dataclass(frozen=True)
class Job:
    """One run. `policy` may also be a baseline, and `name` replaces its own."""

    scenario: Scenario
    benchmark: Any
    policy: object
    seed: int
    out: Path | None
    device: str
    cache: bool
    regret: bool
    name: str | None = None


def open_stream(scenario: Scenario, benchmark: Any, seed: int) -> Stream:
    if benchmark is None:
        stream = Stream.from_spec(scenario, seed)
    else:
        stream = Stream.from_benchmark(benchmark, seed, scenario.setting)
    return stream if scenario.order is None else stream.reordered(scenario.order)


def contender_of(job: Job) -> Policy | Baseline:
    return as_baseline(job.policy) or resolve_policy(job.policy, job.scenario.policies)


def _steps(
    job: Job, contender: Policy | Baseline, stream: Stream, plan: ScoringPlan, runtime: Runtime
) -> Iterator[Step]:
    def trials() -> Iterator[Trial]:
        for position in range(len(stream)):
            with runtime.meter.phase("loading"):
                trial = stream.trial(position)
            yield trial

    scenario = job.scenario
    if not isinstance(contender, Policy):
        return contender.steps(list(trials()), scenario, plan, runtime, job.seed)
    simulation = Simulation(scenario, Agent(scenario.agent, runtime, job.seed, scenario.objective), plan)
    return (simulation.step(trial, contender, job.regret) for trial in trials())


def run_job(job: Job, watcher: Watcher, started: float) -> Result:
    scenario, seed, contender = job.scenario, job.seed, contender_of(job)
    runtime = make_runtime(job.device, scenario.agent.precision, watcher.advanced, job.cache)
    with runtime.meter.phase("loading"):
        stream = open_stream(scenario, job.benchmark, seed)
    for note in stream.notes:
        watcher.note(note)
    plan = ScoringPlan(stream.setting, len(stream))
    manifest = Manifest(
        scenario=scenario.model_dump(mode="json"),
        policy=job.name or contender.name,
        seed=seed,
        setting=plan.setting,
        task_count=len(stream),
        data_sets=stream.data_sets,
        notes=list(stream.notes),
        environment=_environment(runtime),
    )
    steps, writer = _steps(job, contender, stream, plan, runtime), RunWriter(job.out, manifest)
    publish_after = 0.0
    try:
        for position, name in enumerate(stream.names):
            watcher.task_started(name, position, len(stream))
            writer.append(next(steps))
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
