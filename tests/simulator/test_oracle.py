import numpy as np
import pytest
from lab_support import vector_scenario
from support import THREE_TASKS, all_tensors, same_tensors

import lifelong
from lifelong import Fresh, Regularize, Reuse, Transfer
from lifelong.simulator.run_folder import load_memory

PRICES = {"objective.parameter_price": 0.5, "objective.teraflop_price": 10.0}
SHORTLIST = [Fresh(), Reuse("expert:1"), Regularize("expert:1"), Transfer("expert:1")]


def run(scenario, policy, overrides=PRICES, **options):
    return lifelong.run(scenario, policy, overrides=overrides, progress=False, **options)


def then(route):
    return lambda seen: route if seen.task.position else Fresh()


def test_the_objective_is_validation_utility_less_the_prices():
    result = run(vector_scenario(), "independent")
    utility = sum(result.graph.nodes[f"task:{task.name}"]["validation_score"] for task in result.tasks)
    price = 0.5 * result.parameters / 1e6 + 10 * result.ledger["training"]["flops"] / 1e12
    assert result.objective == pytest.approx(utility - price)


def test_the_oracle_and_regret_agree_with_running_every_route():
    scenario, own = vector_scenario(tasks=THREE_TASKS[:2]), Regularize("expert:1", "none")
    values = {route: run(scenario, then(route), cache=False).objective for route in (*SHORTLIST, own)}
    assert len(set(values.values())) > 3
    oracle, best = run(scenario, "oracle"), max(SHORTLIST, key=values.get)
    assert (oracle.tasks[1].route, oracle.regret) == (best.name, 0)
    assert oracle.objective == pytest.approx(values[best])
    for route in (Fresh(), own):
        result, tried = run(scenario, then(route), regret=True), {*SHORTLIST, route}
        assert len(result.journal[1].tried) == len(tried)
        assert result.tasks[1].regret == pytest.approx(max(map(values.get, tried)) - values[route])


def test_regret_is_off_the_ledger_and_the_oracles_trial_is_on_it():
    scenario = vector_scenario()
    plain, watched = (run(scenario, "random", regret=regret, cache=False) for regret in (False, True))
    assert (plain.flops, plain.objective, plain.regret) == (watched.flops, watched.objective, None)
    assert same_tensors(all_tensors(load_memory(plain)), all_tensors(load_memory(watched)))
    ledger = run(scenario, "oracle").ledger
    assert ledger["affinity"]["flops"] > ledger["training"]["flops"]


def test_prices_steer_the_oracle_and_test_labels_do_not():
    scenario = vector_scenario()
    assert run(scenario, "oracle", {"objective.parameter_price": 100.0}).experts == 1
    honest, arrays = run(scenario, "oracle"), dict(np.load(f"{scenario}.npz"))
    np.savez(f"{scenario}.npz", **arrays | {"y_test": np.random.default_rng(0).permutation(arrays["y_test"])})
    scrambled = run(scenario, "oracle")
    assert [entry.tried for entry in scrambled.journal] == [entry.tried for entry in honest.journal]
    assert scrambled.average_accuracy < 0.5 < honest.average_accuracy
