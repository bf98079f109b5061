"""Runs a scenario from its first task to its report, in the loop that `resume` and `learn` share."""

import platform
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from lifelong.agent.agent import Agent
from lifelong.agent.policies import POLICIES
from lifelong.agent.policies.resolve import Policy, options_name, resolve_policy
from lifelong.agent.runtime import Progress, Runtime, make_runtime
from lifelong.simulator.baselines import Baseline, as_baseline, names_baseline
from lifelong.simulator.report.page import write_report
from lifelong.simulator.result import Manifest, Result
from lifelong.simulator.run_writer import RunWriter, new_run
from lifelong.simulator.scenario import Scenario
from lifelong.simulator.scoring_plan import CHECKPOINTS, ScoringPlan
from lifelong.simulator.simulation import Simulation, Step
from lifelong.simulator.watcher import Watcher
from lifelong.streams.errors import InputError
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
    checkpoints: int = CHECKPOINTS


def open_stream(scenario: Scenario, benchmark: Any, seed: int, progress: Progress | None = None) -> Stream:
    if benchmark is None:
        stream = Stream.from_spec(scenario, seed, progress=progress)
    else:
        stream = Stream.from_benchmark(benchmark, seed, scenario.setting)
    return stream if scenario.order is None else stream.reordered(scenario.order)


def contender_of(job: Job) -> Policy | Baseline:
    return as_baseline(job.policy) or resolve_policy(job.policy, job.scenario.policies)


def key_of(job: Job, contender: Policy | Baseline) -> str:
    """The contender's name, however it was passed and whatever a comparison calls it."""
    return options_name(job.policy) if isinstance(contender, Policy) else contender.name


def is_built_in(policy: object) -> bool:
    return isinstance(policy, str) and (policy in POLICIES.built_in or names_baseline(policy))


def new_simulation(job: Job, runtime: Runtime, plan: ScoringPlan) -> Simulation:
    scenario = job.scenario
    return Simulation(scenario, Agent(scenario.agent, runtime, job.seed, scenario.objective), plan)


def trials_of(stream: Stream, runtime: Runtime, start: int = 0) -> Iterator[Trial]:
    for position in range(start, len(stream)):
        with runtime.meter.phase("loading"):
            trial = stream.trial(position)
        yield trial


def run_job(job: Job, watcher: Watcher, started: float) -> Result:
    scenario, contender = job.scenario, contender_of(job)
    runtime = make_runtime(job.device, scenario.agent.precision, watcher.advanced, job.cache)
    with runtime.meter.phase("loading"):
        stream = open_stream(scenario, job.benchmark, job.seed, watcher.advanced)
    for note in stream.notes:
        watcher.note(note)
    plan, trials = ScoringPlan(stream.setting, len(stream), job.checkpoints), trials_of(stream, runtime)
    manifest = Manifest(
        scenario=scenario.model_dump(mode="json"),
        policy=job.name or contender.name,
        policy_key=key_of(job, contender),
        is_built_in=is_built_in(job.policy),
        seed=job.seed,
        setting=stream.setting,
        checkpoints=job.checkpoints,
        regret=job.regret,
        task_count=len(stream),
        data_sets=stream.data_sets,
        notes=list(stream.notes),
        environment=environment_of(runtime),
    )
    if isinstance(contender, Policy):
        simulation = new_simulation(job, runtime, plan)
        steps: Iterator[Step] = (simulation.step(trial, contender, job.regret) for trial in trials)
    else:
        steps = contender.steps(list(trials), scenario, plan, runtime, job.seed)
    with new_run(job.out, manifest) as writer:
        return drive(writer, steps, stream.names, watcher, started)


def drive(
    writer: RunWriter, steps: Iterator[Step], names: Sequence[str], watcher: Watcher, started: float
) -> Result:
    """Take a step for each of the named tasks, after those that the journal has."""
    done, publish_after = len(writer.journal), 0.0
    total = done + len(names)
    watcher.run_opened(writer.journal)
    try:
        for position, name in enumerate(names, done):
            watcher.task_started(name, position, total)
            writer.append(next(steps))
            watcher.task_finished(writer.journal[-1])
            if position + 1 < total and (now := time.perf_counter()) >= publish_after:
                writer.publish(now - started)
                publish_after = now + (time.perf_counter() - now) / PUBLISHING_SHARE
        return conclude(writer, started)
    except BaseException as error:
        if len(writer.journal) > done:
            with suppress(InputError):  # The disk may be full, and the journal has it all.
                writer.publish(time.perf_counter() - started)
        if len(writer.journal) > done or 0 < done < writer.manifest.task_count:
            kept = (
                f"The {len(writer.journal)} of {total} tasks that finished are kept; "
                f"go on with lifelong resume {writer.folder}"
            )
            error.add_note(kept)
            if isinstance(error, KeyboardInterrupt):  # The command line shows no traceback for it.
                watcher.note(kept)
        raise


def conclude(writer: RunWriter, started: float) -> Result:
    result = writer.publish(time.perf_counter() - started)
    write_report(result)
    return writer.summarise(replace(result, wall_seconds=time.perf_counter() - started))


def environment_of(runtime: Runtime) -> dict[str, Any]:
    return {
        "device": str(runtime.device),
        "precision": "bf16" if runtime.bf16 else "fp32",
        "threads": torch.get_num_threads(),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}},
    }
