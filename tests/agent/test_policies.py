import math
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from support import THREE_TASKS, new_agent, simulate, tasks_of, teach, write_scenario

import lifelong
from lifelong import Fresh, InputError, Reuse, Transfer
from lifelong.agent.affinity.prototype import prototype_distance
from lifelong.agent.affinity.shift import mean_shift
from lifelong.streams.task import Examples

REPEATED = [*THREE_TASKS[:2], THREE_TASKS[0] | {"name": "a again"}]


def test_prototype_distance_equals_a_loop_over_its_definition():
    rng = np.random.default_rng(0)
    x, y, means = rng.normal(size=(30, 4)), np.arange(30) % 3, rng.normal(size=(2, 4)) * 1.5
    q = 0
    for label in range(3):
        rows = x[y == label]
        own = [np.linalg.norm(row - np.delete(rows, i, 0).mean(0)) for i, row in enumerate(rows)]
        other = [min(np.linalg.norm(row - mean) for mean in means) for row in rows]
        q += max(0, np.mean(np.log(np.divide(other, own))))
    assert q > 0
    found = prototype_distance(Examples(torch.tensor(x), torch.tensor(y)), torch.tensor(means))
    assert found == pytest.approx(min(q, 1 - math.exp(-2 * q)))


@pytest.mark.parametrize("measure", ["probe", "prototype"])
def test_a_repeated_task_is_the_closest(measure):
    tasks = [
        {"name": f"t{i}", "data": "digits", "train_size": 200, "transform": {"permute": i % 2}}
        for i in range(3)
    ]
    closest = []
    simulate(lambda seen: closest.append(seen.closest(measure)) or Fresh(), tasks)
    assert closest[0] is None and (closest[2].task, closest[2].expert) == ("t0", "expert:1")


def test_par_shares_for_a_repeated_task_and_only_adds_a_head_for_a_small_one():
    _, journal = simulate("par", [*REPEATED, THREE_TASKS[0] | {"name": "small", "train_size": 30}])
    assert [(entry.route, entry.expert) for entry in journal[2:]] == [
        ("regularize", "expert:1"),
        ("reuse", "expert:1"),
    ]
    assert journal[1].expert == "expert:2"


def test_the_graph_records_routes_and_only_the_affinities_asked_for():
    def policy(seen):
        closest = seen.closest("probe") if seen.task.position == 2 else None
        return Transfer(closest.expert) if closest else Fresh()

    agent, journal = simulate(policy)
    graph = agent.memory.view()
    edges = {(a, b, key) for a, b, key in graph.edges(keys=True) if key != "built from"}
    source = graph.nodes[f"task:{journal[2].source_task}"]["position"] + 1
    assert edges == {
        *((f"expert:{i + 1}", f"task:{name}", "solves") for i, name in enumerate("abc")),
        ("task:a", "task:c", "affinity:probe"),
        ("task:b", "task:c", "affinity:probe"),
        ("expert:3", f"expert:{source}", "derived from"),
    }


def test_a_policy_cannot_change_memory():
    a, b, _ = tasks_of()
    agent = new_agent()
    teach(agent, a, Fresh())
    view = agent.observe(b).observation.memory
    with pytest.raises(nx.NetworkXError):
        view.remove_node("expert:1")
    view.nodes["expert:1"]["parameters"] = 0
    view["expert:1"]["task:a"]["solves"]["relation"] = "spoiled"
    assert agent.memory.view().nodes["expert:1"]["parameters"] > 0
    assert agent.memory.view()["expert:1"]["task:a"]["solves"]["relation"] == "solves"


@pytest.mark.parametrize(
    "answer", [Reuse("expert:9"), Fresh("cell:none"), Reuse(["expert:1"]), None, "fresh"], ids=repr
)
def test_an_illegal_route_names_the_policy_and_the_legal_ones(answer):
    def stubborn(seen):
        return answer if seen.candidates else Fresh()

    with pytest.raises(InputError, match=r"task 'b': policy 'stubborn'.*Fresh\(\).*Transfer\('expert:1'\)"):
        simulate(stubborn)


USERS_POLICY = """
from dataclasses import dataclass
from lifelong import Fresh, Reuse

@dataclass
class Counting:
    step: int = 1
    calls: int = 0

    def route(self, seen):
        self.calls += self.step
        return Reuse(seen.candidates[0].expert, reason="mine") if seen.candidates else Fresh()

    def state_dict(self):
        return {"calls": self.calls}
"""


@pytest.mark.parametrize("address", ["mine.py:Counting", "my_module:Counting", "counting"])
def test_a_users_policy_loads_from_a_file_a_module_or_an_entry_point(address, monkeypatch):
    for file in ("mine.py", "my_module.py"):
        Path(file).write_text(USERS_POLICY)
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text(
        "[lifelong.policies]\ncounting = my_module:Counting\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    options = {f"policies.{address.rpartition(':')[2]}.step": 10}
    result = lifelong.run(write_scenario(), address, overrides=options, progress=False)
    assert [task.route for task in result.tasks] == ["fresh", "reuse", "reuse"]
    assert (result.experts, result.forgetting, result.journal[-1].policy_state) == (1, 0, {"calls": 30})


def test_the_shift_of_gaussians_is_their_squared_gap_over_their_variance():
    source, target = torch.randn(2, 40, 200, generator=torch.Generator().manual_seed(0))
    assert mean_shift(source, target) < 0.02
    assert mean_shift(source, target + 0.5) == pytest.approx(0.25, abs=0.04)


def test_adaptive_reuses_for_familiar_inputs_and_fine_tunes_for_others():
    large = {"name": "large", "data": "digits", "train_size": 500}
    small = large | {"name": "small", "train_size": 50}
    tasks = [large, small, small | {"name": "inverted", "transform": {"invert": True}}]
    assert [entry.route for entry in simulate("adaptive", tasks)[1]] == ["fresh", "reuse", "transfer"]
