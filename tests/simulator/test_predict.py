"""Using what a run learned: `predict` and `export`."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import onnxruntime
import pytest
from PIL import Image
from tiny_runs import blobs, no_report, run, save_study, vector_tasks  # noqa: F401

import lifelong
from lifelong import InputError

pytestmark = pytest.mark.usefixtures("no_report")
COLOURS = {
    "warm": {"red": (220, 30, 30), "gelb é": (220, 220, 30)},
    "cold": {"blue": (30, 30, 220), "green": (30, 200, 30)},
}


def photo(file, colour, rng, size=(24, 24)):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    pixels = (colour + rng.integers(-30, 30, (*size, 3))).astype(np.uint8)
    Image.fromarray(pixels).save(file)
    return pixels


@pytest.fixture(scope="module")
def photo_run(tmp_path_factory):
    """Its network works at 16 pixels, on images stored at 24, and averages over mirror images."""
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for task, classes in COLOURS.items():
        for name, colour in classes.items():
            for number in range(20):
                photo(folder / "photos" / task / name / f"{number}.png", colour, rng)
    settings = {"widths": [16, 16, 16], "epochs": 20, "max_side": 16, "flip": "always", "precision": "fp32"}
    overrides = {f"agent.{key}": value for key, value in settings.items()} | {"image_size": 24}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lifelong.simulator.runner.write_report", lambda result: None)
        result = lifelong.run(
            folder / "photos", "shared-replay", overrides=overrides, out=folder / "run", cache=False
        )
    return result.run


def test_images_are_labelled_with_or_without_their_task(photo_run, cli):
    rng = np.random.default_rng(1)
    photo("new/a.JPG", COLOURS["warm"]["gelb é"], rng, (70, 50))
    photo("new/deeper/b.png", COLOURS["warm"]["red"], rng)
    photo("c.png", COLOURS["cold"]["blue"], rng)
    status, out, _ = cli("predict", photo_run, "new", "--task", "warm", "--json")
    answers = json.loads(out)
    assert status == 0 and all(0.5 < answer.pop("confidence") <= 1 for answer in answers)
    assert answers == [
        {"file": "new/a.JPG", "task": "warm", "label": "gelb é"},
        {"file": "new/deeper/b.png", "task": "warm", "label": "red"},
    ]
    lines = [line.split("\t")[:3] for line in cli("predict", photo_run, "c.png", "new/a.JPG")[1].splitlines()]
    assert lines == [["c.png", "cold", "blue"], ["new/a.JPG", "warm", "gelb é"]]


def test_predict_never_imports_avalanche(photo_run):
    photo("a.png", (220, 30, 30), np.random.default_rng(0))
    command = [sys.executable, "-X", "importtime", "-m", "lifelong", "predict", photo_run, "a.png"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "a.png\twarm" in done.stdout and "torch" in done.stderr and "avalanche" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", "a.png", "--task", "worm"], "did you mean 'warm'"),
        (["predict", "gone.png"], "gone.png: no such file"),
        (["predict", "a.png", "torn.png"], "torn.png (damaged"),
        (["predict", "empty"], "empty holds no images"),
        (["predict", "t.csv"], "t.csv is a table, but 'cold' takes images"),
        (["predict", "v.npy"], "rows are shaped (5,)"),
        (["export", "--out", "m.onnx"], "choose a task with --task: cold, warm"),
        (["export", "--out", "a.png"], "never overwritten"),
        (["export", "--out", "m.pt", "--task", "warm"], "name a .onnx or .graphml file"),
        (["export", "--out", "no/m.onnx", "--task", "warm"], "no: no such folder"),
    ],
)
def test_bad_input_is_named(photo_run, cli, arguments, message):
    photo("a.png", (90, 90, 90), np.random.default_rng(0))
    Path("torn.png").write_bytes(Path("a.png").read_bytes()[:200])
    Path("t.csv").write_text("a,b\n1,2\n")
    Path("empty").mkdir()
    np.save("v.npy", np.zeros((2, 5)))
    status, out, err = cli(arguments[0], photo_run, *arguments[1:])
    assert (status, out) == (2, "") and message in err


def test_onnx_takes_raw_pixels_and_carries_the_class_names(photo_run, cli):
    rng = np.random.default_rng(2)
    pixels = np.stack([photo(f"{i}.png", (220, 30 + 40 * i, 30), rng) for i in range(5)])
    assert cli("export", photo_run, "--task", "warm", "--out", "warm.onnx")[:2] == (0, "warm.onnx\n")
    session = onnxruntime.InferenceSession("warm.onnx")
    (probabilities,) = session.run(None, {"inputs": pixels.transpose(0, 3, 1, 2)})
    names = json.loads(session.get_modelmeta().custom_metadata_map["class_names"])
    answers = lifelong.predict(photo_run, [f"{i}.png" for i in range(5)], "warm")
    assert [names[i] for i in probabilities.argmax(1)] == [answer["label"] for answer in answers]
    assert probabilities.max(1) == pytest.approx([answer["confidence"] for answer in answers], abs=1e-4)
    assert (answers[0]["label"], answers[-1]["label"]) == ("red", "gelb é")
    assert sys.prefix.encode() not in Path("warm.onnx").read_bytes()


def test_arrays_get_the_answers_that_the_run_was_scored_on():
    tasks, (x, y) = vector_tasks((0, 1), (2, 3), distance=1.5), blobs(120, 100, 1.5)
    np.save("x.npy", x[y < 2])
    truth = np.array(["ant", "bee"])[y[y < 2]]
    for setting, task in (("task", "t0"), ("class", None)):
        result = run(tasks, overrides={"setting": setting})
        labels = [answer["label"] for answer in lifelong.predict(result, "x.npy", task)]
        assert (labels == truth).mean() == result.tasks[0].final_score < 1


def test_a_study_gives_each_rows_effect_and_a_table_its_label(cli):
    study = save_study()
    result = run([study, {"name": "arm", "data": study["data"], "label": "treatment"}], out="run")
    Path("new.csv").write_text("note;Region;age\nx;north;0,5\ny;south;\nz;east;1\n")
    status, out, err = cli("predict", "run", "new.csv", "--json")
    north, south, _ = json.loads(out)
    assert status == 0 and "'east'" in err and (north["task"], north["line"]) == ("trial", 2)
    assert (north["effect"], south["effect"]) == pytest.approx((4, 2), abs=0.5)
    with Path("run", result.tasks[0].files["effects.csv"]).open() as file:
        reported = [float(row["effect"]) for row in csv.DictReader(file)]
    assert [one["effect"] for one in lifelong.predict("run", "trial.csv", "trial")] == pytest.approx(reported)

    session = onnxruntime.InferenceSession(lifelong.export("run", "trial", out="trial.onnx"))
    (effects,) = session.run(["effects"], {"inputs": np.array([[0.5, 1, 0], [np.nan, 0, 1]], np.float32)})
    assert effects[:, 0] == pytest.approx([north["effect"], south["effect"]], abs=1e-4)

    arms = [line.split(",")[2] for line in Path("trial.csv").read_text().splitlines()[1:]]
    assert (
        np.mean([one["label"] for one in lifelong.predict("run", "trial.csv", "arm")] == np.array(arms)) > 0.8
    )
    with pytest.raises(InputError, match="choose one with --task"):
        lifelong.predict("run", "trial.csv")
    with pytest.raises(InputError, match="lacks columns of task 'arm': 'outcome'"):
        lifelong.predict("run", "new.csv", "arm")


def test_hostile_names_stay_text_in_graphml_the_terminal_and_a_notebook(cli):
    name = "<b>../x</b>\x1b[2J"
    run(vector_tasks((0, 1)), out="run")
    result = lifelong.learn("run", "blobs.npz", name, policy="finetune", progress=False)
    graph = nx.read_graphml(lifelong.export("run", out="memory.graphml"))
    assert len(graph) == len(result.graph) == 3 and graph.size() == result.graph.size()
    assert json.loads(graph.nodes["task:t0"]["class_names"]) == ["ant", "bee"]
    assert graph["expert:1"]["task:<b>../x</b>\\x1b[2J"]["relation"] == "solves"
    out = cli("predict", "run", "blobs.npz", "--task", name)[1]
    assert "<b>../x</b>" in out and "\x1b" not in out
    page = result._repr_html_()
    assert "&lt;b&gt;../x" in page and "<b>../x" not in page and "task-incremental" in page
