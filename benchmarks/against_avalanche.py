"""Throughput, time to accuracy and the whole of `cifar100-10`, each beside Avalanche. About an hour."""

import argparse
import time
from pathlib import Path
from statistics import fmean
from typing import Any

from avalanche_peer import LOADERS, run_avalanche
from common import (
    command_line,
    open_scenario,
    print_header,
    print_machine,
    print_row,
    print_target,
    score_on_test,
    spread,
)

from lifelong import Fresh
from lifelong.agent.agent import Agent
from lifelong.agent.runtime import make_runtime
from lifelong.agent.settings import AgentSettings
from lifelong.streams.task import Trial

RATES = (0.02, 0.05, 0.1)
PEER_EPOCHS = 20
TURNS = 2


def learn_alone(trial: Trial, seed: int = 0, **settings: Any) -> tuple[float, float]:
    """Seconds and test accuracy. The time includes building the network and scoring it on validation data."""
    chosen = AgentSettings(**settings)
    agent = Agent(chosen, make_runtime("cpu", chosen.precision), seed)
    started = time.perf_counter()
    agent.learn(agent.observe(trial.task), Fresh())
    seconds = time.perf_counter() - started
    return seconds, score_on_test(agent, trial)


def throughput(trial: Trial) -> tuple[int, int]:
    """Gives Avalanche's fastest loader setting."""
    rows, model = len(trial.task.train), f"{Path(__file__).with_name('avalanche_peer.py')}:slim_resnet"
    make_runtime("cpu")  # Our allocator setting is process-wide, so the peer has it from the start too.
    print_header("Slim ResNet-18", "Batch", "Workers", "Images a second")
    peer = {}
    for batch, workers in LOADERS:
        peer[batch, workers] = rows / run_avalanche([trial], 1, 0.05, batch, workers).seconds
        print_row("Avalanche", batch, workers, f"{peer[batch, workers]:.0f}")
    best = max(peer, key=peer.__getitem__)
    # Taking turns keeps a drifting machine from favouring either side. Both mirror images throughout.
    ours = {"model": model, "epochs": 2, "batch_size": best[0], "flip": "always"}
    speeds: dict[str, list[float]] = {"Avalanche": [], "bf16": [], "fp32": []}
    for _ in range(TURNS):
        speeds["Avalanche"].append(2 * rows / run_avalanche([trial], 2, 0.05, *best).seconds)
        for precision in ("bf16", "fp32"):
            speeds[precision].append(2 * rows / learn_alone(trial, precision=precision, **ours)[0])
    ratios = {name: fmean(values) / fmean(speeds["Avalanche"]) for name, values in speeds.items()}
    print_header("In turns", "Images a second", "Ratio")
    for name, values in speeds.items():
        print_row(name, spread(values, digits=0), f"{ratios[name]:.2f}")
    print_target("throughput over Avalanche's, bf16", ratios["bf16"], at_least=2)
    return best


def time_to_accuracy(trial: Trial, loader: tuple[int, int], seeds: int) -> float:
    """Gives Avalanche's best learning rate, by validation accuracy."""
    print_header("First task", "Epochs", "Test accuracy (%)", "Seconds")
    runs = {}
    for rate in RATES:
        run = runs[rate] = run_avalanche([trial], PEER_EPOCHS, rate, *loader)
        print_row(f"Avalanche, rate {rate}", PEER_EPOCHS, spread(run.final, 100), f"{run.seconds:.0f}")
    best = max(runs, key=lambda rate: runs[rate].validation)
    peer_seconds = min(run.seconds for run in runs.values())
    for epochs in range(2, PEER_EPOCHS):
        seconds, scores = zip(
            *(learn_alone(trial, seed, epochs=epochs) for seed in range(seeds)), strict=True
        )
        print_row("lifelong", epochs, spread(scores, 100), spread(seconds))
        if fmean(scores) >= runs[best].final[0]:
            print_target(
                f"times sooner than Avalanche at rate {best}", peer_seconds / fmean(seconds), at_least=10
            )
            break
    else:
        print_target("accuracy reached", fmean(scores), at_least=runs[best].final[0])
    return best


def whole_stream(seeds: int) -> None:
    runs = [command_line("cifar100-10", seed) for seed in range(seeds)]
    print_header("cifar100-10", "Average accuracy (%)", "Forgetting (points)", "Seconds")
    accuracy, forgetting, seconds = (
        [run[key] for run in runs] for key in ("average_accuracy", "forgetting", "process")
    )
    print_row("lifelong", spread(accuracy, 100), spread(forgetting, 100), spread(seconds, digits=0))
    print_target("average accuracy (%)", 100 * fmean(accuracy), at_least=88)
    print_target("forgetting (points)", 100 * max(forgetting), at_most=0.5)
    overhead = max(1 - run["ledger"]["training"]["seconds"] / run["process"] for run in runs)
    print_target("share of the process that is not training (%)", 100 * overhead, at_most=20)
    print_target("peak memory (GB)", max(run["peak"] for run in runs) / 1e9, at_most=2.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--throughput", action="store_true", help="measure only this")
    arguments = parser.parse_args()
    seeds = arguments.seeds
    print_machine()
    if arguments.throughput:
        throughput(next(iter(open_scenario("cifar100-10", 0)[1])))
        return
    whole_stream(seeds)  # First, while this process is small: a child's peak memory starts from its parent's.
    trials = list(open_scenario("cifar100-10", 0)[1])
    loader = throughput(trials[0])
    rate = time_to_accuracy(trials[0], loader, seeds)
    run = run_avalanche(trials, 2, rate, *loader, replay=2000)
    drop = fmean(first - last for first, last in zip(run.learned[:-1], run.final[:-1], strict=True))
    print_header("cifar100-10", "Average accuracy (%)", "Drop since learned (points)", "Training seconds")
    print_row(
        "Avalanche Replay, 2,000 images, 2 epochs",
        f"{fmean(run.final):.1%}",
        f"{100 * drop:.1f}",
        f"{run.seconds:.0f}",
    )


if __name__ == "__main__":
    main()
