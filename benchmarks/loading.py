"""Loading against size: ten times the images, rows or tasks may cost at most 12 times the time and memory.

Each figure comes from a new process, after imports: from the scenario's name to its last trial in memory.
"""

import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from common import print_header, print_machine, print_row, print_target
from PIL import Image

from lifelong.simulator.scenario import load_scenario
from lifelong.streams.stream import Stream

GROWTH, MOST_COST = 10, 12


def photos(place: Path, count: int, size: tuple[int, int] = (640, 480)) -> Path:
    rng = np.random.default_rng(0)
    for number in range(count):
        folder = place / f"class {number % 4}"
        folder.mkdir(exist_ok=True)
        picture = Image.fromarray(rng.integers(256, size=(12, 16, 3), dtype=np.uint8))
        picture.resize(size, Image.Resampling.BILINEAR).save(folder / f"{number}.jpg")
    return place


def table(place: Path, count: int) -> Path:
    rng = np.random.default_rng(0)
    lines = [
        ",".join(f"{value:.3f}" for value in row) + f",town {rng.integers(5)},{'ab'[int(row[0] > 0)]}\n"
        for row in rng.normal(size=(count, 10))
    ]
    (place / "t.csv").write_text("a,b,c,d,e,f,g,h,i,j,town,label\n" + "".join(lines))
    (place / "s.toml").write_text('[[tasks]]\ndata = "t.csv"\nlabel = "label"')
    return place / "s.toml"


def tasks(place: Path, count: int) -> Path:
    keys = f'name = "random-classes"\ndata = "digits"\nclasses = 3\ntrain_size = 30\ntasks = {count}'
    (place / "s.toml").write_text(f"[generator]\n{keys}")
    return place / "s.toml"


def load(scenario: Path) -> tuple[float, float]:
    """Seconds of processor time, and how many megabytes the process's peak grew by."""
    Stream.from_spec(load_scenario("digits"), 0).trial(0)
    peak, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    for _ in Stream.from_spec(load_scenario(scenario), 0):
        pass
    return time.process_time() - started, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024


def measure(name: str, write: Callable[[Path, int], Path], count: int) -> tuple[float, float]:
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as place, ProcessPoolExecutor(1, context) as process:
        seconds, megabytes = process.submit(load, write(Path(place), count)).result()
    print_row(name, f"{count:,}", f"{seconds:.2f}", f"{megabytes:.0f}")
    return seconds, megabytes


def main() -> None:
    print_machine()
    print_header("Input", "Count", "CPU seconds", "Peak MB")
    cases = [("640×480 photos", photos, 1000), ("table rows", table, 50_000), ("tasks", tasks, 1000)]
    costs = {
        name: [measure(name, write, count * factor) for factor in (1, GROWTH)] for name, write, count in cases
    }
    measure("4000×3000 photos", lambda place, count: photos(place, count, (4000, 3000)), 100)
    print()
    for name, (small, large) in costs.items():
        for what, before, after in zip(("time", "memory"), small, large, strict=True):
            print_target(f"{what} for {GROWTH}× the {name}", after / before, at_most=MOST_COST)


if __name__ == "__main__":
    main()
