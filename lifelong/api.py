"""The Python entry points. Each checks what it can before it imports torch."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lifelong.console import watching
from lifelong.simulator.affinity_table import AffinityTable
from lifelong.simulator.matrix_file import matrix_of, read_matrix, read_scores, stated_setting
from lifelong.simulator.metrics import matrix_metrics
from lifelong.simulator.own_matrix import matrix_with_gaps
from lifelong.simulator.passed_again import passed_settings
from lifelong.simulator.result import Result
from lifelong.simulator.run_folder import (
    load,
    read_manifest,
    require_new_file,
    require_unused,
    write_atomically,
)
from lifelong.simulator.scenario import Overrides, resolve_scenario
from lifelong.simulator.scoring_plan import CHECKPOINTS
from lifelong.streams.errors import InputError

if TYPE_CHECKING:
    from lifelong.simulator.comparison.table import Comparison

Run = str | Path | Result
Scores = str | Path | Result | Sequence[float] | np.ndarray


def run(
    scenario: Any,
    policy: object = "adaptive",
    seed: int = 0,
    *,
    overrides: Overrides | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    cache: bool = True,
    regret: bool = False,
    checkpoints: int = CHECKPOINTS,
    tensorboard: str | Path | None = None,
    progress: bool = True,
) -> Result:
    """Learn a stream and write its run folder.

    `scenario` is a built-in name, a TOML file or an Avalanche classification benchmark.
    `policy` is a name, `file.py:name`, a function of the observation, or an object with `route`.
    `overrides` maps dotted keys to values, as `--set` does.
    With `regret`, the oracle's trial is run at each decision, off the ledger.
    `checkpoints` is how often a long stream is scored in full. `tensorboard` is a folder to log scores to.
    """
    started = time.perf_counter()
    resolved, benchmark = resolve_scenario(scenario, overrides)
    folder, checkpoints = _unused(out), _at_least_one("checkpoints", checkpoints)
    with watching(progress, tensorboard) as watcher:
        from lifelong.simulator.runner import Job, run_job

        job = Job(resolved, benchmark, policy, int(seed), folder, device, cache, regret, None, checkpoints)
        return run_job(job, watcher, started)


def resume(
    run: Run,
    policy: object = None,
    *,
    benchmark: Any = None,
    overrides: Overrides | None = None,
    device: str | None = None,
    cache: bool = True,
    tensorboard: str | Path | None = None,
    progress: bool = True,
) -> Result:
    """Go on from a run's last finished task, to the result that it would have had without stopping.

    A run folder loads no code: pass your own `policy` or Avalanche `benchmark` again, and your own network
    or measures in `overrides`. Those can also say where data has moved. The device is the run's by default.
    """
    started, folder = time.perf_counter(), _folder(run)
    with watching(progress, tensorboard) as watcher:
        from lifelong.simulator.continuation import Passed, resume_run

        return resume_run(folder, Passed(policy, benchmark, overrides, device, cache), watcher, started)


def learn(
    run: Run,
    data: str | Path,
    name: str,
    *,
    policy: object = None,
    benchmark: Any = None,
    overrides: Overrides | None = None,
    device: str = "auto",
    cache: bool = True,
    tensorboard: str | Path | None = None,
    progress: bool = True,
    **task: Any,
) -> Result:
    """Add a task to a finished run. `task` takes the other keys of `[[tasks]]`, such as `label` or `classes`.

    Earlier tasks' data is read only to score them again; without it, a score that may have moved is None.
    The other options are as for `resume`, and `overrides` may also change `agent` keys for this task.
    """
    started, folder = time.perf_counter(), _folder(run)
    with watching(progress, tensorboard) as watcher:
        from lifelong.simulator.continuation import Passed, add_task

        passed = Passed(policy, benchmark, overrides, device, cache)
        return add_task(folder, task | {"data": str(data), "name": name}, passed, watcher, started)


def predict(
    run: Run,
    inputs: Any,
    task: str | None = None,
    *,
    overrides: Overrides | None = None,
    device: str = "auto",
    progress: bool = True,
) -> list[dict[str, Any]]:
    """An answer for each image or row, with its `file`, `task`, `label` and `confidence`; or its effects.

    `inputs` is an array, a path or a list of paths: of images, folders of images, tables or `.npy` arrays.
    Without `task`, the answer is among all classes learned. Pass your own network again in `overrides`.
    """
    result, passed = _result(run), passed_settings(overrides)
    with watching(progress) as watcher:
        from lifelong.simulator.prediction import predict_inputs

        return predict_inputs(result, inputs, task, passed, device, watcher)


def export(run: Run, task: str | None = None, *, out: str | Path, overrides: Overrides | None = None) -> Path:
    """Write a task's model to a new `.onnx` file, or the memory graph to a new `.graphml` file."""
    result, file = _result(run), Path(out)
    require_new_file(file, ".onnx", ".graphml")
    if file.suffix.lower() == ".onnx":
        from lifelong.simulator.onnx_model import onnx_of

        write_atomically(file, onnx_of(result, task, passed_settings(overrides)))
    elif task is None:
        from lifelong.simulator.graphml import graphml_of

        write_atomically(file, graphml_of(result))
    else:
        raise InputError(f"{file}: the graph is of the whole run; drop --task, or name a .onnx file")
    return file


def compare(
    scenario: Any,
    policies: Sequence[object] | Mapping[str, object],
    seeds: int | Sequence[int] = 3,
    *,
    overrides: Overrides | None = None,
    out: str | Path | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    device: str = "auto",
    cache: bool = True,
    regret: bool = False,
    forward_transfer: bool = True,
    checkpoints: int = CHECKPOINTS,
    progress: bool = True,
) -> "Comparison":
    """Run each policy with each seed, and write their table, paired differences and report.

    A policy is anything that `run` takes, `joint`, `avalanche:STRATEGY` or an `AvalancheBaseline`.
    A mapping gives them names of your own. `forward_transfer` also runs `independent`, as its reference.
    """
    resolved, benchmark = resolve_scenario(scenario, overrides)
    folder, checkpoints = _unused(out), _at_least_one("checkpoints", checkpoints)
    with watching(progress) as watcher:
        from lifelong.simulator.comparison.runs import compare_policies
        from lifelong.simulator.runner import Job

        job = Job(resolved, benchmark, None, 0, folder, device, cache, regret, None, checkpoints)
        chosen = list(range(seeds) if isinstance(seeds, int) else seeds)
        return compare_policies(job, policies, chosen, jobs, scheduler, forward_transfer, watcher)


def affinity(
    scenario: Any,
    measure: str | None = None,
    seed: int = 0,
    *,
    seeds: int = 1,
    overrides: Overrides | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    cache: bool = True,
    progress: bool = True,
) -> AffinityTable:
    """Measure every pair of a scenario's tasks with `seeds` seeds from `seed` on, and write a report.

    The default measure is `fisher`, or else the one for the first task's kind.
    """
    resolved, benchmark = resolve_scenario(scenario, overrides)
    folder, seeds = _unused(out), _at_least_one("seeds", seeds)
    with watching(progress) as watcher:
        from lifelong.simulator.affinity_runner import measure_scenario

        return measure_scenario(
            resolved, benchmark, measure, range(seed, seed + seeds), folder, device, cache, watcher
        )


def sample(
    run: Run, task: str, count: int = 10, seed: int = 0, *, out: str | Path | None = None
) -> np.ndarray:
    """New images from a run's generation task, as modes × `count` × C × H × W between 0 and 1.

    With `out`, they are also written as a PNG with a row for each mode.
    """
    result = _result(run)
    from lifelong.simulator.sampling import draw_samples

    return draw_samples(result, task, count, seed, None if out is None else Path(out))


def _folder(run: Run) -> Path:
    folder = Path(run.run if isinstance(run, Result) else run)
    read_manifest(folder)
    return folder


def _result(run: Run) -> Result:
    """Read afresh, since the folder may have learned more than a result that is in hand."""
    return load(run.run if isinstance(run, Result) else run)


def _at_least_one(name: str, count: int) -> int:
    if count < 1:
        raise InputError(f"{name} must be at least 1, not {count}")
    return int(count)


def _unused(out: str | Path | None) -> Path | None:
    if out is None:
        return None
    require_unused(Path(out))
    return Path(out)


def metrics(scores: Any, *, alone: Scores | None = None, untrained: Scores | None = None) -> dict[str, Any]:
    """The metrics of a run, a result, a CSV matrix or a square array of fractions.

    `alone` holds each task's score when learned by itself, for forward transfer; a run will do.
    `untrained` holds each task's score before any learning, for zero-shot forward transfer.
    """
    source = _opened(scores)
    setting: str | None
    others = {}
    if isinstance(source, Result):
        setting, matrix = source.setting, source.accuracies
        others = {"by_metric": source.by_metric} if source.by_metric else {}
    elif isinstance(source, Path):
        setting = stated_setting(source)
        with_gaps = matrix_with_gaps(source) if setting else None
        matrix = read_matrix(source) if with_gaps is None else with_gaps
    else:
        setting, matrix = None, matrix_of(source)
    if isinstance(_opened(untrained), Result):
        raise InputError(
            "untrained: a run has no scores from before it learned; give one score for each task"
        )
    baselines = (_one_per_task(one, len(matrix)) for one in (alone, untrained))
    return {"setting": setting, "tasks": len(matrix), **matrix_metrics(matrix, *baselines), **others}


def _opened(scores: Any) -> Any:
    if not isinstance(scores, str | Path):
        return scores
    return load(scores) if Path(scores).is_dir() else Path(scores)


def _one_per_task(baseline: Scores | None, tasks: int) -> list[float] | None:
    if baseline is None:
        return None
    source = _opened(baseline)
    if is_run := isinstance(source, Result):
        source = source.accuracies.diagonal()
    values = [float(value) for value in (read_scores(source) if isinstance(source, Path) else source)]
    if len(values) != tasks:
        raise InputError(f"the baseline has {len(values)} scores for {tasks} tasks")
    if not all(0 <= value <= 1 or (is_run and np.isnan(value)) for value in values):
        raise InputError("the baseline's scores must be fractions from 0 to 1")
    return values
