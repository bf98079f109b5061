"""Kills runs at random moments and resumes them, then times `predict`. About five minutes; needs `fork`."""

import argparse
import multiprocessing
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from statistics import median

import numpy as np
import torch
from common import print_header, print_machine, print_row, print_target, spread
from PIL import Image

import lifelong
from lifelong.agent.runtime import INFERENCE_BATCH, make_runtime
from lifelong.simulator.run_folder import load_memory
from lifelong.streams.images import read_images

TASKS, IMAGES, PHOTO_SIZE, REPEATS = 16, 1000, (320, 240), 3
SCENARIO = f"""
[generator]
name = "random-classes"
tasks = {TASKS}
data = "digits"
classes = 3
train_size = 30
test_size = 30

[agent]
widths = [8, 16, 16]
epochs = 2
"""


def every_route(seen: lifelong.Observation) -> lifelong.Route:
    if not (closest := seen.closest("probe")):
        return lifelong.Fresh()
    return (lifelong.Regularize, lifelong.Transfer, lifelong.Reuse)[seen.rng.integers(3)](closest.expert)


def go_on(folder: Path) -> None:
    """A run that was killed before it had a folder is started again."""
    if (folder / "run.json").exists():
        lifelong.resume(folder, every_route, cache=False, progress=False)
    else:
        lifelong.run("stream.toml", every_route, out=folder, device="cpu", cache=False, progress=False)


def in_child(folder: Path, kill_after: float | None = None) -> bool:
    """Whether the child ran to its end. It is forked, so that no kill is spent on imports."""
    child = multiprocessing.get_context("fork").Process(target=go_on, args=(folder,))
    child.start()
    child.join(kill_after)
    child.kill()
    child.join()
    return child.exitcode == 0


def outcome(folder: Path) -> tuple[bytes, dict[tuple[str, str], bytes]]:
    result = lifelong.load(folder)
    memory = load_memory(result)
    return result.scores.tobytes(), {
        (node, name): tensor.numpy().tobytes()
        for node in result.graph
        for name, tensor in memory[node].tensors.items()
    }


def kills(count: int) -> None:
    Path("stream.toml").write_text(SCENARIO)
    go_on(Path("whole"))
    expected, rng, started = outcome(Path("whole")), np.random.default_rng(0), time.time()
    in_child(Path("timed"))
    # Most of what follows the last task is drawing the report, where a kill has little to spoil.
    window = 1.15 * (Path("timed/journal.jsonl").stat().st_mtime - started)
    landed, same, attempt = Counter[int](), 0, 0
    while landed.total() < count:
        folder = Path(f"run-{(attempt := attempt + 1)}")
        if not in_child(folder, rng.uniform(0, window)):
            journal = folder / "journal.jsonl"
            landed[journal.read_bytes().count(b"\n") if journal.exists() else 0] += 1
            same += in_child(folder) and (folder / "report.html").exists() and outcome(folder) == expected
    print_header("Tasks finished at the kill", *map(str, sorted(landed)))
    print_row("Kills", *(landed[done] for done in sorted(landed)))
    print_target("runs that resumed to the same scores and weights", same, at_least=count)


def save_photos(folder: Path, count: int, colour: int, rng: np.random.Generator) -> list[Path]:
    folder.mkdir(parents=True)
    files = [folder / f"{number}.jpg" for number in range(count)]
    for file in files:
        pixels = rng.integers(0, 156, (12, 16, 3)) + 100 * np.eye(3)[colour]
        Image.fromarray(pixels.astype(np.uint8)).resize(PHOTO_SIZE, Image.Resampling.BICUBIC).save(file)
    return files


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def prediction() -> None:
    rng = np.random.default_rng(0)
    for colour, name in enumerate(("red", "green")):
        save_photos(Path("photos/colours", name), 20, colour, rng)
    files = save_photos(Path("new"), IMAGES, 0, rng)
    print_header("agent.flip", f"Decoding {IMAGES:,} JPEG files and one bare pass (s)", "predict (s)")
    ratios = {flip: prediction_ratio(files, flip) for flip in ("never", "always")}
    print_target("predict over its floor", ratios["never"], at_most=1.5)
    print_target("the same, where answers average over mirror images", ratios["always"], at_most=1.5)


def prediction_ratio(files: list[Path], flip: str) -> float:
    overrides = {"agent.epochs": 1, "agent.flip": flip}
    result = lifelong.run("photos", overrides=overrides, device="cpu", cache=False, progress=False)
    (expert, record), runtime = load_memory(result).solver_of("colours"), make_runtime("cpu")
    network = expert.network(runtime.device)

    def bare() -> None:
        with torch.no_grad(), runtime.autocast():
            for batch in read_images(files, record.shape).split(INFERENCE_BATCH):
                network(batch)

    def predict() -> None:
        lifelong.predict(result, files, "colours", device="cpu", progress=False)

    floors, ours = zip(*((seconds(bare), seconds(predict)) for _ in range(REPEATS)), strict=True)
    print_row(flip, spread(floors, digits=2), spread(ours, digits=2))
    return median(ours) / median(floors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    count = parser.parse_args().kills
    torch.set_num_threads(1)  # A forked child cannot use its parent's thread pool.
    print_machine()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        kills(count)
        prediction()


if __name__ == "__main__":
    main()
