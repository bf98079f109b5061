"""The seven invariants of docs/architecture.md."""

import json
import random
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support import (
    THREE_TASKS,
    all_tensors,
    examine,
    new_agent,
    same_tensors,
    save_digits,
    scenario_of,
    simulate,
    tasks_of,
    teach,
    write_scenario,
)

import lifelong
from lifelong import Fresh, Regularize, Reuse, Transfer
from lifelong.agent.affinity import MEASURES
from lifelong.simulator.run_folder import load_memory
from lifelong.streams.named_sets import bundled_digits
from lifelong.streams.stream import Stream
from lifelong.streams.task import Task, Trial


def generator_states():
    return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()


def share_then_reuse(seen):
    seen.closest("prototype")
    return [Fresh(), Regularize("expert:1", "replay"), Reuse("expert:1")][seen.task.position]


@pytest.mark.parametrize("policy", ["adaptive", "par", share_then_reuse])
def test_scrambled_test_data_changes_no_route_and_no_weight(policy):
    arrays, rng = bundled_digits(), np.random.default_rng(0)
    scrambled = save_digits("d.npz", y_test=rng.permutation(arrays["y_test"]), x_test=255 - arrays["x_test"])
    honest, journal = simulate(policy)
    cheated, cheated_journal = simulate(policy, [task | {"data": scrambled} for task in THREE_TASKS])
    assert [(e.route, e.reason) for e in journal] == [(e.route, e.reason) for e in cheated_journal]
    assert same_tensors(all_tensors(honest.memory), all_tensors(cheated.memory))
    assert cheated_journal[-1].metrics["average_accuracy"] < 0.6 < journal[-1].metrics["average_accuracy"]
    assert not any("test" in field.name for field in fields(Task))


def test_learning_depends_on_the_task_and_the_route_not_on_the_past():
    a, b, c = tasks_of()
    direct, winding = new_agent(), new_agent()
    teach(direct, a, Fresh())
    teach(winding, b, Fresh())
    teach(winding, a, Fresh())
    before = all_tensors(direct.memory)
    teach(direct, c, Transfer("expert:1"))
    teach(winding, c, Transfer("expert:2"))
    assert same_tensors(direct.memory["expert:2"].tensors, winding.memory["expert:3"].tensors)
    assert same_tensors(before, {key: t for key, t in all_tensors(direct.memory).items() if key in before})


def test_regularizing_makes_a_new_version_and_leaves_the_old_value():
    a, b, _ = tasks_of()
    agent = new_agent()
    teach(agent, a, Fresh())
    old = agent.memory["expert:1"]
    weights = {name: tensor.clone() for name, tensor in old.tensors.items()}
    teach(agent, b, Regularize("expert:1"))
    assert same_tensors(old.tensors, weights) and not same_tensors(agent.memory["expert:1"].tensors, weights)
    assert agent.memory["expert:1"].version == 2


def test_a_run_neither_reads_nor_moves_the_global_generators():
    def run(global_seed, seed):
        for reseed in (random.seed, np.random.seed, torch.manual_seed):
            reseed(global_seed)
        before = generator_states()
        result = lifelong.run(write_scenario(), "random", seed, progress=False)
        assert generator_states() == before
        return all_tensors(load_memory(result))

    first = run(1, seed=0)
    assert same_tensors(first, run(2, seed=0))
    assert not same_tensors(first, run(1, seed=1))


def test_every_cost_is_on_the_ledger():
    spent = []

    def policy(seen):
        spent.append(seen.spent.flops)
        seen.closest("prototype")
        return Fresh()

    agent, journal = simulate(policy)
    network = agent.memory["expert:1"].network("cpu")
    experts_and_extractor = 4 * sum(weight.numel() for weight in network.parameters())
    assert journal[-1].cost.parameters == experts_and_extractor + (3 + 4 + 2) * 129
    assert journal[-1].cost.memory_bytes > 9 * 20 * 64
    assert all(e.cost.flops[phase] > 0 for e in journal for phase in ("affinity", "training", "evaluation"))
    assert spent[1] == journal[0].cost.flops["affinity"] + journal[0].cost.flops["training"]
    assert simulate("independent")[1][-1].cost.flops["affinity"] == 0


def test_a_late_step_does_the_work_of_an_early_one():
    def policy(seen):
        seen.closest("probe")
        return Fresh()

    tasks = [{"data": "digits", "classes": [0, 1], "train_size": 10}] * 10
    _, journal = simulate(policy, tasks, shortlist=3, epochs=1)
    assert journal[-1].cost.flops == journal[3].cost.flops
    assert [list(entry.scores) for entry in journal] == [[position] for position in range(10)]
    assert len(journal[-1].edges) == len(journal[3].edges)


def test_only_tasks_whose_expert_changed_are_scored_again():
    assert [list(entry.scores) for entry in simulate(share_then_reuse)[1]] == [[0], [0, 1], [2]]


def test_the_heads_distilled_in_a_step_are_capped(monkeypatch):
    monkeypatch.setattr("lifelong.agent.agent.MOST_PROTECTED_TASKS", 2)
    tasks = [{"data": "digits", "classes": [0, 1], "train_size": 10}] * 5
    _, journal = simulate(
        lambda seen: Regularize("expert:1") if seen.candidates else Fresh(), tasks, epochs=1
    )
    training = [entry.cost.flops["training"] for entry in journal]
    assert training[1] < training[2] == training[4]


def test_measuring_and_evaluating_change_nothing():
    a, b, _ = tasks_of()
    agent = new_agent()
    teach(agent, a, Fresh())
    before, generators = all_tensors(agent.memory), generator_states()
    seen = agent.observe(b).observation
    for measure in MEASURES.built_in:
        assert seen.candidates[0].distance_by(measure) > 0
    assert seen.closest("causal") is None
    scores = [examine(agent.memory, Trial(a, a.validation)) for _ in "12"]
    assert scores[0] == scores[1]
    assert same_tensors(before, all_tensors(agent.memory)) and generators == generator_states()


def test_a_run_folder_is_plain_data_that_restores_the_agent():
    result = lifelong.run(write_scenario(), share_then_reuse, out="run", device="cpu", progress=False)
    Path("run").rename("moved")
    readers = {".json": lambda f: json.loads(f.read_text()), ".safetensors": load_file}
    for file in filter(Path.is_file, Path("moved").rglob("*")):
        assert (
            file.suffix in (".jsonl", ".csv", ".html")
            or not file.stat().st_size
            or readers[file.suffix](file)
        )
    assert len(list(Path("moved/memory").glob("*expert*"))) == 1

    memory = load_memory(lifelong.load("moved"))
    assert same_tensors(all_tensors(memory), all_tensors(simulate(share_then_reuse)[0].memory))
    for trial, task in zip(Stream.from_spec(scenario_of(), 0), result.tasks, strict=True):
        record = memory.solver_of(task.name)[1]
        assert (
            record.class_names == trial.task.class_names and len(record.exemplars) == 20 * trial.task.classes
        )
        assert examine(memory, trial).value == task.final_score
