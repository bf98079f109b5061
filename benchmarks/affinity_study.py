"""Which measure picks the source that really transfers best? 6 sources × 8 targets of 400 images."""

import argparse
from collections import defaultdict
from statistics import fmean

import numpy as np
from common import open_scenario, print_header, print_machine, print_row, print_target, score_on_test, spread
from scipy.stats import spearmanr

from lifelong import Fresh, Route, Transfer
from lifelong.agent.affinity import MEASURES
from lifelong.agent.agent import Agent
from lifelong.agent.runtime import make_runtime
from lifelong.streams.task import Trial

MEASURED = [name for name in MEASURES.built_in if MEASURES.load(name).family == "classifier"]
ANIMALS = ["large_carnivores", "large_omnivores_and_herbivores"]
SOURCES = {
    "cifar10": {"data": "cifar10"},
    "animals": {"data": "cifar100", "classes": ANIMALS},
    "vehicles": {"data": "cifar100", "classes": ["vehicles_1", "vehicles_2"]},
    "mnist": {"data": "mnist"},
    "fashion": {"data": "fashion_mnist"},
    "svhn": {"data": "svhn"},
}
TARGETS = {
    "more cifar10": {"data": "cifar10"},
    "small animals": {"data": "cifar100", "classes": ["small_mammals", "medium_mammals"]},
    "more vehicles": {"data": "cifar100", "classes": ["vehicles_1", "vehicles_2"]},
    "household": {"data": "cifar100", "classes": ["household_furniture", "household_electrical_devices"]},
    "rotated mnist": {"data": "mnist", "transform": {"rotate": 45}},
    "more fashion": {"data": "fashion_mnist"},
    "more svhn": {"data": "svhn"},
    "textures": {"data": "dtd10"},
}


def spent(agent: Agent, phase: str) -> np.ndarray:
    return np.array([agent.runtime.meter.seconds[phase], agent.runtime.meter.flops[phase]])


def score_after(agent: Agent, trial: Trial, route: Route) -> float:
    """Learn on a fork, which shares the agent's meter and asks for no measure."""
    fork = agent.fork()
    fork.settings = agent.settings.model_copy(update={"measures": ()})
    fork.learn(fork.observe(trial.task), route)
    return score_on_test(fork, trial)


def study(seed: int, preset: str) -> dict[str, list[float]]:
    """For each measure: Spearman's ρ, points lost, and its share of the seconds and FLOPs of trying all."""
    tasks = [{"name": name, "train_size": 3000, "val_size": 250, **task} for name, task in SOURCES.items()]
    tasks += [{"name": name, "train_size": 400, "val_size": 200, **task} for name, task in TARGETS.items()]
    for task in tasks:
        task["test_size"] = 2000
    scenario, stream = open_scenario(
        tasks, seed, **{"agent.preset": preset, "agent.measures": ["prototype", "fisher", "fisher-source"]}
    )
    agent, trials = Agent(scenario.agent, make_runtime("cpu"), seed), list(stream)
    for trial in trials[: len(SOURCES)]:
        agent.learn(agent.observe(trial.task), Fresh())
    experts = [agent.memory.expert_node_of(name) for name in SOURCES]

    rows = defaultdict(list)
    print_header(f"Seed {seed}: accuracy from", *SOURCES, *MEASURED)
    for trial in trials[len(SOURCES) :]:
        before = spent(agent, "training")
        scores = np.array([score_after(agent, trial, Transfer(expert)) for expert in experts]) * 100
        trying_all, picks = spent(agent, "training") - before, []
        for measure in MEASURED:
            before = spent(agent, "affinity")
            candidates = {one.expert: one for one in agent.observe(trial.task).observation.candidates}
            distances = np.array([candidates[expert].distance_by(measure) for expert in experts])
            tied = distances == distances.min()  # A tie is scored as a random pick among the tied.
            rho = 0 if tied.all() else spearmanr(-distances, scores).statistic
            flagged = fmean(not candidates[expert].trusted_by(measure) for expert in experts)
            cost = (spent(agent, "affinity") - before) / trying_all
            rows[measure].append([rho, scores.max() - scores[tied].mean(), *cost, flagged])
            picks.append(list(SOURCES)[distances.argmin()])
        rows["chance"].append([0, scores.max() - scores.mean(), 0, 0, 0])
        print_row(trial.task.name, *(f"{score:.1f}" for score in scores), *picks)
    return {measure: np.mean(values, 0).tolist() for measure, values in rows.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--preset", default="default")
    arguments = parser.parse_args()
    print_machine()
    studies = [study(seed, arguments.preset) for seed in arguments.seeds]
    results = {measure: np.array([one[measure] for one in studies]).T for measure in studies[0]}
    print_header(
        "Measure",
        "Spearman's ρ",
        "Points lost",
        "Seconds (% of trying all)",
        "FLOPs (%)",
        "Pairs flagged (%)",
    )
    for measure, (rho, lost, seconds, flops, flagged) in results.items():
        print_row(
            measure,
            spread(rho, digits=2),
            spread(lost, digits=2),
            *(spread(x, 100) for x in (seconds, flops, flagged)),
        )
    best = min(MEASURED, key=lambda measure: results[measure][1].mean())
    for measure in dict.fromkeys([best, "probe"]):  # The default policy's measure is held to them too.
        print_target(f"points lost by {measure}", results[measure][1].mean(), at_most=0.5)
        print_target("its share of the time of trying all", results[measure][2].mean(), at_most=1 / 20)


if __name__ == "__main__":
    main()
