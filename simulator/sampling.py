"""Draws new images from a finished run."""

from pathlib import Path

import numpy as np
import torch

from lifelong.agent.generation.gan import Gan
from lifelong.agent.runtime import make_runtime
from lifelong.simulator.pictures import grid_png
from lifelong.simulator.result import Result
from lifelong.simulator.run_folder import load_memory, require_new_file, write_atomically
from lifelong.streams.errors import InputError, unknown_name
from lifelong.streams.seeds import derive_seed

MOST_SAMPLES = 10_000
MOST_ACROSS = 25


def draw_samples(result: Result, task: str, count: int, seed: int, out: Path | None) -> np.ndarray:
    names = [one.name for one in result.tasks if one.kind == "generation"]
    if task not in names:
        raise InputError(
            unknown_name("generation task", task, names) if names else f"{result.run} has no generation task"
        )
    if not 1 <= count <= MOST_SAMPLES:
        raise InputError(f"count must be from 1 to {MOST_SAMPLES:,}, not {count}")
    if out:
        require_new_file(out, ".png")
    expert, record = load_memory(result, task=task).solver_of(task)
    runtime = make_runtime("cpu", "fp32")
    gan = Gan.of(expert, runtime.device)
    rows = [gan.sample(one, count, derive_seed(seed), runtime) for one in record.under("head")["generator"]]
    if out:
        write_atomically(out, grid_png(rows, min(count, MOST_ACROSS)))
    return torch.stack(rows).numpy()
