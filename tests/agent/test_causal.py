import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import ot
import pytest
import torch
from support import (
    all_tensors,
    examine,
    new_agent,
    same_tensors,
    scenario_of,
    simulate,
    teach,
    write_scenario,
)

import lifelong
from lifelong import Fresh, Regularize, Reuse, Transfer
from lifelong.agent.affinity.causal import study_fisher
from lifelong.agent.causal.balance import BLUR, wasserstein
from lifelong.agent.causal.tarnet import Tarnet, folds_of
from lifelong.simulator.exams.average_effect import average_effect, overlap_warning, propensities
from lifelong.streams.stream import Stream
from lifelong.streams.task import Examples


def heat(name, **parameters):
    return {"name": name, "kind": "causal", "data": "heat", "parameters": {"rows": 400} | parameters}


def trial_of(task):
    return next(iter(Stream.from_spec(scenario_of([task]), 0)))


def flipped(trial):
    rows = trial.task.train
    return replace(trial.task, train=Examples(rows.x, 1 - rows.y, rows.outcome))


def effects(agent, name, x):
    return Tarnet.of(*agent.memory.solver_of(name)).predict(x, agent.runtime).diff()[:, 0]


def save(file, **columns):
    with Path(file).open("w", newline="") as stream:
        csv.writer(stream).writerows([columns, *zip(*columns.values(), strict=True)])
    return {"name": file, "kind": "causal", "data": str(Path(file).resolve())}


@pytest.fixture(scope="module")
def taught():
    agent = new_agent()
    teach(agent, trial_of(heat("source", rows=1500)).task, Fresh())
    return agent


def test_sinkhorn_agrees_with_pot():
    torch.manual_seed(0)
    first, second = torch.randn(2, 9, 3).double(), torch.randn(2, 14, 3).double() + 1
    costs = torch.cdist(first, second).numpy()
    expected = [ot.sinkhorn2(ot.unif(9), ot.unif(14), cost, BLUR * cost.mean()) for cost in costs]
    np.testing.assert_allclose(wasserstein(first, second, 500), expected, rtol=1e-5)


def test_the_ensembles_fisher_matches_a_loop(taught):
    model, rows = Tarnet.of(*taught.memory.solver_of("source")), trial_of(heat("a")).task.train[:12]
    squares = 0
    for row in range(len(rows)):
        one = rows[row : row + 1]
        loss = (model.losses(model(one.x), one.y, one.outcome) @ model.share).sum()
        squares += torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(model.parameters()))]) ** 2
    torch.testing.assert_close(
        study_fisher(model, rows, taught.runtime), squares / len(rows), rtol=1e-3, atol=1e-8
    )


def test_a_held_out_prediction_never_saw_its_outcome():
    from lifelong.agent.causal.fitting import Prior, fit
    from lifelong.streams.seeds import owned_randomness

    rows, agent, answers = trial_of(heat("a", rows=100)).task.train, new_agent(), []
    held_out = folds_of(rows) == 0
    for outcome in (rows.outcome, rows.outcome + 30 * held_out):
        with owned_randomness(0):
            model = fit(
                Tarnet.new(rows, 2, 5),
                Examples(rows.x, rows.y, outcome),
                [Prior(1)],
                agent.settings,
                agent.runtime,
            )
        answers.append(model.predict(rows.x, agent.runtime, folds_of(rows)))
    assert answers[0][held_out].equal(answers[1][held_out]) and not answers[0].equal(answers[1])


def test_potential_outcomes_change_the_score_and_nothing_else():
    rng = np.random.default_rng(0)
    x, treated = rng.normal(size=150), rng.integers(2, size=150)
    seen = {"x": x, "treatment": treated, "outcome": x + 2 * treated + rng.normal(0, 0.2, 150)}
    runs = [
        simulate(
            "adaptive",
            [save("a.csv", **seen, mu0=x, mu1=x + effect) | {"potential_outcomes": ["mu0", "mu1"]}],
        )
        for effect in (2, 7)
    ]
    assert same_tensors(*(all_tensors(agent.memory) for agent, _ in runs))
    assert runs[0][1][0].scores[0] < 0.3 and runs[1][1][0].scores[0] == pytest.approx(5, abs=0.3)


def test_flipping_every_label_keeps_the_distance_and_negates_the_effects(taught):
    trial, found, distances = trial_of(heat("target", rate=1.2, rows=150)), [], []
    for task in (trial.task, flipped(trial)):
        agent = taught.fork()
        distances.append(agent.observe(task).observation.closest("causal").distance)
        teach(agent, task, Transfer("expert:1"))
        found.append(effects(agent, "target", trial.test.x))
    assert distances[0] == distances[1] and "relabelled" in agent.memory["task:target"].notes[0]
    torch.testing.assert_close(found[0], -found[1], atol=0.05, rtol=0)
    assert found[0].mean() < -10


def test_the_distance_grows_with_the_gap_and_needs_the_same_columns(taught):
    def closest(task):
        return taught.observe(trial_of(task).task).observation.closest("causal")

    assert closest(heat("near", rows=1500)).distance < closest(heat("far", rate=2, rows=1500)).distance / 2
    assert closest(heat("other") | {"data": "movement"}) is None


def test_a_related_source_helps_and_an_unrelated_one_does_no_harm(taught):
    def error(rate, route):
        agent, trial = taught.fork(), trial_of(heat("target", rate=rate) | {"train_size": 50})
        teach(agent, trial.task, route)
        return examine(agent.memory, trial).value

    assert max(error(1, Transfer("expert:1")), error(1, Reuse("expert:1"))) < 0.6 * error(1, Fresh())
    assert error(0.1, Transfer("expert:1")) < 1.15 * error(0.1, Fresh())


def test_distillation_protects_the_old_study(taught):
    source, target, errors = trial_of(heat("source", rows=1500)), trial_of(heat("target", rate=0.2)), {}
    for method in ("distill", "none"):
        agent = taught.fork()
        teach(agent, target.task, Regularize("expert:1", method))
        errors[method] = examine(agent.memory, source).value
    assert errors["distill"] < 1.3 * examine(taught.memory, source).value < errors["none"]


def test_three_named_arms_and_a_binary_outcome():
    rng = np.random.default_rng(0)
    arm, x = rng.integers(3, size=1500), rng.normal(size=1500)
    cured = rng.random(1500) < np.array([0.5, 0.8, 0.2])[arm]
    task = save(
        "t.csv",
        x=x,
        treatment=np.array(["=drug A", "drug B", "Placebo"])[arm],
        outcome=np.where(cured, "Yes", "no"),
    )
    (result,) = lifelong.run(write_scenario(tasks=[task]), out="run", progress=False).tasks
    assert (result.metric, result.details["control"]) == ("factual_rmse", "Placebo")
    for found, truth in zip(result.details["effects"], (0.3, 0.6), strict=True):
        assert found["interval"][0] < truth < found["interval"][1] < truth + 0.12
    rows = list(csv.DictReader(Path("run", result.files["effects.csv"]).read_text().splitlines()))
    assert [int(row["line"]) for row in rows] == list(range(2, 1502))
    assert {row["treatment"] for row in rows} == {"'=drug A", "drug B", "Placebo"}
    assert np.mean([float(row["effect of drug B"]) for row in rows]) == pytest.approx(0.6, abs=0.08)


def test_the_interval_covers_under_confounding_with_a_useless_outcome_model():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        x = rng.normal(size=500)
        chance = 1 / (1 + np.exp(-x / 2))
        arms = (rng.random(500) < chance).astype(int)
        found = average_effect(
            np.zeros((500, 2)),
            np.stack([1 - chance, chance], 1),
            arms,
            2 * x + arms + rng.normal(size=500),
            1,
        )
        covered.append([found[key][0] < 1 < found[key][1] for key in ("interval", "interval_on_treated")])
    assert all(0.91 <= share <= 0.99 for share in np.mean(covered, 0))


def test_only_arms_that_do_not_overlap_get_the_diagnostic():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 2))
    assert "overlap poorly" in overlap_warning(propensities(x, (x[:, 0] > 0).astype(int)), ("a", "b"))
    assert overlap_warning(propensities(x, (rng.random(1000) < 0.03).astype(int)), ("a", "b")) is None


@pytest.mark.parametrize("policy", ["adaptive", "par", "nearest", "finetune", "random"])
def test_every_policy_runs_a_stream_of_all_four_kinds(policy):
    digits = {"data": "digits", "classes": [0, 1]}
    tasks = [
        digits | {"train_size": 40},
        heat("a", rows=60),
        digits | {"kind": "generation", "train_size": 20},
    ]
    tasks += [
        digits | {"kind": "few-shot"},
        heat("b", rows=60),
        digits | {"kind": "generation", "train_size": 10},
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lifelong.simulator.exams.judge.FEWEST_STEPS", 1)
        patch.setattr("lifelong.streams.trials.MOST_REFERENCE_ROWS", 50)
        patch.setattr("lifelong.simulator.exams.samples.SAMPLES", 20)
        patch.setattr("lifelong.agent.causal.fitting.MOST_STEPS_FACTOR", 0.05)
        file = write_scenario(tasks=tasks, generation={"steps": 2, "width": 8})
        result = lifelong.run(file, policy, progress=False)
    assert result.average_accuracy == np.mean([result.tasks[i].final_score for i in (0, 3)])
    assert {metric: found["tasks"] for metric, found in result.by_metric.items()} == {
        "root_pehe": 2,
        "frechet": 2,
    }
