"""Adding a task to a finished run."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tiny_runs import no_report, run, same_outcome, save_blobs, save_study, shared, vector_tasks  # noqa: F401

import lifelong
from lifelong import Fresh, InputError, Transfer

pytestmark = pytest.mark.usefixtures("no_report")


def learn(name="new", **options):
    return lifelong.learn("run", "new.npz", name, classes=[4, 5], train_size=60, progress=False, **options)


@pytest.mark.parametrize("setting", ["task", "class"])
def test_learning_later_equals_learning_at_once(setting):
    tasks, options = vector_tasks((0, 1), (2, 3), distance=2), {"setting": setting}
    later = [
        {"name": name, "data": save_blobs(f"{name}.npz", seed, 2), "classes": [4, 5], "train_size": 60}
        for seed, name in enumerate(("new", "newer"), 1)
    ]
    whole = run([*tasks, *later], shared, options)
    run(tasks, shared, options, out="run")
    for task in later:
        result = lifelong.learn("run", **task, policy=shared, progress=False)
    assert same_outcome(result, whole) and result.finished
    assert (result.forgetting, result.objective) == (whole.forgetting, whole.objective)


def test_without_the_earlier_data_only_what_may_have_moved_is_unmeasured(cli):
    before = run(vector_tasks((0, 1), (2, 3)), out="run")
    Path("blobs.npz").rename("away.npz")
    save_blobs("new.npz", seed=1)
    assert learn("apart").average_accuracy > 0.9

    result = learn("sharing", policy=shared)
    assert [task.final_score is None for task in result.tasks] == [True, False, False, False]
    assert result.scores[2, 0] == before.scores[1, 0] and np.isnan(result.scores[3, 0])
    assert result.average_accuracy is result.forgetting is result.objective is None
    assert (
        "changed 't0', which could not be scored again" in result.notes[-1]
        and "blobs.npz" in result.notes[-1]
    )
    assert json.loads(cli("metrics", "run", "--json")[1])["average_accuracy"] is None
    assert cli("report", "run")[0] == 0 and "not measured" in Path("run/report.html").read_text()
    with pytest.raises(InputError, match="validation data"):
        learn("judged", policy="oracle")

    Path("away.npz").rename("blobs.npz")
    assert learn("recovered").tasks[0].final_score > 0.5


def test_changed_earlier_data_is_not_scored():
    run(vector_tasks((0, 1)), overrides={"setting": "class"}, out="run")
    save_blobs(seed=5), save_blobs("new.npz", seed=1)
    result = learn()
    assert result.tasks[0].final_score is None and "has changed" in result.notes[0]


def test_a_task_with_other_settings_builds_on_the_earlier_ones_and_scores_them():
    def copy(seen):
        seen.closest("fisher")
        return Transfer("expert:1") if seen.candidates else Fresh()

    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(12, 24, 24), dtype="u1")):
        Path(f"photos/{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(f"photos/{number % 2}/{number}.png")
    small = {"setting": "class", "agent.widths": [8, 8, 8], "agent.max_side": 16}
    run([{"data": "photos"}], copy, small, out="run")
    larger = {"agent.widths": [8, 8, 16], "agent.max_side": 24}
    result = lifelong.learn("run", "photos", "again", policy=copy, overrides=larger, progress=False)
    assert result.tasks[1].route == "transfer" and result.tasks[0].final_score is not None


def test_a_table_keeps_the_encoding_that_its_expert_knows(cli):
    lines = Path(save_study()["data"]).read_text().splitlines()
    Path("north.csv").write_text("\n".join(line for line in lines if "south" not in line))
    run([{"name": "all", "data": "trial.csv", "label": "treatment"}], "finetune", out="run")
    Path("trial.csv").rename("study.csv")
    status, out, _ = cli("learn", "run", "north.csv", "--name", "north", "--label", "treatment", "--json")
    assert status == 0 and json.loads(out)["tasks"][1]["source_task"] == "all"
    status, out, _ = cli("learn", "run", "study.csv", "--name", "effect", "--set", "task.kind=causal")
    assert status == 0 and "Average effect of drug" in out and "not measured" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "blobs.npz", "--name", "t0"], "already has a task named 't0'"),
        (["run", "missing.npz", "--name", "x"], "missing.npz: no such file"),
        (["run", "blobs.npz", "--name", "x", "--set", "task.clases=[1]"], "did you mean 'classes'"),
        (["run", "blobs.npz", "--name", "x", "--set", "setting=class"], "cannot change"),
        (["run", "blobs.npz", "--name", "x", "--set", "agent.backbone=resnet18"], "cannot change"),
        (["run", "blobs.npz", "--name", "x", "--set", "agent.learning_rate_scale=1e30"], "diverged"),
        (["run", "blobs.npz", "--name", "x", "--policy", "joint"], "cannot take over"),
        (["stopped", "blobs.npz", "--name", "x"], "lifelong resume stopped"),
        ([".", "blobs.npz", "--name", "x"], "not a run folder"),
    ],
)
def test_a_refused_task_leaves_the_run_as_it_was(cli, arguments, message):
    def contents():
        return {file: file.read_bytes() for file in Path("run").rglob("*") if file.is_file()}

    run(vector_tasks((0, 1)), out="run")
    shutil.copytree("run", "stopped")
    Path("stopped/run.json").write_text(
        json.dumps(json.loads(Path("run/run.json").read_text()) | {"task_count": 2})
    )
    before = contents()
    status, _, err = cli("learn", *arguments)
    assert status == 2 and message in err and contents() == before
