from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from support import THREE_TASKS, new_agent, save_digits, simulate, task_from, tasks_of, teach

from lifelong import Fresh, InputError, Regularize, Reuse, Transfer
from lifelong.agent.meter import Meter
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.agent.training.batch_norm import adopt_statistics
from lifelong.agent.training.batches import Batches
from lifelong.agent.training.mirror import mirror_is_harmless
from lifelong.agent.training.ridge import fit_ridge
from lifelong.streams.named_sets import bundled_digits
from lifelong.streams.task import Examples


@given(st.integers(6, 25), st.integers(2, 40), st.integers(0, 99))
def test_ridge_equals_scikit_learn_refitted_without_each_row(rows, width, seed):
    x = np.random.default_rng(seed).normal(1, 2, (rows, width))
    labels = np.arange(rows) % 3
    y, alpha = np.eye(3)[labels], 0.1 * ((x - x.mean(0)) ** 2).sum() / width
    naive = np.array(
        [Ridge(alpha).fit(np.delete(x, i, 0), np.delete(y, i, 0)).predict(x[[i]])[0] for i in range(rows)]
    )
    fit = fit_ridge(torch.tensor(x), torch.tensor(labels), 3, Meter(), penalties=(0.1,))
    scale = float(fit.held_out.sum(1).mean())
    assert np.allclose(fit.held_out / scale, naive, atol=1e-4)
    assert np.allclose(fit.head(torch.tensor(x)) / scale, Ridge(alpha).fit(x, y).predict(x), atol=1e-4)
    assert fit.error == pytest.approx((naive.argmax(1) != labels).mean())


def test_batches_visit_every_row_and_alternate_their_flips():
    x = torch.rand(12, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    batches = Batches(
        Examples(x, torch.arange(12)), (3, 16, 16), AgentSettings(batch_size=8, shift=False), "cpu"
    )
    batches.flip = True
    seen = [
        (int(y), image)
        for batch in (next(batches) for _ in range(3))
        for image, y in zip(batch.x, batch.y, strict=True)
    ]
    for row in range(12):
        visits = [image for y, image in seen if y == row]
        assert sorted(torch.equal(image, x[row].flip(2)) for image in visits) == [False, True]


def test_shifts_are_windows_of_the_reflected_image():
    x = torch.arange(32.0 * 32).view(1, 1, 32, 32).repeat(200, 1, 1, 1)
    batch = next(Batches(Examples(x, torch.zeros(200)), (1, 32, 32), AgentSettings(batch_size=200), "cpu"))
    padded = np.pad(x[0, 0], 2, "reflect")
    windows = {padded[i : i + 32, j : j + 32].tobytes() for i in range(5) for j in range(5)}
    assert {image.numpy().tobytes() for image in batch.x} == windows


def test_adopting_statistics_keeps_the_function_and_makes_training_mode_agree_with_it():
    a, b, _ = tasks_of()
    agent = new_agent(precision="fp32")
    teach(agent, a, Fresh())
    network, x, runtime = agent.memory["expert:1"].network("cpu"), 255 - b.train.x, Runtime()
    on_old, on_new = (runtime.features(network, rows) for rows in (a.train.x, x))
    assert not torch.allclose(agent.memory["expert:1"].network("cpu").train()(x), on_new, atol=0.1)
    adopt_statistics(network, x, runtime)
    assert torch.allclose(runtime.features(network, a.train.x), on_old, atol=1e-3)
    assert torch.allclose(network.train()(x), on_new, atol=1e-3)


def glyphs(mirror_changes_class):
    """An L in noise against its mirror image, or an L either way round against its upside-down form."""
    generator = torch.Generator().manual_seed(0)
    x, y = torch.rand(400, 1, 16, 16, generator=generator) * 0.4, torch.arange(400) % 2
    glyph = torch.zeros(6, 6)
    glyph[:, 0] = glyph[-1] = 1
    for row, (top, left, turned) in enumerate(torch.randint(10, (400, 3), generator=generator).tolist()):
        shape = glyph.flip(1) if (y[row] if mirror_changes_class else turned % 2) else glyph
        x[row, 0, top : top + 6, left : left + 6] += (
            shape.flip(0) if y[row] and not mirror_changes_class else shape
        )
    return task_from(x, y, name=f"glyphs {mirror_changes_class}", validation=100)


@pytest.mark.parametrize(
    "route", [Transfer("expert:1"), Reuse("expert:1"), Fresh()], ids=lambda route: route.name
)
def test_flips_are_used_only_where_they_keep_the_class(route):
    agent = new_agent()
    teach(agent, glyphs(False), Fresh())
    teach(agent, glyphs(True), route)
    symmetric, handed = (agent.memory[node] for node in agent.memory.nodes("task"))
    assert symmetric.mirror and not handed.mirror
    assert min(symmetric.validation_score, handed.validation_score) > 0.8


@pytest.mark.parametrize("swapped", [False, True])
def test_two_mirror_classes_among_many_stop_flips(swapped):
    y = torch.arange(1240) % 60
    x = y.float()[:, None, None, None].repeat(1, 1, 1, 2)
    if swapped:
        x[y == 0, ..., 1], x[y == 1, ..., 1] = 1, 0

    def logits_of(images):
        return 4.0 * torch.eye(60)[images[:, 0, 0, 0].long()]

    assert mirror_is_harmless(logits_of, task_from(x, y, validation=40), AgentSettings()) != swapped


def test_forced_flips_would_ruin_that_task():
    agent = new_agent(flip="always")
    teach(agent, glyphs(True), Fresh())
    assert agent.memory["task:glyphs True"].validation_score < 0.7


def test_regularisers_forget_less_than_no_protection():
    tasks = [{"data": "digits", "train_size": 300, "transform": {"permute": seed}} for seed in (1, 2)]

    def forgetting(method):
        _, journal = simulate(
            lambda seen: Regularize("expert:1", method) if seen.candidates else Fresh(), tasks
        )
        assert journal[1].scores[1] > 0.6
        return journal[-1].metrics["forgetting"]

    unprotected = forgetting("none")
    assert unprotected > 0.2
    for method in ("distill", "replay", "ewc"):
        assert forgetting(method) < unprotected / 2, method


@pytest.mark.parametrize(
    "route", [Reuse("expert:1"), Transfer("expert:1"), Regularize("expert:1", "replay")], ids=str
)
def test_tasks_may_differ_in_size_channels_and_labels(route):
    arrays = bundled_digits()
    large = {
        key: arrays[key].repeat(3, 1).repeat(4, 2)[..., None].repeat(3, 3) for key in ("x_train", "x_test")
    }
    named = {key: np.array(list("abcdefghij"))[arrays[key]] for key in ("y_train", "y_test")}
    second = {"data": save_digits("d.npz", **large, **named), "classes": ["a", "b"], "train_size": 100}
    _, journal = simulate(lambda seen: route if seen.candidates else Fresh(), [THREE_TASKS[0], second])
    assert journal[-1].metrics["average_accuracy"] > 0.9


def test_one_example_a_class_is_enough_to_run():
    tasks = [{"data": "digits", "classes": [0, 1], "train_size": 2}] * 2
    for policy in ("adaptive", "par", "finetune"):
        assert simulate(policy, tasks, epochs=10)[1][-1].scores[1] > 0.5


USERS_MODELS = """
import torch
from torch import nn

class Flattening(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.out = nn.Conv2d(1, 8, 3), nn.LazyLinear(32)
    def forward(self, x):
        return self.out(self.conv(x).relu().view(len(x), -1)).relu()

def perceptron(shape):
    return nn.Sequential(nn.Flatten(), nn.Linear(torch.Size(shape).numel(), 64), nn.ReLU(), nn.Dropout(0.1))

def wrong():
    return nn.Linear(5, 5)
"""


@pytest.mark.parametrize("name", ["Flattening", "perceptron"])
def test_a_users_network_takes_every_route(name):
    Path("nets.py").write_text(USERS_MODELS)
    routes = [Fresh(), Transfer("expert:1"), Regularize("expert:1"), Reuse("expert:2")]
    tasks = [*THREE_TASKS, THREE_TASKS[1] | {"name": "d"}]
    agent, journal = simulate(
        lambda seen: routes[seen.task.position], tasks, model=f"nets.py:{name}", epochs=15
    )
    assert journal[-1].metrics["average_accuracy"] > 0.9
    assert agent.memory["expert:1"].parameters < 10_000


def test_a_users_network_that_does_not_fit_is_explained():
    Path("nets.py").write_text(USERS_MODELS)
    with pytest.raises(InputError, match=r"wrong fails on inputs shaped \(1, 8, 8\)"):
        simulate("independent", model="nets.py:wrong")
