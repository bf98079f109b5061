import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import THREE_TASKS, save_digits, write_scenario

from lifelong.simulator.scenario import built_in_scenarios, load_scenario


def test_digits_fires_several_routes_and_prints_one_json_document(cli):
    status, out, err = cli("run", "digits", "--json", "--out", "run", "--device", "cpu")
    summary = json.loads(out)
    assert status == 0 and "[6/6]" in err
    assert summary == json.loads(Path("run/summary.json").read_text())
    assert {task["route"] for task in summary["tasks"]} >= {"fresh", "reuse", "transfer"}
    assert summary["average_accuracy"] > 0.95 and summary["forgetting"] == 0
    assert (summary["setting"], summary["forward_transfer"]) == ("task", None)


def test_the_closing_table_and_metrics_name_the_setting(cli):
    tasks = [THREE_TASKS[0] | {"name": "[red]a[/]"}]
    _, out, _ = cli("run", write_scenario(tasks=tasks), "--out", "run")
    assert "task-incremental" in out and "[red]a[/]" in out
    assert "task-incremental" in cli("metrics", "run")[1]
    assert json.loads(cli("metrics", "run", "--json")[1])["forgetting"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["digts"], "did you mean 'digits'"),
        (["missing.toml"], "missing.toml: No such file"),
        (["stream.toml", "--policy", "adaptiv"], "did you mean 'adaptive'"),
        (["stream.toml", "--policy", "nowhere.py:f"], "nowhere.py: no such policy file"),
        (
            ["stream.toml", "--set", "agent.epoch=1"],
            "stream.toml: agent: unknown key 'epoch'; did you mean 'epochs'",
        ),
        (["stream.toml", "--set", "agent.preset=quick"], "agent.preset: Input should be 'fast'"),
        (["stream.toml", "--set", "agent.exemplars=-1"], "agent.exemplars: "),
        (["stream.toml", "--set", "epochs"], "KEY=VALUE"),
        (
            ["stream.toml", "--set", "tasks.b.data=mnst"],
            "task 'b': unknown data set 'mnst'; did you mean 'mnist'",
        ),
        (["stream.toml", "--set", "tasks.2.classes=[1, 12]"], "task 'c': unknown digits class 12"),
        (["stream.toml", "--set", "tasks.2.classes=[]"], "tasks.2.classes: List should have at least 1"),
        (["stream.toml", "--set", "tasks.2.classes=[1]"], "one class"),
        (["stream.toml", "--set", "tasks.2.train_size=0"], "tasks.2.train_size"),
        (["stream.toml", "--set", "tasks.2.name=a"], "2 tasks are named 'a'"),
        (["stream.toml", "--set", "tasks=[]"], "no tasks"),
        (["stream.toml", "--set", "policies.adaptive.solve=1"], "did you mean 'solved'"),
        (["stream.toml", "--set", "agent.learning_rate_scale=1e30"], "task 'a': the loss diverged"),
        (["stream.toml", "--device", "abacus"], "device 'abacus'"),
    ],
)
def test_bad_input_gets_a_short_message_and_leaves_nothing(cli, arguments, message):
    write_scenario()
    status, out, err = cli("run", *arguments)
    assert (status, out) == (2, "")
    assert message in err and len(err.splitlines()) == 1
    assert not Path("runs").exists()


def test_paths_are_relative_to_the_scenario_file(cli):
    Path("project").mkdir()
    save_digits("project/mine.npz")
    scenario = write_scenario("project/s.toml", [THREE_TASKS[0] | {"data": "mine.npz"}])
    assert cli("run", scenario)[0] == 0


def test_every_built_in_scenario_is_valid_and_listed(cli):
    listed = cli("list")[1]
    assert all(load_scenario(name).description and name in listed for name in built_in_scenarios())


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["metrics", "m.csv"]], ids=" ".join)
def test_light_commands_never_import_torch(arguments):
    Path("m.csv").write_text("0.9,\n0.8,0.7\n")
    command = [sys.executable, "-X", "importtime", "-m", "lifelong", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "typer" in imports and "torch" not in imports
