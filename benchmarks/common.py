"""What the benchmarks share: streams, tables, and targets that are met or missed in plain sight."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import Any

import torch

from lifelong.agent.agent import Agent
from lifelong.simulator.exams import EXAMS
from lifelong.simulator.exams.exam import Hall, Score
from lifelong.simulator.scenario import Scenario, Scoring, build_scenario, load_scenario
from lifelong.streams.stream import Stream
from lifelong.streams.task import Trial


def open_scenario(
    scenario: str | list[dict[str, Any]], seed: int, **overrides: Any
) -> tuple[Scenario, Stream]:
    """A built-in scenario or a list of tasks, with its stream."""
    if isinstance(scenario, str):
        resolved = load_scenario(scenario, overrides)
    else:
        resolved = build_scenario({"name": "benchmark", "tasks": scenario}, overrides, "benchmark")
    return resolved, Stream.from_spec(resolved, seed)


def score_on_test(agent: Agent, trial: Trial) -> float:
    return examine(agent, trial, Hall(agent.runtime, agent.seed, Scoring())).value


def examine(agent: Agent, trial: Trial, hall: Hall) -> Score:
    return EXAMS.load(trial.task.kind)(trial, hall).score(*agent.memory.solver_of(trial.task.name), hall)


def command_line(scenario: str, seed: int, policy: str = "adaptive") -> dict[str, Any]:
    """A run's summary, with the process's wall time and peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        options = f"--seed {seed} --policy {policy} --device cpu --no-cache --json".split()
        command = [sys.executable, "-m", "lifelong", "run", scenario, *options]
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
            summary = json.load(process.stdout)
            usage = os.wait4(process.pid, 0)[2]
        return summary | {"process": time.perf_counter() - started, "peak": usage.ru_maxrss * 1024}


def print_machine(device: str = "cpu") -> None:
    if device != "cpu":
        print(torch.cuda.get_device_name(device))
    capability = torch.backends.cpu.get_cpu_capability()
    print(
        f"{platform.machine()} {capability}, {torch.get_num_threads()} threads, torch {torch.__version__}\n"
    )


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*columns: str) -> None:
    print()
    print_row(*columns)
    print("|" + "---|" * len(columns), flush=True)


def spread(values: Iterable[float], scale: float = 1, digits: int = 1) -> str:
    """The mean and, for several values, the sample standard deviation."""
    scaled: Sequence[float] = [value * scale for value in values]
    return f"{fmean(scaled):.{digits}f}" + (f" ± {stdev(scaled):.{digits}f}" if len(scaled) > 1 else "")


def print_target(
    name: str, measured: float, *, at_least: float | None = None, at_most: float | None = None
) -> None:
    met = (at_least is None or measured >= at_least) and (at_most is None or measured <= at_most)
    bound = f"≥ {at_least:g}" if at_most is None else f"≤ {at_most:g}"
    print(f"{'met   ' if met else 'MISSED'} {name}: {measured:.4g} (target {bound})", flush=True)
