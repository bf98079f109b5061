"""CIFAR-FS and FC100 from scratch, and the dissertation's ablation on the same episodes."""

import argparse
import time
from dataclasses import replace

import numpy as np
from common import open_scenario, print_header, print_machine, print_row, print_target

from lifelong.agent.agent import Agent
from lifelong.agent.learners.few_shot import FewShot
from lifelong.agent.learners.lesson import Lesson
from lifelong.agent.policies.adaptive import Adaptive
from lifelong.agent.records import TaskRecord
from lifelong.agent.routes import Reuse, Transfer
from lifelong.agent.runtime import make_runtime
from lifelong.simulator.exams.episodes import Episodic
from lifelong.simulator.exams.exam import Hall
from lifelong.simulator.intervals import mean_interval

TARGETS = {
    ("cifar-fs", "default"): (71, 85),
    ("cifar-fs", "thorough"): (73.5, 86.8),
    ("fc100", "default"): (40, 56),
    ("fc100", "thorough"): (43.1, 60.7),
}


def interval(values: np.ndarray, sign: str = "") -> str:
    mean, half = mean_interval(100 * values)
    return f"{mean:{sign}.2f} ± {half:.2f}"


def measure(name: str, preset: str, seed: int, device: str, ablate: bool) -> None:
    started = time.perf_counter()
    scenario, stream = open_scenario(name, seed, **{"agent.preset": preset})
    agent, (base, novel) = Agent(scenario.agent, make_runtime(device), seed), stream
    hall = Hall(agent.runtime, seed, scenario.scoring)
    meter, exam = agent.runtime.meter, Episodic(novel, hall)

    def step(task: object) -> str:
        encounter = agent.observe(task)
        route = Adaptive().route(encounter.observation)
        agent.learn(encounter, route)
        return route.name

    step(base.task)
    epochs = scenario.agent.steps(len(base.task.train)) * scenario.agent.batch_size / len(base.task.train)
    epoch_seconds, epoch_flops = meter.seconds["training"] / epochs, meter.flops["training"] / epochs
    route = step(novel.task)
    record: TaskRecord = agent.memory.solver_of("novel")[1]
    found = {f"default ({route})": exam.accuracies(*agent.memory.solver_of("novel"), hall)}
    print(
        f"\n{name}, {preset}, seed {seed}: {(time.perf_counter() - started) / 60:.1f} minutes", *record.notes
    )
    for shots, target in zip((1, 5), TARGETS.get((name, preset), ()), strict=False):
        print_target(f"{shots}-shot (%)", 100 * next(iter(found.values()))[shots].mean(), at_least=target)
    print_target("choosing classes, in epochs' seconds", meter.seconds["affinity"] / epoch_seconds, at_most=1)
    print_target("choosing classes, in epochs' FLOPs", meter.flops["affinity"] / epoch_flops, at_most=1)

    expert, known = agent.memory.solver_of("base")
    lesson = Lesson(novel.task, Reuse("expert:1"), scenario.agent, seed, expert, old_tasks=(known,))
    variants = {} if route == "reuse" else {"no fine-tuning": lesson}
    for classes in ("related", "random", "least-related") if ablate else ():
        options = scenario.agent.few_shot.model_copy(update={"classes": classes})
        settings = scenario.agent.model_copy(update={"few_shot": options})
        variants[f"episodes on {classes} classes"] = replace(
            lesson, route=Transfer("expert:1"), settings=settings
        )
    for title, variant in variants.items():
        outcome = FewShot().learn(variant, agent.runtime)
        found[title] = exam.accuracies(
            outcome.expert or expert, record.model_copy(update={"tensors": outcome.tensors}), hall
        )
    plain = found.get("no fine-tuning") or next(iter(found.values()))
    print_header(name, "1-shot (%)", "5-shot (%)", "1-shot, paired gain", "5-shot, paired gain")
    for title, by_shots in found.items():
        print_row(
            title, *map(interval, by_shots.values()), *(interval(by_shots[k] - plain[k], "+") for k in plain)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", nargs="+", default=["cifar-fs", "fc100"])
    parser.add_argument("--preset", default="default")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--no-ablation", action="store_true")
    arguments = parser.parse_args()
    print_machine(arguments.device)
    for name in arguments.scenarios:
        for seed in arguments.seeds:
            measure(name, arguments.preset, seed, arguments.device, not arguments.no_ablation)


if __name__ == "__main__":
    main()
