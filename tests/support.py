"""Small problems that tests share."""

from pathlib import Path

import numpy as np
import torch

from lifelong.agent.agent import Agent
from lifelong.agent.policies.resolve import resolve_policy
from lifelong.agent.runtime import make_runtime
from lifelong.simulator.exams import EXAMS
from lifelong.simulator.exams.exam import Hall
from lifelong.simulator.scenario import Scoring, build_scenario
from lifelong.simulator.simulation import Simulation
from lifelong.streams.named_sets import bundled_digits
from lifelong.streams.stream import Stream
from lifelong.streams.task import Examples, Task

ROOT = Path(__file__).parents[1]
QUICK = {"preset": "fast", "epochs": 4, "batch_size": 32}
THREE_TASKS = [
    {"name": "a", "data": "digits", "classes": [0, 1, 2], "train_size": 120},
    {"name": "b", "data": "digits", "classes": [3, 4, 5, 6], "train_size": 120},
    {"name": "c", "data": "digits", "classes": [7, 8], "train_size": 100},
]


def scenario_of(tasks=THREE_TASKS, **agent):
    return build_scenario({"name": "test", "tasks": tasks, "agent": QUICK | agent}, None, "test")


def tasks_of(tasks=THREE_TASKS, seed=0):
    return [trial.task for trial in Stream.from_spec(scenario_of(tasks), seed)]


def new_agent(seed=0, **settings):
    return Agent(scenario_of(**settings).agent, make_runtime("cpu"), seed)


def teach(agent, task, route):
    return agent.learn(agent.observe(task), route)


def simulate(policy, tasks=THREE_TASKS, seed=0, **settings):
    """The agent and the journal of a run that writes no files."""
    stream = Stream.from_spec(scenario_of(tasks), seed)
    simulation, chosen = (
        Simulation(scenario_of(tasks), new_agent(seed, **settings)),
        resolve_policy(policy, {}),
    )
    return simulation.agent, [simulation.step(trial, chosen).entry for trial in stream]


def examine(memory, trial, **scoring):
    hall = Hall(make_runtime("cpu"), 0, Scoring(**scoring))
    return EXAMS.load(trial.task.kind)(trial, hall).score(*memory.solver_of(trial.task.name), hall)


def write_scenario(file="stream.toml", tasks=THREE_TASKS, **agent):
    def lines(table):
        return "".join(f"{key} = {_toml(value)}\n" for key, value in table.items())

    text = "".join(f"[[tasks]]\n{lines(task)}" for task in tasks) + f"[agent]\n{lines(QUICK | agent)}"
    Path(file).write_text(text, encoding="utf-8")
    return file


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return str(value).lower() if isinstance(value, bool) else repr(value)


def save_digits(file, **changes):
    np.savez(file, **(bundled_digits() | changes))
    return str(Path(file).resolve())


def task_from(x, y, name="made", validation=60):
    rows, classes = Examples(x, y), int(y.max()) + 1
    return Task(name, tuple(map(str, range(classes))), rows[validation:], rows[:validation])


def all_tensors(memory):
    nodes = [node for kind in ("expert", "extractor", "task") for node in memory.nodes(kind)]
    return {(node, name): tensor.clone() for node in nodes for name, tensor in memory[node].tensors.items()}


def same_tensors(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)
