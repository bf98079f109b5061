"""A run that stops goes on to exactly the result that it would have had."""

import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from avalanche.benchmarks import nc_benchmark
from support import ROOT, THREE_TASKS, write_scenario
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tiny_runs import blobs, no_report, run, same_outcome, save_blobs, save_study, shared, vector_tasks  # noqa: F401
from torch.utils.data import TensorDataset

import lifelong
from lifelong import Fresh, InputError, Regularize, Transfer
from lifelong.simulator.run_writer import RunWriter

pytestmark = pytest.mark.usefixtures("no_report")
PAIRS = [(0, 1), (2, 3), (4, 5), (1, 2)]


class Wanderer:
    """Its routes depend on its own state, on its generator, on a measure and on what has been spent."""

    def __init__(self):
        self.turn = 0

    def route(self, seen):
        self.turn += 1
        closest, reason = seen.closest("fisher"), f"{self.turn} {seen.spent} {seen.rng.random()}"
        if not closest:
            return Fresh(reason=reason)
        return (Transfer if self.turn % 2 else Regularize)(
            closest.expert, reason=f"{reason} {closest.distance}"
        )

    def state_dict(self):
        return {"turn": self.turn}

    def load_state_dict(self, state):
        self.turn = state["turn"]


def stopped(start, after):
    """Press Ctrl-C as the task that follows `after` finished ones is about to be written."""
    append = RunWriter.append

    def interrupted(writer, step):
        if len(writer.journal) == after:
            raise KeyboardInterrupt  # Not the signal, which a background process inherits as ignored.
        append(writer, step)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunWriter, "append", interrupted)
        start()


def resume(policy=None, **options):
    return lifelong.resume("run", policy, cache=False, progress=False, **options)


def timeless(result):
    return [entry.model_dump(exclude={"cost": {"seconds"}}) for entry in result.journal]


def files(folder):
    return sorted(path.relative_to(folder) for path in Path(folder).rglob("*"))


@pytest.mark.parametrize("setting", ["task", "class"])
def test_the_journal_and_the_weights_are_those_of_an_uninterrupted_run(setting):
    tasks, options = vector_tasks(*PAIRS), {"overrides": {"setting": setting, "agent.approximation_steps": 5}}
    whole = run(tasks, Wanderer(), **options)
    stopped(lambda: run(tasks, Wanderer(), out="run", **options), after=1)
    stopped(lambda: resume(Wanderer()), after=3)
    assert not lifelong.load("run").finished
    result = resume(Wanderer())
    assert timeless(result) == timeless(whole) and same_outcome(result, whole)
    assert result.finished and result.objective is not None and files("run") == files(whole.run)


def test_images_and_studies_resume_with_the_oracle():
    small = {"train_size": 30, "test_size": 20}
    tasks = [THREE_TASKS[0] | small, save_study(), THREE_TASKS[2] | small]
    options = {"agent.epochs": 1, "agent.widths": [8, 8, 8], "objective.routes": ["fresh", "regularize"]}
    whole = run(tasks, "oracle", options)
    stopped(lambda: run(tasks, "oracle", options, out="run"), after=2)
    assert timeless(resume()) == timeless(whole) and same_outcome(lifelong.load("run"), whole)


def test_a_baseline_resumes_and_no_policy_can_take_it_over():
    tasks = vector_tasks(*PAIRS[:3], distance=1)
    stopped(lambda: run(tasks, "joint", out="run"), after=2)
    with pytest.raises(InputError, match="cannot take over a run of joint"):
        resume("independent")
    assert same_outcome(resume(), run(tasks, "joint"))


def test_the_disk_may_fill_at_any_write(monkeypatch):
    tasks, fsync, writes = vector_tasks(*PAIRS[:2]), os.fsync, []

    def filling(descriptor):
        writes.append(descriptor)
        if len(writes) > room:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size - 9)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", filling)
    room = 1000
    whole, count, resumed = run(tasks, shared), len(writes), 0
    for limit in range(count):
        room, writes[:] = limit, []
        with pytest.raises(InputError, match="No space left"):
            run(tasks, shared, out="run")
        room = 1000
        resumed += Path("run").exists()
        result = resume(shared) if Path("run").exists() else run(tasks, shared, out="run")
        assert same_outcome(result, whole) and files("run") == files(whole.run)
        shutil.rmtree("run")
    assert 0 < resumed < count


def test_a_kill_in_the_first_task_leaves_a_run_that_resumes():
    def photographed(seen):
        if not Path("killed").exists():
            shutil.copytree("whole", "killed")
        return Fresh()

    whole = run(vector_tasks(*PAIRS[:2]), photographed, out="whole")
    with pytest.raises(InputError, match="lifelong resume"):
        lifelong.load("killed")
    assert same_outcome(lifelong.resume("killed", photographed, progress=False), whole)


def test_a_policy_is_passed_again_once_it_is_fixed(cli):
    source = "import lifelong\nopen('imported', 'w').close()\ndef mine(seen): {}; return lifelong.Fresh()"
    Path("p.py").write_text(source.format("assert seen.task.position < 2"))
    with pytest.raises(AssertionError, match="lifelong resume run"):
        run(vector_tasks(*PAIRS), "p.py:mine", out="run")
    Path("p.py").write_text(source.format("pass"))
    Path("imported").unlink()
    status, _, err = cli("resume", "run")
    assert status == 2 and "--policy" in err and not Path("imported").exists()
    status, out, err = cli("resume", "run", "--policy", "p.py:mine", "--json")
    assert status == 0 and "[3/4]" in err and "[2/4]" not in err
    assert json.loads(out)["finished"] and json.loads(out)["notes"] == []
    Path("blobs.npz").unlink()
    assert "no task left" in cli("resume", "run")[2]


def test_a_change_of_policy_is_recorded_and_a_namesake_is_not_the_built_in_one():
    def independent(seen):
        return shared(seen)

    stopped(lambda: run(vector_tasks(*PAIRS), independent, out="run"), after=2)
    with pytest.raises(InputError, match="--policy"):
        resume()
    assert resume("finetune").notes == ["From task 3 on, the policy is finetune, not independent"]


def test_changed_data_is_named_and_moved_data_is_found_again():
    tasks = vector_tasks(*PAIRS[:2])
    whole = run(tasks)
    stopped(lambda: run(tasks, out="run"), after=1)
    Path("blobs.npz").rename("moved.npz")
    save_blobs(seed=1)
    with pytest.raises(InputError, match=r"blobs\.npz has changed"):
        resume()
    moved = {f"tasks.{name}.data": "moved.npz" for name in ("t0", "t1")}
    with pytest.raises(InputError, match=r"agent\.epochs: the run has 4"):
        resume(overrides=moved | {"agent.epochs": 5})
    assert same_outcome(resume(overrides=moved | {"agent.epochs": 4}), whole)


def test_a_benchmark_is_passed_again_and_checked():
    def benchmark(test_seed):
        train, test = (TensorDataset(*map(torch.from_numpy, blobs(90, seed))) for seed in (0, test_seed))
        train.targets, test.targets = train.tensors[1].tolist(), test.tensors[1].tolist()
        return nc_benchmark(train, test, 3, task_labels=False, seed=0)

    def start(out):
        return lifelong.run(benchmark(1), overrides={"agent.epochs": 2}, out=out, progress=False)

    stopped(lambda: start("run"), after=2)
    with pytest.raises(InputError, match="benchmark="):
        resume()
    with pytest.raises(InputError, match="task 'task-1' has changed"):
        resume(benchmark=benchmark(2))
    assert same_outcome(resume(benchmark=benchmark(1)), start("whole"))


def test_a_run_has_one_writer(cli):
    refusals = []

    def meddler(seen):
        refusals.extend([cli("resume", "run"), cli("run", "stream.toml", "--out", "run")])
        return Fresh()

    assert run(vector_tasks(*PAIRS[:2]), meddler, out="run").finished
    assert [status for status, _, _ in refusals] == [2] * 4
    assert "another process is writing" in refusals[0][2] and "never overwritten" in refusals[1][2]


def test_tensorboard_has_each_score_once_after_a_resume(cli):
    write_scenario(tasks=vector_tasks(*PAIRS[:3], distance=1))
    stopped(lambda: lifelong.run("stream.toml", "finetune", out="run", tensorboard="early"), after=2)
    assert cli("resume", "run", "--tensorboard", "logs")[0] == 0
    scores = lifelong.load("run").scores
    for folder, steps in (("early", 2), ("logs", 3)):
        events = EventAccumulator(folder).Reload()
        first, average = events.Scalars("accuracy/t0"), events.Scalars("metrics/average_accuracy")
        assert [event.step for event in first] == [1, 2, 3][:steps]
        assert [event.value for event in first] == pytest.approx(scores[:steps, 0])
        assert [event.value for event in average] == pytest.approx(np.nanmean(scores, 1)[:steps])


def test_a_run_of_format_1_opens_reports_predicts_resumes_and_learns(cli):
    """The sample was written by release 0.1.0, and stopped before its third task."""
    shutil.copytree(ROOT / "tests/simulator/format_1", "data")
    Path("data/run").rename("run")
    then, result = json.loads(Path("run/summary.json").read_text()), lifelong.load("run")
    for old, new in zip([then, *then.pop("tasks")], [result.summary(), *result.tasks], strict=True):
        assert old == {key: new[key] for key in old}
    assert cli("report", "run")[0] == 0 and "furry" in Path("run/report.html").read_text()
    corners = np.eye(6) * 8
    assert [one["label"] for one in lifelong.predict("run", corners[[3, 2]], "furry")] == ["dog", "cat"]
    assert result.manifest.format == lifelong.load("run").manifest.format == 1

    assert resume().finished and lifelong.load("run").manifest.format == 2
    result = lifelong.learn("run", save_blobs(distance=8), "mixed", classes=["ant", "fox"], progress=False)
    assert [task.name for task in result.tasks] == ["small", "furry", "sly", "mixed"]
    assert result.average_accuracy > 0.9 and result.objective is None
    assert [one["label"] for one in lifelong.predict("run", corners[[5, 0]], "mixed")] == ["fox", "ant"]


def test_a_run_that_its_size_cap_stopped_goes_on_under_a_higher_one():
    tasks = [*vector_tasks((0, 1)), {"data": save_study()["data"], "label": "treatment"}]
    with pytest.raises(InputError, match="raise the cap"):
        run(tasks, overrides={"agent.max_parameters": 100_000}, out="run")
    result = lifelong.resume("run", overrides={"agent.max_parameters": 200_000}, progress=False)
    assert result.finished and "agent.max_parameters = 200000" in result.notes[-1]
