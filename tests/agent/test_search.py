from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import THREE_TASKS, new_agent, same_tensors, simulate, tasks_of, teach, write_scenario

import lifelong
from lifelong import Cell, Fresh, InputError, Search
from lifelong.agent.learners.lesson import Lesson
from lifelong.agent.networks.cell import DEFAULT_CELL, OPERATION_NAMES
from lifelong.agent.networks.network import Network, architecture_for, pretrained_network
from lifelong.agent.networks.skeleton import CellModule
from lifelong.agent.policies.par import Par
from lifelong.agent.records import CellRecord
from lifelong.agent.search import SEARCHES
from lifelong.agent.search.mdl import STEP_SIZE, updated
from lifelong.agent.search.problem import Problem
from lifelong.agent.search.route import clearly_beats
from lifelong.agent.search.space import Space

WEIGHTLESS = ("zero", "skip", "max3", "avg3")


@st.composite
def cells(draw, operations=OPERATION_NAMES):
    space = Space(operations, draw(st.integers(1, 4)))
    chosen = {slot: draw(st.sampled_from(operations)) for slot in space.slots}
    return space.cell(chosen, {slot: draw(st.integers(0, 3)) for slot in space.slots})


@given(cells())
def test_a_cell_survives_its_text_and_keeps_the_shape(cell):
    assert Cell.parse(str(cell)) == cell and all(len(edges) <= 2 for edges in cell.nodes)
    assert CellModule(cell.simplified(), 4)(torch.ones(2, 4, 5, 3)).shape == (2, 4, 5, 3)


@pytest.mark.parametrize("repeat", range(5))
@given(cell=cells(WEIGHTLESS))
def test_simplifying_keeps_the_function(cell, repeat):
    x = torch.randn(1, 2, 6, 6, generator=torch.Generator().manual_seed(repeat))
    assert torch.allclose(CellModule(cell.simplified(), 2)(x), CellModule(cell, 2)(x), atol=1e-5)


def test_a_cell_sums_its_unconsumed_nodes_and_skips_dead_ones():
    x, pool = torch.randn(1, 2, 6, 6), torch.nn.MaxPool2d(3, 1, 1)
    cell = Cell.parse("max3(0) | zero(0) | max3(1) + avg3(2) | skip(0) + zero(1)")
    assert torch.equal(CellModule(cell, 2)(x), pool(pool(x)) + x)
    assert Cell.parse("skip(0) | zero(0) + dense3(1)").simplified() == DEFAULT_CELL
    with pytest.raises(InputError, match="node 1"):
        Cell.parse("dense3(1)")


def test_the_default_cell_is_a_point_of_the_space():
    assert DEFAULT_CELL in set(Space(OPERATION_NAMES, 2).samples(np.random.default_rng(0), set()))


def test_the_update_is_equation_one_and_can_leave_uniform():
    rng = np.random.default_rng(0)
    visits, merit, probabilities = rng.integers(5, size=(1, 6)), rng.random((1, 6)), np.full((1, 6), 1 / 6)
    rounds, score = visits[0], merit[0]
    gain = [sum(rounds[i] < rounds[j] and score[i] > score[j] for j in range(6)) for i in range(6)]
    loss = [sum(rounds[i] > rounds[j] and score[i] < score[j] for j in range(6)) for i in range(6)]
    assert np.allclose(updated(probabilities, visits, merit)[0], 1 / 6 + STEP_SIZE * (np.array(gain) - loss))
    for _ in range(60):
        probabilities = updated(probabilities, np.array([[9, 2, 2, 2, 2, 2]]), np.eye(6)[:1], noise=0.1)
    assert probabilities[0, 0] > 0.9 and probabilities.min() > 0


@pytest.fixture(scope="module")
def task():
    return tasks_of([{"name": "t", "data": "digits", "train_size": 300, "val_size": 40}])[0]


@pytest.mark.parametrize("method", SEARCHES.built_in)
def test_a_search_keeps_to_its_budget_and_its_winner_is_a_fresh_expert(method, task):
    agent = new_agent()
    teach(agent, task, Search(method))
    account, flops = agent.memory["task:t"].search, agent.runtime.meter.flops
    incumbent, proposal = account["finalists"]
    assert account["winner"] == incumbent["cell"] or proposal["utility"] > incumbent["utility"]
    assert incumbent["cell"] == "dense3(0)" != proposal["cell"]

    alone = new_agent()
    alone.memory.put("cell:proposed", CellRecord(cell=proposal["cell"]))
    teach(alone, task, Fresh("cell:proposed"))
    assert alone.memory["task:t"].validation_score == pytest.approx(proposal["validation_score"])
    is_same = same_tensors(alone.memory["expert:1"].tensors, agent.memory["expert:1"].tensors)
    assert is_same == (account["winner"] == proposal["cell"])
    exploring = flops["search"] - alone.runtime.meter.flops["training"]
    assert 0.7 * flops["training"] < exploring < 1.55 * flops["training"]


def test_a_lead_within_the_noise_does_not_replace_the_incumbent():
    incumbent = (torch.arange(500) >= 80).double()
    lucky, better = (torch.arange(500) < 422).double(), (torch.arange(500) >= 70).double()
    assert lucky.mean() > incumbent.mean() and not clearly_beats(lucky, incumbent, 0.005)
    assert clearly_beats(better, incumbent, 0) and clearly_beats(incumbent, incumbent, 0.005)


def test_prices_equal_the_built_networks_size(task):
    agent = new_agent(search={"parameter_price": 1.0})
    problem = Problem(Lesson(task, Search(), agent.settings, 0), agent.runtime, 0)

    def size(text):
        return sum(
            w.numel() for w in Network(architecture_for(task.shape, agent.settings, text)).parameters()
        )

    for text in ("sep3(0) | conv7(0) + dense3(1)", "sep3(0) + sep3(0)"):
        assert problem.price(Cell.parse(text)) == pytest.approx(size(text) / size("dense3(0)"))


@pytest.mark.parametrize("method", SEARCHES.built_in)
def test_a_budget_too_small_to_learn_from_keeps_the_incumbent(method, task):
    agent = new_agent(search={"budget": 0.001}, epochs=1)
    teach(agent, task, Search(method))
    assert [one["cell"] for one in agent.memory["task:t"].search["finalists"]] == ["dense3(0)"]


METHODS = """
from lifelong import Cell

def small(problem):
    return Cell.parse("sep3(0)")

def large(problem):
    return Cell.parse("dense3(0) | dense3(1) + skip(0)")
"""


@pytest.mark.parametrize(("method", "winner"), [("small", "sep3(0)"), ("large", "dense3(0)")])
def test_a_users_method_is_judged_by_accuracy_less_price(method, winner, task):
    Path("mine.py").write_text(METHODS)
    agent = new_agent(search={"parameter_price": 1.0})
    teach(agent, task, Search(f"mine.py:{method}"))
    assert agent.memory.nodes("cell") == [f"cell:{winner}"]


def test_task_aware_search_draws_on_the_closest_tasks_cells_and_the_report_shows_them():
    Path("mine.py").write_text(METHODS)
    routes = [Search("mine.py:small"), Search("task-aware"), Fresh("cell:sep3(0)")]
    scenario = write_scenario(search={"parameter_price": 1.0})
    result = lifelong.run(scenario, lambda seen: routes[seen.task.position], out="run", progress=False)
    rounds = result.graph.nodes["task:b"]["search"]["trace"]["rounds"]
    assert "sep3(0)" in rounds[0]
    assert {op for one in rounds for text in one for op in Cell.parse(text).operations()} <= {"sep3", "skip"}
    assert result.graph.has_edge("expert:3", "cell:sep3(0)") and result.ledger["search"]["flops"] > 0
    assert "proposed by task-aware" in Path("run/report.html").read_text()


def test_search_is_not_offered_without_validation_rows_and_par_does_without():
    tiny = [THREE_TASKS[0] | {"train_size": 12}]
    with pytest.raises(InputError, match=r"returned Search\(\)"):
        simulate(lambda seen: Search(), tiny)
    assert simulate("par", tiny)[1][0].route == "fresh"


@pytest.mark.parametrize(
    ("alpha", "beta", "route"), [(1.0, 1.0, "regularize"), (0.0, 1.0, "fresh"), (0.0, 0.0, "search")]
)
def test_par_follows_its_thresholds(alpha, beta, route):
    _, journal = simulate(Par(alpha=alpha, beta=beta), THREE_TASKS[:2], epochs=2)
    assert [entry.route for entry in journal] == ["search", route]


def test_the_pretrained_extractor_is_charged_and_finds_a_repeated_task():
    try:
        pretrained_network("resnet18.a1_in1k")
    except InputError as error:
        pytest.skip(str(error))
    tasks = [task | {"train_size": 40} for task in (*THREE_TASKS[:2], THREE_TASKS[0] | {"name": "again"})]
    closest = []
    agent, journal = simulate(
        lambda seen: closest.append(seen.closest("prototype")) or Fresh(), tasks, extractor="resnet18.a1_in1k"
    )
    assert closest[2].task == "a" and closest[2].distance < closest[1].distance
    assert agent.memory["extractor:1"].parameters == 11_176_512 < journal[0].cost.parameters
