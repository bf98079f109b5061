from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.linalg import sqrtm
from support import new_agent, same_tensors, scenario_of, teach, write_scenario

import lifelong
from lifelong import Fresh, InputError, Regularize, Reuse, StyleQuantiser, Transfer
from lifelong.agent.generation.gan import Gan
from lifelong.agent.learners.generation import closeness_weights
from lifelong.agent.runtime import make_runtime
from lifelong.simulator.exams.distributions import frechet_distance, inception_style_score, novelty, variety
from lifelong.simulator.exams.exam import Hall
from lifelong.simulator.exams.judge import Inception
from lifelong.simulator.exams.samples import Samples
from lifelong.simulator.scenario import Scoring
from lifelong.streams.named_sets import bundled_digits
from lifelong.streams.stream import Stream
from lifelong.streams.task import Examples, Task

BASE = {"name": "base", "kind": "generation", "data": "digits", "classes": [0, 1, 7]}
NEW = BASE | {"name": "new", "classes": [4], "train_size": 60}
SMALL = {"steps": 150, "width": 16}


@pytest.fixture(scope="module")
def world():
    """An agent that knows the base modes, the two trials, and a way to score them."""
    trials, agent = list(Stream.from_spec(scenario_of([BASE, NEW]), 0)), new_agent(generation=SMALL)
    hall = Hall(make_runtime("cpu"), 0, Scoring())
    teach(agent, trials[0].task, Fresh())
    return (
        agent,
        trials,
        lambda one, trial: Samples(trial, hall).score(*one.memory.solver_of(trial.task.name), hall),
    )


def test_the_frechet_distance_matches_the_textbook_formula():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(300, 6)) @ rng.normal(size=(6, 6)), rng.normal(1, 2, (200, 6))
    first, second = np.cov(a.T), np.cov(b.T)
    expected = ((a.mean(0) - b.mean(0)) ** 2).sum() + np.trace(
        first + second - 2 * sqrtm(first @ second).real
    )
    assert frechet_distance(torch.tensor(a), torch.tensor(b)) == pytest.approx(expected)
    assert frechet_distance(torch.tensor(a[:3]), torch.tensor(a[:3]) + 2) == pytest.approx(24)


def test_the_checks_catch_collapse_and_copies():
    train, real, fresh = torch.randn(3, 200, 10, generator=torch.Generator().manual_seed(0))
    assert variety(fresh, real) == pytest.approx(1, abs=0.1) and variety(fresh[:1].expand(9, -1), real) == 0
    assert novelty(fresh, real, train) == pytest.approx(1, abs=0.1) and novelty(train, real, train) < 0.01
    assert inception_style_score(torch.eye(4)) == pytest.approx(4)
    assert inception_style_score(torch.eye(4)[[0, 0]]) == inception_style_score(torch.full((3, 4), 0.25)) == 1


def test_the_nearer_mode_gets_the_larger_weight():
    weights = closeness_weights(torch.tensor([[0.3], [0.1], [0.9]]), 2)
    torch.testing.assert_close(weights, torch.tensor([[0.25, 0.75, 0]]))


def test_a_fresh_gan_draws_its_modes(world):
    agent, (base, _), score = world
    details = score(agent, base).details
    assert details["recognised"] > 0.85 and details["inception_style_score"] > 1.8
    assert all(mode["variety"] > 0.4 and mode["novelty"] > 0.5 for mode in details["modes"])


def test_replay_protects_old_modes_where_plain_fine_tuning_does_not(world):
    agent, (base, new), score = world
    kept = {}
    for method in ("distill", "none"):
        fork = agent.fork()
        assert teach(fork, new.task, Regularize("expert:1", method)).changed == ("base", "new")
        assert score(fork, new).details["recognised"] > 0.7
        kept[method] = score(fork, base).details["recognised"]
    assert kept["distill"] > score(agent, base).details["recognised"] - 0.05 > kept["none"] + 0.1


@pytest.mark.parametrize("route", [Reuse("expert:1"), Transfer("expert:1")], ids=lambda route: route.name)
def test_a_known_mode_starts_from_itself_and_leaves_the_source_alone(world, route):
    agent, (base, _), _ = world
    rows, fork = base.task.train[base.task.train.y == 2][-40:], agent.fork()
    fork.settings = agent.settings.model_copy(
        update={"generation": agent.settings.generation.model_copy(update={"steps": 5})}
    )
    task = replace(base.task, name="again", class_names=("seven",), train=Examples(rows.x, rows.y * 0))
    teach(fork, task, route)
    assert fork.memory["task:again"].notes[0].startswith("Mode seven started from 7")
    assert same_tensors(fork.memory["expert:1"].tensors, agent.memory["expert:1"].tensors)
    assert fork.memory.counts["expert"] == 1 + isinstance(route, Transfer)


def test_colour_images_of_any_size_and_range_train():
    x = torch.randn(12, 3, 11, 45, generator=torch.Generator().manual_seed(0))
    rows, agent = (
        Examples(x, torch.zeros(12, dtype=torch.int64)),
        new_agent(generation={"steps": 2, "width": 8}),
    )
    teach(agent, Task("noise", ("all",), rows, rows[:0], "generation"), Fresh())
    gan = Gan.of(agent.memory["expert:1"], "cpu")
    images = gan.sample(agent.memory["task:noise"].tensors["head/generator"][0], 3, 0, agent.runtime)
    assert images.shape == (3, 3, 8, 32) and gan.bounds.tolist() == [x.min(), x.max()]


def test_a_run_stores_samples_and_the_command_draws_more(cli):
    file = write_scenario(tasks=[BASE, NEW], generation={"steps": 5, "width": 8})
    result = lifelong.run(file, out="run", progress=False)
    assert result.average_accuracy is None and result.by_metric["frechet"]["tasks"] == 2
    assert result.by_metric["frechet"]["forgetting"] == result.scores[1, 0] - result.scores[0, 0] != 0
    assert Path("run/report.html").read_text("utf-8").count('alt="Samples of') == 3
    assert cli("sample", "run", "--task", "base", "--out", "more.png", "--count", 4)[0] == 0
    assert Image.open("more.png").size == (4 * 9 + 1, 3 * 9 + 1)
    assert "never overwritten" in cli("sample", "run", "--task", "base", "--out", "more.png")[2]
    assert "did you mean 'base'" in cli("sample", "run", "--task", "bass", "--out", "other.png")[2]
    assert "not an accuracy" in cli("metrics", "run/scores.csv")[2] and cli("metrics", "run")[0] == 0
    assert not np.array_equal(lifelong.sample("run", "new", seed=1), lifelong.sample("run", "new", seed=2))


def test_fid_uses_the_reference_network_and_names_a_bad_file():
    from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3 as Reference

    Path("bad.pth").write_text("not weights")
    with pytest.raises(InputError, match="inception_weights"):
        Inception(Path("bad.pth"))
    with pytest.MonkeyPatch.context() as patch:  # Random weights stand in for the published ones.
        patch.setattr(Reference, "load_state_dict", lambda *_, **__: None)
        torch.save({}, "empty.pth")
        reference = Reference("reference", ["2048"], feature_extractor_weights_path="empty.pth")
    torch.save(reference.state_dict(), "weights.pth")
    pixels = torch.randint(256, (2, 1, 8, 8), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(
        Inception(Path("weights.pth"))(pixels / 255), reference(pixels.expand(-1, 3, -1, -1))[0]
    )


def test_the_quantiser_classifies_and_mixes_styles(monkeypatch):
    monkeypatch.setattr("lifelong.agent.generation.quantiser.DECODER_STEPS", 100)
    data = bundled_digits()
    quantiser = StyleQuantiser.fit(
        data["x_train"], data["y_train"] + 10, epsilon=0.02, settings={"preset": "fast"}
    )
    assert (quantiser.predict(data["x_test"]) == data["y_test"] + 10).mean() > 0.95
    assert (
        10 <= len(quantiser.labels) <= 20
        and quantiser.quantiser_accuracy >= quantiser.encoder_accuracy - 0.02
    )
    drawn = quantiser.decode(quantiser.centroids)
    assert (quantiser.predict(drawn) == quantiser.labels).mean() >= 0.8
    torch.testing.assert_close(quantiser.mix([0, 1], [[2, 0], [0, 1]]), drawn[:2], atol=0.02, rtol=0)
    with pytest.raises(InputError, match="none negative"):
        quantiser.mix([0, 1], [1, -1])
