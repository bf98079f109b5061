import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist, squareform
from support import new_agent, simulate, tasks_of, teach, write_scenario
from torch import nn
from torch.nn import functional

import lifelong
from lifelong import Fresh, Regularize, Reuse
from lifelong.agent.affinity import MEASURES
from lifelong.agent.affinity.complexity import surviving_share
from lifelong.agent.affinity.fisher import hellinger, mean_log_determinant
from lifelong.agent.affinity.measure import load_measure
from lifelong.agent.fisher.classification import body_fisher
from lifelong.agent.runtime import Runtime
from lifelong.agent.training.probe import probe
from lifelong.simulator.affinity_runner import read_pair, subjects_of
from lifelong.simulator.report.affinity import atlas_positions
from lifelong.streams.named_sets import bundled_digits
from lifelong.streams.task import Examples

SIZES = {"data": "digits", "train_size": 250, "val_size": 100}
FAMILY = [
    {"name": "scrambled", "classes": [5, 6, 7], "transform": {"permute": 1}, **SIZES},
    {"name": "low", "classes": [0, 1, 2, 3, 4], **SIZES},
    {"name": "lower", "classes": [0, 1, 2, 3], **SIZES},
]


def subjects(tasks, **settings):
    agent = new_agent(**settings)
    return subjects_of(tasks, agent.settings, agent.runtime, seed=0)


def test_the_formulas_equal_their_matrix_forms():
    a, b = np.random.default_rng(0).dirichlet(np.ones(6), 2)
    frechet = np.trace(np.diag(a + b) - 2 * np.sqrt(np.diag(a) @ np.diag(b)))
    assert hellinger(torch.tensor(a), torch.tensor(b)) == pytest.approx(np.sqrt(frechet / 2))
    determinants = [np.linalg.slogdet(np.diag(f) + 1e-3 / 6 * np.eye(6))[1] / 6 for f in (a, b)]
    found = mean_log_determinant(torch.tensor(a)) - mean_log_determinant(torch.tensor(b))
    assert found == pytest.approx(determinants[0] - determinants[1])
    doubled = torch.tensor(np.concatenate([a, a]) / 2)
    assert mean_log_determinant(doubled) == pytest.approx(mean_log_determinant(torch.tensor(a)))


@pytest.fixture(scope="module")
def family():
    def relabelled(task):
        rows = {key: getattr(task, key) for key in ("train", "validation")}
        return replace(
            task, **{key: Examples(part.x, (part.y + 1) % task.classes) for key, part in rows.items()}
        )

    tasks = tasks_of(FAMILY)
    return subjects(tasks), subjects(map(relabelled, tasks))


@pytest.mark.parametrize("name", [n for n in MEASURES.built_in if load_measure(n).family == "classifier"])
def test_the_related_task_is_nearer_and_labels_do_not_matter(name, family):
    measure = load_measure(name)
    (unrelated, related), relabelled = ([read_pair(measure, s, one[2]) for s in one[:2]] for one in family)
    assert 0 <= related.distance < unrelated.distance and not related.flag
    assert [r.distance for r in relabelled] == pytest.approx([unrelated.distance, related.distance], abs=1e-9)


@pytest.mark.parametrize("name", ["fisher", "fisher-source", "logdet"])
def test_a_copy_of_a_task_is_at_distance_zero(name, family):
    assert read_pair(load_measure(name), family[0][1], family[1][1]).distance == pytest.approx(0, abs=1e-6)


def test_no_layer_swamps_the_fisher_of_grey_images(family):
    low = family[0][1]
    network, runtime = low.solver.network, low.bench.runtime
    fisher = body_fisher(network, probe(network, low.task, runtime).head, low.task.validation, runtime)
    assert max(entries.sum() for entries in fisher.values()) < 0.6


def test_complexity_grows_with_the_features_that_a_label_needs():
    torch.manual_seed(0)
    x = torch.randn(700, 20)

    def share(y):
        rows = Examples(x, y.long())
        return surviving_share(rows[:500], rows[500:], 2, 0.8, Runtime())

    assert share(x[:, 0] > 0) < share(x.sum(1) > 0) < share(torch.rand(700) > 0.5) == 1


def test_a_network_that_does_not_solve_its_task_is_flagged_and_never_closest():
    _, low, lower = tasks_of(FAMILY)
    noise = replace(low, name="noise", train=Examples(low.train.x, low.train.y.roll(1)))
    agent = new_agent(measures=["fisher"])
    teach(agent, noise, Fresh())
    encounter = agent.observe(lower)
    for name in ("fisher", "fisher-source", "logdet", "complexity"):
        assert not encounter.observation.candidates[0].trusted_by(name)
        assert encounter.observation.closest(name) is None
    agent.learn(encounter, Fresh())
    assert (
        "the network of 'noise' scores"
        in agent.memory.view()["task:noise"]["task:lower"]["affinity:fisher"]["flag"]
    )


def test_nearest_transfers_from_the_closest_task_and_pays_for_measuring():
    _, journal = simulate("nearest", FAMILY)
    assert (journal[2].route, journal[2].source_task) == ("transfer", "low")
    assert "by fisher," in journal[2].reason
    assert journal[2].cost.flops["affinity"] > journal[2].cost.flops["training"]


def test_an_expert_that_forgot_its_task_is_no_longer_trusted_for_it():
    scrambled, low, lower = tasks_of(FAMILY)
    agent = new_agent(measures=["fisher-source"], epsilon=0.1)
    teach(agent, low, Fresh())
    assert agent.observe(lower).observation.closest("fisher-source").task == "low"
    teach(agent, scrambled, Regularize("expert:1", "none"))
    closest = agent.observe(lower).observation.closest("fisher-source")
    assert closest is None or closest.task != "low"


def test_a_tiny_task_does_not_cost_its_expert_its_trust():
    _, low, lower = tasks_of(FAMILY)
    agent = new_agent()
    teach(agent, low, Fresh())
    teach(agent, replace(lower, name="tiny", validation=lower.validation[:0]), Reuse("expert:1"))
    assert agent.observe(lower).observation.closest("logdet").task == "low"


def test_a_kept_fisher_follows_its_experts_version():
    scrambled, low, lower = tasks_of(FAMILY)
    agent = new_agent(measures=["fisher-source"])
    teach(agent, low, Fresh())
    first = agent.memory["task:low"].tensors["kept/fisher/own"]
    teach(agent, scrambled, Regularize("expert:1"))
    encounter = agent.observe(lower)
    encounter.observation.closest("fisher-source")
    agent.learn(encounter, Fresh())
    assert not torch.equal(agent.memory["task:low"].tensors["kept/fisher/own"], first)


def test_the_command_gives_means_spreads_and_a_report(cli):
    status, out, _ = cli("affinity", write_scenario(tasks=FAMILY), "--seeds", 2, "--json")
    table = json.loads(out)
    assert status == 0 and table["tasks"] == ["scrambled", "low", "lower"]
    assert np.allclose(table["distances"], np.mean(table["by_seed"], 0)) and table["spread"][0][1] > 0
    assert (table["nearest"]["low"], table["nearest"]["lower"]) == ("lower", "low")
    assert Path(table["report"]).read_text().count("<svg") == 2


def test_a_users_measure_runs_from_source_to_target(cli):
    Path("mine.py").write_text(
        "def gap(source, target):\n    return source.task.classes / target.task.classes\n"
    )
    table = lifelong.affinity(write_scenario(tasks=FAMILY), "mine.py:gap", progress=False)
    assert table.distances[0][1] == 3 / 5
    assert "0.600" in cli("affinity", "stream.toml", "--measure", "mine.py:gap")[1]
    assert "did you mean 'fisher'" in cli("affinity", "stream.toml", "--measure", "fischer")[2]


def test_a_users_measure_lies_beside_its_scenario_and_may_give_a_tensor():
    Path("study").mkdir()
    Path("study/mine.py").write_text(
        "import lifelong, torch\ndef half(source, target):\n    return lifelong.Reading(torch.tensor(0.5))\n"
    )
    scenario = Path(write_scenario("study/stream.toml", FAMILY[:2], epochs=1))
    scenario.write_text(scenario.read_text() + '[policies.nearest]\nmeasure = "mine.py:half"\n')
    assert lifelong.run(scenario, "nearest", progress=False).tasks[1].reason.endswith("at 0.500")


def test_the_atlas_recovers_a_plane_and_bridges_gaps():
    points = np.random.default_rng(0).normal(size=(6, 2))
    assert np.allclose(pdist(atlas_positions(squareform(pdist(points)))), pdist(points))
    chain = np.full((3, 3), np.nan)
    chain[0, 1], chain[1, 2] = 1, 2
    assert np.allclose(pdist(atlas_positions(chain)), [1, 3, 2])
    chain[0, 1] = 0
    chain = np.pad(chain, (0, 1), constant_values=np.nan)
    chain[2, 3] = 5
    assert np.allclose(pdist(atlas_positions(chain)), [0, 2, 7, 2, 7, 5], atol=1e-6)


def digit_rows(*classes, half=0):
    arrays = bundled_digits()
    rows = np.flatnonzero(np.isin(arrays["y_train"], classes))[half::2]
    return torch.tensor(arrays["x_train"][rows] / 255).float(), torch.tensor(arrays["y_train"][rows])


def trained(data, hidden=24, outputs=10, steps=60):
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Flatten(), nn.Linear(64, hidden), nn.ReLU(), nn.Linear(hidden, outputs), nn.LogSoftmax(1)
    )
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(steps):
        optimiser.zero_grad()
        functional.nll_loss(model(data[0]), data[1]).backward()
        optimiser.step()
    return model


def test_distances_on_a_users_own_modules_and_data():
    low, again, high = digit_rows(0, 1, 2, 3, 4), digit_rows(0, 1, 2, 3, 4, half=1), digit_rows(5, 6, 7, 8, 9)
    model = trained(low, outputs=5)
    assert "too little" in lifelong.task_distance(trained(low, steps=0), low, high).flag
    with pytest.raises(lifelong.InputError, match="pass target_model"):
        lifelong.task_distance(model, low, high, "logdet")
    same, near, far = (lifelong.task_distance(model, low, data) for data in (low, again, high))
    assert same.distance == 0 < near.distance < far.distance and not far.flag
    assert lifelong.task_distance(model, low, (high[0], 20 - high[1])) == far
    wider = trained(high, hidden=40)
    assert 0 < lifelong.task_distance(model, low, high, "logdet", target_model=wider).distance < 5
    normed = trained(low)
    nn.utils.parametrizations.weight_norm(normed[1])
    assert 0 < lifelong.task_distance(normed, low, high).distance < 1
    assert 0 < lifelong.task_distance(model, low, high, "fisher", target_model=trained(high)).distance < 1
    assert "use logdet" in lifelong.task_distance(model, low, high, "fisher", target_model=wider).flag
