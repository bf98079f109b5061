import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from support import THREE_TASKS, write_scenario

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
    assert "<script" not in page and "&lt;script&gt;x" in page and "task-incremental" in page
    assert all(task.reason in page.replace("&lt;", "<").replace("&gt;", ">") for task in result.tasks)
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="([^"]*)', page))
    assert next(csv.reader(Path("run/scores.csv").read_text().splitlines()))[2] == "'=1+1"
    assert lifelong.metrics("run/scores.csv")["average_accuracy"] == result.average_accuracy
