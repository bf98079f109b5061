import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from support import THREE_TASKS, write_scenario
from tiny_runs import no_report, run, vector_tasks  # noqa: F401

import lifelong


def test_a_reopened_run_is_the_run():
    result = lifelong.run(write_scenario(), "finetune", progress=False)
    again = lifelong.load(result.run)
    assert again.summary() == result.summary() == json.loads(Path(result.run, "summary.json").read_text())
    assert np.array_equal(again.scores, result.scores, equal_nan=True)
    from_csv, from_run = lifelong.metrics(Path(result.run, "scores.csv")), lifelong.metrics(result.run)
    assert from_csv == from_run
    assert from_run["forgetting"] == result.forgetting > 0
    assert again.manifest.data_sets["digits"]["train_rows"] == 1347


def test_finished_tasks_survive_a_failing_policy_and_a_torn_line(cli):
    def fails_late(seen):
        return lifelong.Fresh() if seen.task.position < 2 else 1 / 0

    with pytest.raises(ZeroDivisionError, match="2 of 3 tasks"):
        lifelong.run(write_scenario(), fails_late, out="run", progress=False)
    with Path("run/journal.jsonl").open("a") as journal:
        journal.write('{"name": "c", "ki')
    result = lifelong.load("run")
    assert [task.name for task in result.tasks] == ["a", "b"] and not result.finished
    assert cli("report", "run")[0] == 0
    assert "stopped after 2 of 3" in Path("run/report.html").read_text()


def test_an_existing_run_is_never_overwritten_and_a_newer_one_is_refused():
    scenario = write_scenario(tasks=THREE_TASKS[:1])
    lifelong.run(scenario, out="run", progress=False)
    with pytest.raises(lifelong.InputError, match="never overwritten"):
        lifelong.run(scenario, out="run")
    manifest = Path("run/run.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(lifelong.InputError, match="format 99"):
        lifelong.load("run")


def test_names_stay_text_and_the_report_is_self_contained():
    names = ["<script>x</script> $a^$", "=1+1", "../7"]
    tasks = [task | {"name": name} for task, name in zip(THREE_TASKS, names, strict=True)]
    result = lifelong.run(write_scenario(tasks=tasks), out="run", progress=False)
    page = Path("run/report.html").read_text()
    assert "<script>x" not in page and "&lt;script&gt;x" in page and "task-incremental" in page
    assert all(task.reason in page.replace("&lt;", "<").replace("&gt;", ">") for task in result.tasks)
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="([^"]*)', page))
    assert next(csv.reader(Path("run/scores.csv").read_text().splitlines()))[2] == "'=1+1"
    assert lifelong.metrics("run/scores.csv")["average_accuracy"] == result.average_accuracy


MODEL = """
from torch import nn
open("imported", "w").close()
def wide(shape): return nn.Linear(shape[0], 16)
def narrow(shape): return nn.Linear(shape[0], 8)
"""


def rewrite(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


@pytest.mark.usefixtures("no_report")
def test_a_users_model_is_passed_again_and_never_imported_from_the_folder(cli):
    Path("m.py").write_text(MODEL)
    run(vector_tasks((0, 1)), "finetune", {"agent.model": "m.py:wide"}, out="run")
    Path("m.py").write_text(MODEL + "# A new text is imported anew.")
    Path("imported").unlink()
    uses = [["predict", "run", "blobs.npz"], ["learn", "run", "blobs.npz", "--name", "new"]]
    for command in (*uses, ["export", "run", "--out", "m.onnx"]):
        status, _, err = cli(*command)
        assert status == 2 and "--set agent.model=" in err
    assert cli("report", "run")[0] == cli("export", "run", "--out", "g.graphml")[0] == 0
    assert not Path("imported").exists()
    for command in uses:
        assert "is not the network" in cli(*command, "--set", "agent.model=m.py:narrow")[2]
        assert cli(*command, "--set", "agent.model=m.py:wide")[0] == 0


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("run.json", '"measures": []', '"measures": ["m.py:wide"]', "--set agent.measures.0="),
        ("run.json", '"measure": "probe"', '"measure": "m:wide"', "--set agent.search.measure="),
        ("run.json", '"policies": {}', '"policies": {"par": {"measure": "m:wide"}}', "--set policies.par"),
        ("run.json", '"inception_weights": null', '"inception_weights": "w"', "--set scoring.inception"),
        ("run.json", '"independent"', '"m.py:wide"', "--policy"),
        ("journal.jsonl", '"model":null', '"model":"m.py:wide"', "--set agent.model="),
        ("journal.jsonl", '"timm":null', '"timm":"local-dir:."', "--set agent.backbone="),
        ("journal.jsonl", '"kind":"classification"', '"kind":"m.py:wide"', "damaged"),
        ("journal.jsonl", '"scores":{"0"', '"scores":{"7"', "damaged"),
        ("journal.jsonl", '"0000-0-expert', '"../../0000-9-expert', "run/memory/0000-9-expert.safetensors"),
    ],
)
def test_an_edited_folder_loads_no_code_and_loses_no_file(cli, file, old, new, message):
    Path("m.py").write_text(MODEL)
    run(vector_tasks((0, 1)), out="run")
    rewrite(Path("run", file), old, new)
    before = set(Path("run").rglob("*"))
    status, _, err = cli("learn", "run", "blobs.npz", "--name", "new")
    assert status == 2 and message in err and not Path("imported").exists()
    assert set(Path("run").rglob("*")) == before


@pytest.mark.usefixtures("no_report")
def test_links_in_a_folder_steer_no_write_and_torn_weights_are_named(cli):
    run(vector_tasks((0, 1)), out="run")
    Path("mine.txt").write_text("mine")
    Path("run/.report.html.partial").symlink_to(Path("mine.txt").resolve())
    assert "is a link" in cli("resume", "run")[2]
    assert cli("report", "run")[0] == 0 and Path("mine.txt").read_text() == "mine"
    (weights,) = Path("run/memory").glob("*expert*")
    weights.write_bytes(weights.read_bytes()[:-5])
    assert f"damaged ({weights.name}" in cli("predict", "run", "blobs.npz")[2]
