"""The policy lab: what the outcome cache saves, the environment's speed, and a trained policy's worth."""

import argparse
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean

import gymnasium
import numpy as np
from common import print_header, print_machine, print_row, print_target, spread

import lifelong
from lifelong import Fresh, Observation, Result, Reuse, Route, Transfer

EXAMPLE = Path(__file__).parents[1] / "examples" / "train_policy.py"
THRESHOLDS = np.geomspace(0.005, 0.5, 20)
EPISODES, REPEATS = 25, 40


@contextmanager
def empty_cache() -> Iterator[Path]:
    """A folder for runs, in which the outcome cache starts empty."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LIFELONG_CACHE"] = folder
        yield Path(folder)


def outcome(result: Result) -> object:
    return result.flops, result.parameters, [(task.route, task.final_score) for task in result.tasks]


def cache(options: argparse.Namespace) -> None:
    """Whole commands, so that starting Python, loading the data and writing the report all count."""
    command = [
        sys.executable,
        "-m",
        "lifelong",
        "run",
        options.scenario,
        "--device",
        options.device,
        "--json",
    ]
    seconds, results = [], []
    print_header(options.scenario, "Command (s)", "Ledger (s)", "Of which loading (s)", "Accuracy (%)")
    with empty_cache() as folder:
        for name in ("first", "repeated"):
            started = time.perf_counter()
            printed = subprocess.run([*command, "--out", folder / name], stdout=subprocess.PIPE, check=True)
            seconds.append(time.perf_counter() - started)
            results.append(result := lifelong.load(json.loads(printed.stdout)["run"]))
            costs = seconds[-1], result.seconds, result.ledger["loading"]["seconds"]
            print_row(name, *(f"{cost:.1f}" for cost in costs), f"{100 * result.average_accuracy:.2f}")
    assert outcome(results[0]) == outcome(results[1])
    print_target("a repeated run's speed-up", seconds[0] / seconds[1], at_least=15)


def by_threshold(seen: Observation, threshold: float) -> Route:
    closest = seen.closest("probe")
    if closest is None or closest.distance > threshold:
        return Fresh(reason="nothing is near")
    kind = Reuse if closest.distance < threshold / 4 else Transfer
    return kind(closest.expert, reason=f"{closest.task} is near")


def sweep(options: argparse.Namespace) -> None:
    run = partial(lifelong.run, "digits", device=options.device, progress=False)
    seconds, outcomes = {}, {}
    print_header("20 thresholds on digits", "Seconds", "Distinct sequences of routes")
    with empty_cache() as folder:
        run("independent", cache=False, out=folder / "warm-up")  # Neither sweep should pay for imports.
        for name, is_cached in (("without the cache", False), ("from an empty cache", True)):
            started = time.perf_counter()
            results = [
                run(partial(by_threshold, threshold=one), cache=is_cached, out=folder / name / str(number))
                for number, one in enumerate(THRESHOLDS)
            ]
            seconds[is_cached], outcomes[is_cached] = time.perf_counter() - started, [*map(outcome, results)]
            routes = {tuple((task.route, task.source_task) for task in one.tasks) for one in results}
            print_row(name, f"{seconds[is_cached]:.1f}", len(routes))
    assert outcomes[True] == outcomes[False]
    print_target("the sweep's speed-up", seconds[False] / seconds[True], at_least=4)


def environment(options: argparse.Namespace) -> None:
    """Seeded random episodes: new, then known to the outcome cache alone, then known to the environment."""
    scenario = EXAMPLE.with_name("four_tasks.toml")
    make = partial(gymnasium.make, "lifelong:Routing-v0", scenario=scenario, orders="shuffled")

    def steps_a_second(env: gymnasium.Env, repeats: int) -> float:
        env.reset(seed=0)
        steps, started = 0, time.perf_counter()
        for _ in range(repeats):
            rng = np.random.default_rng(0)
            for episode in range(EPISODES):
                (_, info), is_over = env.reset(seed=None if episode else 0), False
                while not is_over:
                    *_, is_over, _, info = env.step(rng.choice(np.flatnonzero(info["action_mask"])))
                    steps += 1
        return steps / (time.perf_counter() - started)

    print_header("Decisions", "Steps a second")
    with empty_cache():
        print_row("new", f"{steps_a_second(make(device=options.device), 1):.1f}")
        env = make(device=options.device)
        print_row("seen by another environment", f"{steps_a_second(env, 1):.1f}")
        print_row("seen by this one", f"{(rate := steps_a_second(env, REPEATS)):,.0f}")
    print_target("steps a second on seen decisions", rate, at_least=500)


def policy(options: argparse.Namespace) -> None:
    """Seed 0 has the rows and weights that the policy was trained on; seed 1 draws both anew."""
    example = runpy.run_path(str(EXAMPLE))
    with empty_cache() as folder:
        started = time.perf_counter()
        example["train"](folder / "model", device=options.device)
        print(f"\nTrained in {time.perf_counter() - started:.0f} s")
        contenders = {"trained": example["Learned"](folder / "model")}
        contenders |= {name: name for name in ("random", "par", "adaptive", "oracle")}
        for seed in (0, 1):
            print_header(f"8 unseen orders, seed {seed}", "Objective", "Test accuracy (%)", "Experts")
            objective = {}
            for name, contender in contenders.items():
                results = [
                    lifelong.run(
                        example["SCENARIO"],
                        contender,
                        seed,
                        overrides={"order": list(order)},
                        out=folder / f"{name}-{seed}-{number}",
                        device=options.device,
                        progress=False,
                    )
                    for number, order in enumerate(example["UNSEEN_ORDERS"])
                ]
                objective[name] = fmean(one.objective for one in results)
                print_row(
                    name,
                    spread((one.objective for one in results), digits=3),
                    spread((one.average_accuracy for one in results), 100),
                    spread(one.experts for one in results),
                )
            for rival in ("random", "par"):
                print_target(f"lead over {rival}", objective["trained"] - objective[rival], at_least=0)
            print(f"       gap to oracle: {objective['oracle'] - objective['trained']:.4g}")


PARTS = {part.__name__: part for part in (cache, sweep, environment, policy)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--scenario", default="cifar100-10", help="for the cache part")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    print_machine(arguments.device)
    for part in arguments.parts:
        PARTS[part](arguments)
