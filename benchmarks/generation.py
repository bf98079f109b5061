"""Adding modes to a GAN: quality, forgetting, and whether `discriminator` picks a good source."""

import argparse
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

import torch
from common import examine, open_scenario, print_header, print_machine, print_row, print_target, spread

from lifelong.agent.affinity.discriminator import Conditioned, by_mode, mode_distances
from lifelong.agent.agent import Agent
from lifelong.agent.generation.adversarial import FINE_TUNING_RATE, train_gan
from lifelong.agent.generation.gan import Gan, Modes
from lifelong.agent.policies.adaptive import Adaptive
from lifelong.agent.records import Expert
from lifelong.agent.routes import Fresh, Regularize
from lifelong.agent.runtime import make_runtime
from lifelong.simulator.exams.distributions import frechet_distance
from lifelong.simulator.exams.exam import Hall
from lifelong.simulator.exams.samples import Samples
from lifelong.streams.seeds import owned_randomness
from lifelong.streams.task import Trial

SOURCE_STEPS = 60


def stream_of(data: str) -> str | list[dict]:
    if data in ("mnist", "cifar10"):
        return f"{data}-modes"
    new = [{"name": f"new {label}", "classes": [label], "train_size": 100} for label in (0, 1)]
    return [task | {"kind": "generation", "data": data} for task in [{"classes": list(range(2, 10))}, *new]]


def source_study(agent: Agent, base: Trial, new: Trial, hall: Hall) -> dict[str, tuple[str, float]]:
    """Transfers briefly under every label. Gives each rule's pick, and its distance over the best one's."""
    (expert, record), runtime, exam = (
        agent.memory.solver_of(base.task.name),
        agent.runtime,
        Samples(new, hall),
    )
    options = agent.settings.generation.model_copy(update={"steps": SOURCE_STEPS})
    settings, old, scores = agent.settings.model_copy(update={"generation": options}), Modes.of([record]), []
    for weights in torch.eye(len(old)):
        gan = Gan.of(expert, runtime.device)
        with owned_randomness(agent.seed):
            modes = train_gan(
                gan, old.mixed(weights[None]), new.task.train, settings, runtime, rate=FINE_TUNING_RATE
            )
        head = {f"head/{name}": tensor for name, tensor in vars(modes).items()}
        learned = record.model_copy(update={"tensors": head, "class_names": new.task.class_names})
        scores.append(exam.score(Expert.of(gan), learned, hall).value)
    source, rows = Conditioned(Gan.of(expert, runtime.device), old), base.task.train.per_class(500)
    features, target = (runtime.features(exam.judge.network, x) for x in (rows.x, new.task.train.x))
    distances = {
        "discriminator": mode_distances(
            source, by_mode(record.exemplars, len(old)), [new.task.train.x], runtime
        )[:, 0],
        "Fréchet distance": torch.tensor(
            [frechet_distance(features[rows.y == m], target) for m in range(len(old))]
        ),
    }
    picks = {rule: int(values.argmin()) for rule, values in distances.items()}
    found = {rule: (record.class_names[pick], scores[pick] / min(scores)) for rule, pick in picks.items()}
    return found | {"chance": ("any", fmean(scores) / min(scores))}


def measure(data: str, seed: int, device: str, pictures: Path | None, study: bool) -> tuple[dict, dict]:
    started = time.perf_counter()
    scenario, stream = open_scenario(stream_of(data), seed)
    runtime, (base, *new) = make_runtime(device), stream
    agent, hall = Agent(scenario.agent, runtime, seed), Hall(runtime, seed, scenario.scoring)
    forks, first = [], []
    for trial in (base, *new):
        forks.append(agent.fork())
        encounter = agent.observe(trial.task)
        agent.learn(encounter, Adaptive().route(encounter.observation))
        first.append(examine(agent, trial, hall))
    final = [examine(agent, trial, hall) for trial in (base, *new)]
    minutes = (time.perf_counter() - started) / 60
    for position, score in enumerate(final if pictures else ()):
        (pictures / f"{data}-{seed}-{position}.png").write_bytes(score.files["samples.png"])

    def floor(trial: Trial) -> float:
        judge = Samples(trial, hall).judge.network
        return frechet_distance(
            *(runtime.features(judge, rows.x[:500]) for rows in (trial.task.train, trial.test))
        )

    alone, plain = forks[0], forks[1].fork()
    for trial in new:
        alone.learn(alone.observe(trial.task), Fresh())
        plain.learn(plain.observe(trial.task), Regularize("expert:1", "none"))
    before, modes = first[0].details["recognised"], [score.details["modes"][0] for score in final[1:]]
    alone_distance = fmean(examine(alone, trial, hall).value for trial in new)
    figures = {
        "base recognised (%)": 100 * before,
        "new modes recognised (%)": 100 * fmean(mode["recognised"] for mode in modes),
        "points that base modes lose": 100 * (before - final[0].details["recognised"]),
        "points lost under plain fine-tuning": 100
        * (before - examine(plain, base, hall).details["recognised"]),
        "base Fréchet distance": first[0].value,
        "base Fréchet distance at the end": final[0].value,
        "new modes' Fréchet distance": fmean(mode["frechet"] for mode in modes),
        "the same, trained alone": alone_distance,
        "the same, of the 100 training images": fmean(floor(trial) for trial in new),
        "ratio of the two": fmean(mode["frechet"] for mode in modes) / alone_distance,
        "new modes' variety": fmean(mode["variety"] for mode in modes),
        "new modes' novelty": fmean(mode["novelty"] for mode in modes),
        "minutes": minutes,
    }
    return figures, {trial.task.name: source_study(forks[1], base, trial, hall) for trial in new if study}


def report(data: str, runs: list[tuple[dict, dict]]) -> None:
    figures = {name: [run[0][name] for run in runs] for name in runs[0][0]}
    print_header(data, f"{len(runs)} seeds")
    for name, values in figures.items():
        print_row(name, spread(values, digits=2))
    if data == "mnist":
        for name, bound in (("base recognised (%)", 95), ("new modes recognised (%)", 90)):
            print_target(name, fmean(figures[name]), at_least=bound)
        for name, bound in (("points that base modes lose", 2), ("ratio of the two", 0.5), ("minutes", 5)):
            print_target(name, fmean(figures[name]), at_most=bound)
    picks = defaultdict(list)
    for _, studies in runs:
        for task, rules in studies.items():
            for rule, pick in rules.items():
                picks[task, rule].append(pick)
    print_header("New mode", "Source picked by", "Picks", "Fréchet distance over the best source's")
    for key, found in picks.items():
        print_row(
            *key, dict(Counter(name for name, _ in found)), spread((ratio for _, ratio in found), digits=2)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="mnist")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--pictures", type=Path, help="an existing folder for the final samples")
    parser.add_argument("--no-study", action="store_true")
    options = parser.parse_args()
    print_machine(options.device)
    runs = [
        measure(options.data, seed, options.device, options.pictures, not options.no_study)
        for seed in options.seeds
    ]
    report(options.data, runs)


if __name__ == "__main__":
    main()
