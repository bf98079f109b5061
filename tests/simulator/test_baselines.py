import numpy as np
import pytest
from lab_support import vector_scenario
from support import THREE_TASKS, write_scenario

import lifelong

# The perceptron is 64 → 256 → 256, and the tasks have nine classes between them.
BODY_WEIGHTS = 64 * 256 + 256 * 256
PARAMETERS = BODY_WEIGHTS + 2 * 256 + 9 * 257


def run(policy, **overrides):
    return lifelong.run(vector_scenario(), policy, overrides=overrides, progress=False)


def test_five_avalanche_strategies_learn_the_same_stream_on_the_same_ledger():
    ours = run("independent")
    results = {name: run(f"avalanche:{name}") for name in ("Naive", "EWC", "LwF", "Replay", "AGEM")}
    naive = results["Naive"].ledger["training"]["flops"]
    for name, result in results.items():
        assert [entry.data_sha256 for entry in result.journal] == [one.data_sha256 for one in ours.journal]
        assert result.scores.diagonal().min() > 0.7
        # Avalanche starts each later head with as many units as the first.
        assert result.parameters == PARAMETERS + 257
        assert (result.memory_bytes > 0) == (name in ("Replay", "AGEM"))
        assert name == "Naive" or result.ledger["training"]["flops"] > naive
    # Each row of each epoch takes a forward pass and two gradients, less that of the first layer's input.
    rows = 4 * sum(task.train_size for task in ours.tasks)
    assert naive == pytest.approx(rows * 2 * (3 * BODY_WEIGHTS - 64 * 256), rel=0.03)


def test_agem_projects_the_gradients_of_a_convolutional_network():
    tasks = [task | {"train_size": 12, "test_size": 10} for task in THREE_TASKS[:2]]
    result = lifelong.run(write_scenario(tasks=tasks, epochs=1), "avalanche:AGEM", progress=False)
    assert result.finished and result.memory_bytes > 0


def test_a_users_own_strategy_is_scored_like_a_named_one():
    from avalanche.training.supervised import LwF

    own = lifelong.AvalancheBaseline("mine", lambda **shared: LwF(alpha=5.0, temperature=2.0, **shared))
    result, named = run(own), run("avalanche:LwF", **{"baselines.options.LwF.alpha": 5.0})
    assert result.policy == "mine" and result.flops == named.flops
    assert np.array_equal(result.scores, named.scores, equal_nan=True)
    assert not np.array_equal(result.scores, run("avalanche:LwF").scores, equal_nan=True)


def test_joint_is_one_network_without_a_sequence():
    result = run("joint")
    assert result.average_accuracy > 0.85 and (result.experts, result.parameters) == (1, PARAMETERS)
    assert result.forgetting is None and result.backward_transfer is None


@pytest.mark.parametrize("method", ["distill", "replay", "ewc"])
def test_one_shared_expert_runs_under_each_regulariser(method):
    result = run(f"shared-{method}")
    assert result.experts == 1 and [task.method for task in result.tasks[1:]] == [method] * 2


def test_bad_baselines_name_the_cause():
    with pytest.raises(lifelong.InputError, match="did you mean 'Replay'"):
        run("avalanche:Reply")
    with pytest.raises(lifelong.InputError, match=r"baselines\.options"):
        run("avalanche:Naive", **{"baselines.options.Naive.typo": 1})
    study = {"name": "study", "kind": "causal", "data": "heat", "parameters": {"rows": 60}}
    with pytest.raises(lifelong.InputError, match="only classification"):
        lifelong.run(write_scenario(tasks=[THREE_TASKS[0], study]), "joint", progress=False)
