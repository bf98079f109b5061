"""Runs on a few vectors, for tests that need many runs."""

from pathlib import Path

import numpy as np
import pytest
from support import all_tensors, same_tensors, write_scenario

import lifelong
from lifelong import Fresh, Regularize
from lifelong.simulator.run_folder import load_memory

CLASS_NAMES = ["ant", "bee", "cat", "dog", "eel", "fox"]


@pytest.fixture
def no_report(monkeypatch):
    """Drawing it takes longer than these runs do."""
    monkeypatch.setattr("lifelong.simulator.runner.write_report", lambda result: None)


def blobs(rows, seed, distance=4):
    """Class `i` lies around the `i`th axis."""
    y = np.arange(rows) % 6
    return (np.eye(6)[y] * distance + np.random.default_rng(seed).normal(size=(rows, 6))).astype(
        np.float32
    ), y


def save_blobs(file="blobs.npz", seed=0, distance=4):
    (x, y), (x_test, y_test) = blobs(600, seed, distance), blobs(120, seed + 100, distance)
    np.savez(file, x_train=x, y_train=y, x_test=x_test, y_test=y_test, class_names=CLASS_NAMES)
    return str(Path(file).resolve())


def vector_tasks(*classes, **options):
    data = save_blobs(**options)
    return [
        {"name": f"t{position}", "data": data, "classes": list(some), "train_size": 60}
        for position, some in enumerate(classes)
    ]


def run(tasks, policy="independent", overrides=None, **options):
    scenario = write_scenario(tasks=tasks)
    return lifelong.run(scenario, policy, overrides=overrides, progress=False, cache=False, **options)


def shared(seen):
    return Regularize("expert:1") if seen.candidates else Fresh()


def same_outcome(first, second, passed=None):
    return np.array_equal(first.scores, second.scores, equal_nan=True) and same_tensors(
        all_tensors(load_memory(first, passed)), all_tensors(load_memory(second, passed))
    )


def save_study(file="trial.csv", rows=200):
    """The drug adds 2, and 2 more in the north."""
    rng = np.random.default_rng(0)
    age, north, drug = rng.normal(size=rows), rng.random(rows) < 0.5, rng.random(rows) < 0.5
    outcome = age + drug * (2 + 2 * north) + rng.normal(size=rows) / 10
    lines = [
        f"{a:.3f},{'north' if n else 'south'},{'drug' if d else 'placebo'},{y:.3f}"
        for a, n, d, y in zip(age, north, drug, outcome, strict=True)
    ]
    Path(file).write_text("\n".join(["age,region,treatment,outcome", *lines]))
    return {"name": "trial", "kind": "causal", "data": str(Path(file).resolve())}
