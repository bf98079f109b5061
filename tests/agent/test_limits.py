"""The backbone, the size cap, and answers without a task."""

import numpy as np
import pytest
import timm
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support import (
    THREE_TASKS,
    new_agent,
    save_digits,
    scenario_of,
    simulate,
    tasks_of,
    teach,
    write_scenario,
)

import lifelong
from lifelong import Fresh, InputError, Regularize, Reuse, Transfer
from lifelong.agent.networks.network import pretrained_network
from lifelong.agent.recognition import Moments, Recogniser, discriminant
from lifelong.agent.runtime import Runtime
from lifelong.agent.training.classifier import Classifier
from lifelong.streams.stream import Stream
from lifelong.streams.task import Examples


@pytest.fixture
def backbone(monkeypatch):
    """Settings for a small timm network. Random weights stand in for the published ones."""
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained, **keys: create(name, **keys))
    return {"backbone": "test_convnext", "backbone_side": 32, "epochs": 10}


def test_every_route_works_on_a_backbone_that_is_counted_once(backbone):
    trials, agent = list(Stream.from_spec(scenario_of(), 0)), new_agent(**backbone)
    teach(agent, trials[0].task, Fresh())
    frozen = agent.memory["extractor:backbone"].parameters
    for route in (Fresh(), Reuse("expert:1"), Transfer("expert:1"), Regularize("expert:1", "replay")):
        fork = agent.fork()
        teach(fork, trials[1].task, route)
        expert, record = fork.memory.solver_of("b")
        classifier = Classifier(expert.network(torch.device("cpu")), record.head)
        assert classifier.accuracy(trials[1].test, agent.runtime) > 0.7
        assert record.shape == (1, 8, 8) and record.exemplars.x.ndim == 2
        assert frozen < fork.memory.parameters < 1.5 * frozen


@pytest.mark.parametrize("pretrained", [False, True])
def test_the_task_is_inferred_among_all_classes(backbone, pretrained):
    trials, agent = list(Stream.from_spec(scenario_of(), 0)), new_agent(**(backbone if pretrained else {}))
    for trial in trials:
        teach(agent, trial.task, Fresh())
    recogniser = Recogniser(agent.runtime)
    for trial in trials:
        names, probabilities = recogniser.beliefs(agent.memory, trial.test.x).by_name()
        right = np.array(names)[probabilities.argmax(1)] == np.array(trial.task.class_names)[trial.test.y]
        assert len(names) == 9 and right.mean() > 0.7


def test_the_discriminant_of_pooled_moments_is_scikit_learns():
    torch.manual_seed(0)
    y = torch.arange(120) % 4
    x = (torch.randn(120, 5) + torch.randn(4, 5)[y]) @ torch.randn(5, 5)
    parts = [Moments.of(Examples(x, y % 2)[y // 2 == task], 2) for task in (0, 1)]
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(x.double(), y).predict_proba(x.double())
    np.testing.assert_allclose(discriminant(parts, 0)(x).softmax(1), expected, atol=1e-3)


@pytest.mark.parametrize("policy", ["adaptive", "par", "nearest", "independent", "random"])
def test_the_agent_shares_once_the_cap_is_reached(policy):
    tasks = [task | {"transform": {"permute": seed}} for seed, task in enumerate(THREE_TASKS)]
    _, journal = simulate(policy, tasks, max_parameters=110_000, epochs=1, approximation_steps=4)
    assert journal[-1].cost.parameters <= 110_000 and journal[-1].route in ("reuse", "regularize")


def test_a_cap_too_small_for_one_expert_is_named():
    with pytest.raises(InputError, match=r"agent\.max_parameters"):
        new_agent(max_parameters=1000).observe(tasks_of()[0])


@pytest.mark.parametrize("policy", ["shared-distill", "joint", "avalanche:Replay"])
def test_a_run_passes_each_image_through_the_backbone_once(backbone, monkeypatch, policy):
    rows, features = [], Runtime.features

    def counting(self, network, x):
        rows.append(len(x) * (x.ndim == 4))
        return features(self, network, x)

    monkeypatch.setattr(Runtime, "features", counting)
    overrides = {"tasks": THREE_TASKS, "agent": backbone, "setting": "class"}
    result = lifelong.run("digits", policy, overrides=overrides, cache=False, progress=False)
    trials = Stream.from_spec(scenario_of(), 0)
    assert sum(rows) == sum(len(t.task.train) + len(t.task.validation) + len(t.test) for t in trials)
    assert result.average_accuracy > 0.7 and result.parameters > 200_000


def test_affinities_are_measured_on_the_backbone(backbone):
    overrides = {"tasks": THREE_TASKS[:2], "agent": backbone | {"epochs": 1}}
    tables = [
        lifelong.affinity("digits", "probe", overrides=overrides | {"agent.backbone_side": side}).distances
        for side in (32, 40)
    ]
    assert tables[0] != tables[1]


def test_learning_later_charges_the_same_training(backbone):
    options = {"overrides": {"agent": backbone | {"epochs": 1}, "setting": "class"}, "progress": False}
    first, second = THREE_TASKS[0], {"name": "b", "data": save_digits("more.npz"), "classes": [3, 4]}
    whole = lifelong.run(write_scenario(tasks=[first, second]), **options)
    later = lifelong.learn(lifelong.run(write_scenario(tasks=[first]), **options), **second)
    assert later.ledger["training"]["flops"] == whole.ledger["training"]["flops"]
    assert later.scores[1].tolist() == whole.scores[1].tolist()


def test_a_model_of_fixed_size_from_outside_timms_registry_is_rebuilt_for_the_side():
    timm.models.save_for_hf(timm.create_model("test_vit"), "saved", safe_serialization=True)
    assert pretrained_network("local-dir:saved", 32)(torch.rand(2, 1, 8, 8)).shape == (2, 64)
