"""The default agent: CIFAR-100 in each configuration, the CTrL streams, and a thousand tasks."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from common import open_scenario, print_header, print_machine, print_row, print_target, spread

import lifelong
from lifelong.agent.recognition import Recogniser
from lifelong.agent.runtime import make_runtime
from lifelong.simulator.exams.task_unknown import TaskUnknown
from lifelong.simulator.run_folder import load_memory
from lifelong.simulator.runner import Job, run_job
from lifelong.simulator.scenario import load_scenario
from lifelong.simulator.watcher import Watcher

# Each part's scenario, its overrides, and its targets in the `task` and `class` settings.
CIFAR = {
    "default": ("cifar100-10", {}, 90, None),
    "thorough": ("cifar100-10", {"agent.preset": "thorough"}, 92.5, None),
    "capped": ("cifar100-10", {"agent.max_parameters": 1_200_000}, 87, None),
    "twenty": ("cifar100-20", {}, 93, None),
    "pretrained": ("cifar100-10", {"agent.backbone": "vit_small_patch14_dinov2"}, 95, 80),
}
PUBLISHED = {"minus": 68.6, "plus": 62.4, "in": 70.8, "out": 65.7, "plasticity": 63.9}


def run(folder: str, device: str, scenario: str, policy: str, seed: int, **keys: Any) -> lifelong.Result:
    out = tempfile.mkdtemp(dir=folder)
    return lifelong.run(scenario, policy, seed, out=out, device=device, progress=False, **keys)


def class_accuracy(result: lifelong.Result, device: str) -> float:
    """Learning does not depend on the setting, so the same memory is scored again without the task."""
    memory, recogniser = load_memory(result), Recogniser(make_runtime(device))
    trials = open_scenario(result.scenario, result.seed)[1]
    return fmean(TaskUnknown(trial).score(memory, recogniser).value for trial in trials)


def cifar(run: Any, part: str, seeds: list[int], device: str, paired: bool) -> None:
    scenario, overrides, target, class_target = CIFAR[part]
    print_header(part, "Seed", "Task (%)", "Class (%)", "Forgetting", "Parameters", "TFLOPs", "Seconds")
    found, inferred = {"adaptive": [], "independent": []}, []
    for seed in seeds:
        for policy in list(found)[: 1 + paired]:
            one = run(scenario, policy, seed, overrides=overrides)
            found[policy].append(100 * one.average_accuracy)
            unknown = 100 * class_accuracy(one, device)
            inferred += [unknown] * (policy == "adaptive")
            figures = found[policy][-1], unknown, 100 * one.forgetting
            costs = one.parameters, round(one.flops / 1e12), round(one.seconds)
            print_row(policy, seed, *(f"{figure:.1f}" for figure in figures), *costs)
    print_target("average accuracy (%)", fmean(found["adaptive"]), at_least=target)
    if class_target:
        print_target("in the class setting (%)", fmean(inferred), at_least=class_target)
    if paired:
        print_target(
            "points over independent", fmean(found["adaptive"]) - fmean(found["independent"]), at_least=1
        )


def ctrl(run: Any, streams: list[str], seeds: list[int], regret: bool) -> None:
    print_header("Stream", "Adaptive (%)", "Independent (%)", "Transfer (points)", "Routes of the first seed")
    for name in streams:
        ours = [run(f"ctrl-{name}", "adaptive", seed, regret=regret) for seed in seeds]
        alone = [run(f"ctrl-{name}", "independent", seed) for seed in seeds]
        transfers = [100 * (a.tasks[-1].score - b.tasks[-1].score) for a, b in zip(ours, alone, strict=True)]
        means = [[100 * one.average_accuracy for one in runs] for runs in (ours, alone)]
        routes = ", ".join(
            f"{a.route} {100 * (a.score - b.score):+.1f}"
            for a, b in zip(ours[0].tasks, alone[0].tasks, strict=True)
        )
        print_row(name, *map(spread, means), spread(transfers), routes)
        print_target("average (%)", fmean(means[0]), at_least=PUBLISHED[name])
        print_target("points over independent", fmean(means[0]) - fmean(means[1]), at_least=-0.5)
        if name in ("minus", "out"):
            print_target("transfer (points)", fmean(transfers), at_least=15)
        if regret:
            print_target("mean regret (points)", 100 * fmean(one.regret for one in ours), at_most=1)


def long(run: Any, seeds: list[int]) -> None:
    runs = [run("ctrl-long", "adaptive", seed) for seed in seeds]
    print_target("ctrl-long (%)", 100 * fmean(one.average_accuracy for one in runs), at_least=75)
    print_target("experts", max(one.experts for one in runs), at_most=30)


class Clock(Watcher):
    """Processor time, which other work on the machine does not disturb."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def task_finished(self, entry: object) -> None:
        self.times.append(time.process_time())


def thousand(folder: str, device: str) -> None:
    out, clock = Path(folder, "thousand"), Clock()
    job = Job(load_scenario("thousand"), None, "adaptive", 0, out, device, False, False)
    result = run_job(job, clock, time.perf_counter())
    early, late = (clock.times[end - 1] - clock.times[end - 101] for end in (200, 1000))
    stored = [result.journal[end - 1].cost.memory_bytes / 1e6 for end in (200, 1000)]
    print(f"{result.average_accuracy:.1%} with {result.experts} experts; {early:.1f} s, then {late:.1f} s")
    print("Stored after 200 and 1,000 tasks: {:.1f} and {:.1f} MB".format(*stored))
    print_target("tasks 901–1,000 over tasks 101–200", late / early, at_most=1.5)


def main() -> None:
    parts = [*CIFAR, "ctrl", "long", "thousand"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--streams", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--paired", action="store_true", help="also run independent on CIFAR-100")
    parser.add_argument("--regret", action="store_true", help="also run the oracle's trials on CTrL")
    options = parser.parse_args()
    print_machine(options.device)
    with tempfile.TemporaryDirectory() as folder:
        runner = partial(run, folder, options.device)
        for part in options.parts:
            if part in CIFAR:
                cifar(runner, part, options.seeds, options.device, options.paired)
            elif part == "ctrl":
                ctrl(runner, options.streams, options.seeds, options.regret)
            elif part == "long":
                long(runner, options.seeds)
            else:
                thousand(folder, options.device)


if __name__ == "__main__":
    main()
