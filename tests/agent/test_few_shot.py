import numpy as np
import pytest
import torch
from support import examine, new_agent, same_tensors, scenario_of, simulate, tasks_of, teach
from torch import nn
from torch.nn import functional

import lifelong
from lifelong import Fresh, InputError, Reuse, Transfer
from lifelong.agent.few_shot.centroids import Embedding, class_means
from lifelong.agent.few_shot.related import adapter_fisher, ranked_classes, source_distances
from lifelong.agent.meter import Meter
from lifelong.simulator.exams.episodes import episode_accuracies
from lifelong.streams.plan import plan_stream
from lifelong.streams.stream import Stream
from lifelong.streams.task import Episodes, Examples, Task

BASE = {"name": "base", "data": "digits", "classes": [0, 1, 2, 3, 4, 5], "train_size": 300}
NOVEL = {"name": "novel", "kind": "few-shot", "data": "digits", "classes": [6, 7, 8, 9]}


def clusters(centres, rows, noise, seed=0):
    y = torch.arange(len(centres)).repeat(rows)
    return Examples(
        centres[y]
        + noise * torch.randn(len(y), centres.shape[1], generator=torch.Generator().manual_seed(seed)),
        y,
    )


@pytest.fixture(scope="module")
def taught():
    agent = new_agent(epochs=None)
    teach(agent, tasks_of([BASE])[0], Fresh())
    return agent


def test_the_linear_head_answers_as_the_nearest_centroid_does():
    torch.manual_seed(0)
    base, support, queries = (clusters(torch.randn(5, 12) + 3, rows, 1.5, rows) for rows in (30, 2, 40))
    embedding = Embedding.fitted(base)
    centroids = class_means(Examples(embedding(support.x), support.y), 5)
    nearest = functional.cosine_similarity(embedding(queries.x)[:, None], centroids, dim=2).argmax(1)
    assert embedding.head(support, 5)(queries.x).argmax(1).equal(nearest) and len(nearest.unique()) > 1


def test_the_shared_feature_fisher_is_that_of_an_identity_layer():
    torch.manual_seed(0)
    rows, weight = clusters(torch.randn(3, 6), 4, 1), torch.randn(3, 6)
    adapter = nn.Linear(6, 6, bias=False)
    nn.init.eye_(adapter.weight)
    squares = sum(
        torch.autograd.grad(functional.cross_entropy(adapter(x) @ weight.T, y), adapter.weight)[0].square()
        for x, y in zip(rows.x, rows.y, strict=True)
    )
    torch.testing.assert_close(adapter_fisher(rows, weight), squares / squares.sum())


def test_planted_relatives_rank_first_whatever_the_label_order():
    centres = torch.eye(16)[:12]
    base, rankings = clusters(centres, 5, 0.05), []
    for order in ([3, 7, 9], [9, 3, 7]):
        distances = source_distances(
            base, clusters(centres[order], 5, 0.05, 1), 2000, np.random.default_rng(0), Meter()
        )
        assert len(distances) == 220 and min(distances, key=distances.get) == (3, 7, 9)
        rankings.append(set(ranked_classes(distances, 12)[:3]))
    assert rankings == [{3, 7, 9}] * 2


def test_episodes_score_chance_on_noise_and_all_on_clusters():
    torch.manual_seed(0)
    episodes = Episodes(count=400, ways=4, shots=3, queries=5)
    noise, clear = (clusters(scale * torch.eye(6), 200, 0.1) for scale in (0, 1))
    assert all(abs(found.mean() - 0.25) < 0.025 for found in episode_accuracies(noise, episodes, 0).values())
    assert [(shots, found.mean()) for shots, found in episode_accuracies(clear, episodes, 0).items()] == [
        (1, 1),
        (3, 1),
    ]


@pytest.mark.parametrize("shots", [1, 5])
@pytest.mark.parametrize(
    "route", [Reuse("expert:1"), Transfer("expert:1"), Transfer("expert:1", "finetune"), Fresh()]
)
def test_every_route_learns_from_a_few_examples(taught, route, shots):
    (trial,), agent = Stream.from_spec(scenario_of([NOVEL | {"shots": shots}]), 0), taught.fork()
    assert trial.task.train.y.bincount().tolist() == [shots] * 4 and not len(trial.task.validation)
    teach(agent, trial.task, route)
    assert examine(agent.memory, trial).value > (0.45 if shots == 1 else 0.7)
    assert ("(from base)" in " ".join(agent.memory["task:novel"].notes)) == (route != Fresh())
    assert same_tensors(agent.memory["expert:1"].tensors, taught.memory["expert:1"].tensors)


def test_a_small_classification_task_with_uneven_shots_can_take_episodes(taught):
    (trial,), agent = Stream.from_spec(scenario_of([NOVEL | {"shots": 6}]), 0), taught.fork()
    rows = trial.task.train[trial.task.train.rank_in_class() <= 2 * trial.task.train.y]
    task = Task("novel", trial.task.class_names, rows, rows[:0])
    routes = agent.observe(task).observation.routes
    assert {route.name for route in routes} == {"fresh", "reuse", "transfer", "regularize"}
    assert Transfer("expert:1", "episodes") in routes
    teach(agent, task, Transfer("expert:1", "episodes"))
    assert examine(agent.memory, trial).value > 0.55 and "episodes" in agent.memory["task:novel"].notes[0]
    with pytest.raises(InputError, match="did you mean 'episodes'"):
        teach(taught.fork(), task, Transfer("expert:1", "episode"))


@pytest.mark.parametrize("policy", ["adaptive", "par", "nearest", "finetune", "random"])
def test_built_in_policies_route_few_shot_tasks_also_as_the_first(policy):
    tasks = [NOVEL | {"shots": 1}, BASE | {"train_size": 60}, NOVEL | {"name": "again", "shots": 1}]
    assert simulate(policy, tasks, exemplars=0 if policy == "adaptive" else 20)[1][-1].scores[2] > 0.3


def test_a_resplit_keeps_queries_from_every_task():
    tasks = [NOVEL | {"resplit": True, "episodes": 10, "ways": 3}, {"data": "digits", "classes": [5, 6]}]
    novel, other = plan_stream(scenario_of(tasks), 0).tasks
    assert len(novel.train) + len(novel.test) == (novel.label_of_class[novel.data.train.y] >= 0).sum()
    assert not {*novel.test, *other.test} & {*novel.train, *other.train, *other.validation}


def test_a_run_reports_episodes_with_intervals():
    overrides = {"tasks": [BASE, NOVEL | {"episodes": 200, "ways": 3}], "agent.epochs": 2}
    result = lifelong.run("digits", overrides=overrides, progress=False)
    one, five = result.tasks[1].details["by_shots"]
    assert 0.5 < one["accuracy"] < five["accuracy"] == result.tasks[1].score and 0 < five["interval"] < 0.03


def test_self_distillation_trains_a_second_network():
    plain, distilled = (simulate("independent", [BASE], self_distillation=on)[1][0] for on in (False, True))
    assert distilled.cost.flops["training"] > 2 * plain.cost.flops["training"] and distilled.scores[0] > 0.9


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"episodes": 10}, "ways is 5, and the task has 4"),
        ({"episodes": 10, "ways": 2, "queries": 90}, "90 queries"),
        ({"train_size": 10}, "train_size does not apply"),
        ({"kind": "classification", "shots": 2}, 'shots needs kind = "few-shot"'),
    ],
)
def test_bad_few_shot_keys_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        tasks_of([NOVEL | keys])
