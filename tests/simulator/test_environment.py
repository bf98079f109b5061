import runpy
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from lab_support import vector_scenario
from support import ROOT

import lifelong
from lifelong import Fresh, Regularize, Transfer
from lifelong.simulator import environment
from lifelong.simulator.simulation import Simulation

FRESH, SEARCH, REUSE, REGULARIZE, TRANSFER = range(5)


def make(**options):
    return gymnasium.make("lifelong:Routing-v0", scenario=vector_scenario(), **options)


def episode(env, actions, **reset):
    """What reset and each step gave, as plain values."""
    outputs = [env.reset(**reset), *map(env.step, actions)]
    return [
        (features.tolist(), *rest, info | {"action_mask": info["action_mask"].tolist()})
        for features, *rest, info in outputs
    ]


def test_it_passes_gymnasiums_checks():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", module="gymnasium")
        check_env(make(orders="shuffled").unwrapped, skip_render_check=True)


def test_an_episode_equals_a_run_with_the_same_routes():
    def by_hand(seen):
        return [Fresh(), Regularize("expert:1"), Transfer("expert:1")][seen.task.position]

    def choose(features, mask):
        shown.append((features.tolist(), mask.tolist()))
        return actions[len(shown) - 1]

    actions, shown, order = [FRESH, REGULARIZE, TRANSFER], [], ["c", "a", "b"]
    outputs = episode(make(cache=False), actions, seed=3, options={"order": order})
    for policy in (by_hand, lifelong.as_policy(choose)):
        result = lifelong.run("vectors.toml", policy, 3, overrides={"order": order}, progress=False)
        rewards = np.cumsum([step[1] for step in outputs[1:]])
        assert rewards == pytest.approx([entry.objective for entry in result.journal], abs=1e-12)
    assert shown == [(step[0], step[-1]["action_mask"]) for step in outputs[:-1]]
    assert [step[2] for step in outputs[1:]] == [False, False, True]


def test_a_masked_action_is_fresh_and_a_bad_one_is_refused():
    env = make()
    start, masked, second = episode(env, [TRANSFER, SEARCH])
    assert start[-1]["action_mask"] == [True] + [False] * 10
    assert masked[-1]["action_mask"] == [True, False, True, True, True] + [False] * 6
    assert [(step[-1]["masked"], step[-1]["route"]) for step in (masked, second)] == [(True, "fresh")] * 2
    assert masked[:2] == episode(env, [FRESH])[1][:2]
    for action in (11, -1, 1.0, [0, 1]):
        with pytest.raises(lifelong.InputError, match="from 0 to 10"):
            env.step(action)
    episode(env, [FRESH] * 3)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(FRESH)


def test_under_a_size_cap_a_masked_action_shares_an_expert():
    _, _, full = episode(make(overrides={"agent.max_parameters": 100_000}), [FRESH, FRESH])
    assert (full[-1]["masked"], full[-1]["route"]) == (True, "reuse")


def test_seen_decisions_are_not_simulated_again_and_dropped_states_are_rebuilt(monkeypatch):
    expected = episode(make(), [FRESH, REGULARIZE, TRANSFER])
    monkeypatch.setattr(environment, "MOST_SIMULATIONS", 1)
    env = make()
    episode(env, [FRESH, REGULARIZE, REUSE])
    episode(env, [FRESH, TRANSFER, FRESH])
    assert episode(env, [FRESH, REGULARIZE, TRANSFER]) == expected
    monkeypatch.delattr(Simulation, "observe")
    assert episode(env, [FRESH, REGULARIZE, TRANSFER]) == expected


def test_no_test_is_scored(monkeypatch):
    monkeypatch.delattr("lifelong.simulator.examiner.Examiner.examine")
    actions = [FRESH, REGULARIZE, TRANSFER]
    assert episode(make(overrides={"setting": "class"}), actions) == episode(make(), actions)


def test_orders_follow_the_seed():
    def orders(env, seed):
        return [env.reset(seed=None if number else seed)[1]["order"] for number in range(12)]

    env = make(orders="shuffled", run_seed=0)
    assert orders(env, 1) == orders(env, 1) != orders(env, 2)
    assert set(orders(make(orders=[["b", "a"], [2, 0, 1]]), 0)) == {("b", "a"), ("c", "a", "b")}
    with pytest.raises(lifelong.InputError, match="shuffled"):
        make(orders="random")


def test_vector_environments_give_each_copy_its_own_episode():
    envs = gymnasium.make_vec("lifelong:Routing-v0", 2, scenario=vector_scenario(), orders="shuffled")
    plans = [[FRESH, REUSE, FRESH], [FRESH, TRANSFER, REUSE]]
    _, info = envs.reset(seed=[4, 5])
    assert info["action_mask"].shape == (2, 11)
    rewards = np.array([envs.step(np.array(actions))[1] for actions in zip(*plans, strict=True)]).T
    for plan, seed, found in zip(plans, (4, 5), rewards.tolist(), strict=True):
        assert found == [step[1] for step in episode(make(orders="shuffled"), plan, seed=seed)[1:]]


@pytest.mark.filterwarnings("ignore:You have specified a mini-batch size")
def test_the_example_trains_a_policy_that_runs_like_any_other(cli):
    pytest.importorskip("sb3_contrib")
    file = ROOT / "examples/train_policy.py"
    example = runpy.run_path(str(file))
    assert len({*example["TRAINING_ORDERS"], *example["UNSEEN_ORDERS"]}) == 24
    command = "run", example["SCENARIO"], "--policy", f"{file}:Learned", "--out", "run"
    assert "train_policy.py first" in cli(*command)[2]
    example["train"](steps=2)
    assert cli(*command)[0] == 0
    assert all(task.reason[7:].isdigit() for task in lifelong.load("run").tasks)
